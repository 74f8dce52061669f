package chaos

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/chaos/agent"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

const agentContainer = "agent"

// Agent applies faults through a privileged pod on the victim's node, in the victim's namespace.
type Agent struct {
	// Image is Shakedown's own.
	Image string
}

func (a Agent) manifest(victim Victim) *corev1.Pod {
	node := victim.Pod.Spec.NodeName
	return &corev1.Pod{
		// A node's name can be too long for a pod's.
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("agent-%.4x", sha256.Sum256([]byte(node)))},
		Spec: corev1.PodSpec{
			NodeName: node, HostPID: true, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{
				Name: agentContainer, Image: a.Image, Args: []string{"internal", "agent", "idle", ""},
				Env: []corev1.EnvVar{{Name: agent.NamespaceVariable, Value: victim.Pod.Namespace}},
				// With no request it would be last in line for the CPU, and would add a delay of its own.
				Resources:       corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}},
				SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
			}},
		},
	}
}

// Start makes sure that the victim's node has its agent. It goes with the namespace.
func (a Agent) Start(ctx context.Context, client Client, victim Victim) error {
	_, err := client.pods().StartPod(ctx, victim.Pod.Namespace, a.manifest(victim))
	switch {
	case kube.Denied(err):
		return fmt.Errorf("%w, because it forbids the privileged agent: %w", ErrUnavailable, err)
	case err != nil:
		return fmt.Errorf("start the agent on node %s: %w", victim.Pod.Spec.NodeName, err)
	}
	return nil
}

// Hold returns once the fault is in place. It lasts until End, the order's Limit, or the end of
// ctx or of this process.
func (a Agent) Hold(ctx context.Context, client Client, victim Victim, order agent.Order) (End, error) {
	order.Pod, order.UID = victim.Pod.Name, string(victim.Pod.UID)
	_, order.ContainerID, _ = strings.Cut(status(victim.Pod, victim.Container).ContainerID, "://")
	for _, container := range victim.Pod.Spec.Containers {
		if limits := container.Resources.Limits; container.Name == victim.Container {
			order.MemoryBytes, order.MilliCPU = limits.Memory().Value(), limits.Cpu().MilliValue()
		}
	}
	text, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	in := kube.Container{Namespace: victim.Pod.Namespace, Pod: a.manifest(victim).Name, Name: agentContainer}
	stdin, keep := io.Pipe()
	output, stdout := io.Pipe()
	go func() {
		err := client.pods().Stream(ctx, in, stdin, stdout, "/shakedown", "internal", "agent", "strike", string(text))
		stdout.CloseWithError(cmp.Or(err, errors.New("the agent ended without a report")))
	}()
	reports := json.NewDecoder(output)
	hangUp := func() { _, _ = keep.Close(), output.Close() }
	next := func() (report agent.Report, err error) {
		if err = reports.Decode(&report); report.Unfit != "" {
			err = fmt.Errorf("%w: %s", ErrUnavailable, report.Unfit)
		}
		return report, err
	}
	if _, err := next(); err != nil {
		hangUp()
		return nil, err
	}
	return once(func(ctx context.Context) (history.Proof, error) {
		defer hangUp()
		defer context.AfterFunc(ctx, hangUp)()
		// Nobody reads the line if the fault is over already.
		go func() { _, _ = io.WriteString(keep, "\n") }()
		report, err := next()
		if errors.Is(err, ErrUnavailable) {
			return history.Proof{}, err
		} else if err == nil && report.Proof == nil {
			err = errors.New("the agent's report has no proof")
		}
		if err != nil {
			return history.Proof{}, fmt.Errorf("end the fault in pod %s: %w", order.Pod, err)
		}
		return *report.Proof, nil
	}), nil
}

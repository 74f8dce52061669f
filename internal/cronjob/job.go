// Package cronjob lets the pods of an Indexed Job work as one nightly run. The pod with index 0 is
// the collector. Each of the others runs a part of the tests, and sends its folder to the collector
// through the API server, so the pods need no shared volume and no network between them.
package cronjob

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/shakedown/shakedown/internal/kube"
)

const (
	// Collector is the index of the pod that merges.
	Collector = 0
	// Port is where the collector listens, on loopback.
	Port = 7071
)

// Job is a Kubernetes Job, as one of its pods sees it.
type Job struct {
	*batchv1.Job
	Client kubernetes.Interface
	// Dial connects to Port in one of the Job's pods.
	Dial func(ctx context.Context, pod string) (net.Conn, error)
}

// Check refuses a Job that would run a part twice, or in which the collector would wait for ever.
func (j Job) Check() error {
	switch spec := j.Spec; {
	case ptr.Deref(spec.CompletionMode, "") != batchv1.IndexedCompletion:
		return errors.New("the Job needs completionMode: Indexed")
	case j.Parts() < 1 || ptr.Deref(spec.Parallelism, 1) < 2:
		return errors.New("the Job's completions and parallelism must be at least 2, since one pod only collects")
	case ptr.Deref(spec.BackoffLimitPerIndex, 1) != 0:
		return errors.New("the Job needs backoffLimitPerIndex: 0, which Kubernetes has since 1.29")
	case spec.ActiveDeadlineSeconds == nil:
		return errors.New("the Job needs activeDeadlineSeconds")
	}
	return nil
}

// Parts is the number of pods that run tests.
func (j Job) Parts() int { return int(ptr.Deref(j.Spec.Completions, 1)) - 1 }

// Concurrent reports whether two parts can run at the same time.
func (j Job) Concurrent() bool { return j.Parts() > 1 && ptr.Deref(j.Spec.Parallelism, 1) > 2 }

// Deadlines returns when the parts must stop testing, and when the collector must stop waiting for
// them. Both leave time before Kubernetes ends the whole Job, which would lose the report.
func (j Job) Deadlines() (testing, waiting time.Time) {
	start := ptr.Deref(j.Status.StartTime, j.CreationTimestamp)
	limit := time.Duration(*j.Spec.ActiveDeadlineSeconds) * time.Second
	return start.Add(limit - limit/10), start.Add(limit - limit/20)
}

// ended reports whether Kubernetes is done with all the given indexes.
func (j Job) ended(ctx context.Context, first, last int) (bool, error) {
	now, err := j.Client.BatchV1().Jobs(j.Namespace).Get(ctx, j.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	for index := first; index <= last; index++ {
		if !hasIndex(now.Status.CompletedIndexes, index) && !hasIndex(ptr.Deref(now.Status.FailedIndexes, ""), index) {
			return false, nil
		}
	}
	return true, nil
}

// hasIndex looks in a list such as "1,3-5".
func hasIndex(list string, index int) bool {
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		if badFirst == nil && badLast == nil && first <= index && index <= last {
			return true
		}
	}
	return false
}

func (j Job) pod(ctx context.Context, index int) (*corev1.Pod, error) {
	selector := fmt.Sprintf("%s=%s,%s=%d", batchv1.ControllerUidLabel, j.UID, batchv1.JobCompletionIndexAnnotation, index)
	pods, err := j.Client.CoreV1().Pods(j.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	if len(pods.Items) == 0 {
		return nil, errors.New("its pod was deleted, or never created")
	}
	return &pods.Items[0], nil
}

// describe says what became of a part's pod.
func (j Job) describe(ctx context.Context, part int) string {
	pod, err := j.pod(ctx, part)
	if err != nil {
		return err.Error()
	}
	facts := []string{fmt.Sprintf("pod %s is %s", pod.Name, pod.Status.Phase)}
	if why := strings.TrimSpace(pod.Status.Message + " " + kube.Holdup(pod)); why != "" {
		facts = append(facts, why)
	}
	for _, status := range kube.Statuses(pod) {
		if end := status.State.Terminated; end != nil {
			facts = append(facts, fmt.Sprintf("%s with status %d", end.Reason, end.ExitCode))
		}
	}
	return strings.Join(facts, ": ")
}

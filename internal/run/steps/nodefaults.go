package steps

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// bootPatience allows for a node that boots, and reports nothing until its kubelet is up.
const bootPatience = time.Minute

// nodeFault describes a fault that takes the node of one pod away.
type nodeFault struct {
	begin func(chaos.Node, context.Context) (chaos.End, error)
	// evicts is set if the node's pods are replaced, and reboots if their containers restart.
	evicts, reboots bool
	// reachable is set if clients still reach its pods.
	reachable bool
}

func nodeFaults() []runner.Step {
	node := func(name, row, summary string, fault nodeFault) runner.Step {
		return runner.Step{
			StepInfo:  info(name, summary, "component", "shard", "target", "pod", "duration", "over"),
			Operation: "Failover", Row: timedRow(row), Fault: true, Wide: true, Plan: fault.plan,
		}
	}
	return []runner.Step{
		node("node-pause", "Node Pause", "Freeze a pod's node", nodeFault{begin: chaos.Node.Pause}),
		node("node-restart", "Node Restart", "Stop a pod's node outright, and boot it again", nodeFault{begin: chaos.Node.Restart, reboots: true}),
		node("node-partition", "Node Partition", "Cut a pod's node off, except from its clients", nodeFault{begin: chaos.Node.Isolate, reachable: true}),
		node("node-drain", "Node Drain", "Drain a pod's node", nodeFault{begin: chaos.Node.Drain, evicts: true}),
	}
}

func (f nodeFault) plan(r *runner.Execution, params scenario.Params) (runner.Action, error) {
	if r.KindRuntime == "" {
		return runner.Action{}, runner.Skip{Reason: "it needs a kind cluster on this machine", Environment: true}
	}
	targets, err := targets(r, params)
	if err != nil {
		return runner.Action{}, err
	}
	var nodes []string
	for _, pod := range targets {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	elsewhere := func(pod operator.Pod) bool { return !slices.Contains(nodes, pod.Spec.NodeName) }
	db, struck := r.DB, slices.DeleteFunc(r.DB.Pods(), elsewhere)
	outlook := outlookOf(r, struck, everything)
	var operators []operator.Pod
	if r.OperatorPods != nil {
		operators = slices.DeleteFunc(r.OperatorPods.Pods(), elsewhere)
	}
	strikesOperator := r.OperatorPods == nil || len(operators) > 0
	if strikesOperator {
		outlook = withoutOperator(r, outlook)
	}
	var control string
	act := holding(r, held{
		what: "strike node " + strings.Join(nodes, ", ") + ", which runs " + strings.Join(operator.Names(struck), ", "), outlook: outlook, reachable: f.reachable,
		begin: func(ctx context.Context, _ time.Duration) ([]chaos.End, error) {
			return beginEach(nodes, func(name string) (chaos.End, error) {
				return f.begin(chaos.Node{Runtime: r.KindRuntime, Name: name, Control: control, Client: r.ObserverPod.Status.PodIP}, ctx)
			})
		},
	}, params, operator.Names(struck))
	act.Allow.Operator, act.Patience = strikesOperator, bootPatience
	act.Ready = func(ctx context.Context) error {
		list, err := r.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: runner.ControlPlane})
		if err != nil {
			return err
		}
		for _, node := range list.Items {
			if control = node.Name; slices.Contains(nodes, control) || slices.Contains(nodes, r.ObserverPod.Spec.NodeName) {
				return runner.Skip{Reason: "it needs a node that runs neither the control plane nor the observer", Environment: true}
			}
		}
		return nil
	}
	measured := act.Prove
	act.Prove = func(ctx context.Context) history.Event {
		proofs := []history.Proof{*measured(ctx).Proof}
		if f.evicts {
			proofs = append(proofs, *proveReplaced(db, struck).Proof)
		}
		// Until its kubelet is back, a rebooted node's pods keep the status that they had.
		if pod := firstUnrestarted(struck, db.Pods()); f.reboots && pod != "" {
			return proved(false, "pod %s has not restarted", pod)
		}
		proof := allOf(proofs)
		if len(operators) > 0 && (!operatorReady(r) || f.reboots && firstUnrestarted(operators, r.OperatorPods.Pods()) != "") {
			return proved(false, "the operator is not back")
		}
		return proved(proof.Proof.Holds, "%s; it runs %s", proof.Proof.Text, strings.Join(operator.Names(struck), ", "))
	}
	return act, nil
}

// firstUnrestarted names one of the old pods that is still there, with no container restarted since.
func firstUnrestarted(old, current []operator.Pod) string {
	restarts := func(pod *corev1.Pod) (count int32) {
		for _, status := range pod.Status.ContainerStatuses {
			count += status.RestartCount
		}
		return count
	}
	for _, before := range old {
		if now := podNamed(current, before.Name); now != nil && now.UID == before.UID && restarts(now) == restarts(before.Pod) {
			return before.Name
		}
	}
	return ""
}

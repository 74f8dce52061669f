package steps

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func operatorPods(r *runner.Execution) ([]operator.Pod, error) {
	if r.OperatorPods == nil || len(r.OperatorPods.Pods()) == 0 {
		return nil, runner.Skip{Reason: "the operator's pods cannot be seen", Environment: true}
	}
	return r.OperatorPods.Pods(), nil
}

func operatorReady(r *runner.Execution) bool {
	pods := r.OperatorPods.Pods()
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod operator.Pod) bool { return !kube.Ready(pod.Pod) || pod.DeletionTimestamp != nil })
}

func operatorKill() runner.Step {
	return runner.Step{
		StepInfo:  info("operator-kill", "Delete the operator's pods with no grace period"),
		Operation: "NoFailover", Row: faultRow("Operator Kill"), Fault: true, Wide: true,
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			old, err := operatorPods(r)
			if err != nil {
				return runner.Action{}, err
			}
			db := r.DB
			return runner.Action{
				Allow: history.Allow{Operator: true},
				Act: func(ctx context.Context) (history.Acted, error) {
					err := each(old, func(_ int, pod operator.Pod) error {
						_, err := chaos.DeletePod{AtOnce: true}.Inject(ctx, chaosClient(r), chaos.Victim{Pod: pod.Pod})
						return err
					})
					if err != nil {
						return history.Acted{}, err
					}
					nudged, err := db.Apply(ctx, operator.Nudge{})
					return history.Acted{What: "delete the operator's pods", Generation: nudged.Generation}, err
				},
				Prove: func(context.Context) history.Event {
					now := r.OperatorPods.Pods()
					if len(now) == 0 || !operatorReplaced(r, old) {
						return proved(false, "operator pod %s has no ready successor", old[0].Name)
					}
					return proved(true, "operator pod %s was replaced by %s", old[0].Name, now[0].Name)
				},
			}, nil
		},
	}
}

func operatorDown() runner.Step {
	return runner.Step{
		StepInfo:  info("operator-down", "Delete the primary's pod while the operator is kept down", "shard", "duration", "over"),
		Operation: "Failover", Row: timedRow("Operator Down"), Fault: true, Wide: true, Unfit: needsReplicas,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			operators, err := operatorPods(r)
			if err != nil {
				return runner.Action{}, err
			}
			pods, err := replicated(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			death, outlook := strike(r, chaos.DeletePod{}, pods[:1]), withoutOperator(r, outlookOf(r, pods[:1], everything))
			outlook.Downtime = outlook.Downtime || r.Topology.Service.Name != ""
			act := holding(r, held{
				what: "keep the operator down, and delete pod " + pods[0].Name, outlook: outlook,
				begin: func(ctx context.Context, limit time.Duration) ([]chaos.End, error) {
					var candidates []*corev1.Pod
					for _, pod := range operators {
						candidates = append(candidates, pod.Pod)
					}
					end, err := chaos.Depose(ctx, chaosClient(r), candidates, limit)
					if err != nil {
						return nil, err
					}
					_, err = death.Act(ctx)
					return []chaos.End{end}, err
				},
			}, params, operator.Names(pods[:1]))
			down := act.Prove
			act.Allow.Operator, act.Patience = true, r.StoragePatience()
			act.Prove = func(ctx context.Context) history.Event {
				return allOf([]history.Proof{*down(ctx).Proof, *death.Prove(ctx).Proof})
			}
			return act, nil
		},
	}
}

// operatorReplaced reports whether ready pods have taken the place of the operator's old ones.
func operatorReplaced(r *runner.Execution, old []operator.Pod) bool {
	now := r.OperatorPods.Pods()
	return operatorReady(r) && !slices.ContainsFunc(old, func(pod operator.Pod) bool { return podNamed(now, pod.Name) != nil })
}

// withoutOperator returns what is left of a promise while the operator is away.
func withoutOperator(r *runner.Execution, outlook engines.Outlook) engines.Outlook {
	// Only the operator can lead the Service to a successor.
	outlook.Downtime = outlook.Downtime || len(outlook.Deposed) > 0 && r.Topology.Service.Name != ""
	if r.Topology.Survival.Arbiter == engines.TheOperator {
		outlook.Deposed = nil
	}
	return outlook
}

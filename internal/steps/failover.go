package steps

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kubeblocks"
	"github.com/shakedown/shakedown/internal/scenario"
)

// roles returns the primary of a part's first group, by the members' own account, and the
// other pods of that group. In a part with no primary, the first pod stands in for it.
func (r *Runner) roles(p *part) (primary kubeblocks.Pod, replicas []kubeblocks.Pod, err error) {
	pods := r.db.pods(p.Name)
	if len(pods) == 0 {
		return primary, nil, fmt.Errorf("%s has no pods", p.Name)
	}
	group := pods[0].Group
	pods = slices.DeleteFunc(pods, func(pod kubeblocks.Pod) bool { return pod.Group != group })
	index := 0
	if p.Data {
		index = slices.Index(names(pods), r.primaries()[group])
	}
	if index < 0 {
		return primary, nil, fmt.Errorf("%s has no single primary to act on", group)
	}
	primary = pods[index]
	return primary, slices.Delete(pods, index, index+1), nil
}

func switchover() step {
	return step{
		StepInfo: info("switchover", "Move the primary to a chosen replica", "component"), operation: "SwitchOver", row: componentRow, unfit: needsReplicas,
		plan: func(r *Runner, params scenario.Params) (action, error) {
			p := r.db.part(params.Component)
			if p.spec.Replicas < 2 {
				return action{}, skipf("it needs a second replica")
			}
			if !p.spec.Definition.Switchover {
				return action{}, skip{Reason: "definition " + p.spec.Definition.Name + " has no switchover action", Environment: true}
			}
			from, replicas, err := r.roles(p)
			if err != nil {
				return action{}, err
			}
			to := replicas[0]
			return action{
				allow: history.Allow{Election: true},
				act:   r.db.request(kubeblocks.Switchover(from, to)),
				prove: func(context.Context) history.Event {
					switch now := r.primaries()[from.Group]; now {
					case to.Name:
						return proved(true, "the primary moved from %s to %s", from.Name, to.Name)
					case "":
						return proved(false, "there is no single primary, and it should be %s", to.Name)
					default:
						return proved(false, "the primary is %s, not %s", now, to.Name)
					}
				},
			}, nil
		},
	}
}

func killOne() step {
	return podFault(info("kill-1", "Send SIGTERM to process 1 of a pod", "component", "target"), "Kill 1", chaos.Terminate{})
}

func deletePod() step {
	return podFault(info("delete-pod", "Delete a pod", "component", "target"), "Delete Pod", chaos.DeletePod{})
}

// podFault is a step that strikes one pod.
func podFault(about scenario.StepInfo, rowName string, fault chaos.Fault) step {
	return step{
		StepInfo: about, operation: "Failover", row: faultRow(rowName), fault: true,
		plan: func(r *Runner, params scenario.Params) (action, error) {
			db, p := r.db, r.db.part(params.Component)
			target, replicas, err := r.roles(p)
			if err != nil {
				return action{}, err
			}
			if params.Target == "replica" {
				if len(replicas) == 0 {
					return action{}, skipf("it needs a second replica")
				}
				target = replicas[0]
			}
			victim := chaos.Victim{Pod: target.Pod, Container: p.Container}
			return action{
				allow: db.disturb(p, target), patience: r.storagePatience(),
				act: func(ctx context.Context) (history.Acted, error) {
					what, err := fault.Inject(ctx, r.client, victim)
					return history.Acted{What: what}, err
				},
				prove: func(context.Context) history.Event {
					return history.Event{Proof: new(fault.Prove(victim, db.pod(target.Name)))}
				},
			}, nil
		},
	}
}

// pod returns the pod that now has a name, or nil.
func (d *database) pod(name string) *corev1.Pod {
	for _, pod := range d.pods() {
		if pod.Name == name {
			return pod.Pod
		}
	}
	return nil
}

// forcedFailover exists because, with slow timers, a primary that was merely killed is often
// back before anything has been promoted.
func forcedFailover() step {
	return step{
		StepInfo:  info("forced-failover", "Keep the primary down until another member has taken over"),
		operation: "Failover", row: faultRow("Forced Failover"), fault: true, unfit: needsReplicas,
		plan: func(r *Runner, _ scenario.Params) (action, error) {
			db, p := r.db, r.db.part("")
			target, replicas, err := r.roles(p)
			if err != nil {
				return action{}, err
			}
			if len(replicas) == 0 {
				return action{}, skipf("it needs a second replica")
			}
			fault, victim := chaos.KeepDown{}, chaos.Victim{Pod: target.Pod}
			heal := func(ctx context.Context) error { return fault.Heal(ctx, r.client, victim) }
			successor := ""
			return action{
				allow: db.disturb(p, target), patience: r.storagePatience(), undo: heal,
				act: func(ctx context.Context) (history.Acted, error) {
					what, err := fault.Inject(ctx, r.client, victim)
					return history.Acted{What: what}, err
				},
				prove: func(ctx context.Context) history.Event {
					now := r.primaries()[target.Group]
					if successor == "" && now != "" && now != target.Name && db.pod(target.Name) == nil && heal(ctx) == nil {
						successor = now
						r.record(history.Event{Acted: &history.Acted{What: "let pod " + target.Name + " return"}})
					}
					if successor == "" {
						return proved(false, "no member has taken over from %s", target.Name)
					}
					proof := fault.Prove(victim, db.pod(target.Name))
					return proved(proof.Holds, "%s took over while %s was kept down, then %s", successor, target.Name, proof.Text)
				},
			}, nil
		},
	}
}

func deleteAllPods() step {
	return step{
		StepInfo:  info("delete-all-pods", "Delete every pod of a component at once", "component"),
		operation: "Failover", row: faultRow("Delete Pod All"), fault: true,
		plan: func(r *Runner, params scenario.Params) (action, error) {
			db, old := r.db, r.db.pods(r.db.part(params.Component).Name)
			return action{
				allow: history.Allow{Pods: names(old), Election: true, Downtime: true}, patience: r.storagePatience(),
				act: func(ctx context.Context) (history.Acted, error) {
					for _, pod := range old {
						if _, err := (chaos.DeletePod{}).Inject(ctx, r.client, chaos.Victim{Pod: pod.Pod}); err != nil {
							return history.Acted{}, err
						}
					}
					return history.Acted{What: fmt.Sprintf("delete %d pods", len(old))}, nil
				},
				prove: func(context.Context) history.Event { return db.replaced(old) },
			}, nil
		},
	}
}

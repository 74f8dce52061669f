package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// quotedProofs is how many pods' proofs a row quotes.
const quotedProofs = 2

func killOne() runner.Step {
	return death("kill-1", "Kill 1", "Send SIGTERM to process 1 of a pod", always(chaos.Terminate{}))
}

func deletePod() runner.Step {
	return death("delete-pod", "Delete Pod", "Delete a pod", always(chaos.DeletePod{}))
}

func podKill() runner.Step {
	return death("pod-kill", "Pod Kill", "Delete a pod with no grace period", always(chaos.DeletePod{AtOnce: true}))
}

func evictPod() runner.Step {
	return death("evict-pod", "Evicting Pod", "Evict a pod", always(chaos.Evict{}))
}

func sigkill() runner.Step {
	return death("sigkill", "SIGKILL", "Kill a container outright", func(r *runner.Execution) chaos.Fault { return &chaos.Crash{Agent: agentOf(r)} })
}

func outOfMemory() runner.Step {
	return death("oom", "OOM", "Fill a container's memory", func(r *runner.Execution) chaos.Fault { return &chaos.Crash{Agent: agentOf(r), OutOfMemory: true} })
}

func always(fault chaos.Fault) func(*runner.Execution) chaos.Fault {
	return func(*runner.Execution) chaos.Fault { return fault }
}

func agentOf(r *runner.Execution) chaos.Agent { return chaos.Agent{Image: r.Image} }

// death is a step whose victims go at once, and should come straight back.
func death(name, rowName, summary string, fault func(*runner.Execution) chaos.Fault) runner.Step {
	return interrupting(runner.Step{
		StepInfo: info(name, summary, "component", "shard", "target", "pod"), Operation: "Failover", Row: faultRow(rowName), Fault: true,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := targets(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			return strike(r, fault(r), pods), nil
		},
	})
}

func strike(r *runner.Execution, fault chaos.Fault, pods []operator.Pod) runner.Action {
	db := r.DB
	var victims []chaos.Victim
	act := runner.Action{
		Allow: allowDeath(r, pods), Patience: r.StoragePatience(),
		Act: func(ctx context.Context) (acted history.Acted, err error) {
			if victims, err = victimsOf(db, pods); err != nil {
				return acted, err
			}
			deeds := make([]string, len(victims))
			err = each(victims, func(i int, victim chaos.Victim) (err error) {
				deeds[i], err = fault.Inject(ctx, chaosClient(r), victim)
				return err
			})
			return history.Acted{What: strings.Join(deeds, "; ")}, err
		},
		Prove: func(context.Context) history.Event {
			var proofs []history.Proof
			for i, victim := range victims {
				proofs = append(proofs, fault.Prove(victim, db.Watch.InPlaceOf(pods[i])))
			}
			return allOf(proofs)
		},
	}
	if _, ok := fault.(*chaos.Crash); ok {
		act.Ready = startAgents(r, pods)
	}
	return act
}

// allOf holds if every pod's proof does.
func allOf(proofs []history.Proof) history.Event {
	if i := slices.IndexFunc(proofs, func(proof history.Proof) bool { return !proof.Holds }); i >= 0 {
		return history.Event{Proof: &proofs[i]}
	}
	var texts []string
	for _, proof := range proofs[:min(len(proofs), quotedProofs)] {
		texts = append(texts, proof.Text)
	}
	texts = slices.Compact(texts)
	if more := len(proofs) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("likewise in %d more", more))
	}
	return proved(true, "%s", strings.Join(texts, "; "))
}

func deleteAllPods() runner.Step {
	return runner.Step{
		StepInfo:  info("delete-all-pods", "Delete every pod of a component at once", "component", "shard"),
		Operation: "Failover", Row: faultRow("Delete Pod All"), Fault: true,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			params.Target = "all"
			pods, err := targets(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			act := strike(r, chaos.DeletePod{}, pods)
			act.Prove = func(context.Context) history.Event { return proveReplaced(r.DB, pods) }
			return act, nil
		},
	}
}

func deletePodTwice() runner.Step {
	return runner.Step{
		StepInfo:  info("delete-pod-twice", "Delete a pod, and its successor as that starts", "component", "shard", "target", "pod"),
		Operation: "Failover", Row: faultRow("Delete Pod Twice"), Fault: true,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := targets(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			first, second := strike(r, chaos.DeletePod{}, pods), strike(r, chaos.DeletePod{}, pods)
			starting := func() bool {
				return !slices.ContainsFunc(pods, func(old operator.Pod) bool {
					now := successorOf(r.DB, old)
					return now == nil || !slices.ContainsFunc(kube.Statuses(now), hasRun)
				})
			}
			act, earlier := first, history.Proof{}
			act.Act = func(ctx context.Context) (history.Acted, error) {
				if acted, came, err := r.Begin(ctx, first.Act, starting); !came {
					return acted, err
				}
				earlier = *first.Prove(ctx).Proof
				return second.Act(ctx)
			}
			act.Prove = func(ctx context.Context) history.Event {
				if !earlier.Holds {
					return proved(false, "no successor started, so there was none to delete")
				}
				return allOf([]history.Proof{earlier, *second.Prove(ctx).Proof})
			}
			return act, nil
		},
	}
}

func hasRun(status corev1.ContainerStatus) bool {
	return status.State.Running != nil || status.State.Terminated != nil
}

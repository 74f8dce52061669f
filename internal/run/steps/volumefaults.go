package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/chaos/agent"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// armedLimit bounds the time between the first agent's readiness to cut the power and the last one's.
const armedLimit = time.Minute

// withVolumes returns a fault's targets. With spare, the cluster has to survive the loss of their data.
func withVolumes(r *runner.Execution, params scenario.Params, spare bool) ([]operator.Pod, error) {
	pods, err := targets(r, params)
	switch {
	case err != nil:
		return nil, err
	case pods[0].DataClaim() == "":
		return nil, skipf("%s has no volume", pods[0].Part)
	case spare && allowDeath(r, pods).Downtime:
		return nil, skipf("the data would not survive the loss of %s", strings.Join(operator.Names(pods), ", "))
	}
	return pods, nil
}

func volumeLoss() runner.Step {
	return interrupting(runner.Step{
		StepInfo:  info("volume-loss", "Delete a pod and its volume", "component", "shard", "target", "pod"),
		Operation: "Failover", Row: faultRow("Volume Loss"), Fault: true, Unfit: needsReplicas,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := withVolumes(r, params, true)
			if err != nil {
				return runner.Action{}, err
			}
			return strike(r, &chaos.LoseVolume{}, pods), nil
		},
	})
}

func powerLoss() runner.Step {
	return interrupting(runner.Step{
		StepInfo:  info("power-loss", "Kill a pod, and drop all that it has not synced", "component", "shard", "target", "pod"),
		Operation: "Failover", Row: faultRow("Power Loss"), Fault: true, Plan: planPowerLoss,
		Unfit: func(topology engines.Topology, params scenario.Params) string {
			if neverSyncs(topology) && params.Target == "all" {
				return "the engine does not sync, and relies on other members to keep its writes"
			}
			return ""
		},
	})
}

// neverSyncs reports whether an engine leaves it to other members to keep its writes.
func neverSyncs(topology engines.Topology) bool {
	return !slices.ContainsFunc(topology.SyncModes(), func(mode engines.SyncMode) bool { return !mode.Replicated })
}

func planPowerLoss(r *runner.Execution, params scenario.Params) (runner.Action, error) {
	pods, err := withVolumes(r, params, neverSyncs(r.Topology))
	if err != nil {
		return runner.Action{}, err
	}
	var loss history.PowerLoss
	var victims []chaos.Victim
	var measured history.Event
	order := agent.Order{Kind: agent.CutPower, Limit: armedLimit, Volume: pods[0].DataPath(r.DB.Part(pods[0].Part).Container)}
	return runner.Action{
		Allow: allowDeath(r, pods),
		Ready: func(ctx context.Context) (err error) {
			if r.DB.Part(pods[0].Part).Data {
				if loss.Unsynced, err = unsyncedIn(ctx, r, pods[0]); err != nil {
					return err
				}
			}
			return startAgents(r, pods)(ctx)
		},
		Act: func(ctx context.Context) (acted history.Acted, err error) {
			// An agent that is let go without a word strikes nothing.
			armed, letGo := context.WithCancel(ctx)
			defer letGo()
			began := time.Now()
			if victims, err = victimsOf(r.DB, pods); err != nil {
				return acted, err
			}
			ends, err := beginEach(victims, func(victim chaos.Victim) (chaos.End, error) {
				return agentOf(r).Hold(armed, chaosClient(r), victim, order)
			})
			if err == nil {
				// What an earlier step has read back must not be lost, so it gets the time to be synced.
				err = r.WatchUntil(ctx, func() bool { return time.Since(began) >= loss.Unsynced })
			}
			if err != nil {
				return acted, err
			}
			acted = history.Acted{What: "cut the power of " + strings.Join(operator.Names(pods), ", "), PowerLoss: &loss}
			r.Record(history.Event{Acted: &acted})
			measured, err = endEach(ctx, ends)
			return acted, err
		},
		Prove: func(context.Context) history.Event {
			for i, victim := range victims {
				// An operator may replace a pod that it finds dead.
				now := r.DB.Watch.InPlaceOf(pods[i])
				if restart := (chaos.Terminate{}).Prove(victim, now); !restart.Holds && !(chaos.DeletePod{}).Prove(victim, now).Holds {
					return history.Event{Proof: &restart}
				}
			}
			return measured
		},
	}, nil
}

// unsyncedIn returns how long the settings of a pod's server let a write stay unsynced.
func unsyncedIn(ctx context.Context, r *runner.Execution, pod operator.Pod) (time.Duration, error) {
	var differs string
	for _, mode := range r.Topology.SyncModes() {
		differs = ""
		for _, setting := range mode.Settings {
			value, err := askPod(ctx, r, pod, setting.Name)
			if err != nil {
				return 0, err
			} else if value != setting.Value {
				differs = setting.Name + " " + value
			}
		}
		if differs == "" {
			return mode.Unsynced, nil
		}
	}
	return 0, skipf("with %s, the engine promises nothing about a loss of power", differs)
}

// ioMistake garbles what a member writes, and has it start again from those files. It may refuse
// them, and then gets a new volume. If it serves, it is compared with the others like any member.
func ioMistake() runner.Step {
	garbling := timed{"io-mistake", "IOChaos Mistake", "Garble some writes to a pod's volume, and restart it", agent.GarbleIO, crippling, []string{"percent"}}
	s := garbling.step()
	s.Unfit = needsReplicas
	s.Plan = func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
		if params.Pod == "" {
			params.Target = cmp.Or(params.Target, "replica")
		}
		pods, err := withVolumes(r, params, true)
		if err != nil {
			return runner.Action{}, err
		}
		garble, err := garbling.plan(r, params)
		restart, replace := strike(r, chaos.DeletePod{}, pods), strike(r, &chaos.LoseVolume{}, pods)
		last, outcome := restart, "it came back from those files"
		act := garble
		act.Allow.Crashes, act.Patience = true, replace.Patience
		act.Act = func(ctx context.Context) (history.Acted, error) {
			garbled, err := garble.Act(ctx)
			if err != nil {
				return garbled, err
			}
			r.Record(history.Event{Acted: &garbled})
			// The volume has to be replaced before the step is given up for standing still.
			var serves bool
			acted, ok, err := r.Begin(ctx, restart.Act, func() bool {
				serves = !slices.ContainsFunc(pods, func(old operator.Pod) bool { return !returned(r, old) })
				return serves || slices.ContainsFunc(pods, func(old operator.Pod) bool { return diedAgain(r, old) }) || r.Status().Left < r.Budgets.Converge/2
			})
			if !ok || serves {
				return acted, err
			}
			last, outcome = replace, "it did not come back from those files, and got a new volume"
			return replace.Act(ctx)
		}
		act.Prove = func(ctx context.Context) history.Event {
			if proof := last.Prove(ctx); !proof.Proof.Holds {
				return proof
			}
			measured := garble.Prove(ctx).Proof
			return proved(measured.Holds, "%s; %s", measured.Text, outcome)
		}
		return act, err
	}
	return s
}

// returned reports whether the successor of a pod is ready, and its member finds nothing wrong with itself.
func returned(r *runner.Execution, old operator.Pod) bool {
	now := successorOf(r.DB, old)
	if now == nil || !kube.Ready(now) {
		return false
	}
	view, asked := r.View(operator.Pod{Pod: now})
	return !r.DB.Part(old.Part).Probed || asked && view.Error == "" && view.Trouble == ""
}

// diedAgain reports whether a container has died in the successor of a pod.
func diedAgain(r *runner.Execution, old operator.Pod) bool {
	now := successorOf(r.DB, old)
	return now != nil && slices.ContainsFunc(now.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.RestartCount > 0 || status.State.Terminated != nil
	})
}

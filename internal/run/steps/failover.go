package steps

import (
	"context"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// replicated returns a group that has more than one member, the primary first.
func replicated(r *runner.Execution, params scenario.Params) ([]operator.Pod, error) {
	pods, err := groupOf(r, params)
	if err == nil && len(pods) < 2 {
		err = errNoSecondReplica
	}
	return pods, err
}

// needsPrimary marks the steps that ask the operator to move a primary.
func needsPrimary(topology engines.Topology, params scenario.Params) string {
	if topology.Partitions > 0 {
		return "each partition has a leader of its own, and the addon has no switchover action"
	}
	return needsReplicas(topology, params)
}

func switchover() runner.Step {
	return runner.Step{
		StepInfo: info("switchover", "Move the primary to a chosen replica", "component", "shard", "candidate"), Operation: "SwitchOver",
		Row: withComponent(func(p scenario.Params) []history.Param {
			return []history.Param{{Key: "Candidate", Value: p.Candidate}}
		}), Unfit: needsPrimary,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := replicated(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			if definition := r.DB.Part(params.Component).Spec.Definition; !definition.Switchover {
				return runner.Action{}, runner.Skip{Reason: "definition " + definition.Name + " has no switchover action", Environment: r.Topology.Driver != ""}
			}
			from, to := pods[0], pods[1]
			if params.Candidate != "" {
				to, err = byOrdinal(pods, params.Candidate)
			}
			switch {
			case err != nil:
				return runner.Action{}, err
			case r.Primaries()[from.Group] != from.Name:
				return runner.Action{}, runner.Absent{Cause: skipf("no single pod of %s has the leading role", from.Group)}
			case to.Name == from.Name:
				return runner.Action{}, skipf("the candidate %s is the primary already", to.Name)
			}
			op := operator.Switchover{From: from, To: to.Name}
			return runner.Action{
				Allow: history.Allow{Pods: operator.Names(r.DB.Leaving(op, pods)), Election: true},
				Act:   applying(r.DB, op),
				Prove: func(context.Context) history.Event {
					switch now := r.Primaries()[from.Group]; now {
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

// forcedFailover exists because, with slow timers, a primary that was merely killed is often
// back before anything has been promoted.
func forcedFailover() runner.Step {
	return runner.Step{
		StepInfo:  info("forced-failover", "Keep the primary down until another member has taken over", "shard"),
		Operation: "Failover", Row: faultRow("Forced Failover"), Fault: true, Unfit: needsReplicas,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := replicated(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			db, target := r.DB, pods[0]
			fault, victim := chaos.KeepDown{}, chaos.Victim{Pod: target.Pod}
			heal := func(ctx context.Context) error { return fault.Heal(ctx, chaosClient(r), victim) }
			successor := ""
			return runner.Action{
				Allow: allowDeath(r, pods[:1]), Patience: r.StoragePatience(), Undo: heal,
				Act: func(ctx context.Context) (history.Acted, error) {
					what, err := fault.Inject(ctx, chaosClient(r), victim)
					return history.Acted{What: what}, err
				},
				Prove: func(ctx context.Context) history.Event {
					now := r.Primaries()[ledGroup(r, target, params)]
					if successor == "" && now != "" && now != target.Name && db.Watch.InPlaceOf(target) == nil && heal(ctx) == nil {
						successor = now
						r.Record(history.Event{Acted: &history.Acted{What: "let pod " + target.Name + " return", Heals: true}})
					}
					if successor == "" {
						return proved(false, "no member has taken over from %s", target.Name)
					}
					proof := fault.Prove(victim, db.Watch.InPlaceOf(target))
					return proved(proof.Holds, "%s took over while %s was kept down, then %s", successor, target.Name, proof.Text)
				},
			}, nil
		},
	}
}

package steps

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// These steps make requests that cannot do what they say, and have to end all the same.

func cancelRequest() runner.Step {
	return runner.Step{
		StepInfo: info("cancel-request", "Cancel a vertical scaling midway", "component"), Operation: "Cancel Request", Row: componentRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p, underWay := r.DB, r.DB.Part(params.Component), podsChanged(r.DB)
			limits, err := resizedLimits(p, nil, params)
			if err != nil {
				return runner.Action{}, err
			}
			undone := proveLimits(r, p)
			return runner.Action{
				Allow: allowDisturbing(p, db.Pods(p.Name)...), Patience: r.StoragePatience(),
				Act: func(ctx context.Context) (history.Acted, error) {
					acted, began, err := r.Begin(ctx, applying(db, operator.Resize{Component: p.Name, Limits: limits}), underWay)
					if !began {
						return acted, err
					}
					_, err = db.Apply(ctx, operator.Cancel{Request: acted.Request})
					return history.Acted{What: "cancel the request", Request: acted.Request, Ends: []string{operator.Cancelled}}, err
				},
				Prove: func(ctx context.Context) history.Event {
					return prefixed("the request was Cancelled, and as before ", undone(ctx))
				},
			}, nil
		},
	}
}

// noOpRequest submits a request that may end in the given phases, or be refused outright. judge gets the phase.
func noOpRequest(d *runner.Database, request operator.Operation, judge func(phase string) history.Event, ends ...string) runner.Action {
	var name string
	return runner.Action{
		Act: func(ctx context.Context) (history.Acted, error) {
			acted, err := d.Apply(ctx, request)
			if errors.As(err, new(operator.Denial)) {
				return acted, nil
			}
			name, acted.Ends = acted.Request, ends
			return acted, err
		},
		Prove: func(context.Context) history.Event {
			if name == "" {
				return proved(true, "the operator's webhook refused the request")
			}
			return judge(d.Watch.Object(history.KindRequest, name).Phase)
		},
	}
}

// unchanged judges a request that must leave every pod as it is now.
func unchanged(d *runner.Database) func(phase string) history.Event {
	stirred := podsChanged(d)
	return func(phase string) history.Event {
		if stirred() {
			return proved(false, "the request ended as %s, and changed the pods", phase)
		}
		return proved(true, "the request ended as %s, and all %d pods are as they were", phase, len(d.Pods()))
	}
}

func noChangeRequest() runner.Step {
	return runner.Step{
		StepInfo: info("no-change-request", "Scale to the present size", "component"), Operation: "No-Change Request", Row: componentRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			p := r.DB.Part(params.Component)
			var request operator.Operation = operator.Scale{Component: p.Name, From: p.Spec.Replicas, To: p.Spec.Replicas}
			if p.Spec.Shards > 0 {
				request = operator.Reshard{Component: p.Name, Shards: p.Spec.Shards}
			}
			return noOpRequest(r.DB, request, unchanged(r.DB), operator.Succeed, operator.Failed), nil
		},
	}
}

func missingPodRequest() runner.Step {
	return runner.Step{
		StepInfo: info("missing-pod-request", "Name a pod that does not exist", "component"), Operation: "Missing-Pod Request", Row: componentRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := groupOf(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			missing := pods[0].Name + "999"
			var request operator.Operation = operator.Switchover{From: pods[0], To: missing}
			if p := r.DB.Part(params.Component); p.Spec.Shards == 0 && p.Spec.Replicas > 1 {
				request = operator.Offline{Component: p.Name, Pod: missing}
			}
			return noOpRequest(r.DB, request, unchanged(r.DB), operator.Failed), nil
		},
	}
}

func switchoverFromReplica() runner.Step {
	return runner.Step{
		StepInfo:  info("switchover-from-replica", "Ask a replica to hand its role over", "shard"),
		Operation: "SwitchOver From Replica", Row: componentRow, Unfit: needsPrimary,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := replicated(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			primary, source := pods[0], pods[1]
			act := noOpRequest(r.DB, operator.Switchover{From: source}, func(phase string) history.Event {
				now := r.Primaries()[primary.Group]
				return proved(phase == operator.Failed || now != "" && now != primary.Name,
					"a switchover from the replica %s ended as %s; the primary was %s, and is %s", source.Name, phase, primary.Name, now)
			}, operator.Succeed, operator.Failed)
			act.Allow.Election = true
			return act, nil
		},
	}
}

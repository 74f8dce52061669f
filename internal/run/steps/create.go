package steps

import (
	"cmp"
	"context"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// otherPolicy is what update-policy sets by default. A cluster starts with the policy Delete.
const otherPolicy = operator.WipeOut

func create() runner.Step {
	return runner.Step{
		StepInfo: info("create", "Create the cluster", "stopearly", "requests"), Operation: "Create", Alone: true,
		Row: func(r *runner.Runner, _ scenario.Params) []history.Param {
			definition := r.Blueprint[0].Spec.Definition
			return []history.Param{
				{Key: "Topology", Value: r.Topology.Name}, {Key: "ComponentDefinition", Value: definition.Name},
				{Key: "ComponentVersion", Value: cmp.Or(definition.ComponentVersion, "none")}, {Key: "ServiceVersion", Value: definition.ServiceVersion},
			}
		},
		Needs: func(*runner.Model, scenario.Params) string { return "" },
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			r.DB = &runner.Database{Instance: r.NewInstance(), Model: r.NewModel()}
			data := r.DB.Part("")
			data.Spec.Limits = requesting(data.Spec.Limits, params.Requests)
			act := runner.Action{
				Allow: history.Allow{Election: true, Downtime: true}, Patience: r.StoragePatience(),
				Act: r.Submit, Prove: proveCreated(r),
			}
			if params.StopEarly {
				return stoppingEarly(r, act), nil
			}
			if r.AtOnce() {
				// Until the operator has made a pod, there is no cluster for the next step to act on.
				act.Act = func(ctx context.Context) (history.Acted, error) {
					acted, _, err := r.Begin(ctx, r.Submit, func() bool { return len(r.DB.Pods()) > 0 })
					return acted, err
				}
			}
			return act, nil
		},
	}
}

// stoppingEarly stops a new cluster before its data's component can have been provisioned.
func stoppingEarly(r *runner.Execution, act runner.Action) runner.Action {
	db, had := r.DB, 0
	db.State = history.Stopped
	act.Act = func(ctx context.Context) (history.Acted, error) {
		if acted, came, err := r.Begin(ctx, r.Submit, func() bool { return len(db.Pods(db.Part("").Name)) > 0 }); !came {
			return acted, err
		}
		had = len(db.Pods())
		return db.Apply(ctx, operator.Stop{Force: true})
	}
	act.Prove = func(context.Context) history.Event { return proveStopped(db, had) }
	return act
}

// proveCreated proves that a new cluster is up and has the version that was asked for. For a variant
// of a topology, it sets that up.
func proveCreated(r *runner.Execution) func(context.Context) history.Event {
	db, version, setUp := r.DB, "", false
	return Throttle(func(ctx context.Context) history.Event {
		ready := proveReady(db)
		if !ready.Proof.Holds {
			return ready
		}
		text, data := ready.Proof.Text, db.Part("")
		if pods := db.Pods(data.Name); version == "" && r.Topology.Driver != "" && len(pods) > 0 {
			// A server that does not answer keeps the step from settling, and is asked again.
			version, _ = askPod(ctx, r, pods[0], "")
		}
		if want := data.Spec.Definition.ServiceVersion; version != "" {
			if !sameVersion(version, want) {
				return proved(false, "the server is version %s, not %s", version, want)
			}
			text += ", with version " + version
		}
		if r.Topology.Setup == "" {
			return proved(true, "%s", text)
		}
		if !setUp {
			pods, err := groupOf(r, scenario.Params{})
			if err == nil {
				_, err = shell(ctx, r, pods[0], r.Topology.Setup)
			}
			if setUp = err == nil; !setUp {
				return proved(false, "%s is not set up: %v", r.Topology.Name, err)
			}
		}
		return proved(true, "%s, and set up as %s", text, r.Topology.Name)
	})
}

func updatePolicy() runner.Step {
	return runner.Step{
		StepInfo: info("update-policy", "Change the termination policy", "policy"), Operation: "Update",
		Row: func(_ *runner.Runner, p scenario.Params) []history.Param {
			return []history.Param{{Key: "TerminationPolicy", Value: cmp.Or(p.Policy, otherPolicy)}}
		},
		Plan: func(r *runner.Execution, p scenario.Params) (runner.Action, error) {
			db, before, policy := r.DB, r.DB.Policy, cmp.Or(p.Policy, otherPolicy)
			if policy == before {
				return runner.Action{}, skipf("the policy is already %s", policy)
			}
			db.Policy = policy
			return runner.Action{
				Act: func(ctx context.Context) (history.Acted, error) {
					acted, err := db.Apply(ctx, operator.SetPolicy{Policy: policy})
					acted.What = "set the termination policy to " + policy
					return acted, err
				},
				Prove: Throttle(func(ctx context.Context) history.Event {
					if err := confirm(ctx, db, operator.SetPolicy{Policy: policy}); err != nil {
						return proved(false, "%v", err)
					}
					return proved(true, "the Cluster and its Components went from %s to %s", before, policy)
				}),
			}, nil
		},
	}
}

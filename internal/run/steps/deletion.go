package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func deleteCluster() runner.Step {
	return runner.Step{
		StepInfo: info("delete", "Delete the cluster", "policy", "volumes"), Operation: "Delete",
		Row: func(_ *runner.Runner, p scenario.Params) []history.Param {
			return given(history.Param{Key: "TerminationPolicy", Value: p.Policy}, history.Param{Key: "Volumes", Value: p.Volumes})
		},
		Needs: anyState,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, before := r.DB, r.DB.Policy
			if db.Doomed && params.Volumes != "" {
				return runner.Action{}, skipf("the operator takes no new retention policy for a cluster that is being deleted")
			}
			db.State, db.Policy = history.Gone, cmp.Or(params.Policy, db.Policy)
			inventory := history.Inventory{Policy: db.Policy}
			if db.Policy != operator.WipeOut {
				inventory.Keeps = []string{operator.KindBackup}
			}
			return runner.Action{
				Allow: history.Allow{Pods: operator.Names(db.Pods()), Election: true, Downtime: true}, Patience: r.StoragePatience(),
				Act: func(ctx context.Context) (acted history.Acted, err error) {
					if params.Volumes != "" {
						err = setPolicy(ctx, r, operator.SetRetention{When: operator.WhenDeleted, Policy: params.Volumes})
					}
					if err == nil && db.Policy != before && !db.Doomed {
						err = setPolicy(ctx, r, operator.SetPolicy{Policy: db.Policy})
					}
					if err == nil {
						err = takeStock(ctx, db, &inventory)
					}
					switch {
					case err != nil:
						return acted, err
					case db.Doomed:
						_, err = db.Apply(ctx, operator.SetPolicy{Policy: db.Policy})
						return history.Acted{What: "let the deletion of cluster " + db.Name + " go on"}, err
					}
					return history.Acted{What: "delete cluster " + db.Name}, db.Delete(ctx)
				},
				Prove: whatIsLeft(db, &inventory),
			}, nil
		},
	}
}

func deleteProtected() runner.Step {
	return runner.Step{
		StepInfo: info("delete-protected", "Ask for a deletion that the policy forbids"), Operation: "Delete",
		Row: func(*runner.Runner, scenario.Params) []history.Param {
			return []history.Param{{Key: "TerminationPolicy", Value: operator.DoNotTerminate}}
		},
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			db, inventory := r.DB, history.Inventory{Policy: operator.DoNotTerminate}
			db.Doomed = true
			return runner.Action{
				Act: func(ctx context.Context) (history.Acted, error) {
					acted := history.Acted{What: "delete cluster " + db.Name}
					if err := setPolicy(ctx, r, operator.SetPolicy{Policy: operator.DoNotTerminate}); err != nil {
						return acted, err
					}
					if err := takeStock(ctx, db, &inventory); err != nil {
						return acted, err
					}
					for _, ref := range inventory.Before {
						inventory.Keeps = append(inventory.Keeps, ref.Kind)
					}
					inventory.Keeps = slices.Compact(inventory.Keeps)
					// The operator may drop the record of finished requests, which is none of the cluster's state.
					inventory.Before = slices.DeleteFunc(inventory.Before, func(ref history.Ref) bool { return ref.Kind == history.KindRequest })
					if err := db.Delete(ctx); err != nil {
						return acted, err
					}
					return acted, linger(ctx, r)
				},
				Prove: whatIsLeft(db, &inventory),
			}, nil
		},
	}
}

// setPolicy applies a SetPolicy or a SetRetention, and returns once it has reached every object.
func setPolicy(ctx context.Context, r *runner.Execution, op operator.Operation) error {
	if _, err := r.DB.Apply(ctx, op); err != nil {
		return err
	}
	_, err := poll(ctx, r, func(ctx context.Context) bool { return confirm(ctx, r.DB, op) == nil })
	return err
}

// confirm returns an error while a policy has not reached every object.
func confirm(ctx context.Context, d *runner.Database, op operator.Operation) error {
	policies, err := operator.Ability[operator.Policies](d.Cluster, "policies")
	if err != nil {
		return err
	}
	return policies.Confirm(ctx, op)
}

// takeStock notes a cluster's objects, and the claims that its deletion has to spare.
func takeStock(ctx context.Context, c operator.Cluster, inventory *history.Inventory) error {
	objects, err := c.Inventory(ctx)
	for _, object := range objects {
		if inventory.Before = append(inventory.Before, object.Ref); object.Retained {
			inventory.Spares = append(inventory.Spares, object.Ref)
		}
	}
	return err
}

// whatIsLeft completes an inventory. An object that is on its way out does not count as kept.
func whatIsLeft(c operator.Cluster, stock *history.Inventory) func(context.Context) history.Event {
	return Throttle(func(ctx context.Context) history.Event {
		objects, err := c.Inventory(ctx)
		if err != nil {
			return history.Event{}
		}
		inventory := *stock
		for _, object := range objects {
			owed := slices.Contains(inventory.Keeps, object.Kind) || slices.Contains(inventory.Spares, object.Ref)
			if !owed || object.Kind == history.KindCluster || !object.Doomed {
				inventory.After = append(inventory.After, object.Ref)
			}
		}
		return history.Event{Inventory: &inventory}
	})
}

// retaining makes a scale-in prove that the claims of the pods that left follow a retention policy.
func retaining(r *runner.Execution, scale runner.Action, policy string) (runner.Action, error) {
	db, stock := r.DB, history.Inventory{Policy: operator.WhenScaled + "=" + policy}
	for _, pod := range db.Pods() {
		for _, volume := range pod.Claims() {
			if slices.Contains(scale.Allow.Pods, pod.Name) {
				stock.Before = append(stock.Before, history.Ref{Kind: operator.KindClaim, Name: volume.PersistentVolumeClaim.ClaimName})
			}
		}
	}
	if len(stock.Before) == 0 {
		return runner.Action{}, skipf("the pods have no volumes")
	}
	if policy == operator.Retain {
		stock.Spares = stock.Before
	}
	act := scale
	act.Act = func(ctx context.Context) (history.Acted, error) {
		if err := setPolicy(ctx, r, operator.SetRetention{When: operator.WhenScaled, Policy: policy}); err != nil {
			return history.Acted{}, err
		}
		return scale.Act(ctx)
	}
	act.Prove = func(ctx context.Context) history.Event {
		if resized := scale.Prove(ctx); !resized.Proof.Holds {
			return resized
		}
		inventory := stock
		inventory.After = slices.DeleteFunc(slices.Clone(stock.Before), func(ref history.Ref) bool {
			claim := db.Watch.Object(ref.Kind, ref.Name)
			return claim.Gone || claim.Deleting && policy == operator.Retain
		})
		return history.Event{Inventory: &inventory}
	}
	return act, nil
}

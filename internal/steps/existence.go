package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kubeblocks"
	"github.com/shakedown/shakedown/internal/scenario"
)

const (
	valueSize = 64
	// A cluster starts with one policy, so that update-policy has another to change it to.
	firstPolicy, otherPolicy = "Delete", "WipeOut"
)

func create() step {
	return step{
		StepInfo: info("create", "Create the cluster"), operation: "Create",
		row: func(r *Runner, _ scenario.Params) []history.Param {
			definition := r.blueprint[0].spec.Definition
			return []history.Param{
				{Key: "Topology", Value: r.topology.Name}, {Key: "ComponentDefinition", Value: definition.Name},
				{Key: "ComponentVersion", Value: cmp.Or(definition.ComponentVersion, "none")}, {Key: "ServiceVersion", Value: definition.ServiceVersion},
			}
		},
		needs: func(*database, scenario.Params) string { return "" },
		plan: func(r *Runner, _ scenario.Params) (action, error) {
			r.made++
			name := fmt.Sprintf("db%d", r.made)
			r.db = &database{
				Cluster: kubeblocks.Cluster{Client: r.client, Namespace: r.Namespace, Name: name},
				shape:   slices.Clone(r.blueprint), state: history.Running, policy: firstPolicy,
				keys: history.Keys{Prefix: "shakedown:" + name + ":", ValueSize: valueSize},
			}
			return action{
				allow: history.Allow{Election: true, Downtime: true}, patience: r.storagePatience(),
				act: r.submitCluster, prove: r.created(),
			}, nil
		},
	}
}

// created proves that a new cluster is up and, for a variant of a topology, sets that up.
func (r *Runner) created() func(context.Context) history.Event {
	db := r.db
	if r.topology.Setup == "" {
		return db.allReady
	}
	done := false
	return sparingly(func(ctx context.Context) history.Event {
		ready := db.allReady(ctx)
		if !ready.Proof.Holds {
			return ready
		}
		if !done {
			pods, err := r.group(scenario.Params{})
			if err == nil {
				_, err = db.shell(ctx, pods[0], r.topology.Setup)
			}
			if done = err == nil; !done {
				return proved(false, "%s is not set up: %v", r.topology.Name, err)
			}
		}
		return proved(true, "%s, and set up as %s", ready.Proof.Text, r.topology.Name)
	})
}

func (r *Runner) submitCluster(ctx context.Context) (acted history.Acted, err error) {
	db, service := r.db, r.topology.Service
	record := history.Cluster{Name: db.Name, Namespace: db.Namespace, Keys: db.keys, Service: r.entry(nil)}
	spec := kubeblocks.Spec{Definition: r.clusterDefinition, Topology: cmp.Or(r.topology.Base, r.topology.Name), Policy: db.policy}
	for _, p := range db.shape {
		record.Parts, spec.Components = append(record.Parts, p.Part), append(spec.Components, p.spec)
	}
	if service.Role != "" {
		spec.RoleService = &kubeblocks.RoleService{Name: service.Name, Component: service.Component, Role: service.Role, Port: service.Port}
	}
	r.record(history.Event{Cluster: &record})
	if db.watch, err = db.Watch(ctx, r.record); err != nil {
		return acted, err
	}
	return history.Acted{What: "create cluster " + db.Name}, db.Create(ctx, spec)
}

func updatePolicy() step {
	return step{
		StepInfo: info("update-policy", "Change the termination policy", "policy"), operation: "Update",
		row: func(_ *Runner, p scenario.Params) []history.Param {
			return []history.Param{{Key: "TerminationPolicy", Value: cmp.Or(p.Policy, otherPolicy)}}
		},
		plan: func(r *Runner, p scenario.Params) (action, error) {
			db, before, policy := r.db, r.db.policy, cmp.Or(p.Policy, otherPolicy)
			if policy == before {
				return action{}, skipf("the policy is already %s", policy)
			}
			db.policy = policy
			return action{
				act: func(ctx context.Context) (history.Acted, error) {
					generation, err := db.SetPolicy(ctx, policy)
					return history.Acted{What: "set the termination policy to " + policy, Generation: generation}, err
				},
				prove: sparingly(func(ctx context.Context) history.Event {
					policies, err := db.Policies(ctx)
					if err != nil {
						return proved(false, "the policy cannot be read: %v", err)
					}
					for _, object := range slices.Sorted(maps.Keys(policies)) {
						if policies[object] != policy {
							return proved(false, "%s has policy %s, not %s", object, policies[object], policy)
						}
					}
					return proved(true, "the Cluster and its Components went from %s to %s", before, policy)
				}),
			}, nil
		},
	}
}

func deleteCluster() step {
	return step{
		StepInfo: info("delete", "Delete the cluster"), operation: "Delete",
		needs: func(d *database, _ scenario.Params) string {
			if d == nil {
				return "create"
			}
			return ""
		},
		plan: func(r *Runner, _ scenario.Params) (action, error) {
			db := r.db
			db.state = history.Gone
			var before []history.Ref
			return action{
				allow: history.Allow{Pods: names(db.pods()), Election: true, Downtime: true}, patience: r.storagePatience(),
				act: func(ctx context.Context) (acted history.Acted, err error) {
					if before, err = db.inventory(ctx); err != nil {
						return acted, err
					}
					return history.Acted{What: "delete cluster " + db.Name}, db.Delete(ctx)
				},
				prove: sparingly(func(ctx context.Context) history.Event {
					after, err := db.inventory(ctx)
					if err != nil {
						return history.Event{}
					}
					return history.Event{Inventory: &history.Inventory{Policy: db.policy, Before: before, After: after}}
				}),
			}, nil
		},
	}
}

func (d *database) inventory(ctx context.Context) ([]history.Ref, error) {
	objects, err := d.Objects(ctx)
	var refs []history.Ref
	for _, object := range objects {
		refs = append(refs, history.Ref{Kind: object.GetKind(), Name: object.GetName()})
	}
	return refs, err
}

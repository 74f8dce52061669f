package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// change returns by how much a size has to grow or, with a negative sign, to shrink. The file
// says "by" or "to", and nothing else is ever done in its place.
func change(params scenario.Params, sign, now int, what string) (int, error) {
	by := sign * cmp.Or(params.By, 1)
	if params.To > 0 {
		by = params.To - now
	}
	if by*sign <= 0 || now+by < 1 {
		return 0, skipf("with %d %s, it cannot scale %s to %d", now, what, map[int]string{1: "out", -1: "in"}[sign], now+by)
	}
	return by, nil
}

// sized reports whether a file gives a scaling its size. One that does not first makes room to scale in.
func sized(params scenario.Params) bool { return params.By > 0 || params.To > 0 }

func scaleOut() runner.Step {
	return runner.Step{
		StepInfo: info("scale-out", "Add replicas", "component", "by", "to"), Operation: "HorizontalScaling Out", Row: componentRow, Unfit: needsScaling,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) { return scale(r, params, 1) },
	}
}

func scaleIn() runner.Step {
	return runner.Step{
		StepInfo: info("scale-in", "Remove replicas", "component", "by", "to", "volumes"), Operation: "HorizontalScaling In", Unfit: needsScaling,
		Row: withComponent(func(p scenario.Params) []history.Param { return []history.Param{{Key: "Volumes", Value: p.Volumes}} }),
		Needs: once("scale-out", func(d *runner.Model, params scenario.Params) bool {
			p := d.Part(params.Component)
			return sized(params) || p.Spec.Replicas > p.Fewest
		}),
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			act, err := scale(r, params, -1)
			if err != nil || params.Volumes == "" {
				return act, err
			}
			return retaining(r, act, params.Volumes)
		},
	}
}

// monitors returns the component that is probed and holds no data, or "".
func monitors(topology engines.Topology) string {
	for _, component := range topology.Components {
		if component.Probed && !component.Data && !component.Store {
			return component.Name
		}
	}
	return ""
}

func sentinelScaleOut() runner.Step {
	return runner.Step{
		StepInfo: info("sentinel-scale-out", "Add sentinels", "by", "to"), Operation: "HorizontalScaling Out",
		Row: func(r *runner.Runner, _ scenario.Params) []history.Param {
			return componentRow(r, scenario.Params{Component: monitors(r.Topology)})
		},
		Unfit: func(topology engines.Topology, _ scenario.Params) string {
			if monitors(topology) == "" {
				return "topology " + topology.Name + " has no sentinels"
			}
			return ""
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			params.Component = monitors(r.Topology)
			return scale(r, params, 1)
		},
	}
}

func needsReplicas(topology engines.Topology, _ scenario.Params) string {
	if topology.Single {
		return "it needs a second replica, which topology " + topology.Name + " cannot have"
	}
	return ""
}

func componentOf(topology engines.Topology, params scenario.Params) engines.Component {
	return topology.Components[max(0, slices.IndexFunc(topology.Components, func(c engines.Component) bool { return c.Name == params.Component }))]
}

// needsScaling marks the steps that change a number of replicas.
func needsScaling(topology engines.Topology, params scenario.Params) string {
	if c := componentOf(topology, params); c.Fixed {
		return "the addon cannot change the number of replicas of " + c.Name
	}
	return needsReplicas(topology, params)
}

// needsNamedReplicas marks the steps that take one chosen pod out, which the operator refuses in a sharding.
func needsNamedReplicas(topology engines.Topology, params scenario.Params) string {
	if topology.Survival.Copies > 0 && componentOf(topology, params).Data {
		return "the addon does not move data away from a member that leaves"
	}
	return cmp.Or(needsScaling(topology, params), needsComponent(topology, params))
}

func needsComponent(topology engines.Topology, params scenario.Params) string {
	if c := componentOf(topology, params); c.Shards > 0 {
		return "it does not apply to the sharding " + c.Name
	}
	return ""
}

// scale changes the number of replicas in each group of a part. No pod that stays may restart.
func scale(r *runner.Execution, params scenario.Params, sign int) (runner.Action, error) {
	db, p := r.DB, r.DB.Part(params.Component)
	by, err := change(params, sign, p.Spec.Replicas, "replicas")
	if err != nil {
		return runner.Action{}, err
	}
	op, old := operator.Scale{Component: p.Name, From: p.Spec.Replicas, To: p.Spec.Replicas + by}, db.Pods(p.Name)
	if most := p.Spec.Definition.MostReplicas; most > 0 && op.To > most {
		return runner.Action{}, skipf("definition %s allows at most %d replicas", p.Spec.Definition.Name, most)
	}
	return runner.Action{Allow: resize(db, p, op.To, old), Patience: r.StoragePatience(), Act: applying(db, op), Prove: proveResized(db, p, old)}, nil
}

// resize gives a part, whose pods are old, a number of replicas. It returns what that may disturb.
func resize(d *runner.Database, p *runner.Part, replicas int, old []operator.Pod) history.Allow {
	op := operator.Scale{Component: p.Name, From: p.Spec.Replicas, To: replicas}
	if p.Spec.Replicas = replicas; op.To < op.From {
		// One of the pods that go may be the primary.
		return allowDisturbing(p, d.Leaving(op, old)...)
	}
	// A lone member has to wait for the second before it can agree on anything again.
	return history.Allow{Election: op.From == 1}
}

// proveResized proves that a part has the number of pods that it should, and says which came or went.
func proveResized(d *runner.Database, p *runner.Part, old []operator.Pod) func(context.Context) history.Event {
	return func(context.Context) history.Event {
		before, after := operator.Names(old), operator.Names(d.Pods(p.Name))
		if len(after) != p.PodCount() {
			return proved(false, "%s has %d pods, not %d", p.Name, len(after), p.PodCount())
		}
		changed, others, verb := after, before, "joined"
		if len(after) < len(before) {
			changed, others, verb = before, after, "left"
		}
		changed = slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return slices.Contains(others, name) })
		return proved(true, "%d pods became %d: %s %s", len(before), len(after), strings.Join(changed, ", "), verb)
	}
}

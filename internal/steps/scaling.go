package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kubeblocks"
	"github.com/shakedown/shakedown/internal/scenario"
)

func scaleOut() step {
	return step{
		StepInfo: info("scale-out", "Add replicas", "component", "by"), operation: "HorizontalScaling Out", row: componentRow,
		plan: func(r *Runner, params scenario.Params) (action, error) {
			return r.scale(r.db.part(params.Component), cmp.Or(params.By, 1)), nil
		},
	}
}

func scaleIn() step {
	return step{
		StepInfo: info("scale-in", "Remove replicas", "component", "by"), operation: "HorizontalScaling In", row: componentRow,
		needs: func(d *database, params scenario.Params) string {
			if need := running(d); need != "" {
				return need
			}
			if p := d.part(params.Component); p.spec.Replicas-cmp.Or(params.By, 1) < p.fewest {
				return "scale-out"
			}
			return ""
		},
		plan: func(r *Runner, params scenario.Params) (action, error) {
			return r.scale(r.db.part(params.Component), -cmp.Or(params.By, 1)), nil
		},
	}
}

// scale changes the number of replicas in each group of a part. No pod that stays may restart.
func (r *Runner) scale(p *part, by int) action {
	db, old := r.db, r.db.pods(p.Name)
	// A lone member has to wait for the second before it can agree on anything again.
	allow := history.Allow{Election: p.spec.Replicas == 1}
	p.spec.Replicas += by
	if by < 0 {
		// The highest ordinals go, and one of them may be the primary.
		var leaving []kubeblocks.Pod
		seen := map[string]int{}
		for _, pod := range old {
			if seen[pod.Group]++; seen[pod.Group] > p.spec.Replicas {
				leaving = append(leaving, pod)
			}
		}
		allow = db.disturb(p, leaving...)
	}
	return action{
		allow: allow, patience: r.storagePatience(),
		act: db.request(kubeblocks.Scale(p.Name, by)),
		prove: func(context.Context) history.Event {
			before, after := names(old), names(db.pods(p.Name))
			if len(after) != p.pods() {
				return proved(false, "%s has %d pods, not %d", p.Name, len(after), p.pods())
			}
			changed, others, verb := after, before, "joined"
			if by < 0 {
				changed, others, verb = before, after, "left"
			}
			changed = slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return slices.Contains(others, name) })
			return proved(true, "%d pods became %d: %s %s", len(before), len(after), strings.Join(changed, ", "), verb)
		},
	}
}

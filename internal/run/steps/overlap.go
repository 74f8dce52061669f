package steps

import (
	"context"
	"slices"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// interrupted returns the operation that a fault's parameters name, and that operation's own.
func interrupted(params scenario.Params) (operation runner.Step, own scenario.Params, ok bool) {
	operation, err := Find(params.During)
	return operation, scenario.Params{Component: params.Component}, err == nil
}

// interrupting gives a fault the parameter "during".
func interrupting(fault runner.Step) runner.Step {
	s := fault
	s.Params = append(slices.Clone(s.Params), "during")
	s.Unfit = func(topology engines.Topology, params scenario.Params) (why string) {
		if operation, own, ok := interrupted(params); ok {
			why = operation.WhyNot(topology, own)
		}
		if why == "" {
			why = fault.WhyNot(topology, params)
		}
		return why
	}
	s.Needs = func(d *runner.Model, params scenario.Params) string {
		if operation, own, ok := interrupted(params); ok {
			return operation.Need(d, own)
		}
		return fault.Need(d, params)
	}
	s.Plan = func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
		inner, err := fault.Plan(r, params)
		operation, own, ok := interrupted(params)
		if !ok || err != nil {
			return inner, err
		}
		if inner.Holds > 0 && len(inner.Allow.Deposed) > 0 {
			// With one pod in flux, the others may be too few to replace the primary.
			inner.Allow.Downtime = true
		}
		outer, err := operation.Plan(r, own)
		if err != nil {
			return outer, err
		}
		return overlap(r, outer, inner), nil
	}
	return s
}

// overlap strikes once the operation has added, removed or replaced a pod.
func overlap(r *runner.Execution, operation, fault runner.Action) runner.Action {
	db, underWay := r.DB, podsChanged(r.DB)
	struck := history.Proof{Text: "the operation was over, or never began, before the fault could strike"}
	both := fault
	both.Patience = max(operation.Patience, fault.Patience)
	both.Allow = history.Allow{
		Pods: slices.Concat(operation.Allow.Pods, fault.Allow.Pods), Election: true,
		// The pods that both take away may be a majority.
		Downtime: operation.Allow.Downtime || fault.Allow.Downtime || len(operation.Allow.Pods) > 0,
	}
	both.Act = func(ctx context.Context) (history.Acted, error) {
		request, began, err := r.Begin(ctx, operation.Act, underWay)
		if !began || db.Ended(request) && len(r.Status().Waiting) == 0 {
			return request, err
		}
		// The operation may go on to replace the pod that holds the proof.
		_, _, err = r.Begin(ctx, fault.Act, func() bool {
			struck = *fault.Prove(ctx).Proof
			return struck.Holds || fault.Holds > 0
		})
		return history.Acted{What: "wait for the operation: " + request.What, Request: request.Request}, err
	}
	both.Prove = func(ctx context.Context) history.Event {
		done := operation.Prove(ctx)
		if done.Proof == nil {
			return done
		}
		return allOf([]history.Proof{struck, *done.Proof})
	}
	return both
}

package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// A step with "settle: false", or one under a fault that lasts over several steps, stays open.
// The next step joins it, and the last of them settles and is judged for all.

const takeUpLimit = 5 * time.Second

// taken is an action that has been done, and has not been judged.
type taken struct {
	Action
	step  Step
	acted history.Acted
	// state is the one that it should have left the cluster in.
	state history.State
	// lastRow is the last that runs under its fault, if it has a Release.
	lastRow int
	// seen is the latest look at its effect. Once that holds, later steps cannot take it away.
	seen history.Proof
}

func (t *taken) proved(ctx context.Context, db *Database) bool {
	if !t.seen.Holds && t.Release == nil && db.Ended(t.acted) {
		if event := t.Prove(ctx); event.Proof != nil {
			t.seen = *event.Proof
		}
	}
	return t.seen.Holds
}

func (e *Execution) own() *taken { return e.actions[len(e.actions)-1] }

func (e *Execution) joins() bool { return len(e.actions) > 1 }

// AtOnce reports whether the next step is to act as soon as this one has.
func (e *Execution) AtOnce() bool { return e.asked.Unsettled }

// Lasts reports whether the step's fault is to stay in place for later steps.
func (e *Execution) Lasts() bool { return e.AtOnce() || e.asked.Params.Over > 0 }

// leavesUnsettled reports whether the next step is to join this one. A result that was not
// expected is judged at once, so that its own row gets the blame.
func (e *Execution) leavesUnsettled() bool {
	held := slices.ContainsFunc(e.actions, func(t *taken) bool { return t.Release != nil })
	return (e.asked.Unsettled || held) && !e.step.Settles && e.asked.Params.Volumes == "" && e.own().acted.Unmet == ""
}

// planWhenPossible gives a cluster that is still busy the time to bring forth the step's target.
func (e *Execution) planWhenPossible(ctx context.Context, restore func()) (act Action, err error) {
	if e.unsettled == nil {
		return e.plan(ctx)
	}
	unobserved := e.unsettled.WatchUntil(ctx, func() bool {
		if act, err = e.plan(ctx); !errors.As(err, new(Absent)) {
			return true
		}
		restore()
		return over(e.unsettled.look(ctx))
	})
	return act, cmp.Or(unobserved, err)
}

// settleEarlier judges the step that is open, if no other can join it. It reports whether there was one.
func (r *Runner) settleEarlier(ctx context.Context) bool {
	e := r.unsettled
	if e == nil {
		return false
	}
	ctx, stop := r.whileAlive(ctx)
	defer stop()
	r.unsettled = nil
	e.conclude(ctx, e.finish(ctx, nil).Evidence)
	r.endRow(e.Row)
	return true
}

// awaitTakeUp keeps the requests of a chain in order: of two that arrive together, the operator may
// take up the later one first. A request that has to wait for another does not hold the chain up for long.
func (e *Execution) awaitTakeUp(ctx context.Context) error {
	request, began := e.own().acted.Request, time.Now()
	if request == "" || !e.AtOnce() {
		return nil
	}
	_, err := e.Await(ctx, func() bool {
		phase := e.DB.Watch.Object(history.KindRequest, request).Phase
		return phase != "" && phase != operator.Pending || time.Since(began) > e.scaled(takeUpLimit)
	})
	return err
}

// passHolds gives a step under a fault the time to take effect, and then ends the faults that were
// to last until this step. The effect may have to wait for the fault's end, so its absence is no failure yet.
func (e *Execution) passHolds(ctx context.Context) error {
	own, began := e.own(), time.Now()
	held := slices.ContainsFunc(e.actions, func(t *taken) bool { return t.Release != nil })
	if held && own.Release == nil && !e.asked.Unsettled {
		if _, err := e.Await(ctx, func() bool { return own.proved(ctx, e.DB) || time.Since(began) > e.Budgets.Converge }); err != nil {
			return err
		}
	}
	return e.release(ctx, e.Row)
}

// release ends the faults that were to last up to a row.
func (e *Execution) release(ctx context.Context, row int) error {
	for _, t := range e.actions {
		if t.Release == nil || t.lastRow > row {
			continue
		}
		began := time.Now()
		acted, err := t.Release(ctx)
		if t.Release, e.Waited = nil, e.Waited+time.Since(began); err != nil {
			return err
		}
		e.Record(history.Event{Acted: &acted})
	}
	return nil
}

// prove looks at the step's effect, which counts only once those of the earlier steps have been seen.
func (e *Execution) prove(ctx context.Context) (event history.Event) {
	if own := e.own(); own.Release == nil && e.DB.Ended(own.acted) {
		event = own.Prove(ctx)
	}
	var earlier strings.Builder
	var missing *taken
	for i, t := range e.actions[:len(e.actions)-1] {
		switch {
		case e.superseded(i):
		case t.proved(ctx, e.DB):
			earlier.WriteString(t.step.Name + ": " + t.seen.Text + "; then ")
		case missing == nil:
			missing = t
		}
	}
	switch {
	case missing != nil && missing.seen.Text == "":
		return history.Event{}
	case missing != nil:
		return history.Event{Proof: &history.Proof{Text: missing.step.Name + ": " + missing.seen.Text}}
	case event.Proof != nil && event.Proof.Holds:
		return history.Event{Proof: &history.Proof{Holds: true, Text: earlier.String() + event.Proof.Text}}
	}
	return event
}

// superseded reports whether later steps may rightly have kept an action's effect from being seen.
func (e *Execution) superseded(i int) bool {
	t := e.actions[i]
	again := slices.ContainsFunc(e.actions[i+1:], func(later *taken) bool { return later.step.Name == t.step.Name })
	return !t.seen.Holds && (t.state != e.DB.State || again && !t.step.Fault && !t.step.Custom ||
		e.DB.Watch.Object(history.KindRequest, t.acted.Request).Phase == operator.Aborted)
}

// overlapping returns what two steps may disturb together.
func overlapping(earlier, later history.Allow) history.Allow {
	both := Union(earlier, later)
	// The pods that both take away may be a majority, or too many to replace a primary.
	both.Downtime = both.Downtime || len(earlier.Pods) > 0 && len(later.Pods) > 0 || len(later.Deposed) > 0
	return both
}

// Union allows all that either of two declarations does.
func Union(a, b history.Allow) history.Allow {
	return history.Allow{
		Pods: slices.Concat(a.Pods, b.Pods), Deposed: slices.Concat(a.Deposed, b.Deposed),
		Election: a.Election || b.Election, Downtime: a.Downtime || b.Downtime, Operator: a.Operator || b.Operator,
	}
}

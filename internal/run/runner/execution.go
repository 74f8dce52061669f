package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/scenario"
)

// Execution is one step being taken, for itself or to prepare for another.
type Execution struct {
	*Runner
	// DB is the cluster as the step leaves it. A new one becomes the runner's once the step is planned.
	DB  *Database
	Row int
	// Budgets are set once the step is planned.
	Budgets history.Budgets
	// Waited is how long the step has waited for the cluster. The rest of its time is the harness's.
	Waited time.Duration

	step      Step
	asked     scenario.Step
	preparing bool
	// retry is set if it repeats a create that a known failure struck.
	retry bool
	// actions has those of the earlier steps that it joins, and then its own. allow is all that they
	// may disturb, and started is when the first began.
	actions []*taken
	allow   history.Allow
	started time.Time
	// proof is the latest that was recorded.
	proof history.Event
}

// attempt takes the step once, and reports whether the row can go on. It works on a copy of the
// execution, so that another attempt starts afresh.
func (e Execution) attempt(ctx context.Context) bool {
	if e.step.Name == "create" {
		e.abandon(ctx)
	}
	before, restore := e.db, e.db.checkpoint()
	act, err := e.planWhenPossible(ctx, restore)
	if err != nil {
		restore()
		if e.settleEarlier(ctx) && e.db == nil && ctx.Err() == nil {
			err = Skip{Reason: givenUp}
		}
	}
	if skipped := asSkip(err); skipped != nil {
		e.skip(e.Row, *skipped)
		return false
	}
	e.begin(act, err == nil)
	if err == nil {
		err = e.act(ctx)
	}
	if err == nil && e.leavesUnsettled() {
		e.unsettled = &e
		return true
	}
	end := e.finish(ctx, err)
	if end.Skip == nil {
		return e.conclude(ctx, end.Evidence)
	}
	if before == nil {
		// A cluster that was made for a skipped step is not what any later one expects.
		e.abandon(ctx)
	}
	restore()
	e.db = before
	e.dropBeside(ctx)
	return false
}

func (e *Execution) plan(ctx context.Context) (act Action, err error) {
	defer panics.Catch(e.panicked(&err))
	e.DB = e.db
	act, err = e.step.Plan(e, e.asked.Params)
	if err == nil && act.Ready != nil {
		err = act.Ready(ctx)
	}
	return act, err
}

// begin records the start of the step, which takes over from one that has not settled.
func (e *Execution) begin(act Action, planned bool) {
	earlier := e.unsettled
	if e.unsettled, e.started, e.allow = nil, time.Now(), act.Allow; earlier != nil {
		e.actions, e.started, e.allow = earlier.actions, earlier.started, overlapping(earlier.allow, act.Allow)
	}
	e.current = e
	e.actions = append(e.actions, &taken{Action: act, step: e.step, lastRow: e.Row + max(1, e.asked.Params.Over)})
	if planned {
		e.db = e.DB
	}
	e.declare(planned, earlier != nil)
}

// declare records what the step should lead to, what it may disturb, and its budgets.
func (e *Execution) declare(planned, joins bool) {
	begin, all := history.Begin{Row: e.Row, Retry: e.retry, Joins: joins}, Action{Allow: e.allow, Holds: e.own().Holds}
	if e.preparing {
		begin.Preparation = e.step.Name
	}
	for _, t := range e.actions {
		begin.Fault, all.Patience = begin.Fault || t.step.Fault, max(all.Patience, t.Patience)
	}
	if planned {
		e.Budgets = e.budgets(e.asked.Budgets, all)
		begin.Goal, begin.Allow, begin.Budgets = e.DB.goal(), e.allow, e.Budgets
	}
	e.Record(history.Event{Begin: &begin})
}

// Redeclare is for a step that learns only as it goes what the cluster should become. It records
// the model as it is now, and allows more.
func (e *Execution) Redeclare(more history.Allow) {
	// A later step may have joined this one by now.
	latest := e.current
	latest.allow = Union(latest.allow, more)
	latest.declare(true, true)
}

// act does the step's own action.
func (e *Execution) act(ctx context.Context) (err error) {
	defer panics.Catch(e.panicked(&err))
	if err := e.syncClock(ctx); err != nil {
		return err
	}
	// This is the last chance to compare the older keys, if the step before did not.
	if e.DB.partlyCompared && e.DB.State != history.Running && !e.joins() {
		if err := e.compare(ctx, 0, e.Budgets.Converge); err != nil {
			return err
		}
	}
	own := e.own()
	e.Waited, e.DB.busy = own.Holds, e.joins()
	if own.acted, err = own.Act(ctx); err != nil {
		return err
	}
	own.state = e.DB.State
	e.Record(history.Event{Acted: &own.acted})
	return cmp.Or(e.awaitTakeUp(ctx), e.passHolds(ctx))
}

// finish records the end of a step. Unless its action has failed with err, it settles first.
func (e *Execution) finish(ctx context.Context, err error) history.End {
	if err == nil {
		err = e.verify(ctx)
	}
	for _, t := range slices.Backward(e.actions) {
		err = cmp.Or(err, e.undo(ctx, t.Action))
	}
	end := e.ending(ctx, err)
	e.Record(history.Event{End: &end})
	return end
}

// undo ends a fault, also in a run that has been interrupted.
func (e *Execution) undo(ctx context.Context, act Action) (err error) {
	if act.Undo == nil {
		return nil
	}
	defer panics.Catch(e.panicked(&err))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.scaled(abandonLimit))
	defer cancel()
	if err = act.Undo(ctx); err != nil {
		e.Log.Printf("the fault may still be in place: %v", err)
	}
	return err
}

// ending says how a step ended that returned err.
func (e *Execution) ending(ctx context.Context, err error) history.End {
	end, status := history.End{Waited: e.Waited, Evidence: e.evidenceFolder(e.Row, e.rows[e.Row].Name)}, e.Status()
	if err != nil || status.GiveUp {
		// A namespace that has been deleted makes a healthy cluster fail. ping then ends the run.
		_ = e.ping(ctx)
	}
	switch {
	case (ctx.Err() != nil || e.life.Err() != nil) && err != nil:
		// The user who interrupts a run does not want to wait for evidence.
		if e.stopped, end.Broken = e.interruption(), e.interruption(); e.life.Err() == nil {
			end.Evidence = ""
		}
	case asSkip(err) != nil && e.asked.Params.During == "" && !e.joins():
		return history.End{Skip: asSkip(err)}
	case operator.Refused(err):
		end.Refused = err.Error()
	case err != nil:
		end.Broken = err.Error()
	default:
		end.Settled = !status.GiveUp && len(status.Waiting) == 0
	}
	return end
}

// conclude reports whether the row can go on. After a failure it saves the evidence and gives the
// cluster up, unless that has recovered from a known failure.
func (e *Execution) conclude(ctx context.Context, evidence string) bool {
	failed := ask(e.recorder, func(j *checks.Judge) bool { return j.Failed(e.Row) })
	if failed && evidence != "" {
		e.saveEvidence(ctx, evidence)
		e.savePicture(e.Row, evidence)
	}
	lost := failed && !e.verdict(e.Row).Recovered
	if lost {
		e.failures[e.step.Name], e.lost = true, true
	}
	if lost || e.db != nil && e.db.State == history.Gone {
		e.abandon(ctx)
	}
	e.dropBeside(ctx)
	return !failed
}

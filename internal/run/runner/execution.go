package runner

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// lookPeriod is how often the history, which is in memory, is asked whether the step is over.
	lookPeriod = 50 * time.Millisecond
	// calm is how long a cluster has to stay good before it counts as settled.
	calm = 500 * time.Millisecond
	// briefCatchUp is what replicas get to catch up in a step that has already failed.
	briefCatchUp = 3 * time.Second
)

// Execution is one step being taken, for itself or to prepare for another.
type Execution struct {
	*Runner
	// DB is the cluster as the step leaves it. It becomes the runner's once the step is planned.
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
}

// attempt records one Begin and its End, and reports whether the row can go on. It works on a copy
// of the execution, so that another attempt starts afresh.
func (e Execution) attempt(ctx context.Context) bool {
	if e.step.Name == "create" {
		e.abandon(ctx)
	}
	before := e.db
	if before != nil {
		e.DB = &Database{Instance: before.Instance, Model: before.Clone()}
	}
	act, err := e.plan(ctx)
	if skipped := asSkip(err); skipped != nil {
		e.skip(e.Row, *skipped)
		return false
	}
	begin := history.Begin{Row: e.Row, Fault: e.step.Fault, Retry: e.retry}
	if e.preparing {
		begin.Preparation = e.step.Name
	}
	if err == nil {
		e.db, e.Budgets = e.DB, e.budgets(e.asked.Budgets, act)
		begin.Goal, begin.Allow, begin.Budgets = e.DB.goal(), act.Allow, e.Budgets
	}
	e.Record(history.Event{Begin: &begin})
	if err == nil {
		err = e.perform(ctx, act)
	}
	err = cmp.Or(err, e.undo(ctx, act))

	end := e.ending(ctx, err)
	e.Record(history.Event{End: &end})
	if end.Skip != nil {
		if before == nil {
			// A cluster that was made for a skipped step is not what any later one expects.
			e.abandon(ctx)
		}
		e.db = before
		e.dropBeside(ctx)
		return false
	}
	return e.conclude(ctx, end.Evidence)
}

func (e *Execution) plan(ctx context.Context) (act Action, err error) {
	defer panics.Catch(e.panicked(&err))
	act, err = e.step.Plan(e, e.asked.Params)
	if err == nil && act.Ready != nil {
		err = act.Ready(ctx)
	}
	return act, err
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
	case asSkip(err) != nil && e.asked.Params.During == "":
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
		e.failures[e.step.Name] = true
	}
	if lost || e.db != nil && e.db.State == history.Gone {
		e.abandon(ctx)
	}
	e.dropBeside(ctx)
	return !failed
}

// perform acts, proves, settles and reads back.
func (e *Execution) perform(ctx context.Context, act Action) (err error) {
	defer panics.Catch(e.panicked(&err))
	if err := e.syncClock(ctx); err != nil {
		return err
	}
	// This is the last chance to compare the older keys, if the step before did not.
	if e.DB.partlyCompared && e.DB.State != history.Running {
		if err := e.compare(ctx, 0, e.Budgets.Converge); err != nil {
			return err
		}
	}
	started := time.Now()
	e.Waited = act.Holds
	acted, err := act.Act(ctx)
	if err != nil {
		return err
	}
	e.Record(history.Event{Acted: &acted})
	for {
		status, err := e.settle(ctx, act, acted)
		if err != nil {
			return err
		}
		if status.GiveUp {
			return e.giveUp(ctx, started)
		}
		last := e.Row+2 >= len(e.rows) || e.rows[e.Row+1].Name == "delete"
		if err := e.readBack(ctx, last, e.Budgets.Converge); err != nil {
			return err
		}
		// What changes during the read-back still belongs to this step. Whatever the read-back has
		// found stays found, and the step's own limit bounds this loop.
		if len(e.Status().Waiting) == 0 {
			return nil
		}
	}
}

// settle waits until the history shows that the cluster has settled, or that it will not.
func (e *Execution) settle(ctx context.Context, act Action, acted history.Acted) (status checks.StepStatus, err error) {
	var proof history.Event
	began := time.Now()
	err = e.WatchUntil(ctx, func() bool {
		if e.DB.Ended(acted) {
			if seen := act.Prove(ctx); seen != (history.Event{}) && !reflect.DeepEqual(seen, proof) {
				proof = seen
				e.Record(seen)
			}
		}
		if status = e.Status(); len(status.Waiting) > 0 {
			e.Log.Status(fmt.Sprintf("%s (%d/%d), %d writes, %.0f s left: %s",
				e.step.Name, e.Row+1, len(e.rows), status.Acked, status.Left.Seconds(), status.Waiting[0]))
		}
		return status.GiveUp || len(status.Waiting) == 0 && status.Calm >= calm
	})
	e.Waited += max(0, time.Since(began)-status.Calm)
	return status, err
}

// giveUp records what explains a step that will not settle, and what became of the data.
func (e *Execution) giveUp(ctx context.Context, started time.Time) error {
	// Watches fall silent when the API server goes, which must not be blamed on the step.
	if err := e.ping(ctx); err != nil {
		return err
	}
	if e.evidence != nil {
		for _, clue := range e.evidence.Clues(ctx, e.OperatorPods, started) {
			e.Record(history.Event{Log: &clue})
		}
	}
	return e.readBack(ctx, true, e.scaled(briefCatchUp))
}

// WatchUntil keeps the observer up to date until done.
func (e *Execution) WatchUntil(ctx context.Context, done func() bool) error {
	for ticks := time.Tick(lookPeriod); ; {
		if err := e.tellMembers(ctx); err != nil || done() {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}

// Begin does the first of a step's actions, and waits until it is time for the next. It reports
// false if the step has to be given up.
func (e *Execution) Begin(ctx context.Context, act func(context.Context) (history.Acted, error), next func() bool) (acted history.Acted, ok bool, err error) {
	if acted, err = act(ctx); err != nil {
		return acted, false, err
	}
	e.Record(history.Event{Acted: &acted})
	ok, err = e.Await(ctx, next)
	return acted, ok, err
}

// Await waits, in the middle of an action, for something that the cluster should do. It reports
// false if the step has to be given up.
func (e *Execution) Await(ctx context.Context, happened func() bool) (ok bool, err error) {
	began := time.Now()
	err = e.WatchUntil(ctx, func() bool {
		ok = happened()
		return ok || e.Status().GiveUp
	})
	e.Waited += time.Since(began)
	return ok, err
}

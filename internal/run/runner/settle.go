package runner

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/panics"
)

const (
	// lookPeriod is how often the history, which is in memory, is asked whether the step is over.
	lookPeriod = 50 * time.Millisecond
	// calm is how long a cluster has to stay good before it counts as settled.
	calm = 500 * time.Millisecond
	// briefCatchUp is what replicas get to catch up in a step that has already failed.
	briefCatchUp = 3 * time.Second
)

// verify proves, settles and reads back.
func (e *Execution) verify(ctx context.Context) (err error) {
	defer panics.Catch(e.panicked(&err))
	if err := e.release(ctx, math.MaxInt); err != nil {
		return err
	}
	for {
		var status checks.StepStatus
		began := time.Now()
		err := e.WatchUntil(ctx, func() bool {
			status = e.look(ctx)
			return over(status)
		})
		if e.Waited += max(0, time.Since(began)-status.Calm); err != nil {
			return err
		}
		if status.GiveUp {
			return e.giveUp(ctx)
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

// look records the latest proof, and says how the step is doing.
func (e *Execution) look(ctx context.Context) checks.StepStatus {
	if seen := e.prove(ctx); seen != (history.Event{}) && !reflect.DeepEqual(seen, e.proof) {
		e.proof = seen
		e.Record(seen)
	}
	status := e.Status()
	if len(status.Waiting) > 0 {
		e.Log.Status(fmt.Sprintf("%s (%d/%d), %d writes, %.0f s left: %s",
			e.step.Name, e.Row+1, len(e.rows), status.Acked, status.Left.Seconds(), status.Waiting[0]))
	}
	return status
}

// over reports whether the cluster has settled, or will not.
func over(status checks.StepStatus) bool {
	return status.GiveUp || len(status.Waiting) == 0 && status.Calm >= calm
}

// giveUp records what explains a step that will not settle, and what became of the data.
func (e *Execution) giveUp(ctx context.Context) error {
	// Watches fall silent when the API server goes, which must not be blamed on the step.
	if err := e.ping(ctx); err != nil {
		return err
	}
	if e.evidence != nil {
		for _, clue := range e.evidence.Clues(ctx, e.OperatorPods, e.started) {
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

package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/observer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// defaultHold outlasts the outage that a step with no disturbance allows.
	defaultHold = 10 * time.Second
	// rideOut is how long a successor has to serve before a fault with no stated duration ends.
	rideOut = 3 * time.Second
	// healSlack is how long a fault may outlast its hold before it ends by itself.
	healSlack = 10 * time.Second
)

// held is a fault that lasts.
type held struct {
	what    string
	outlook engines.Outlook
	// begin puts it in place, for limit at most.
	begin func(ctx context.Context, limit time.Duration) ([]chaos.End, error)
	// reachable is set if clients still reach a deposed primary. It and its successor then each get
	// a writer of their own, which shows if both acknowledge.
	reachable bool
}

// holding returns the action that keeps a fault up for the duration asked for. With none, a
// fault that deposes a primary lasts until a successor serves, or until that is overdue. It may
// then stay in place for later steps.
func holding(r *runner.Execution, fault held, params scenario.Params, mayRestart []string) runner.Action {
	outlook, least := fault.outlook, cmp.Or(params.Duration, defaultHold)
	var ends []chaos.End
	var proof history.Event
	heal := func(ctx context.Context) (err error) {
		proof, err = endEach(ctx, ends)
		return err
	}
	var began time.Time
	release := func(ctx context.Context) (history.Acted, error) {
		err := r.WatchUntil(ctx, func() bool { return time.Since(began) >= least })
		lasted := time.Since(began)
		if err = errors.Join(err, heal(ctx)); err == nil {
			proof.Proof.Text = fmt.Sprintf("held for %.0f s: %s", lasted.Seconds(), proof.Proof.Text)
		}
		return history.Acted{What: "end the fault", Heals: true}, err
	}
	act := runner.Action{
		Allow: history.Allow{Pods: mayRestart, Election: outlook.Pause || outlook.Downtime, Downtime: outlook.Downtime, Deposed: outlook.Deposed},
		Holds: least, Prove: func(context.Context) history.Event { return proof },
		Undo: func(ctx context.Context) error {
			// A fault that had nothing to strike has ended all the same.
			if err := heal(ctx); !errors.Is(err, chaos.ErrUnavailable) {
				return err
			}
			return nil
		},
		Act: func(ctx context.Context) (acted history.Acted, err error) {
			most, later := least, time.Duration(0)
			if params.Duration == 0 && len(outlook.Deposed) > 0 {
				most += r.Budgets.Election + r.Budgets.Label
			}
			acted.What = fault.what
			r.Record(history.Event{Acted: &acted})
			life := ctx
			if r.Lasts() {
				// The step's context ends with its row, and only an interrupt during this call may end the fault.
				var interrupt context.CancelFunc
				life, interrupt = context.WithCancel(context.WithoutCancel(ctx))
				defer context.AfterFunc(ctx, interrupt)()
				later = time.Duration(max(1, params.Over)) * r.Budgets.Step
			}
			if ends, err = fault.begin(life, most+later+healSlack); err != nil {
				return acted, err
			}
			if began = time.Now(); !r.AtOnce() {
				err = holdFault(ctx, r, fault, least, most)
			}
			if err != nil || r.Lasts() {
				return history.Acted{What: "keep up the fault: " + fault.what}, err
			}
			return release(ctx)
		},
	}
	if r.Lasts() {
		act.Release = release
	}
	return act
}

func holdFault(ctx context.Context, r *runner.Execution, fault held, least, most time.Duration) error {
	began := time.Now()
	var written []string
	writeTo := func(pods []string) error {
		fresh := slices.DeleteFunc(slices.Clone(r.DB.Members), func(m observer.Member) bool {
			return !slices.Contains(pods, m.Pod) || slices.Contains(written, m.Pod)
		})
		if !fault.reachable || len(fresh) == 0 {
			return nil
		}
		written = append(written, pods...)
		return r.Observer.WriteDirect(ctx, fresh...)
	}
	var replaced time.Time
	failed := writeTo(fault.outlook.Deposed)
	err := r.WatchUntil(ctx, func() bool {
		status, lasted := r.FaultStatus(), time.Since(began)
		r.Log.Status(fmt.Sprintf("%s, for %.0f s", fault.what, lasted.Seconds()))
		if failed = cmp.Or(failed, writeTo(status.Successors)); status.Successors == nil {
			replaced = time.Now()
		}
		coped := time.Since(replaced) >= rideOut && (fault.outlook.Downtime || status.Served >= rideOut)
		return failed != nil || lasted >= most || lasted >= least && (coped || status.Failed)
	})
	if err = cmp.Or(err, failed); err == nil && len(written) > 0 {
		err = r.Observer.WriteDirect(ctx)
	}
	r.Waited += time.Since(began) - least
	return err
}

// linger gives what must not happen the time to.
func linger(ctx context.Context, r *runner.Execution) error {
	began := time.Now()
	_, err := r.Await(ctx, func() bool { return time.Since(began) > stillness })
	return err
}

// each calls do for all items at once. A panic becomes an error.
func each[T any](items []T, do func(int, T) error) error {
	var group errgroup.Group
	for i, item := range items {
		group.Go(func() (err error) {
			defer panics.Catch(func(cause error) { err = cause })
			return do(i, item)
		})
	}
	return group.Wait()
}

// beginEach begins a fault in all items at once. With an error, it still returns the ends of those that have begun.
func beginEach[T any](items []T, begin func(T) (chaos.End, error)) ([]chaos.End, error) {
	ends := make([]chaos.End, len(items))
	err := each(items, func(i int, item T) (err error) {
		ends[i], err = begin(item)
		return err
	})
	return slices.DeleteFunc(ends, func(end chaos.End) bool { return end == nil }), err
}

// endEach ends faults at once, and returns the proof of them all.
func endEach(ctx context.Context, ends []chaos.End) (history.Event, error) {
	proofs := make([]history.Proof, len(ends))
	err := each(ends, func(i int, end chaos.End) (err error) {
		proofs[i], err = end(ctx)
		return err
	})
	return allOf(proofs), err
}

func timedRow(name string) func(*runner.Runner, scenario.Params) []history.Param {
	return func(r *runner.Runner, p scenario.Params) []history.Param {
		// The bash harness writes two minutes as 2m.
		duration := cmp.Or(p.Duration, defaultHold).String()
		if strings.HasSuffix(duration, "m0s") {
			duration = strings.TrimSuffix(duration, "0s")
		}
		return slices.Insert(faultRow(name)(r, p), 1, history.Param{Key: "Durations", Value: duration})
	}
}

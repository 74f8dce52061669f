package checks

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func (w *world) notice(reason, message string, warning bool) {
	w.emit(history.Event{Notice: &history.Notice{About: history.Ref{Kind: "Pod", Name: "db-0"}, Reason: reason, Message: message, Warning: warning}})
}

func (w *world) crash(name string, times int) {
	for range times {
		w.die(name)
		w.pass(time.Second)
		w.revive(name)
		w.pass(time.Second)
	}
}

func TestProgress(t *testing.T) {
	const s = time.Second
	tell(t, []story{
		{name: "a request that succeeds and is collected", play: func(w *world) {
			w.start(history.Allow{}, byRequest)
			w.object(history.KindRequest, "op", history.Object{Succeeded: true})
			w.object(history.KindRequest, "op", history.Object{Gone: true})
		}},
		{name: "a request that fails", want: "stuck", says: []string{"request op ended as Failed: no quota"}, play: func(w *world) {
			w.begin(history.Allow{}, byRequest)
			w.object(history.KindRequest, "op", history.Object{Phase: "Failed", Failed: true, Why: []string{"no quota"}})
		}},
		{name: "a claim about an older generation", want: "stuck", says: []string{"generation 1, not 2"}, play: func(w *world) {
			w.start(history.Allow{}, func(_ *history.Begin, a *history.Acted) { a.Generation = 2 })
		}},
		{
			name: "etcd-join-hangs", want: "stuck diverged",
			says: []string{"nothing has moved", "Updating", "peer URL exists", "join failed"},
			play: func(w *world) {
				w.scaleOut()
				w.relabel()
				w.peers("db-0", "db-1", "db-2")
				w.claim("")
				w.notice("JoinFailed", "peer URL exists", true)
				w.wait()
				w.emit(history.Event{Log: &history.Log{Pod: "db-0", Container: "agent", Line: "join failed"}})
			},
		},
		{name: "slow but moving", play: func(w *world) {
			w.start(history.Allow{})
			for _, progress := range []string{"1", "2"} {
				w.object(history.KindCluster, "c", history.Object{Progress: progress})
				w.expectPatience(60 * s)
			}
			w.claim(history.Running)
		}},
		{name: "a member that is slow to catch up", play: func(w *world) {
			w.start(history.Allow{})
			w.claim("")
			for _, applied := range []string{"1-10", "1-20"} {
				w.node("db-1").says.CatchingUp = applied
				w.expectPatience(60 * s)
			}
			w.node("db-1").says.CatchingUp = ""
			w.claim(history.Running)
		}},
		{name: "a member that has stopped catching up", want: "stuck", says: []string{"nothing has moved"}, play: func(w *world) {
			w.start(history.Allow{})
			w.claim("")
			w.node("db-1").says.CatchingUp = "1-10"
		}},
		{name: "a slow pull", play: func(w *world) {
			w.start(history.Allow{})
			w.claim("")
			w.notice("Pulling", "image", false)
			w.expectPatience(100 * s)
			w.notice("Pulled", "image", false)
			w.expectPatience(s)
			w.claim(history.Running)
		}},
		{name: "a pull that never ends", want: "stuck", says: []string{"within its 100.0 s"}, play: func(w *world) {
			w.start(history.Allow{}, func(b *history.Begin, _ *history.Acted) { b.Budgets.Step = 100 * s })
			w.claim("")
			w.notice("Pulling", "image", false)
		}},
		{name: "a phase that flaps", want: "stuck", play: func(w *world) {
			w.start(history.Allow{})
			for !w.judge.StepStatus(w.now).GiveUp {
				w.claim("")
				w.pass(2 * tick)
				w.claim(history.Running)
				w.pass(2 * tick)
			}
			w.readBack()
			w.end(history.End{})
		}},
		{name: "etcd-switchover-noop", want: "no-effect", says: []string{"seen: false"}, play: func(w *world) {
			w.begin(election)
			w.prove(false)
		}},
		{name: "a fault that never strikes", want: "inconclusive", play: func(w *world) {
			w.begin(election, fault)
			w.prove(false)
			w.expectPatience(80 * s)
		}},
		{name: "a pod that stays unready under a Running cluster", want: "stuck", says: []string{"db-2 is not ready"}, play: func(w *world) {
			w.start(history.Allow{})
			w.update("db-2", func(p *history.Pod) { p.Ready = false })
		}},
		{name: "too few pods", want: "no-effect", play: func(w *world) { w.start(history.Allow{}, toPods(map[string]int{"db": 4})) }},
		{name: "a refusal", want: "no-effect", says: []string{"forbidden"}, play: func(w *world) {
			w.begin(history.Allow{})
			w.end(history.End{Refused: "forbidden"})
		}},
	})
}

func TestRequestsThatNeedNotSucceed(t *testing.T) {
	ending := func(states ...history.Object) func(*world) {
		return func(w *world) {
			w.start(history.Allow{}, byRequest, func(_ *history.Begin, a *history.Acted) { a.Ends = []string{"Cancelled"} })
			for _, state := range states {
				w.object(history.KindRequest, "op", state)
			}
		}
	}
	cancelled := history.Object{Phase: "Cancelled", Failed: true}
	tell(t, []story{
		{name: "cancelled", play: ending(cancelled)},
		{name: "cancelled and collected", play: ending(cancelled, history.Object{Gone: true})},
		{name: "succeeds", play: ending(history.Object{Phase: "Succeed", Succeeded: true}), want: "stuck", says: []string{"ended as Succeed, not as Cancelled"}},
		{name: "fails", play: ending(history.Object{Phase: "Failed", Failed: true}), want: "stuck", says: []string{"ended as Failed"}},
		{name: "never ends", play: ending(history.Object{Phase: "Cancelling"}), want: "stuck", says: []string{"request op is Cancelling"}},
	})
}

func TestUnfinishedWork(t *testing.T) {
	lingering := func(kind string, state history.Object, then ...history.Object) func(*world) {
		return func(w *world) {
			w.start(history.Allow{})
			w.object(kind, "side", state)
			w.expectPatience(10 * time.Second)
			for _, state := range then {
				w.object(kind, "side", state)
			}
		}
	}
	behind, deleting := history.Object{Behind: true}, history.Object{Phase: "Deleting", Deleting: true}
	tell(t, []story{
		{name: "a component that catches up", play: lingering("Component", behind, history.Object{})},
		{name: "a component that stays behind", play: lingering("Component", behind), want: "stuck", says: []string{"still at work on Component side"}},
		{name: "a side cluster that goes", play: lingering(history.KindCluster, deleting, history.Object{Gone: true})},
		{name: "a side cluster that stays", play: lingering(history.KindCluster, deleting), want: "stuck", says: []string{"cluster side still exists, and is Deleting"}},
	})
}

func TestWithoutADriver(t *testing.T) {
	unverified := func(r *history.Run) { r.Promise = history.Promise{Unverified: true} }
	tell(t, []story{
		{name: "passes with no writes", promise: unverified, play: func(w *world) {
			w.start(history.Allow{})
			if v := w.finish(); v.Status != Passed || w.issued > 0 {
				w.t.Errorf("the step is %s after %d writes", v.Status, w.issued)
			}
		}},
		{name: "still sees a restart", promise: unverified, want: "unexpected-restart", play: func(w *world) {
			w.start(history.Allow{})
			w.crash("db-1", 1)
		}},
	})
}

func (w *world) expectPatience(d time.Duration) {
	w.t.Helper()
	w.pass(d)
	if status := w.judge.StepStatus(w.now); status.GiveUp || len(status.Waiting) == 0 {
		w.t.Errorf("the step should still be waiting: %+v", status)
	}
}

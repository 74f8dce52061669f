package checks

import (
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

// writesIn lets time pass, and returns the writes of that time.
func (w *world) writesIn(d time.Duration) spans {
	first := w.issued
	w.pass(d)
	return spans{{first, w.issued}}
}

func TestWhoseLossIsAllowed(t *testing.T) {
	const s = time.Second
	slowRestart := func(lose time.Duration) func(*world) {
		return func(w *world) {
			w.start(election)
			w.pass(time.Minute)
			lost := w.writesIn(lose)
			w.elect("db-1")
			w.relabel()
			w.drop(lost)
		}
	}
	// twoShards has a fault depose db-0 after 3 s, and returns the writes of those seconds by shard.
	twoShards := func(w *world) (own, other spans) {
		w.addShard()
		w.finish()
		w.start(election, fault)
		writes := w.writesIn(3 * s)
		w.elect("db-1")
		w.relabel()
		return writes.intersect(w.node("db-0").data), writes.intersect(w.node("s-0").data)
	}
	// fallBack has the primary wait for its replicas for 3 s and then not for 3 s, and returns the writes of both times.
	fallBack := func(w *world) (waited, alone spans) {
		w.start(election, fault)
		waited = w.writesIn(s)
		w.pass(2 * s)
		w.node("db-0").says.FellBack = true
		return waited, w.writesIn(3 * s)
	}
	lose := func(w *world, lost spans) {
		w.elect("db-1")
		w.relabel()
		w.drop(lost)
	}
	tell(t, []story{
		{name: "after a fallback", want: "lost-write?", play: func(w *world) {
			_, alone := fallBack(w)
			lose(w, alone)
		}},
		{name: "before a fallback", want: "lost-write", play: func(w *world) {
			waited, _ := fallBack(w)
			lose(w, waited)
		}},
		{name: "in a fallback that has ended", want: "lost-write", play: func(w *world) {
			_, alone := fallBack(w)
			w.node("db-0").says.FellBack = false
			w.pass(2 * s)
			lose(w, alone)
		}},
		{name: "the last moment of a long step", promise: asynchronous, play: slowRestart(s / 2), want: "lost-write?"},
		{name: "all of a long step", promise: asynchronous, play: slowRestart(time.Minute), want: "lost-write lost-write?"},
		{name: "a primary that takes writes while its probes time out", promise: asynchronous, want: "lost-write?", play: func(w *world) {
			w.start(election, fault)
			w.node("db-0").says.Error = "timed out"
			w.pass(20 * s)
			lost := w.writesIn(s)
			w.node("db-0").says.Error = ""
			w.elect("db-1")
			w.relabel()
			w.drop(lost)
		}},
		{name: "a group of one", promise: asynchronous, want: "lost-write", play: func(w *world) {
			w.start(history.Allow{Pods: []string{"db-1", "db-2"}}, toPods(map[string]int{"db": 1}))
			w.remove("db-1")
			w.remove("db-2")
			w.finish()
			w.start(downtime, fault)
			lost := w.writesIn(s / 2)
			w.die("db-0")
			w.revive("db-0")
			w.drop(lost)
		}},
		{name: "the shard that was struck", promise: asynchronous, want: "lost-write?", play: func(w *world) {
			own, _ := twoShards(w)
			w.drop(own)
		}},
		{name: "a shard that nothing touched", promise: asynchronous, want: "lost-write lost-write?", play: func(w *world) {
			_, other := twoShards(w)
			w.drop(other)
		}},
	})
}

func TestKeysHaveRedisClustersSlots(t *testing.T) {
	// The first is the check value of CRC-16/XMODEM, and the second is what CLUSTER KEYSLOT gives.
	for key, slot := range map[string]int{"123456789": 0x31c3, "somekey": 11058} {
		if !holdsKey([]slotRange{{first: slot, last: slot}}, key) || holdsKey([]slotRange{{last: slot - 1}}, key) {
			t.Errorf("%s is not in slot %d", key, slot)
		}
	}
}

func TestWhatAPowerLossMayTake(t *testing.T) {
	const s = time.Second
	// cut has db-0 lose power and its last writes. The leader is the primary afterwards.
	cut := func(unsynced, lose time.Duration, leader string) func(*world) {
		return func(w *world) {
			w.begin(downtime, fault, byRequest)
			w.succeed()
			w.pass(10 * s)
			lost := w.writesIn(lose)
			w.emit(history.Event{Acted: &history.Acted{What: "cut the power", PowerLoss: &history.PowerLoss{Unsynced: unsynced}}})
			w.die("db-0")
			w.revive("db-0")
			w.elect(leader)
			w.relabel()
			w.prove(true)
			w.drop(lost)
		}
	}
	tell(t, []story{
		{name: "a primary that syncs every write", promise: asynchronous, play: cut(0, s/2, "db-0"), want: "lost-write"},
		{name: "what was not synced", promise: asynchronous, play: cut(2*s, s, "db-0"), want: "lost-write?", says: []string{"a loss of power"}},
		{name: "more than that", promise: asynchronous, play: cut(2*s, 4*s, "db-0"), want: "lost-write lost-write?"},
		{name: "a successor that trails", promise: asynchronous, play: cut(0, s/2, "db-1"), want: "lost-write?"},
		{name: "a successor that may not trail", play: cut(0, s/2, "db-1"), want: "lost-write"},
	})
}

package checks

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func one(n uint64) spans { return spans{{n, n + 1}} }

// corrupt makes the next read-back find a wrong value on the first copies.
func (w *world) corrupt(n uint64, copies int) {
	w.tamper = func(r *history.ReadBack) {
		for i := range r.Copies[:copies] {
			c := &r.Copies[i]
			c.Intact, c.Odd, c.OddCount = spans(c.Intact).minus(one(n)), []history.Entry{{Key: testKeys.Key(n), Value: "bad"}}, 1
		}
	}
}

// attempt makes one write with the given outcome, which does not store it unless acknowledged.
func (w *world) attempt(outcome history.Outcome) uint64 {
	w.outcome = func(bool) history.Outcome { return outcome }
	w.write(false, 1)
	w.outcome = nil
	return w.issued - 1
}

func (w *world) addShard() {
	w.start(history.Allow{}, toPods(map[string]int{"db": 5}))
	w.add("s-0", "db", "s")
	w.add("s-1", "db", "s")
	w.elect("s-0")
	w.relabel()
}

func TestData(t *testing.T) {
	quiet := func(damage func(*world)) func(*world) {
		return func(w *world) {
			w.start(history.Allow{})
			damage(w)
		}
	}
	tampered := func(edit func(*history.ReadBack)) func(*world) { return quiet(func(w *world) { w.tamper = edit }) }
	// loseAround drops the writes of a stretch of time that is given relative to a failover.
	loseAround := func(from, to time.Duration) func(*world) {
		return func(w *world) {
			w.pass(3 * time.Second)
			acted := int64(w.issued)
			w.failover(time.Second, 2*time.Second)
			w.drop(spans{{uint64(acted + int64(5*from/tick)), uint64(acted + int64(5*to/tick))}})
		}
	}
	tell(t, []story{
		{name: "etcd-start-empty", want: "lost-write", says: []string{"30 writes lost from all replicas", "k/000000000000"}, play: func(w *world) {
			w.stopAndStart()
			w.relabel()
			w.drop(atLeast(0))
		}},
		{name: "lost on one replica", play: quiet(func(w *world) { w.drop(one(3), "db-2") }), want: "lost-write", says: []string{"from db-2 but not"}},
		{name: "a wrong value is not a loss", play: quiet(func(w *world) { w.corrupt(3, 3) }), want: "wrong-data"},
		{name: "etcd-swaps-a-key", want: "lost-write wrong-data", play: quiet(func(w *world) {
			w.corrupt(3, 3)
			w.drop(one(4))
			w.store(900_000)
		})},
		{name: "wrong values that are too many to name", want: "wrong-data", play: tampered(func(r *history.ReadBack) {
			r.Copies[0].Intact, r.Copies[0].OddCount = spans(r.Copies[0].Intact).minus(spans{{0, 9}}), 9
		})},
		{name: "a foreign key", want: "wrong-data", play: tampered(func(r *history.ReadBack) { r.Copies[1].Odd = []history.Entry{{Key: "x"}} })},
		{name: "a failed write that is stored", want: "wrong-data", play: quiet(func(w *world) { w.store(w.attempt(history.Failed)) })},
		{name: "a write that fails after it was read", want: "wrong-data", play: func(w *world) {
			w.start(history.Allow{})
			late := history.Write{Number: w.issued, Start: w.observerNow(), Outcome: history.Failed}
			w.issued++
			w.store(late.Number)
			w.finish()
			w.start(history.Allow{})
			w.observe(history.Event{Writes: &history.Writes{Attempts: history.Attempts{late}}})
		}},
		{name: "an unknown write that was read and vanishes", want: "lost-write", says: []string{"read back earlier"}, play: quiet(func(w *world) {
			n := w.attempt(history.Unknown)
			w.store(n)
			w.finish()
			w.start(history.Allow{})
			w.drop(one(n))
		})},
		{name: "an unknown write that stays on one replica", want: "diverged", play: quiet(func(w *world) {
			w.node("db-2").data.add(w.attempt(history.Unknown))
			w.finish()
			w.start(history.Allow{})
		})},
		{name: "writes acknowledged after the marker", play: quiet(func(w *world) {
			w.wait()
			start, issued := w.observerNow(), w.issued
			w.pass(time.Second)
			w.drop(atLeast(issued), "db-1")
			w.tamper = func(r *history.ReadBack) { r.Start = start }
		})},
		{name: "a replica behind", want: "diverged", play: tampered(func(r *history.ReadBack) { r.Copies[2].Behind, r.Copies[2].Intact = true, nil })},
		{name: "a copy left out", want: "inconclusive", play: tampered(func(r *history.ReadBack) { r.Copies = r.Copies[1:] })},
		{name: "no readable copy", want: "inconclusive", play: tampered(func(r *history.ReadBack) {
			for i := range r.Copies {
				r.Copies[i].Error, r.Copies[i].Intact = "timeout", nil
			}
		})},
		{name: "old damage found late", want: "lost-write", says: []string{"one of first or second"}, play: quiet(func(w *world) {
			w.drop(one(3))
			w.tamper = func(r *history.ReadBack) { r.From = 20 }
			w.finish()
			w.start(history.Allow{})
		})},

		{name: "shards", play: (*world).addShard},
		{name: "a key in two shards", want: "wrong-data", says: []string{"duplicated"}, play: func(w *world) {
			w.addShard()
			w.node("s-0").data.add(3)
			w.node("s-1").data.add(3)
		}},
		{name: "an unread shard", want: "inconclusive", play: func(w *world) {
			w.addShard()
			w.tamper = func(r *history.ReadBack) { r.Copies = r.Copies[:3] }
		}},
		{name: "redis-cluster-drops-slots", want: "lost-write", play: func(w *world) {
			w.addShard()
			w.finish()
			w.start(history.Allow{Pods: []string{"s-0", "s-1"}}, toPods(map[string]int{"db": 3}))
			w.remove("s-0")
			w.remove("s-1")
		}},

		{name: "a loss within the lag", promise: asynchronous, play: loseAround(-5*tick, 0), want: "lost-write?", says: []string{"25 writes", "over 0.4 s"}},
		{name: "the same loss with no lag", play: loseAround(-5*tick, 0), want: "lost-write"},
		{name: "redis-empty-primary", promise: asynchronous, play: loseAround(-30*tick, 0), want: "lost-write lost-write?"},
		{name: "a loss within the lag, of what every replica had", promise: asynchronous, want: "lost-write", play: func(w *world) {
			last := w.issued - 1
			w.failover(time.Second, 2*time.Second)
			w.drop(one(last))
		}},
		{name: "a loss by the new primary", promise: asynchronous, play: loseAround(15*tick, 20*tick), want: "lost-write"},
		{name: "a loss with no deposed primary", promise: asynchronous, want: "lost-write", play: func(w *world) {
			w.start(election)
			w.drop(one(w.issued - 1))
		}},
		{name: "a loss within the lag before a stop", promise: asynchronous, want: "lost-write?", play: func(w *world) {
			w.pass(tick)
			last := w.issued - 1
			w.stopAndStart()
			w.relabel()
			w.drop(one(last))
		}},
	})
}

func TestDamageIsReportedOnce(t *testing.T) {
	w := newWorld(t)
	w.drop(one(4))
	for _, want := range []string{"lost-write wrong-data", ""} {
		w.start(history.Allow{})
		w.corrupt(3, 2)
		if got := summary(w.finish()); got != want {
			t.Errorf("findings are %q, want %q", got, want)
		}
	}
}

// unreliableStep makes writes that time out or fail at random, and lands some of the unknown
// ones, at once or a step later. It returns those that have yet to land.
func (w *world) unreliableStep(random *rand.Rand, pending []uint64) []uint64 {
	w.start(history.Allow{})
	for _, n := range pending {
		w.store(n)
	}
	pending = nil
	for range 20 + random.IntN(100) {
		switch random.IntN(8) {
		case 0:
			w.attempt(history.Failed)
		case 1:
			w.attempt(history.Unknown)
		case 2:
			w.store(w.attempt(history.Unknown))
		case 3:
			pending = append(pending, w.attempt(history.Unknown))
		case 4:
			w.pass(tick)
		default:
			w.attempt(history.Acked)
		}
	}
	w.wait()
	return pending
}

func TestCorrectStoreRaisesNothing(t *testing.T) {
	for seed := range uint64(100) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		var pending []uint64
		for range 3 {
			pending = w.unreliableStep(random, pending)
			if v := w.finish(); len(v.Findings) > 0 {
				t.Fatalf("seed %d: %+v", seed, v.Findings)
			}
		}
	}
}

func TestAnyOneFaultIsFound(t *testing.T) {
	for seed := range uint64(300) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		w.unreliableStep(random, nil)
		pick := func(numbers spans) uint64 { return slices.Collect(numbers.all())[random.Uint64N(numbers.count())] }
		ledger, victim, want := w.judge.cluster.ledger, w.nodes[random.IntN(3)], "wrong-data"
		switch seed % 5 {
		case 0:
			w.drop(one(pick(ledger.acked)))
			want = "lost-write"
		case 1:
			w.drop(one(pick(ledger.acked)), victim.Name)
			want = "lost-write"
		case 2:
			w.corrupt(pick(ledger.acked), 1+random.IntN(3))
		case 3:
			victim.data.add(w.issued + 1000 + random.Uint64N(1000))
		case 4:
			w.attempt(history.Failed)
			victim.data.add(pick(w.judge.cluster.ledger.failed))
		}
		if got := summary(w.finish()); got != want {
			t.Fatalf("seed %d: findings are %q, want %q", seed, got, want)
		}
	}
}

func TestSpansAgreeWithBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	draw := func() (set spans, bits uint64) {
		for range random.IntN(80) {
			n := random.Uint64N(64)
			set.add(n)
			bits |= 1 << n
		}
		return set, bits
	}
	for range 2000 {
		a, x := draw()
		b, y := draw()
		for i, set := range []spans{a, a.union(b), a.intersect(b), a.minus(b)} {
			want := [...]uint64{x, x | y, x & y, x &^ y}[i]
			var expected spans
			for n := range uint64(64) {
				if expected = expected.extend(n, n+want>>n&1); set.has(n) != (want>>n&1 == 1) {
					t.Fatalf("operation %d on %v and %v is wrong about %d", i, a, b, n)
				}
			}
			if !slices.Equal(set, expected) {
				t.Fatalf("operation %d on %v and %v gives %v, want %v", i, a, b, set, expected)
			}
		}
	}
}

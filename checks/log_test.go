package checks

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func TestLogs(t *testing.T) {
	var quiet history.Allow
	writes := func(w *logWorld, attempts ...history.Write) {
		w.observe(history.Event{Writes: &history.Writes{Attempts: attempts}})
	}
	reads := func(w *logWorld, pod string, records ...history.Record) {
		w.observe(history.Event{Reads: &history.Reads{Pod: pod, Records: records}})
	}
	// inverted returns two attempts, of which the second has the lower offset and starts after a gap.
	inverted := func(w *logWorld, gap time.Duration) (first, second history.Write) {
		w.start(quiet)
		w.now = w.now.Add(tick)
		second, first = w.append(0, history.Acked), w.append(0, history.Acked)
		second.Start = first.Start.Add(first.Latency + gap)
		return first, second
	}
	for _, test := range []struct {
		name, want string
		play       func(*logWorld)
	}{
		{"a leader dies and returns", "", (*logWorld).killLeader},
		{"the preferred leader takes over by itself", "", func(w *logWorld) {
			w.killLeader()
			w.finish()
			w.start(quiet)
			w.views["db-0"] = slices.Clone(w.partitions)
			w.lead(0, "db-0")
			w.pass(time.Second)
			clear(w.views)
		}},
		{"a broker with no replicas sheds load", "", func(w *logWorld) {
			w.keepNoReplicas()
			w.start(quiet)
			w.partitions[0].Leader = ""
			w.pass(2250 * time.Millisecond)
			w.partitions[0].Leader = "db-2"
		}},
		{"a partition that was shed finds no owner", "no-primary: partition 0 has no primary", func(w *logWorld) {
			w.keepNoReplicas()
			w.start(quiet)
			w.partitions[0].Leader = ""
		}},
		{"two brokers own a partition", "multiple-primaries: partition 0 has 2 primaries", func(w *logWorld) {
			w.keepNoReplicas()
			w.start(quiet)
			w.views["db-2"] = []history.Partition{{ID: 0, Leader: "db-2"}, {ID: 1, Leader: "db-1"}}
		}},
		{"a new broker keeps no partition", "", func(w *logWorld) {
			w.start(quiet, toPods(map[string]int{"db": 4}))
			w.add("db-3", "db", "db")
		}},
		{"a leader that is cut off keeps its old view", "", func(w *logWorld) {
			w.start(history.Allow{Election: true, Deposed: []string{"db-0"}}, fault)
			w.views["db-0"] = slices.Clone(w.partitions)
			w.pass(9 * time.Second)
			w.lead(0, "db-2")
			w.pass(30 * time.Second)
			if got := w.judge.FaultStatus().Successors; !slices.Equal(got, []string{"db-2"}) {
				w.t.Errorf("the successors are %v", got)
			}
			clear(w.views)
		}},
		{"attempts that overlap land in either order", "", func(w *logWorld) {
			first, second := inverted(w, -time.Millisecond)
			writes(w, first, second)
		}},
		{"the consumer reads a record after the read-back began", "", func(w *logWorld) {
			w.start(quiet)
			w.tamper = func(r *history.ReadBack) {
				w.now, r.Issued = w.now.Add(tick), r.Issued+1
				reads(w, "", recordAt(0, uint64(len(w.stored[0])), w.issued))
			}
		}},
		{"a leader that is cut off is not replaced", "no-primary: no member of partition 0 has replaced db-0", func(w *logWorld) {
			w.start(history.Allow{Election: true, Deposed: []string{"db-0"}}, fault)
			w.pass(30 * time.Second)
		}},
		{"a leader moves for no reason", "unexpected-election: the primary of partition 0 moved", func(w *logWorld) {
			w.start(quiet)
			w.lead(0, "db-2")
		}},
		{"a partition has no leader", "no-primary: partition 1 has no primary", func(w *logWorld) {
			w.start(election)
			w.lead(1, "")
		}},
		{"the controller does not come back", "no-primary: no broker reaches an active controller", func(w *logWorld) {
			w.start(election)
			w.controller = ""
		}},
		{"a scale-in strands a partition", "diverged: partition 0 has a replica on db-2, which is not among the pods", func(w *logWorld) {
			w.start(history.Allow{Election: true, Pods: []string{"db-2"}}, toPods(map[string]int{"db": 2}))
			w.remove("db-2")
		}},
		{"a broker does not know the topic", "diverged: partition 0 is unknown to db-2", func(w *logWorld) {
			w.start(quiet)
			w.views["db-2"] = nil
		}},
		{"a start with empty data loses records", "lost-write: ", func(w *logWorld) {
			w.start(downtime)
			w.stored, w.read = [2][]uint64{}, [2]int{}
		}},
		{"a start with empty data uses offsets again", "offset 0 of partition 0 held k/000000000000, and an acknowledgement has", func(w *logWorld) {
			w.start(downtime)
			w.stored, w.read = [2][]uint64{}, [2]int{}
		}},
		{"a record is stored twice", "k/000000000000 was at offset 0 of partition 0, and the consumer has it at offset", func(w *logWorld) {
			w.start(quiet)
			w.stored[0] = append(w.stored[0], 0)
		}},
		{"a replica has two records swapped", "found 2 records doubled or moved", func(w *logWorld) {
			w.start(quiet)
			reads(w, "db-1", recordAt(0, 0, 1), recordAt(0, 1, 0))
		}},
		{"a later attempt gets a lower offset", "found 1 record out of order", func(w *logWorld) {
			first, second := inverted(w, time.Millisecond)
			writes(w, first, second)
		}},
		{"the same, recorded in the other order", "found 1 record out of order", func(w *logWorld) {
			first, second := inverted(w, time.Millisecond)
			writes(w, second, first)
		}},
		{"a refused record is present", "wrong-data: found 1 key whose write had failed", func(w *logWorld) {
			w.start(quiet)
			writes(w, w.append(0, history.Failed))
		}},
		{"a consumed record vanishes", "1 of them unacknowledged but read by the consumer", func(w *logWorld) {
			w.start(quiet)
			attempt := w.append(0, history.Unknown)
			writes(w, attempt)
			w.pass(tick)
			w.tamper = func(r *history.ReadBack) {
				for i, c := range r.Copies {
					r.Copies[i].Intact = spans(c.Intact).minus(one(attempt.Number))
				}
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newLogWorld(t)
			test.play(w)
			verdict := w.finish()
			found := strings.Join(describeEach(verdict.Findings, Finding.String), "\n")
			if (test.want == "") != (verdict.Status == Passed && found == "") || !strings.Contains(found, test.want) {
				t.Errorf("the step is %s, and should have %q:\n%s", verdict.Status, test.want, found)
			}
		})
	}
}

// editPartition changes what one broker or, with no name, each says of partition 1.
func editPartition(pod string, change func(*history.Partition)) mutation {
	return edit(func(e history.Event) bool {
		if e.Probe == nil || e.Probe.Error != "" || pod != "" && e.Probe.Pod != pod {
			return false
		}
		change(&e.Probe.Partitions[1])
		return true
	})
}

// reading adds what the consumer or a replica reads at the end of the step.
func reading(batch history.Reads) mutation {
	return func(m *mutant) bool { return m.atEnd(history.Event{Reads: &batch}) }
}

func TestMutationsOfLogs(t *testing.T) {
	mutations := map[string]mutation{
		"no consumer": drop(func(e history.Event) bool { return e.Reads != nil }),
		"a consumer that skips a partition": edit(func(e history.Event) bool {
			if e.Reads != nil {
				e.Reads.Records = filter(e.Reads.Records, func(r history.Record) bool { return r.Partition == 0 })
			}
			return e.Reads != nil
		}),
		"acknowledgements without positions": edit(func(e history.Event) bool {
			for i := 0; e.Writes != nil && i < len(e.Writes.Attempts); i++ {
				e.Writes.Attempts[i].Placed = false
			}
			return e.Writes != nil
		}),
		"a replica that is left out": edit(func(e history.Event) bool {
			if e.ReadBack != nil {
				e.ReadBack.Copies = e.ReadBack.Copies[1:]
			}
			return e.ReadBack != nil
		}),
		"a record with an unissued number": edit(func(e history.Event) bool {
			if r := e.ReadBack; r != nil {
				r.Copies[0].Intact = spans(r.Copies[0].Intact).union(one(r.Issued))
				r.Unissued, r.Issued = []history.Span{{r.Issued, r.Issued + 10}}, r.Issued+20
			}
			return e.ReadBack != nil
		}),
		"no leader":             editPartition("", func(p *history.Partition) { p.Leader = "" }),
		"a second leader":       editPartition("db-2", func(p *history.Partition) { p.Leader = "db-2" }),
		"a broker that differs": editPartition("db-2", func(p *history.Partition) { p.Leader = "db-0" }),
		"a replica out of sync": editPartition("", func(p *history.Partition) { p.InSync = p.InSync[1:] }),
		"a stranded replica":    editPartition("", func(p *history.Partition) { p.Replicas = append(p.Replicas, "db-9") }),
		"a doubled record":      reading(history.Reads{Pod: "db-1", Records: history.Records{recordAt(0, 1<<40, 0)}}),
		"a second value":        reading(history.Reads{Records: history.Records{recordAt(0, 0, 1<<30)}}),
		"a garbled record":      reading(history.Reads{Odd: []history.Entry{{Key: "k/000000000000", Value: "x"}}}),
	}
	shared := maps.Clone(blindings)
	maps.Copy(shared, harms)
	for _, name := range []string{
		"no read-back", "no writes on kept connections", "no writes on new connections", "no probes", "no probes of one member", "an unread replica",
		"a write lost everywhere", "a write lost on one replica", "a changed value", "a write that nobody made", "a replica that stays behind",
	} {
		mutations[name] = shared[name]
	}
	w := newLogWorld(t)
	w.killLeader()
	w.finish()
	w.start(history.Allow{})
	w.finish()
	tryMutations(t, mutations, map[string][]history.Event{"a simulated log": w.events})
}

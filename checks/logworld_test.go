package checks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

// logWorld simulates a log of two partitions on three brokers. It starts with the row "create" passed.
type logWorld struct {
	*world
	// partitions is what every broker says, unless views has a view of its own.
	partitions []history.Partition
	views      map[string][]history.Partition
	// stored holds the numbers in each partition, by offset, and read is how many the consumer has read.
	stored     [2][]uint64
	read       [2]int
	controller string
}

func newLogWorld(t *testing.T) *logWorld {
	t.Helper()
	all := []string{"db-0", "db-1", "db-2"}
	w := &logWorld{world: &world{t: t, judge: NewJudge(), now: epoch}, controller: "db-2", views: map[string][]history.Partition{}, partitions: []history.Partition{
		{ID: 0, Leader: "db-0", Replicas: all, InSync: all},
		{ID: 1, Leader: "db-1", Replicas: []string{"db-1", "db-2", "db-0"}, InSync: all},
	}}
	w.emit(history.Event{Run: &history.Run{
		Version: history.LatestVersion, Promise: history.Promise{Fencing: true}, Plan: []history.Row{{Name: "create"}, {Name: "first"}, {Name: "second"}},
	}})
	w.emit(history.Event{Clock: &history.Clock{Offset: skew, Error: time.Millisecond}})
	w.goal = history.Goal{State: history.Running, Pods: map[string]int{"db": 3}}
	w.emit(history.Event{Begin: &history.Begin{Goal: w.goal, Allow: history.Allow{Downtime: true}, Budgets: budgets}})
	w.emit(history.Event{Cluster: &history.Cluster{Name: "c", Keys: testKeys, Partitions: 2, Parts: []history.Part{{Name: "db", Data: true, Probed: true}}}})
	w.emit(history.Event{Acted: &history.Acted{What: "create"}})
	for _, name := range all {
		w.add(name, "db", "db")
	}
	w.claim(history.Running)
	w.prove(true)
	if v := w.finish(); len(v.Findings) > 0 {
		t.Fatalf("a healthy create has findings: %+v", v.Findings)
	}
	return w
}

func (w *logWorld) lead(partition int, pod string) {
	w.partitions[partition].Leader = pod
	w.partitions[partition].Epoch++
}

// keepNoReplicas makes it a log whose records are in stores, with no epochs.
func (w *logWorld) keepNoReplicas() {
	w.partitions = []history.Partition{{ID: 0, Leader: "db-0"}, {ID: 1, Leader: "db-1"}}
}

// append makes an attempt that is stored whatever its outcome.
func (w *logWorld) append(partition int, outcome history.Outcome) history.Write {
	attempt := history.Write{Number: w.issued, Start: w.observerNow().Add(-tick / 2), Latency: tick / 10, Outcome: outcome}
	if outcome == history.Acked {
		attempt.Placed, attempt.Position = true, history.Position{Partition: partition, Offset: uint64(len(w.stored[partition]))}
	}
	w.stored[partition] = append(w.stored[partition], w.issued)
	w.issued++
	return attempt
}

func (w *logWorld) pass(d time.Duration) {
	for end := w.now.Add(d); w.now < end; {
		w.now = w.now.Add(tick)
		var reads history.Reads
		for p := range w.stored {
			w.observe(history.Event{Writes: &history.Writes{Fresh: p == 1, Attempts: history.Attempts{w.append(p, history.Acked), w.append(p, history.Acked)}}})
			for ; w.read[p] < len(w.stored[p]); w.read[p]++ {
				reads.Records = append(reads.Records, recordAt(p, uint64(w.read[p]), w.stored[p][w.read[p]]))
			}
		}
		w.observe(history.Event{Reads: &reads})
		for _, n := range w.nodes {
			view, own := w.views[n.Name]
			if !own {
				view = w.partitions
			}
			probe := history.Probe{Role: history.Broker, Partitions: slices.Clone(view), Controller: w.controller}
			if n.says.Error != "" {
				probe = history.Probe{Error: n.says.Error}
			}
			probe.Pod, probe.UID = n.Name, n.UID
			w.observe(history.Event{Probe: &probe})
		}
	}
}

func recordAt(partition int, offset, number uint64) history.Record {
	return history.Record{Position: history.Position{Partition: partition, Offset: offset}, Number: number}
}

func (w *logWorld) finish() Verdict {
	for over := false; !over; {
		w.pass(tick)
		s := w.judge.StepStatus(w.now)
		over = s.GiveUp || len(s.Waiting) == 0 && s.Calm >= minimumCalm
	}
	w.now = w.now.Add(tick)
	readBack := history.ReadBack{Start: w.observerNow(), Issued: w.issued}
	for p, numbers := range w.stored {
		var held spans
		for _, n := range numbers {
			held.add(n)
		}
		pods := w.partitions[p].Replicas
		if len(pods) == 0 {
			pods = []string{w.partitions[p].Leader}
		}
		for _, pod := range pods {
			readBack.Copies = append(readBack.Copies, history.Copy{Pod: pod, Group: history.PartitionName(p), Intact: held})
		}
	}
	if w.tamper != nil {
		w.tamper(&readBack)
	}
	w.observe(history.Event{ReadBack: &readBack})
	return w.end(history.End{})
}

// killLeader takes db-0 away for a while, as a step that is allowed to.
func (w *logWorld) killLeader() {
	w.start(election, fault)
	w.die("db-0")
	w.pass(9 * time.Second)
	w.lead(0, "db-1")
	w.partitions[0].InSync = []string{"db-1", "db-2"}
	w.pass(5 * time.Second)
	w.revive("db-0")
	w.pass(time.Second)
	if waiting := fmt.Sprint(w.judge.StepStatus(w.now).Waiting); waiting != "[the replica of partition 0 on db-0 is out of sync]" {
		w.t.Fatalf("the step waits for %s", waiting)
	}
	w.partitions[0].InSync = w.partitions[0].Replicas
}

package checks

import (
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// view is the state that the events so far have built: the cluster, the open step and the clock.
// Every check is a function of it.
type view struct {
	run   *history.Run
	clock history.Clock
	// now is the latest time of any event, on the harness's clock.
	now      history.Time
	operator snapshot
	// sawOperator is set once any pod of the operator has been recorded.
	sawOperator bool
	cluster     *cluster
	step        *step
	// unwatched lists the times in which a history of version 1 has no event at all. That version did
	// not record pauses, and after one, Kubernetes' changes have the time at which they were read.
	unwatched []window
}

// advanceClock moves the present up to an event, and returns the event's time on the harness's clock.
func (v *view) advanceClock(e history.Event) history.Time {
	at := e.At
	if e.Observed() {
		at = v.corrected(at)
	} else if v.run != nil && v.run.Version == 1 && at.Sub(v.now) > observerSilence {
		v.unwatched = append(v.unwatched, window{from: v.now, to: at.Add(minimumCalm)})
	}
	v.now = max(v.now, at)
	v.noteSettled()
	return at
}

// apply brings the view up to date with an event. An End is left to Judge.endStep.
func (v *view) apply(e history.Event, at history.Time) {
	switch {
	case e.Run != nil:
		run := *e.Run
		run.Plan = slices.Clip(run.Plan)
		v.run = &run
	case e.Clock != nil:
		v.clock = *e.Clock
	case e.Cluster != nil:
		v.addCluster(*e.Cluster)
	case e.Begin != nil && e.Begin.Joins:
		v.step.join(*e.Begin, at)
	case e.Begin != nil:
		v.beginStep(*e.Begin, at)
	case e.Acted != nil:
		if v.step.act(*e.Acted, at); e.Acted.Backup != "" {
			v.startBackup(e.Acted.Backup, at)
		}
	case e.Changes != nil:
		v.step.changes = e.Changes.Objects
	case e.Proof != nil:
		v.step.prove(*e.Proof, at)
	case e.Inventory != nil:
		takeInventory(v, *e.Inventory, at)
	case e.Pod != nil:
		v.addPod(*e.Pod, at)
	case e.Object != nil:
		v.addObject(*e.Object, at)
	case e.Service != nil:
		service := *e.Service
		v.step.noteProgress(at, "service", service.Name, service.Pods, service.Gone)
		v.record(change{at: at, service: &service})
	case e.Notice != nil:
		v.step.addNotice(*e.Notice, at)
		v.cluster.noteObstacleNotice(*e.Notice, at)
		noteNamespace(v, at, e.Notice.Message)
	case e.Trouble != nil:
		v.step.noteTrouble(e.Trouble.Text, at)
	case e.Log != nil:
		v.step.logs = append(v.step.logs, *e.Log)
	case e.Probe != nil:
		v.addProbe(*e.Probe, at)
	case e.Writes != nil:
		v.addWrites(e.Writes, at)
	case e.Registers != nil && v.run.Promise.Linearizable:
		addRegisters(v, e.Registers.Ops, at)
	case e.Transfers != nil:
		addTransfers(v, *e.Transfers, at)
	case e.Reads != nil:
		addReads(v, e.Reads, at)
	case e.ReadBack != nil:
		v.addReadBack(e.ReadBack, at)
	}
	// Batches of writes are most of a history, and matter to the conditions only as probes grow old.
	if e.Writes == nil && e.Registers == nil && e.Transfers == nil && e.Reads == nil || v.now.Sub(v.step.assessedAt) > time.Second {
		v.assess()
	}
	v.noteCalm()
}

// corrected converts a time on the observer's clock to the harness's.
func (v *view) corrected(t history.Time) history.Time { return t.Add(v.clock.Offset) }

// verifying reports whether the step has to show a working database.
func (v *view) verifying() bool {
	return v.step.Goal.State == history.Running && !v.run.Promise.Unverified
}

// window is a stretch of time on the harness's clock.
type window struct{ from, to history.Time }

// watched reports whether the pods' labels and the Services are known for a time.
func (v *view) watched(at history.Time) bool {
	return !slices.ContainsFunc(v.unwatched, func(w window) bool { return w.from < at && at <= w.to })
}

package checks

import (
	"errors"
	"math"

	"github.com/shakedown/shakedown/history"
)

// Judge turns the events of one history into verdicts as they arrive. It is not safe for
// concurrent use.
type Judge struct {
	view
	finish *history.Finish
	rows   []row
}

// NewJudge returns a judge that has seen no event.
func NewJudge() *Judge {
	return &Judge{view: view{cluster: newCluster(history.Cluster{}), step: newStep(0)}}
}

// JudgeFile judges a saved history. If that is damaged, it returns the error together with the
// judgement of the lines before the damage.
func JudgeFile(path string) (Result, error) {
	judge := NewJudge()
	err := history.ReadFile(path, judge.Add)
	return judge.Result(), err
}

// Add takes the next event of the history. It refuses, and ignores, one that cannot be next.
func (j *Judge) Add(e history.Event) error {
	if err := e.Validate(j.run); err != nil {
		return err
	}
	switch {
	case e.End != nil && !j.step.open:
		return errors.New("damaged: a step ends that has not begun")
	case e.Begin != nil && e.Begin.Joins && !j.step.open:
		return errors.New("damaged: a step joins one that has not begun")
	case e.Spec != nil && j.step.open:
		return errors.New("damaged: a spec ends in the middle of a step")
	case e.Begin != nil && j.rows[e.Begin.Row].spec:
		return errors.New("damaged: a step begins in the row of a spec")
	case e.Cluster != nil && e.Cluster.Backup != "" && j.cluster.backups[e.Cluster.Backup] == nil:
		return errors.New("damaged: a cluster is restored from a backup that was not taken")
	}
	if planned, ok := e.AddedRow(); ok {
		// A new row says nothing about the cluster, so the time between two steps still counts for the second.
		j.addRow(planned, e)
		return nil
	}
	at := j.advanceClock(e)
	switch {
	case e.Run != nil:
		j.rows = make([]row, len(e.Run.Plan))
	case e.Finish != nil:
		finish := *e.Finish
		j.finish = &finish
	case e.Begin != nil && e.Begin.Joins:
		if e.Begin.Row != j.step.Row {
			j.leaveUnsettled(at)
		}
	case e.Begin != nil && j.step.open:
		j.endStep(history.End{Broken: "the next step began before this one ended"}, at)
	case e.End != nil:
		j.endStep(*e.End, at)
	}
	j.apply(e, at)
	return nil
}

// endStep runs the checks on the open step, adds the outcome to the step's row, and remembers what
// need not be reported again.
func (j *Judge) endStep(end history.End, at history.Time) {
	v, s, r := &j.view, j.step, &j.rows[j.step.Row]
	if end.Skip != nil {
		r.parts = append(r.parts, outcome{begin: s.Begin, start: s.began, end: at, End: end})
		// What was seen during a step that is not judged is left for the next step.
		s.open, s.firstActed, s.lastActed, s.healed, s.actedDirectly, s.actions = false, 0, 0, 0, 0, 0
		return
	}
	registers := checkRegisters(v)
	result := conclude(v, end, at, registers.findings)
	r.parts = append(r.parts, result)
	if registers.illegal != nil {
		r.illegal = registers.illegal
	}
	markConditionsReported(v, result.findings)
	v.cluster.registers.advance(registers)
	if s.backup != nil && s.readBack != nil {
		s.backup.issued = s.readBack.Issued
	}
	if l := &v.cluster.ledger; !s.comparedInFull {
		// Only a later full comparison may find this step's damage.
		l.steps, l.demotions = append(l.steps, v.stepName()), append(l.demotions, excusedDemotions(v)...)
	}
	v.step = newStep(at)
	v.step.Goal = s.Goal
}

// Data is the judgement of one read-back of a history that has no steps.
type Data struct {
	Findings []Finding
	// Acked counts the history's acknowledged writes, Lost those that are missing, and Wrong the
	// entries that are changed, doubled or were never written.
	Acked, Lost, Wrong int
}

// JudgeCopies compares the copies with every write so far, as a step's read-back would, but allows
// no loss. It is for the history of a bare data loop.
func (j *Judge) JudgeCopies(copies []history.Copy) Data {
	// If the loop was cut short, it may have made any number of writes that it did not record.
	readBack := history.ReadBack{Start: j.now + 1, Issued: math.MaxUint64, Copies: copies}
	l := &j.cluster.ledger
	if all := l.acked.union(l.failed).union(l.unknown); j.finish != nil && len(all) > 0 {
		readBack.Issued = all[len(all)-1][1]
		readBack.Unissued = spans{{0, readBack.Issued}}.minus(all)
	}
	j.addReadBack(&readBack, readBack.Start)
	s := j.step
	findings := sortedFindings(append(recordFindings(&j.view), s.dataFindings...))
	return Data{Findings: findings, Acked: j.cluster.acked, Lost: s.counts.Lost, Wrong: s.wrongEntries + s.recordFaults.total()}
}

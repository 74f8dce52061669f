// A step that does not wait to settle is judged together with the step that joins it.

package checks

import (
	"slices"

	"github.com/shakedown/shakedown/history"
)

// join continues the open step under a new declaration. Everything that was observed stays.
func (s *step) join(begin history.Begin, at history.Time) {
	if begin.Row != s.Row {
		s.earlierRequests, s.began, s.movedAt = slices.Clone(s.requests), at, at
		s.proof, s.provedAt, s.inventory = history.Proof{}, 0, nil
	}
	if begin.Goal.State == history.Gone {
		// A cluster's requests go with it, whether or not they have ended.
		s.requests = nil
	}
	s.Begin, s.doneSince, s.calmSince = begin, 0, 0
}

// leaveUnsettled ends the open step's own row, since another row's step joins it.
func (j *Judge) leaveUnsettled(at history.Time) {
	s, r := j.step, &j.rows[j.step.Row]
	r.parts = append(r.parts, outcome{begin: s.Begin, End: history.End{Waited: at.Sub(s.began)}, start: s.began, end: at, proof: s.deed})
	r.unsettled = true
}

// judgeTogether gives each row that did not settle the verdict of the row that did. A failure is
// counted once, so the earlier rows are then skipped.
func (j *Judge) judgeTogether(verdicts []Verdict) {
	last := len(verdicts) - 1
	for i := last - 1; i >= 0; i-- {
		if !j.rows[i].unsettled {
			last = i
			continue
		}
		v, joint := &verdicts[i], &verdicts[last]
		if v.Status == Failed {
			continue
		}
		together := "judged together with " + joint.Name
		if joint.Status == Passed {
			v.Proof += "; " + together
			continue
		}
		v.Status, v.Reason, v.Fixed = Skipped, together+", which did not pass", false
		if i == 0 || !j.rows[i-1].unsettled {
			names := describeEach(verdicts[i:last], func(v Verdict) string { return v.Name })
			joint.Reason += "; it was judged together with " + list(names)
		}
	}
}

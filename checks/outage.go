// The check "outage" finds writes that go unacknowledged for too long: in one stretch, in all, or as a
// streak in which only some of them fail.

package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

const (
	// A wait for an acknowledgement counts towards a step's total if it is longer than leastGap. The
	// total may be totalOutages times the budget for one.
	leastGap     = time.Second
	totalOutages = 2

	// Failures form a streak if they are at most streakGap apart. It counts once it has
	// streakFailures of them, and they are one in streakShare of its attempts.
	streakGap      = 2 * time.Second
	streakFailures = 5
	streakShare    = 10

	// someWrites is the name under which a streak is a condition.
	someWrites = "some writes"
)

// failingWrites lists the writers of which all or some writes are failing now.
func failingWrites(v *view) []condition {
	s := v.step
	var found []condition
	for _, w := range v.cluster.writers() {
		if w.failingSince != 0 {
			failing := observed(Outage, w.name, w.describe(), s.Budgets.Outage)
			failing.since, failing.transient = w.waitingSince(w.failingSince, s.began), true
			found = append(found, failing)
		}
		if partial := w.partial(s.began); partial.length > noiseFloor {
			failing := observed(Outage, someWrites, partial.text, s.partialBudget())
			failing.since = partial.start
			found = append(found, failing)
		}
	}
	return found
}

// outages judges the longest wait of each writer, the sum of its waits, and the longest streak of failures.
func outages(v *view, reported []condition) []Finding {
	s := v.step
	if s.Allow.Downtime {
		return nil
	}
	var findings []Finding
	limit := budgeted(s.Budgets.Outage)
	if !s.Allow.Election {
		limit.warn = limit.fail
	}
	total := tolerance{warn: totalOutages * limit.fail, fail: totalOutages * limit.fail}
	total.rule = "in all, and the budget for that is " + seconds(total.fail)
	for _, w := range v.cluster.writers() {
		finding, ok := limit.judge(Outage, longestOutage(v, w))
		if sum, over := total.judge(Outage, s.unavailable[w]); over && !isError(finding) {
			finding, ok = sum, true
		}
		if ok && !slices.ContainsFunc(reported, subject{Outage, w.name}.has) {
			findings = append(findings, finding)
		}
	}
	if finding, ok := budgeted(s.partialBudget()).judge(Outage, s.partial); ok && !slices.ContainsFunc(reported, subject{Outage, someWrites}.has) {
		findings = append(findings, finding)
	}
	return findings
}

// trackOutage measures how long a writer has waited for each acknowledgement.
func trackOutage(v *view, w *writer, attempts history.Attempts) {
	s := v.step
	longest := s.outages[w]
	for _, attempt := range attempts {
		start := v.corrected(attempt.Start)
		end := start.Add(attempt.Latency)
		w.streak.add(attempt.Outcome, start, end)
		if attempt.Outcome != history.Acked {
			w.failingSince = cmp.Or(w.failingSince, start)
			if w.failedAt = max(w.failedAt, end); v.verifying() {
				s.calmSince = 0
			}
			continue
		}
		if from := w.waitingSince(start, s.from); end.Sub(from) > min(longest.length, leastGap) {
			wait := episode{start: from, length: end.Sub(from), text: w.describe()}
			longest = longer(longest, wait)
			if total := s.unavailable[w]; wait.length > v.scaled(leastGap) {
				s.unavailable[w] = episode{start: cmp.Or(total.start, from), length: total.length + wait.length, text: "again and again, " + wait.text}
			}
		}
		w.ackStart, w.ackEnd, w.failingSince = max(w.ackStart, start), max(w.ackEnd, end), 0
		s.servedWrites++
	}
	s.outages[w] = longest
}

// longestOutage includes the one that is still going on.
func longestOutage(v *view, w *writer) episode {
	longest := v.step.outages[w]
	if w.failingSince == 0 {
		return longest
	}
	from := w.waitingSince(w.failingSince, v.step.from)
	return longer(longest, episode{start: from, length: v.cluster.lastObserved.Sub(from), text: w.describe()})
}

// waitingSince returns when the wait began that an attempt from start is part of. Time in which
// the writer was idle between two acknowledged writes is not part of any.
func (w *writer) waitingSince(start, stepFrom history.Time) history.Time {
	if w.failingSince != 0 {
		start = min(start, w.failingSince)
	}
	return max(start, w.ackEnd, w.silentUntil, stepFrom)
}

func (w *writer) describe() string {
	text := "no " + w.name + " were acknowledged"
	if w.failingSince != 0 {
		text += because(w.lastError)
	}
	return text
}

// streak is a stretch in which some writes keep failing while others go through, as when one
// shard or one proxy is down. The gaps between acknowledgements do not show that.
type streak struct {
	since, last, lastAck history.Time
	failed, attempts     int
	// acked counts those since the latest failure, which are part of it only if another follows.
	acked int
}

func (s *streak) add(outcome history.Outcome, start, end history.Time) {
	// With no acknowledgement for long it is a whole outage, which has its own measure.
	if start.Sub(s.last) > streakGap || end.Sub(s.lastAck) > streakGap {
		*s = streak{lastAck: s.lastAck}
	}
	if outcome == history.Acked {
		s.acked, s.lastAck = s.acked+1, max(s.lastAck, end)
		return
	}
	if s.failed == 0 {
		s.since, s.acked = end, 0
	}
	s.last, s.failed, s.attempts, s.acked = max(s.last, end), s.failed+1, s.attempts+s.acked+1, 0
}

// partial describes the part of a writer's present streak that lies after from. It has no length
// unless enough writes have failed, and some between them have not.
func (w *writer) partial(from history.Time) episode {
	s := w.streak
	if s.failed < streakFailures || s.failed*streakShare < s.attempts || s.attempts == s.failed {
		return episode{}
	}
	from = max(from, s.since)
	return episode{
		start: from, length: max(0, s.last.Sub(from)),
		text: fmt.Sprintf("%d of %d %s were not acknowledged%s", s.failed, s.attempts, w.name, because(w.lastError)),
	}
}

// partialBudget is at least the time that members get to agree, since clients learn from them.
func (s *step) partialBudget() time.Duration { return max(s.Budgets.Outage, s.Budgets.Converge) }

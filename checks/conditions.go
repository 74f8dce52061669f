package checks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// subject is what a finding is about: a check, and a group, part, pod or writer.
type subject struct {
	check Check
	name  string
}

// has reports whether a condition is about the subject.
func (s subject) has(c condition) bool { return c.subject == s }

// conditionKey identifies a condition while its text changes.
type conditionKey struct {
	subject
	primary string
}

// condition is one reason why a step has not settled. It belongs to a check, and becomes an error
// of that check if it is still there when the step ends.
type condition struct {
	conditionKey
	text  string
	since history.Time
	// budget is how long it may last once the operator is done. Zero leaves it to Budgets.Stall.
	budget time.Duration
	// observed means that it comes from the observer's events. transient means that a single
	// probe or write that timed out is enough to cause it.
	observed, transient bool
	// silence means that a member does not answer.
	silence bool
	// action names the lifecycle action that it waits for, if it does.
	action string
}

// age is when a condition was first and last seen.
type age struct{ since, last history.Time }

func newCondition(check Check, name, text string) condition {
	return condition{conditionKey: conditionKey{subject: subject{check, name}}, text: text}
}

// observed makes a condition that comes from the observer's events, and has a budget.
func observed(check Check, name, text string, budget time.Duration) condition {
	c := newCondition(check, name, text)
	c.observed, c.budget = true, orNoiseFloor(budget)
	return c
}

// assess brings up to date what is wrong with the operator's claims, the pods and the members.
func (v *view) assess() {
	s := v.step
	s.assessedAt = v.now
	if !s.open {
		return
	}
	noteSuccess(v)
	s.assessed = append(operatorConditions(v), pendingActions(v)...)
	if len(s.assessed) > 0 {
		s.doneSince = 0
	} else if s.doneSince == 0 {
		s.doneSince = v.now
	}
	s.assessed = append(s.assessed, podConditions(v)...)
	if v.verifying() {
		s.assessed = append(s.assessed, memberConditions(v)...)
	}
	for i := range s.assessed {
		c := &s.assessed[i]
		c.since = cmp.Or(s.ages[c.conditionKey].since, v.now)
		s.ages[c.conditionKey] = age{since: c.since, last: v.now}
	}
	// A missed probe can hide a condition for a moment, which must not reset its age.
	hidden := slices.ContainsFunc(s.assessed, func(c condition) bool { return c.transient })
	maps.DeleteFunc(s.ages, func(key conditionKey, a age) bool {
		present := slices.ContainsFunc(s.assessed, func(c condition) bool { return c.conditionKey == key })
		return !present && (!hidden || v.now.Sub(a.last) > probeLife)
	})
}

// podConditions compares the pods with the step's goal.
func podConditions(v *view) []condition {
	var found []condition
	goal := v.step.Goal.State
	for _, pod := range v.cluster.live.pods {
		switch {
		case pod.Deleting || goal == history.Running && !pod.Ready:
			found = append(found, stuckPod(pod))
		case goal != history.Running:
			found = append(found, remainingPod(pod, goal))
		}
	}
	return append(found, wrongPodCounts(v)...)
}

// memberConditions asks each check that is about the members what is wrong now.
func memberConditions(v *view) []condition {
	c := v.cluster
	found, groups := append(silentMembers(v), missingController(v)...), c.groups(&c.live)
	for _, g := range groups {
		found = append(found, missingPrimary(v, g, len(groups) > 1)...)
		found = append(found, extraPrimaries(v, g)...)
		found = append(found, wrongLabels(v, g)...)
		found = append(found, unsettledPartition(v, g)...)
	}
	if c.slotsMoving() {
		// Members learn of each move at different times, so they are not compared meanwhile.
		return append(found, movingSlots(v))
	}
	found = append(found, shardsShortOfSlots(v, groups)...)
	return append(found, divergedParts(v, groups)...)
}

// conditions lists every reason why the step has not settled, as of the observer's latest event.
func (v *view) conditions() []condition {
	s := v.step
	found := slices.Concat(s.assessed, failedConditions(v))
	if !s.proof.Holds {
		found = append(found, unproved(v))
	}
	if !v.verifying() {
		return found
	}
	found = append(found, failingWrites(v)...)
	return append(found, missingEvidence(v)...)
}

// lagging reports whether the observer's latest event is too old to describe the present.
func (v *view) lagging(now history.Time) bool {
	return v.verifying() && now.Sub(v.cluster.lastObserved) > v.scaled(observerLag)
}

// conditionsAt is like conditions. If the observer's events are out of date, one condition that says
// so replaces those that come from them.
func (v *view) conditionsAt(now history.Time) []condition {
	conditions := v.conditions()
	if !v.lagging(now) {
		return conditions
	}
	return append(slices.DeleteFunc(conditions, func(c condition) bool { return c.observed }), silentObserver(v))
}

func (s *step) calm(now history.Time) time.Duration {
	if s.calmSince == 0 {
		return 0
	}
	return max(0, now.Sub(s.calmSince))
}

// noteCalm starts or stops the time for which everything has been good, after an event.
func (v *view) noteCalm() {
	s, writing := v.step, v.cluster.writing() && !v.lagging(v.now)
	switch {
	case !s.open || len(s.assessed) > 0 || v.verifying() && !writing:
		s.calmSince = 0
	case s.calmSince == 0:
		s.calmSince = v.now
	}
}

// noteSettled remembers that the step stayed settled until an event, before the event is applied.
func (v *view) noteSettled() {
	if s := v.step; s.calmSince != 0 && s.proof.Holds && len(v.conditions()) == 0 {
		if s.settledAt = v.now; s.calm(v.now) >= minimumCalm {
			s.stableAt = v.now
		}
	}
}

// overdue reports whether a condition has outlasted its budget since the operator was done.
func (s *step) overdue(c condition, now history.Time) bool {
	done := s.doneSince
	if s.Fault {
		// Until a fault has taken effect, the operator's Running describes the time before it.
		if s.provedAt == 0 {
			return false
		}
		done = max(done, s.provedAt)
	}
	return s.doneSince != 0 && c.budget > 0 && now.Sub(max(c.since, done)) > c.budget
}

// settled decides, as a step ends, whether it had settled, and if not returns the conditions that
// prevented it. A read-back lies between a runner's decision and the End, and a transient condition
// in that time is no failure.
func (v *view) settled(now history.Time) (bool, []condition) {
	s := v.step
	conditions := v.conditionsAt(now)
	if s.readBack != nil && s.settledAt != 0 && !v.lagging(v.corrected(s.readBack.Start)) {
		// What the observer has yet to deliver is later than the read-back, and counts for the next step.
		conditions = v.conditions()
	}
	if s.timedOut(now) != "" && now.Sub(s.stableAt) > v.scaled(noiseFloor) {
		// A cluster that flaps until its time is up may happen to be good at this instant.
		return false, conditions
	}
	onlyTransient := !slices.ContainsFunc(conditions, func(c condition) bool { return !c.transient })
	return len(conditions) == 0 || onlyTransient && s.settledAt != 0 && now.Sub(s.settledAt) <= v.scaled(noiseFloor), conditions
}

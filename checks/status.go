package checks

import (
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// StepStatus is how the open step is doing, for a runner that has to decide when to end it.
type StepStatus struct {
	// Waiting lists why the step has not settled. It is empty if it has.
	Waiting []string
	// GiveUp means that waiting longer is useless.
	GiveUp bool
	// Hopeless has the same value as GiveUp.
	//
	// Deprecated: Use GiveUp.
	Hopeless bool
	// Calm is how long the operator's claims, the pods, the members, the labels, the Services
	// and the writes have all been good, counted from the step's latest action at the earliest.
	Calm time.Duration
	// Acked is the number of writes that this cluster has acknowledged.
	Acked int
	// Left is the time until the step is given up if nothing changes.
	Left time.Duration
}

// StepStatus reports on the open step as of now. It has no effect on verdicts.
func (j *Judge) StepStatus(now history.Time) StepStatus {
	status := StepStatus{Acked: j.cluster.acked}
	if !j.step.open {
		status.Waiting = []string{"no step has begun"}
		return status
	}
	conditions := j.conditionsAt(now)
	status.Waiting = describeEach(conditions, func(c condition) string { return c.text })
	status.Left = j.step.timeLeft(decisive(conditions), now)
	if !j.lagging(now) {
		status.Calm = j.step.calm(now)
	}
	status.GiveUp = failedRequest(&j.view) != "" || len(lastingObstacles(&j.view, now)) > 0 ||
		slices.ContainsFunc(j.step.loops, func(l *loop) bool { return l.deaths >= fatalDeaths }) ||
		slices.ContainsFunc(decisive(conditions), func(c condition) bool { return j.step.overdue(c, now) }) ||
		j.step.timedOut(now) != "" && (len(conditions) > 0 || status.Calm < minimumCalm)
	status.Hopeless = status.GiveUp
	return status
}

// decisive returns the conditions whose budgets may end the wait. A wrong label may be a known
// failure, so it waits for the members: ending early would hide one that never recovers.
func decisive(conditions []condition) []condition {
	if !slices.ContainsFunc(conditions, func(c condition) bool { return c.silence || c.check == Diverged }) {
		return conditions
	}
	return filter(conditions, func(c condition) bool { return c.check != WrongRoleLabel })
}

// timeLeft returns the time until the first of the budgets that are running ends.
func (s *step) timeLeft(conditions []condition, now history.Time) time.Duration {
	left := min(s.Budgets.Step-now.Sub(s.began), s.Budgets.Stall-now.Sub(max(s.movedAt, s.stableAt)))
	for _, c := range conditions {
		if s.doneSince != 0 && c.budget > 0 && (!s.Fault || s.provedAt != 0) {
			left = min(left, c.budget-now.Sub(max(c.since, s.doneSince)))
		}
	}
	return max(0, left)
}

// FaultStatus is how a cluster is doing while a fault is held, for a runner that has to decide when to
// end it.
type FaultStatus struct {
	// Successors lists the members that have replaced the deposed primaries. It is nil until each has been replaced.
	Successors []string
	// Served is how long no write has failed, once the Services lead to the successors.
	Served time.Duration
	// Failed means that a budget has been exceeded already.
	Failed bool
}

// FaultStatus reports on the fault that the open step holds. It has no effect on verdicts.
func (j *Judge) FaultStatus() FaultStatus {
	c, s := j.cluster, j.step
	status := FaultStatus{Failed: slices.ContainsFunc(slices.Concat(episodeFindings(&j.view, nil), splitBrains(&j.view)), isError)}
	routed := true
	for _, g := range c.groups(&c.live) {
		if !slices.Contains(s.Allow.Deposed, s.firstPrimaries[g.name]) {
			continue
		}
		i := slices.IndexFunc(g.claims, func(m member) bool { return !slices.Contains(s.Allow.Deposed, m.Pod) })
		if i < 0 {
			return FaultStatus{Failed: status.Failed}
		}
		status.Successors = append(status.Successors, g.claims[i].Pod)
		routed = routed && !slices.ContainsFunc(c.live.services, func(service *history.Service) bool {
			return service.Group == g.name && service.Label == g.part.PrimaryLabel && !slices.Contains(service.Pods, g.claims[i].Pod)
		})
	}
	if routed && c.writing() {
		status.Served = min(c.kept.ackEnd, c.fresh.ackEnd).Sub(max(c.kept.failedAt, c.fresh.failedAt, s.firstActed))
	}
	return status
}

// Primaries returns, for each group, the pod that is primary by the members' latest
// answers. A group with none, or with several, is absent.
func (j *Judge) Primaries() map[string]string { return j.cluster.currentPrimaries() }

// Failed reports whether a row has failed by now, as a known failure or otherwise. A row of which only
// the preparation has ended has not failed yet, although Result would call it inconclusive.
func (j *Judge) Failed(row int) bool {
	sum := j.sumRow(row, j.rows[row])
	return sum.final && slices.ContainsFunc(sum.findings, sum.fails)
}

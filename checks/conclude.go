package checks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// outcome is the judgement of one Begin and its End.
type outcome struct {
	begin history.Begin
	history.End
	start, end history.Time
	proof      string
	findings   []Finding
	figures    Figures
	changes    []history.Change
	checked    []Checked
}

// conclude runs every check on the open step, as if it ended now. It changes nothing.
func conclude(v *view, end history.End, now history.Time, registers []Finding) outcome {
	s := v.step
	findings := slices.Concat(s.dataFindings, lateFailures(v), recordFindings(v), registers, s.regressions, s.unmet, unexpectedRestarts(v), repeatedRemovals(v),
		unexpectedElections(v), splitBrains(v), earlySuccess(v), forcedKills(v), evidenceGaps(v, now))
	// unresolved holds the conditions that are reported. An episode about the same subject is not reported too.
	var unresolved []condition
	var blocked bool
	switch settled, conditions := v.settled(now); {
	case end.Refused != "":
		findings = slices.Concat(findings, refusal(end.Refused, now), crashLoops(v, false, now))
	case end.Broken != "":
		// The harness may have missed events, so a lack of progress proves nothing here.
		unresolved = slices.DeleteFunc(conditions, func(c condition) bool { return c.check == Inconclusive || !s.overdue(c, now) })
		findings = slices.Concat(findings, conditionFindings(v, unresolved, now), crashLoops(v, false, now))
		if failedRequest(v) != "" {
			findings = append(findings, errorf(Stuck, s.movedAt, "%s", failedRequest(v)))
		}
		findings = append(findings, errorf(Inconclusive, now, "%s", clip(end.Broken)))
	case settled:
		findings = slices.Concat(findings, crashLoops(v, false, now), missingReadBack(v, now), unevenSlots(v, now))
	case len(lastingObstacles(v, now)) > 0:
		blocked, findings = true, slices.Concat(findings, crashLoops(v, false, now), blockedFindings(v, lastingObstacles(v, now), now))
	default:
		loops := crashLoops(v, true, now)
		var explanation []Finding
		explanation, unresolved = explainUnsettled(v, conditions, slices.ContainsFunc(loops, isError), now)
		findings = slices.Concat(findings, loops, explanation)
	}
	if !blocked {
		findings = append(findings, episodeFindings(v, unresolved)...)
	}
	findings = blameHarness(v, findings, now)
	addCauses(v, findings)
	result := outcome{
		begin: s.Begin, End: end, start: s.began, end: now, proof: s.proof.Text, changes: s.changes,
		findings: findings, figures: figures(v), checked: checked(v),
	}
	var move string
	if move, result.figures.PrimaryMoved = primaryMove(v); s.Fault && s.proof.Text != "" {
		result.proof += move
	}
	return result
}

// explainUnsettled turns the conditions of a step that ended unsettled into at least one error, unless
// looping says that a crash loop is already one. It also returns the conditions that it reported.
func explainUnsettled(v *view, conditions []condition, looping bool, now history.Time) ([]Finding, []condition) {
	s := v.step
	specific := func(c condition) bool { return c.check != Stuck && c.check != Inconclusive }

	if s.doneSince == 0 {
		// The operator never finished, so the step is stuck, and a missing effect is no second failure.
		// A condition is reported too if it has outlasted its own budget or the stall budget.
		late := filter(conditions, func(c condition) bool {
			budget := min(c.budget, cmp.Or(s.Budgets.Stall, c.budget))
			return specific(c) && c.observed && now.Sub(c.since) > budget
		})
		late = append(late, failedActions(v, conditions)...)
		return append(conditionFindings(v, late, now), stuckFinding(v, conditions, now)), late
	}

	// The first budget to run out ends the wait, but may belong to a symptom: writes fail
	// because there is no primary. So every condition that has lasted a while is reported with it.
	blamed := filter(conditions, func(c condition) bool { return specific(c) && (now.Sub(c.since) > noiseFloor || s.overdue(c, now)) })
	stuckToo := slices.ContainsFunc(conditions, func(c condition) bool { return c.check == Stuck })
	if len(blamed) == 0 && !looping && !stuckToo {
		blamed = filter(conditions, specific)
	}
	explained := len(blamed) > 0 || looping
	// A wrong label does not explain a member that stays silent.
	mislabelled := slices.ContainsFunc(blamed, func(c condition) bool { return c.check == WrongRoleLabel })
	blamed = append(blamed, filter(conditions, func(c condition) bool {
		staysSilent := c.silence && (s.overdue(c, now) || s.timedOut(now) != "")
		return c.check == Inconclusive && (!c.observed || !explained && !stuckToo || mislabelled && staysSilent)
	})...)
	findings := conditionFindings(v, blamed, now)
	if !explained && (stuckToo || len(blamed) == 0) {
		findings = append(findings, stuckFinding(v, conditions, now))
	}
	return findings, blamed
}

// conditionFindings makes one error of all the conditions about each subject.
func conditionFindings(v *view, conditions []condition, now history.Time) []Finding {
	var findings []Finding
	for i, c := range conditions {
		if slices.IndexFunc(conditions, c.has) < i {
			continue
		}
		texts := describeEach(filter(conditions, c.has), func(o condition) string { return o.text })
		finding := errorf(c.check, c.since, "%s", some(texts, "; "))
		finding.WithinBudget = withinBudget(v, c.subject, conditions, now)
		switch {
		case c.check == Leftovers:
			if holds := finalizers(v); len(holds) > 0 {
				finding.Message += "; " + some(holds, "; ")
			}
		case c.check == NoEffect:
			finding.Message = fmt.Sprintf("%s; the operator had reported success %s before, at %s",
				finding.Message, seconds(now.Sub(v.step.doneSince)), clockTime(v.step.doneSince))
		case c.check != Inconclusive:
			finding.Message = fmt.Sprintf("%s; for %s from %s until the step ended",
				finding.Message, seconds(now.Sub(c.since)), clockTime(c.since))
			for _, t := range v.step.tracks {
				if check, _ := episodeLimit(v, t); t.open && c.subject == (subject{check, t.group}) {
					finding.Message += t.current.meanwhile()
				}
			}
		}
		findings = append(findings, finding)
	}
	return findings
}

// filter returns a new list of the items that keep selects.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

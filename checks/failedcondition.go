// The check "failed-condition" finds a status condition that stays False in a running cluster, and a
// lifecycle action that a Component never completes.

package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// goodWhenFalse matches the types of condition that are False in a healthy cluster.
var goodWhenFalse = regexp.MustCompile(`Progressing|Degraded|Stalled|Paused|Fail|Error`)

// falseCondition is a status condition of the Cluster or of a Component, for as long as it is False.
type falseCondition struct {
	of history.Ref
	// name is the condition's type, and text all that the history has of it.
	name, text string
	since      history.Time
	// reported is set once a step has failed for it.
	reported bool
}

func (l falseCondition) subject() subject {
	return subject{FailedCondition, refName(l.of) + " " + l.name}
}

// noteFalseConditions brings an object's False conditions up to date.
func (c *cluster) noteFalseConditions(o history.Object, at history.Time) {
	texts := o.Unmet
	if len(texts) == 0 && o.Kind == history.KindComponent {
		// A history without Unmet has a Component's False conditions, and nothing else, in Why.
		texts = o.Why
	}
	if o.Deleting || o.Gone {
		texts = nil
	}
	before := c.falseConditions
	c.falseConditions = slices.DeleteFunc(slices.Clone(before), func(l falseCondition) bool { return l.of == o.Ref })
	for _, text := range texts {
		now := falseCondition{of: o.Ref, text: text, since: at}
		if now.name, _, _ = strings.Cut(text, ":"); goodWhenFalse.MatchString(now.name) {
			continue
		}
		if i := slices.IndexFunc(before, func(l falseCondition) bool { return l.subject() == now.subject() }); i >= 0 {
			now.since, now.reported = before[i].since, before[i].reported
		}
		c.falseConditions = append(c.falseConditions, now)
	}
}

// failedConditions lists the False conditions of a cluster that the operator reports as running.
// At any other time, being False is how a condition says that the cluster is stopped or changing.
func failedConditions(v *view) []condition {
	s := v.step
	if s.doneSince == 0 || s.Goal.State != history.Running {
		return nil
	}
	var found []condition
	for _, l := range v.cluster.falseConditions {
		if !l.reported {
			c := newCondition(FailedCondition, l.subject().name, fmt.Sprintf("%s has the False condition %q", refName(l.of), clip(l.text)))
			if failure := s.actionFailure(l.of.Name, ""); failure != nil {
				c.text += fmt.Sprintf(", and its %s action fails in pod %s: %s", failure.Action, failure.Pod, clip(failure.Line))
			}
			c.since, c.budget = max(l.since, s.began), orNoiseFloor(s.Budgets.Converge)
			found = append(found, c)
		}
	}
	return found
}

// markConditionsReported keeps the conditions that a step has failed for from failing the steps after it.
func markConditionsReported(v *view, findings []Finding) {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == FailedCondition }) {
		for i := range v.cluster.falseConditions {
			v.cluster.falseConditions[i].reported = true
		}
	}
}

// pendingActions lists the actions that a running cluster's Components have yet to complete.
func pendingActions(v *view) []condition {
	if v.step.Goal.State != history.Running {
		return nil
	}
	var found []condition
	for _, o := range v.cluster.objects {
		for _, action := range o.Pending {
			if !o.Gone && !o.Deleting {
				c := newCondition(FailedCondition, o.Name, fmt.Sprintf("%s has not completed its %s action", refName(o.Ref), action))
				c.action = action
				found = append(found, c)
			}
		}
	}
	slices.SortFunc(found, func(a, b condition) int { return strings.Compare(a.text, b.text) })
	return found
}

// failedActions selects the pending actions that are to blame for an operator that is still at
// work: those that were seen to fail, or all if it has nothing else to do.
func failedActions(v *view, conditions []condition) []condition {
	busy := slices.ContainsFunc(conditions, subject{check: Stuck}.has)
	var failed []condition
	for _, c := range conditions {
		if c.action == "" {
			continue
		}
		failure := v.step.actionFailure(c.name, c.action)
		if failure != nil {
			c.text += fmt.Sprintf(", which fails in pod %s: %s", failure.Pod, clip(failure.Line))
		}
		if failure != nil || !busy {
			failed = append(failed, c)
		}
	}
	return failed
}

// actionFailure returns the line in which an action, or with no name any action, failed in a pod of
// a Component or Cluster. It returns nil if there is none.
func (s *step) actionFailure(owner, action string) *history.Log {
	for i, l := range s.logs {
		// A pod's name starts with that of its owner.
		if l.Action != "" && (action == "" || l.Action == action) && strings.HasPrefix(l.Pod, owner+"-") {
			return &s.logs[i]
		}
	}
	return nil
}

// The check "unexpected-restart" finds a pod that is deleted, or loses a container, when the step
// does not allow it or more often than it allows.

package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// restart is the first time that a pod was deleted or lost a container. A pod that the step added
// counts only if it is deleted while its cluster is being created.
type restart struct {
	pod      string
	operator bool
	at       history.Time
	text     string
}

// noteRestarts compares a pod with the previous state of that name, if there is one.
func noteRestarts(v *view, before, pod *history.Pod, at history.Time) {
	s := v.step
	replaced := before != nil && before.UID != pod.UID
	if before != nil && !before.Deleting && (replaced || pod.Deleting || pod.Gone) {
		text := "pod " + pod.Name + " was deleted"
		s.removals[pod.Name] = append(s.removals[pod.Name], at)
		// Nothing asks a cluster to change while it is being made, so its first pods have to last.
		if s.creates && !s.Fault || !s.added[before.UID] {
			s.disturb(before, at, text)
		}
		if !pod.Operator && s.mayRestart(before) {
			s.noteWork(at, text)
		}
	}
	if replaced || pod.Gone {
		noteDeath(v, before, at)
	}
	if before == nil || replaced {
		if pod.Operator {
			// The operator is older than the history, and so are its restart counts.
			return
		}
		before, s.added[pod.UID] = nil, true
	}
	if pod.Deleting || pod.Gone {
		return
	}
	for _, c := range pod.Containers {
		if known := deaths(container(before, c.Name)); deaths(c) > known {
			l := s.countDeaths(pod, c, known, at)
			if !s.added[pod.UID] {
				s.disturb(pod, at, fmt.Sprintf("container %s of pod %s died%s", c.Name, pod.Name, l.exit))
			}
			noteDeath(v, pod, at)
		}
	}
}

func (s *step) disturb(pod *history.Pod, at history.Time, text string) {
	if !s.disturbed(pod.Name) {
		s.restarts = append(s.restarts, restart{pod: pod.Name, operator: pod.Operator, at: at, text: text})
	}
}

func (s *step) disturbed(pod string) bool {
	return slices.ContainsFunc(s.restarts, func(r restart) bool { return r.pod == pod })
}

// unexpectedRestarts reports the pods that were deleted or lost a container, unless the step allows that.
func unexpectedRestarts(v *view) []Finding {
	s := v.step
	var texts []string
	var first history.Time
	for _, r := range s.restarts {
		allowed, whose := s.Allow.Operator, "the operator's "
		if !r.operator {
			allowed, whose = s.Goal.State != history.Running || slices.Contains(s.Allow.Pods, r.pod), ""
		}
		if !allowed {
			texts, first = append(texts, whose+r.text+" at "+clockTime(r.at)), cmp.Or(first, r.at)
		}
	}
	if len(texts) == 0 {
		return nil
	}
	return []Finding{errorf(UnexpectedRestart, first, "the step does not allow it, but %s%s", some(texts, "; "), s.changedFields())}
}

// repeatedRemovals reports the pods that were deleted again and again. Each of the step's actions
// may delete a pod once. The operator gets one more, as for a successor that started too early.
func repeatedRemovals(v *view) []Finding {
	s := v.step
	var findings []Finding
	allowed := max(1, s.actions) + 1
	for _, pod := range slices.Sorted(maps.Keys(s.removals)) {
		if times := s.removals[pod]; len(times) > allowed {
			findings = append(findings, errorf(UnexpectedRestart, times[allowed], "pod %s was deleted %d times, and the step allows %d; from %s to %s",
				pod, len(times), allowed, clockTime(times[0]), clockTime(times[len(times)-1])))
		}
	}
	return findings
}

// changedFields names the fields in which the disturbed pods differ from what they were, if the step compared them.
func (s *step) changedFields() string {
	var fields []string
	for _, change := range s.changes {
		for _, f := range change.Fields {
			text := fmt.Sprintf("%s went from %q to %q", f.Path, clip(f.Before), clip(f.After))
			// Labels change in place. An annotation forces a restart only if it says so.
			forces := strings.HasPrefix(f.Path, "spec.") || strings.Contains(f.Path, "restart")
			if change.Kind == "Pod" && s.disturbed(change.Name) && forces && !slices.Contains(fields, text) {
				fields = append(fields, text)
			}
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return "; in those pods, " + some(fields, "; ")
}

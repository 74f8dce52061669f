// The check "wrong-role-label" finds role labels, or the endpoints of a role's Service, that disagree
// with the members for too long.

package checks

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// lateLabel is how long an allowed stale label may last before it earns a warning.
const lateLabel = 10 * time.Second

// wrongLabels is the condition of a group whose labels or Services are wrong now.
func wrongLabels(v *view, g *group) []condition {
	text := describeMismatches(v.step.mismatches(g, &v.cluster.live), func(mismatch) bool { return true })
	if text == "" {
		return nil
	}
	wrong := observed(WrongRoleLabel, g.name, text, v.step.Budgets.Label)
	wrong.primary = g.primary.Name
	return []condition{wrong}
}

// trackLabels continues or ends the episodes in which a group's labels or Services are wrong. moved
// says that the group has a new primary.
func trackLabels(v *view, g *group, moved bool) {
	c, s := v.cluster, v.step
	mismatches := s.mismatches(g, &c.aligned)
	// A group that need not serve until the step settles may lack labels and endpoints.
	away := s.Allow.Downtime || !c.formed[g.name]
	mark := func(kind trackKind, keep func(mismatch) bool) {
		if moved {
			// Labels get their whole budget for each new primary.
			s.mark(kind, g.name, "", c.lastObserved)
		}
		s.mark(kind, g.name, describeMismatches(mismatches, func(m mismatch) bool { return !m.expected && keep(m) }), c.lastObserved)
	}
	mark(wrongRoleTrack, func(m mismatch) bool { return !m.missing || !away })
	mark(labelTrack, func(m mismatch) bool { return !m.service })
	mark(serviceTrack, func(m mismatch) bool { return m.service })
}

// wrongLabelLimit is how long a group's labels or Services may be wrong.
func wrongLabelLimit(v *view, t *track) tolerance {
	s, late := v.step, v.scaled(lateLabel)
	switch {
	case s.Allow.Operator && s.healed != 0:
		// Labels have their budget from the end of the fault, as a condition of settling.
		return tolerance{warn: late, fail: t.longest.length + late, rule: "the operator was away"}
	case !v.rolesMayChange(t.group):
		return v.noiseOnly(noElection)
	}
	limit := budgeted(s.Budgets.Label)
	limit.warn = late
	return limit
}

// mismatch is one way in which a role label or a Service disagrees with the members.
type mismatch struct {
	text    string
	service bool
	// missing means that something is absent, as opposed to pointing at the wrong pod.
	missing bool
	// expected means that it comes with a pod's restart: it delays settling, but is not wrong.
	expected bool
}

// mismatches compares the labels and Services of a group with its members, if it has one primary.
func (s *step) mismatches(g *group, snap *snapshot) []mismatch {
	if g.primary == nil || g.part.PrimaryLabel == "" {
		return nil
	}
	var found []mismatch
	for _, pod := range g.pods {
		if pod.Deleting || pod.Label == "" && pod != g.primary && !started(pod) {
			continue
		}
		isPrimary, labelledPrimary := pod == g.primary, pod.Label == g.part.PrimaryLabel
		switch {
		case isPrimary && pod.Label == "":
			found = append(found, mismatch{text: "the primary " + pod.Name + " has no role label", missing: true})
		case isPrimary && !labelledPrimary:
			found = append(found, mismatch{text: fmt.Sprintf("the primary %s is labelled %s", pod.Name, pod.Label)})
		case !isPrimary && labelledPrimary:
			found = append(found, mismatch{text: fmt.Sprintf("%s is labelled %s, but the primary is %s", pod.Name, pod.Label, g.primary.Name)})
		case !isPrimary && g.part.ReplicaLabel != "" && pod.Label != g.part.ReplicaLabel:
			text := fmt.Sprintf("the replica %s is not labelled %s", pod.Name, g.part.ReplicaLabel)
			found = append(found, mismatch{text: text, missing: true, expected: s.mayRestart(pod)})
		}
	}
	for _, service := range snap.services {
		if service.Group == g.name && service.Label != "" {
			found = append(found, s.endpointMismatches(g, service)...)
		}
	}
	return found
}

// started reports whether any of a pod's containers has run. Until then it can have no role.
func started(pod *history.Pod) bool {
	return pod.Ready || slices.ContainsFunc(pod.Containers, func(c history.Container) bool { return c.Running || c.Exit != nil })
}

func (s *step) endpointMismatches(g *group, service *history.Service) []mismatch {
	forPrimary := service.Label == g.part.PrimaryLabel
	if !forPrimary && service.Label != g.part.ReplicaLabel {
		return nil
	}
	var found []mismatch
	if slices.ContainsFunc(service.Pods, func(name string) bool { return (name == g.primary.Name) != forPrimary }) {
		text := fmt.Sprintf("Service %s leads to %s, but the primary is %s", service.Name, list(service.Pods), g.primary.Name)
		found = append(found, mismatch{text: text, service: true})
	}
	for _, pod := range g.pods {
		if (pod == g.primary) == forPrimary && !slices.Contains(service.Pods, pod.Name) {
			found = append(found, mismatch{
				text:     fmt.Sprintf("Service %s does not lead to %s", service.Name, pod.Name),
				service:  true,
				missing:  true,
				expected: !pod.Ready || pod.Deleting || !forPrimary && s.mayRestart(pod),
			})
		}
	}
	return found
}

// describeMismatches joins the mismatches that keep selects. It returns "" if there are none.
func describeMismatches(mismatches []mismatch, keep func(mismatch) bool) string {
	return some(describeEach(filter(mismatches, keep), func(m mismatch) string { return m.text }), "; ")
}

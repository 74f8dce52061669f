// The check "diverged" finds members that disagree about their group when a step ends, a term that
// goes back, and replicas that do not catch up with each other.

package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// divergedParts lists the parts whose members disagree now.
func divergedParts(v *view, groups []*group) []condition {
	var found []condition
	for _, part := range v.cluster.Parts {
		if texts := v.cluster.disagreements(part, groups); part.Probed && len(texts) > 0 {
			found = append(found, observed(Diverged, part.Name, some(texts, "; "), v.step.Budgets.Converge))
		}
	}
	return found
}

// disagreements lists where the members of a part differ from each other or from its pods.
func (c *cluster) disagreements(part history.Part, groups []*group) []string {
	var pods, found []string
	var answers []member
	for _, pod := range c.live.pods {
		if pod.Part == part.Name && !pod.Deleting {
			pods = append(pods, pod.Name)
			if m, ok := c.answer(pod); ok {
				answers = append(answers, m)
				// A member's own complaint comes first, since it is likelier to be the cause.
				if m.Trouble != "" {
					found = append(found, fmt.Sprintf("%s reports: %s", m.Pod, clip(m.Trouble)))
				}
			}
		}
	}
	realms := map[string]member{}
	for _, m := range answers {
		if len(m.Peers) > 0 && !slices.Equal(slices.Sorted(slices.Values(m.Peers)), pods) {
			found = append(found, fmt.Sprintf("%s lists the members %s, but the pods are %s", m.Pod, clip(list(m.Peers)), list(pods)))
		}
		if first := answers[0]; m.Map != first.Map {
			found = append(found, fmt.Sprintf("%s has the map %q, but %s has %q", m.Pod, clip(m.Map), first.Pod, clip(first.Map)))
		}
		name := c.live.pod(m.Pod).Group
		if first, ok := realms[name]; ok && m.Realm != "" && m.Realm != first.Realm {
			found = append(found, fmt.Sprintf("%s is in %s, but %s is in %s", m.Pod, clip(m.Realm), first.Pod, clip(first.Realm)))
		} else if !ok && m.Realm != "" {
			realms[name] = m
		}
		if text := wrongLeader(c.behindService(m), name, groups); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// behindService gives a member that follows a Service, and not a pod, the one pod behind that as its leader.
func (c *cluster) behindService(m member) member {
	for _, service := range c.live.services {
		if len(service.Pods) == 1 && (strings.HasPrefix(m.Leader, service.Name+":") || strings.HasPrefix(m.Leader, service.Name+".")) {
			m.Leader = service.Pods[0]
		}
	}
	return m
}

// wrongLeader says how a member of the named group fails to follow the primary, or returns "".
func wrongLeader(m member, name string, groups []*group) string {
	if i := slices.IndexFunc(groups, func(g *group) bool { return g.name == name }); i >= 0 && m.Role != history.Monitor {
		groups = groups[i : i+1]
		switch primary := groups[0].primary; {
		case primary == nil || primary.Name == m.Pod:
			return ""
		case m.Role == history.Primary:
			return fmt.Sprintf("%s still claims to be primary at term %d, after %s took over", m.Pod, m.Term, primary.Name)
		case m.Role != history.Replica:
			return m.Pod + " is neither primary nor replica"
		}
	} else if m.Role != history.Monitor {
		return ""
	}
	var primaries []string
	for _, g := range groups {
		if g.primary == nil || g.primary.Name == m.Leader {
			return ""
		}
		primaries = append(primaries, g.primary.Name)
	}
	switch {
	case len(primaries) == 0:
		return ""
	case m.Leader == "":
		return fmt.Sprintf("%s knows no primary, though %s is", m.Pod, list(primaries))
	}
	return fmt.Sprintf("%s follows %s, but the primary is %s", m.Pod, clip(m.Leader), list(primaries))
}

// noteTerm reports a member whose term goes back. A new pod may have an empty volume, and start
// from nothing, but not as the primary.
func (s *step) noteTerm(before, now history.Probe, at history.Time) {
	wentBack := now.Term > 0 && now.Term < before.Term && now.Realm == before.Realm
	if wentBack && (now.UID == before.UID || now.Role == history.Primary) && len(s.regressions) < examples {
		s.regressions = append(s.regressions, errorf(Diverged, at, "the term of %s went back from %d to %d; at %s", now.Pod, before.Term, now.Term, clockTime(at)))
	}
}

// findLaggingReplicas reports the replicas that did not show the read-back's marker in time.
func findLaggingReplicas(c *comparison) {
	behind := describeEach(filter(c.answered, func(r replica) bool { return r.Behind }), replica.pod)
	if len(behind) > 0 {
		c.report(Diverged, "%s did not catch up with a marker written at %s", list(distinct(behind)), clockTime(c.corrected(c.Start)))
	}
}

// findUnevenReplicas reports unacknowledged writes on which the replicas of a group differ for the second
// time. The first time, the write may have landed between the reads of two replicas.
func findUnevenReplicas(c *comparison) {
	var uneven spans
	for _, s := range c.shards {
		uneven = uneven.union(s.anywhere.minus(s.everywhere))
	}
	if again := c.ledger.firstReport(uneven.intersect(c.ledger.uneven)); len(again) > 0 {
		c.report(Diverged, "two read-backs in a row found %s only on %s: %s", plural(again.count(), "key"), c.holders(again), c.keys(again))
	}
	c.ledger.uneven = uneven
}

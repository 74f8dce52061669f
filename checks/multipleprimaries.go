// The check "multiple-primaries" finds two members of a group that claim to be primary for too
// long, or that both acknowledge writes.

package checks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// extraPrimaries is the condition of a group that has several primaries now.
func extraPrimaries(v *view, g *group) []condition {
	if len(g.claims) <= 1 {
		return nil
	}
	return []condition{observed(MultiplePrimaries, g.name, g.describeClaims(), v.step.Budgets.Election)}
}

// trackMultiplePrimaries continues or ends the episode in which a group has several primaries.
func trackMultiplePrimaries(v *view, g *group) {
	var text string
	if claimsOverlap(v.step.writableClaims(g)) {
		text = g.describeClaims()
	}
	v.step.mark(multiplePrimariesTrack, g.name, text, v.cluster.lastObserved)
}

// multiplePrimariesLimit is how long a group may have several primaries.
func multiplePrimariesLimit(v *view, t *track) tolerance {
	switch {
	case v.run.Promise.Fencing:
		return v.noiseOnly("the engine promises fencing")
	case !v.rolesMayChange(t.group):
		return v.noiseOnly(noElection)
	}
	// Without fencing, a primary cannot learn that it is deposed until the fault ends.
	limit := budgeted(v.step.Budgets.Election)
	if s := v.step; len(s.Allow.Deposed) > 0 && s.firstActed != 0 {
		limit.fail += cmp.Or(s.healed, v.now).Sub(s.firstActed)
	}
	return limit
}

// writableClaims returns a group's claims, less those of pods that the step added and that have no slot.
// Such a pod is a primary until it has joined, but can take no write.
func (s *step) writableClaims(g *group) []member {
	if !slices.ContainsFunc(g.claims, member.ownsSlots) {
		return g.claims
	}
	return slices.DeleteFunc(slices.Clone(g.claims), func(m member) bool { return s.added[m.UID] && !m.ownsSlots() })
}

// claimsOverlap reports whether two members were primary at once. Each must have repeated its claim
// since the other first made one, or else it may have died in between.
func claimsOverlap(claims []member) bool {
	for i, a := range claims {
		for _, b := range claims[:i] {
			if a.at >= b.claimedAt && b.at >= a.claimedAt {
				return true
			}
		}
	}
	return false
}

func (g *group) describeClaims() string {
	var claims []string
	for _, m := range g.claims {
		text := m.Pod
		if m.Realm != "" {
			text += " in " + clip(m.Realm)
		}
		if m.Term > 0 {
			text += fmt.Sprintf(" at term %d", m.Term)
		}
		claims = append(claims, text)
	}
	return fmt.Sprintf("%s has %d primaries: %s", g.name, len(claims), list(claims))
}

// handover is how long two members may both seem to acknowledge writes as primary: one that has
// stepped down may forward them to its successor before its next probe shows that.
const handover = 2 * demotionSlack

// primarySpan is the time in which one member acknowledged direct writes as primary: from the end of the
// first write to the start of the last.
type primarySpan struct {
	pod, group  string
	first, last history.Time
	acked       []history.Time
}

// addDirect records a write that was sent straight to one member, if that acknowledged it as primary.
func addDirect(v *view, name string, attempt history.Write) {
	s, m, pod := v.step, v.cluster.members[name], v.cluster.live.pod(name)
	start := v.corrected(attempt.Start)
	if attempt.Outcome != history.Acked || pod == nil || !m.claims() || start < m.claimedAt {
		return
	}
	i := slices.IndexFunc(s.primarySpans, func(r primarySpan) bool { return r.pod == name })
	if i < 0 {
		i, s.primarySpans = len(s.primarySpans), append(s.primarySpans, primarySpan{pod: name, group: pod.Group, first: start.Add(attempt.Latency)})
	}
	s.primarySpans[i].last, s.primarySpans[i].acked = start, append(s.primarySpans[i].acked, start.Add(attempt.Latency))
}

// splitBrains reports each two members of a group that acknowledged writes at the same time.
func splitBrains(v *view) []Finding {
	var findings []Finding
	for i, b := range v.step.primarySpans {
		for _, a := range v.step.primarySpans[:i] {
			from, to := max(a.first, b.first), min(a.last, b.last)
			if a.group != b.group || to.Sub(from) <= handover {
				continue
			}
			count := func(r primarySpan) string {
				return plural(len(slices.DeleteFunc(slices.Clone(r.acked), func(at history.Time) bool { return at < from || at > to })), "write")
			}
			finding := errorf(MultiplePrimaries, from, "for %s from %s, two members acknowledged writes at once: %s by %s and %s by %s",
				seconds(to.Sub(from)), clockTime(from), count(a), a.pod, count(b), b.pod)
			if v.run.Promise.Fencing {
				finding.Message += ", though the engine promises fencing"
			} else {
				finding.Severity = Warning
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

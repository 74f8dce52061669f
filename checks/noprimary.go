// The check "no-primary" finds a group in which, for too long, no member claims to be primary, or
// only one that a fault has cut off.

package checks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// missingPrimary is the condition of a group that has no primary now.
func missingPrimary(v *view, g *group, sharded bool) []condition {
	if text := v.cluster.leaderless(g, sharded); text != "" {
		return []condition{observed(NoPrimary, g.name, text, v.step.Budgets.Election)}
	}
	return nil
}

// trackNoPrimary continues or ends the episode in which a group has no primary. It reports whether
// the episode goes on.
func trackNoPrimary(v *view, g *group, sharded bool) bool {
	c, s := v.cluster, v.step
	t := s.mark(noPrimaryTrack, g.name, cmp.Or(c.leaderless(g, sharded), s.unreplaced(g)), c.lastObserved)
	if t.open && len(g.claims) == 0 {
		if own := c.selfFollower(g); own != "" {
			t.current.text, t.current.explained = g.name+" has no primary: "+own+" follows itself", true
		}
	}
	return t.open
}

// noPrimaryLimit is how long a group may have no primary, in a step that allows no downtime.
func noPrimaryLimit(v *view) tolerance {
	switch {
	case v.step.Allow.Election:
		return budgeted(v.step.Budgets.Election)
	case v.cluster.shedsLoad():
		return budgeted(v.step.Budgets.Outage)
	}
	return v.noiseOnly(noElection)
}

// leaderless says how a group lacks a primary, or returns "". A member that gave no answer is
// taken to be the primary if a sound member names it, or if writes are going through.
func (c *cluster) leaderless(g *group, sharded bool) string {
	if len(g.claims) > 0 || g.leaving() {
		return ""
	}
	var silent, following, named []string
	for _, pod := range g.pods {
		m, ok := c.answerIn(g, pod)
		if !ok {
			silent = append(silent, pod.Name)
			continue
		}
		following = append(following, pod.Name)
		if m.Trouble == "" {
			named = append(named, m.Leader)
		}
	}
	if len(silent) > 0 && c.serving(sharded) || slices.ContainsFunc(silent, func(pod string) bool { return slices.Contains(named, pod) }) {
		return ""
	}
	text := g.name + " has no primary"
	if own := c.selfFollower(g); own != "" {
		text += ": " + own + " follows itself"
	} else if len(following) > 0 {
		text += ": none of " + list(following) + " claims to be"
	}
	if len(silent) > 0 {
		text += " (no answer from " + list(silent) + ")"
	}
	return text
}

// serving reports whether recent writes show that there is a primary. One shard may be down
// while the others acknowledge, so with shards no write may have failed either.
func (c *cluster) serving(sharded bool) bool {
	recently := c.lastObserved.Add(-noiseFloor / 2)
	if sharded && max(c.kept.failedAt, c.fresh.failedAt) > c.lastObserved.Add(-probeLife) {
		return false
	}
	return max(c.kept.ackEnd, c.fresh.ackEnd) > recently
}

// selfFollower names a replica that takes itself for its primary, or returns "".
func (c *cluster) selfFollower(g *group) string {
	for _, pod := range g.pods {
		if m, ok := c.answer(pod); ok && m.Role == history.Replica && m.Leader == pod.Name {
			return pod.Name
		}
	}
	return ""
}

// unreplaced says that a group's only primary is one that a fault has cut off, or returns "".
func (s *step) unreplaced(g *group) string {
	if s.firstActed == 0 || s.healed != 0 || g.primary == nil || !slices.Contains(s.Allow.Deposed, g.primary.Name) {
		return ""
	}
	return fmt.Sprintf("no member of %s has replaced %s, which is cut off", g.name, g.primary.Name)
}

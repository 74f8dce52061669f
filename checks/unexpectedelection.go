// The check "unexpected-election" finds a primary that moves more often than the step allows.

package checks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// primaryChange is a change of a group's primary.
type primaryChange struct {
	group, from, to string
	at              history.Time
}

func (m primaryChange) String() string {
	return fmt.Sprintf("from %s to %s at %s", m.from, m.to, clockTime(m.at))
}

// notePrimaryChange counts a new primary once another member follows it. Until then it may be a new pod
// that has yet to join, while the real primary has missed a probe.
func notePrimaryChange(v *view, g *group) {
	c := v.cluster
	before := c.followed[g.name]
	follows := func(pod *history.Pod) bool {
		m, ok := c.answerIn(g, pod)
		return ok && pod != g.primary && m.Leader == g.primary.Name
	}
	if before == g.primary.Name || len(g.pods) > 1 && !slices.ContainsFunc(g.pods, follows) {
		return
	}
	if c.followed[g.name] = g.primary.Name; before != "" && !g.ledByChoice() {
		v.step.moves = append(v.step.moves, primaryChange{group: g.name, from: before, to: g.primary.Name, at: c.lastObserved})
	}
}

// unexpectedElections reports the groups whose primary moved more often than the step allows.
func unexpectedElections(v *view) []Finding {
	s := v.step
	// A fault that is held may set off any number of elections.
	if s.Allow.Downtime || s.Allow.Election && s.healed != 0 || !v.verifying() {
		return nil
	}
	var findings []Finding
	for _, group := range slices.Sorted(maps.Keys(s.sizes)) {
		moves := filter(s.moves, func(m primaryChange) bool {
			// A pod that the step may remove takes its role with it.
			return m.group == group && (s.Allow.Election || !slices.Contains(s.Allow.Pods, m.from))
		})
		allowed, rule := 0, "no election"
		if s.Allow.Election {
			// A rolling restart may hand the role to each member, and take it away again.
			allowed = 2 * s.sizes[group]
			rule = fmt.Sprint("up to ", allowed)
		}
		if len(moves) > allowed {
			findings = append(findings, errorf(UnexpectedElection, moves[allowed].at, "the primary of %s moved %s, and the step allows %s; %s",
				group, plural(len(moves), "time"), rule, some(describeEach(moves, primaryChange.String), "; ")))
		}
	}
	return findings
}

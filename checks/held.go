package checks

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// handover is how long two members may both seem to acknowledge writes as primary: one that has
// stepped down may forward them to its successor before its next probe shows that.
const handover = 2 * demotionSlack

// Riding is how a cluster is doing while a fault is held, for a runner that has to decide when to
// end it.
type Riding struct {
	// Successors lists the members that have replaced the deposed primaries. It is nil until all have.
	Successors []string
	// Served is how long no write has failed, once the Services lead to the successors.
	Served time.Duration
	// Failed means that a budget has been exceeded already.
	Failed bool
}

// Riding reports on the open step. It has no effect on verdicts.
func (j *Judge) Riding() Riding {
	c, s := j.cluster, j.step
	riding := Riding{Failed: slices.ContainsFunc(slices.Concat(j.episodeFindings(nil), j.splitBrains()), isError)}
	routed := true
	for _, g := range c.groups(&c.live) {
		if !slices.Contains(s.Allow.Deposed, s.firstPrimaries[g.name]) {
			continue
		}
		i := slices.IndexFunc(g.claims, func(m member) bool { return !slices.Contains(s.Allow.Deposed, m.Pod) })
		if i < 0 {
			return Riding{Failed: riding.Failed}
		}
		riding.Successors = append(riding.Successors, g.claims[i].Pod)
		routed = routed && !slices.ContainsFunc(c.live.services, func(service *history.Service) bool {
			return service.Group == g.name && service.Label == g.part.PrimaryLabel && !slices.Contains(service.Pods, g.claims[i].Pod)
		})
	}
	if routed && c.kept.failingSince == 0 && c.fresh.failingSince == 0 {
		riding.Served = min(c.kept.ackEnd, c.fresh.ackEnd).Sub(max(c.kept.failedAt, c.fresh.failedAt, s.firstActed))
	}
	return riding
}

// unreplaced says that a group's only primary is one that is being cut off, or returns "".
func (s *step) unreplaced(g *group) string {
	if s.firstActed == 0 || s.healed != 0 || g.primary == nil || !slices.Contains(s.Allow.Deposed, g.primary.Name) {
		return ""
	}
	return fmt.Sprintf("no member of %s has replaced %s, which is cut off", g.name, g.primary.Name)
}

// deposedFor is how long the step kept a primary cut off.
func (s *step) deposedFor(now history.Time) time.Duration {
	if len(s.Allow.Deposed) == 0 || s.firstActed == 0 {
		return 0
	}
	if s.healed != 0 {
		now = s.healed
	}
	return now.Sub(s.firstActed)
}

// reign is the writes that one member acknowledged directly, and as primary: from the end of the
// first to the start of the last.
type reign struct {
	pod, group  string
	first, last history.Time
	acked       []history.Time
}

func (j *Judge) addDirect(name string, attempt history.Write) {
	s, m, pod := j.step, j.cluster.members[name], j.cluster.live.pod(name)
	start := j.corrected(attempt.Start)
	if attempt.Outcome != history.Acked || pod == nil || !m.claims() || start < m.claimedAt {
		return
	}
	i := slices.IndexFunc(s.reigns, func(r reign) bool { return r.pod == name })
	if i < 0 {
		i, s.reigns = len(s.reigns), append(s.reigns, reign{pod: name, group: pod.Group, first: start.Add(attempt.Latency)})
	}
	s.reigns[i].last, s.reigns[i].acked = start, append(s.reigns[i].acked, start.Add(attempt.Latency))
}

// splitBrains reports each two members of a group that acknowledged writes at the same time.
func (j *Judge) splitBrains() []Finding {
	var findings []Finding
	for i, b := range j.step.reigns {
		for _, a := range j.step.reigns[:i] {
			from, to := max(a.first, b.first), min(a.last, b.last)
			if a.group != b.group || to.Sub(from) <= handover {
				continue
			}
			count := func(r reign) string {
				return plural(len(slices.DeleteFunc(slices.Clone(r.acked), func(at history.Time) bool { return at < from || at > to })), "write")
			}
			finding := errorf(MultiplePrimaries, from, "for %s from %s, two members acknowledged writes at once: %s by %s and %s by %s",
				seconds(to.Sub(from)), clockTime(from), count(a), a.pod, count(b), b.pod)
			if j.run.Promise.Fencing {
				finding.Message += ", though the engine promises fencing"
			} else {
				finding.Severity = Warning
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

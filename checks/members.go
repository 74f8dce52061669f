package checks

import (
	"slices"

	"github.com/shakedown/shakedown/history"
)

// member is the latest probe of one pod.
type member struct {
	history.Probe
	at history.Time
	// claimedAt is when it began to call itself primary.
	claimedAt history.Time
	// slots is the latest slot map that it gave.
	slots []slotRange
	// A probe that fails does not reset the fields from here on. isPrimary is set from a claim to
	// be primary until the member is seen to have lost that role.
	isPrimary bool
	// answered is the latest probe that did not fail, and answeredAt its time.
	answered   history.Probe
	answeredAt history.Time
	// followedAt is the latest probe before its present time as primary, or else its latest.
	followedAt history.Time
	// waitedAt is its latest answer before it fell back to asynchronous replication, or else its latest.
	waitedAt history.Time
}

// claims reports whether the member called itself primary in this probe.
func (m member) claims() bool { return m.Error == "" && m.Role == history.Primary }

func (v *view) addProbe(probe history.Probe, at history.Time) {
	c, s := v.cluster, v.step
	v.advanceTo(at)
	before, known := c.members[probe.Pod]
	pod := c.live.pod(probe.Pod)
	if known && pod != nil && before.UID == pod.UID && probe.UID != pod.UID {
		// The probe of a pod that is gone can time out after its successor has answered.
		return
	}
	now := member{Probe: probe, at: at, claimedAt: at, answered: before.answered, answeredAt: before.answeredAt, waitedAt: before.waitedAt}
	if before.claims() && now.claims() && before.UID == probe.UID {
		now.claimedAt = before.claimedAt
	}
	if probe.Error == "" {
		now.answered, now.answeredAt = probe, at
		if !probe.FellBack {
			now.waitedAt = at
		}
		s.samples.probes++
		s.noteTerm(before.answered, probe, at)
		s.noteProgress(v.now, "member", probe.Pod, probe.UID, probe.Role, probe.Leader, probe.Peers, probe.Map, probe.CatchingUp, probe.Trouble == "", leadersAndInSync(probe))
	}
	if now.followedAt = before.followedAt; before.UID != probe.UID || !now.claims() && (!before.isPrimary || !probeTimedOut(probe)) {
		now.followedAt = at
	}
	noteRole(v, before, &now)
	// Only a ready pod can have a gap in its probes. Any other may have no address to probe.
	if pod != nil && pod.UID == probe.UID && pod.Ready && !pod.Deleting {
		noteReport(v, probesOf(probe.Pod), at)
	}
	if probe.Controller != "" {
		c.controller, c.controllerAt = probe.Controller, at
	}
	v.noteSlots(before, &now)
	c.members[probe.Pod] = now
	v.updateEpisodes()
}

// answer returns what a pod last said, unless that was an error, is old, or came from an
// earlier pod of its name.
func (c *cluster) answer(pod *history.Pod) (member, bool) {
	m, ok := c.members[pod.Name]
	return m, ok && m.UID == pod.UID && m.Error == "" && c.lastObserved.Sub(m.at) <= probeLife
}

// group is one component, shard or partition that holds data, as its members describe it.
type group struct {
	name string
	part history.Part
	pods []*history.Pod
	// claims are the members that call themselves primary, less those in superseded, whose term
	// another has overtaken.
	claims, superseded []member
	// primary is set if there is exactly one claim.
	primary *history.Pod
	// partition is set if the group is one.
	partition *int
}

func (c *cluster) groups(snap *snapshot) []*group {
	var groups []*group
	for _, pod := range snap.pods {
		part := c.part(pod.Part)
		if !part.Data || !part.Probed {
			continue
		}
		i := slices.IndexFunc(groups, func(g *group) bool { return g.name == pod.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, &group{name: pod.Group, part: part})
		}
		groups[i].pods = append(groups[i].pods, pod)
	}
	if c.Partitions > 0 && len(groups) > 0 {
		groups = c.partitionGroups(groups[0])
	}
	for _, g := range groups {
		var all []member
		for _, pod := range g.pods {
			if m, ok := c.answerIn(g, pod); ok && m.claims() {
				all = append(all, m)
			}
		}
		for _, m := range all {
			if slices.ContainsFunc(all, func(o member) bool { return o.Realm == m.Realm && m.Term > 0 && o.Term > m.Term }) {
				g.superseded = append(g.superseded, m)
			} else {
				g.claims = append(g.claims, m)
			}
		}
		if len(g.claims) == 1 {
			g.primary = snap.pod(g.claims[0].Pod)
		}
	}
	return groups
}

// leaving reports whether the whole group is being removed.
func (g *group) leaving() bool {
	return !slices.ContainsFunc(g.pods, func(p *history.Pod) bool { return !p.Deleting })
}

// currentPrimaries returns the primary of each group that has exactly one now.
func (c *cluster) currentPrimaries() map[string]string {
	primaries := map[string]string{}
	for _, g := range c.groups(&c.live) {
		if g.primary != nil {
			primaries[g.name] = g.primary.Name
		}
	}
	return primaries
}

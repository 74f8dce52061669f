// The check "lost-write" finds a write that was acknowledged, or was read back earlier, and that a
// replica lacks. It is only a warning if asynchronous replication or syncing allows the loss.

package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
)

// findLostWrites reports the writes that replicas lack, though they showed their marker.
func findLostWrites(c *comparison) {
	l := c.ledger
	required := l.acked.union(l.seen).intersect(atLeast(c.From)).minus(l.reported)
	nowhere, all := required, "all replicas"
	var pods, lacking []string
	var somewhere spans
	for _, s := range c.shards {
		nowhere = nowhere.minus(s.anywhere)
		if s.partial {
			all = "all replicas that could be compared"
		}
		for _, r := range s.replicas {
			pods = append(pods, r.Pod)
			if missing := l.due(required.intersect(s.anywhere).minus(r.held), c.Start); len(missing) > 0 {
				somewhere, lacking = somewhere.union(missing), append(lacking, r.Pod)
			}
		}
	}
	nowhere = l.firstReport(l.due(nowhere, c.Start))
	somewhere = l.firstReport(somewhere)
	if nowhere.count()+somewhere.count() <= c.unlisted {
		return
	}
	allowed := c.withinPromise(nowhere)
	everywhere := fmt.Sprintf("%s (%s)", all, list(distinct(pods)))
	c.reportLoss(Error, nowhere.minus(allowed), everywhere)
	c.reportLoss(Error, somewhere, list(distinct(lacking))+" but not from the other replicas")
	excuse := "asynchronous replication"
	if c.step.powerLoss != nil {
		excuse = "a loss of power"
	}
	c.reportLoss(Warning, allowed, everywhere+", within what "+excuse+" may lose")
}

func (c *comparison) reportLoss(severity Severity, lost spans, where string) {
	if len(lost) == 0 {
		return
	}
	acked := lost.intersect(c.ledger.acked)
	finding := errorf(LostWrite, c.corrected(c.Start), "%s lost from %s", plural(lost.count(), "write"), where)
	if len(acked) > 0 {
		first, last := c.ledger.endOf(acked[0][0]), history.Time(0)
		for n := range acked.all() {
			at := c.ledger.endOf(n)
			first, last = min(first, at), max(last, at)
		}
		finding.Message += fmt.Sprintf("; acknowledged over %s from %s", seconds(last.Sub(first)), clockTime(c.corrected(first)))
	}
	consumed := lost.minus(acked).intersect(c.consumed).count()
	if consumed > 0 {
		finding.Message += fmt.Sprintf("; %d of them unacknowledged but read by the consumer", consumed)
	}
	if read := lost.count() - acked.count() - consumed; read > 0 {
		finding.Message += fmt.Sprintf("; %d of them unacknowledged but read back earlier", read)
	}
	finding.Message += "; the keys are " + c.keys(lost)
	if c.unlisted > 0 {
		finding.Message += fmt.Sprintf("; up to %d of them may be present with a wrong value", c.unlisted)
	}
	finding.Message += c.suspectSteps(lost[0][0])
	finding.Severity = severity
	c.step.dataFindings = append(c.step.dataFindings, finding)
	c.step.counts.Lost += int(lost.count())
}

// withinPromise selects the lost writes that a demoted primary was allowed to take with it.
// A write that its replicas were seen to have is never among them.
func (c *comparison) withinPromise(lost spans) spans {
	lost = lost.intersect(c.ledger.acked.union(c.ledger.unknown)).minus(c.ledger.replicated)
	if len(lost) == 0 {
		return nil
	}
	var allowed spans
	for _, d := range slices.Concat(c.ledger.demotions, excusedDemotions(c.view)) {
		from := d.disturbed.Add(-d.lag - c.clock.Error)
		to := d.ended.Add(c.clock.Error + demotionSlack)
		// While slots move, neither a key nor a group's content says who took a write.
		steady := c.cluster.slotsMoved < from
		if steady {
			from = max(from, c.replicatedUntil(d))
		}
		if d.fellBack {
			from = d.waitedAt.Add(-c.clock.Error - demotionSlack)
		}
		for n := range lost.all() {
			at := c.corrected(c.ledger.endOf(n))
			if from <= at && at <= to && (!steady || len(d.slots) == 0 || holdsKey(d.slots, c.cluster.Keys.Key(n))) {
				allowed.add(n)
			}
		}
	}
	return allowed
}

// laterWrites is how many later writes a group must hold to show that a lost one was not its
// primary's. It exceeds the number that can be in flight at once.
const laterWrites = 10

// replicatedUntil returns a time up to which a demoted primary's writes have survived. Replication
// keeps their order, so an earlier write that is lost was another group's, or was not lost by lag.
func (c *comparison) replicatedUntil(d demotion) history.Time {
	i := slices.IndexFunc(c.shards, func(s *shard) bool { return s.name == d.group })
	if i < 0 {
		return 0
	}
	var ends []history.Time
	from := d.disturbed.Add(-d.lag)
	for n := range c.shards[i].anywhere.intersect(c.ledger.acked).all() {
		if at := c.corrected(c.ledger.endOf(n)); from < at && at < d.soleUntil.Add(-c.clock.Error-demotionSlack) {
			ends = append(ends, at)
		}
	}
	if len(ends) < laterWrites {
		return 0
	}
	slices.Sort(ends)
	return ends[len(ends)-laterWrites].Add(-demotionSlack)
}

// demotion is the end of one member's time as primary. With asynchronous replication, that
// member may take its latest writes with it.
type demotion struct {
	pod, group string
	// disturbed is the first sign that something was happening to it, and ended when it could take
	// no more writes. Until soleUntil, no other member of its group can have taken any.
	disturbed, ended, soleUntil history.Time
	// lag is how long before the disturbance the writes that it may take were acknowledged.
	lag time.Duration
	// slots are those that it owned, if the engine has slots.
	slots []slotRange
	// doubtful is set if only a failed probe shows it, so that the member may have carried on.
	doubtful bool
	// fellBack is set if it had stopped waiting for replicas, at some time after waitedAt.
	fellBack bool
	waitedAt history.Time
}

// probeTimedOut reports whether a probe got no answer in time. Such a member may still take writes.
func probeTimedOut(probe history.Probe) bool {
	return strings.Contains(probe.Error, "timed out") || strings.Contains(probe.Error, "timeout")
}

// noteRole follows a member's time as primary from one probe to the next.
func noteRole(v *view, before member, now *member) {
	lasts := before.isPrimary && before.UID == now.UID && (now.claims() || probeTimedOut(now.Probe))
	if before.isPrimary && !lasts {
		demote(v, before, now.at, now.Error != "" && before.UID == now.UID)
	}
	now.isPrimary = lasts || now.claims()
}

// noteDeath demotes a primary whose pod or container has died. It may be back before the next probe.
func noteDeath(v *view, pod *history.Pod, at history.Time) {
	if m := v.cluster.members[pod.Name]; m.isPrimary && m.UID == pod.UID {
		demote(v, m, at, false)
		m.isPrimary = false
		v.cluster.members[pod.Name] = m
	}
}

func demote(v *view, m member, at history.Time, doubtful bool) {
	c, s := v.cluster, v.step
	d := demotion{pod: m.Pod, group: c.groupOf[m.Pod], disturbed: at, ended: at, soleUntil: m.answeredAt, doubtful: doubtful}
	d.fellBack, d.waitedAt = m.answered.FellBack, m.waitedAt
	d.slots = slices.DeleteFunc(slices.Clone(m.slots), func(r slotRange) bool { return r.owner != m.Pod })
	if m.Error != "" {
		d.disturbed = m.answeredAt
	}
	if deletion, ok := c.deletions[m.UID]; ok {
		d.disturbed = min(d.disturbed, deletion.at)
	}
	if s.Fault && s.actedDirectly != 0 && (slices.Contains(s.Allow.Pods, m.Pod) || slices.Contains(s.Allow.Deposed, m.Pod)) {
		d.disturbed = min(d.disturbed, s.actedDirectly)
	}
	size := 0
	for _, pod := range c.live.pods {
		if pod.Group != d.group {
			continue
		}
		size++
		if other, ok := c.members[pod.Name]; ok && pod.Name != m.Pod {
			if d.soleUntil = min(d.soleUntil, other.followedAt); other.isPrimary {
				d.disturbed = min(d.disturbed, other.followedAt)
			}
		}
	}
	// A member with no replica has nobody to lag behind it.
	if max(size, s.sizes[d.group]) > 1 || s.powerLoss != nil {
		d.disturbed = max(d.disturbed, s.from)
		s.demotions = append(s.demotions, d)
	}
}

// excusedDemotions returns the demotions by which the engine's promise lets this step lose writes.
func excusedDemotions(v *view) []demotion {
	s := v.step
	if s.firstActed == 0 || !s.Allow.Election && !s.Allow.Downtime {
		return nil
	}
	var excused []demotion
	for _, d := range s.demotions {
		carriedOn := v.cluster.live.pod(d.pod) != nil && !s.disturbed(d.pod) && v.cluster.members[d.pod].claims()
		if d.lag = allowedLag(v, d); (!d.doubtful || !carriedOn) && (d.lag > 0 || d.fellBack) {
			excused = append(excused, d)
		}
	}
	return excused
}

// allowedLag returns how far back the promise lets a demoted primary lose writes. One that has lost
// power and then leads again was never replaced, so only what it had not synced may be gone.
func allowedLag(v *view, d demotion) time.Duration {
	s := v.step
	if s.powerLoss == nil {
		return v.run.Promise.ReplicationLag
	}
	if v.cluster.members[d.pod].claims() && !slices.ContainsFunc(s.demotions, func(other demotion) bool { return other.group == d.group && other.pod != d.pod }) {
		return s.powerLoss.Unsynced
	}
	return s.powerLoss.Unsynced + v.run.Promise.ReplicationLag
}

// The check "inconclusive" finds a step that cannot be judged: evidence is missing, the harness had
// trouble, or Kubernetes supplied no image, node or volume.

package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// minimumWrites is how many acknowledged writes a step needs.
const minimumWrites = 20

// samples counts what the observer's workloads and probes have shown in a step.
type samples struct {
	probes, registerOps, transfers, consumed int
	transferError, consumerError             string
}

// missingEvidence lists what the observer has yet to show of the cluster as the step left it.
func missingEvidence(v *view) []condition {
	c, s := v.cluster, v.step
	var found []condition
	missing := func(text string) {
		gap := newCondition(Inconclusive, "", text)
		gap.observed, gap.since = true, max(s.began, s.provedAt)
		found = append(found, gap)
	}
	if s.servedWrites < minimumWrites {
		missing(fmt.Sprintf("only %d of the %d writes that a step needs were acknowledged", s.servedWrites, minimumWrites))
	}
	if s.provedAt == 0 {
		return found
	}
	after := max(s.provedAt, s.lastActed).Add(v.clock.Error)
	for _, pod := range c.live.pods {
		if m, ok := c.answer(pod); ok && m.at < after && c.part(pod.Part).Probed {
			missing(pod.Name + " has not been probed since the step took effect")
		}
	}
	for _, w := range c.writers() {
		if w.failingSince == 0 && w.ackStart < after {
			missing("no " + w.name + " were made since the step took effect")
		}
	}
	if c.controller != "" && c.controllerAt < after {
		missing("no controller has been heard from since the step took effect")
	}
	for _, text := range idlePartitions(v, after) {
		missing(text)
	}
	// The runner of version 1 did not wait for the registers to come back after downtime.
	if v.run.Promise.Linearizable && s.samples.registerOps == 0 && (v.run.Version > 1 || !s.Allow.Downtime) {
		missing("no operation on a register was acknowledged")
	}
	if v.run.Transfers && s.samples.transfers == 0 {
		missing("no transfer was committed" + because(s.samples.transferError))
	}
	if c.Service != "" && !slices.ContainsFunc(c.live.services, func(o *history.Service) bool { return o.Name == c.Service }) {
		missing("Service " + c.Service + " has not been seen")
	}
	return found
}

func addTransfers(v *view, batch history.Transfers, at history.Time) {
	noteReport(v, "transfers", at)
	if v.step.samples.transfers += batch.Committed; batch.Error != "" {
		v.step.samples.transferError = batch.Error
	}
}

// silentMembers lists the members that do not answer their probes.
func silentMembers(v *view) []condition {
	c, s := v.cluster, v.step
	var found []condition
	for _, pod := range c.live.pods {
		m, ok := c.answer(pod)
		if ok || pod.Deleting || !c.part(pod.Part).Probed {
			continue
		}
		silent := observed(Inconclusive, pod.Name, pod.Name+" does not answer probes", s.Budgets.Converge)
		if m.UID == pod.UID {
			silent.text += because(m.Error)
		}
		if silent.transient, silent.silence = true, true; !pod.Ready {
			silent.budget = 0
		}
		found = append(found, silent)
	}
	return found
}

// silentObserver is the condition of an observer whose events are out of date.
func silentObserver(v *view) condition {
	silent := newCondition(Inconclusive, "observer", "the observer has recorded nothing")
	if silent.since = v.step.began; v.cluster.lastObserved != 0 {
		silent.since = v.cluster.lastObserved
		silent.text += " since " + clockTime(silent.since)
	}
	return silent
}

// movingSlots is the condition of a cluster whose slots are moving. It has no budget of its own,
// since a rebalance takes as long as the data needs. Once the step's time is up, it is stuck.
func movingSlots(v *view) condition {
	s := v.step
	moving := newCondition(Inconclusive, "slots", "slots are still moving between shards, so the data cannot be compared")
	if moving.observed = true; s.overrun.length > noiseFloor {
		moving.text += "; request " + list(s.requests) + " ended too early"
	}
	if s.timedOut(v.now) != "" {
		moving.check = Stuck
	}
	return moving
}

// missingReadBack reports the data that a settled step had to compare and did not.
func missingReadBack(v *view, now history.Time) []Finding {
	readBack := v.step.readBack
	switch {
	case !v.verifying():
		return nil
	case readBack == nil || len(readBack.Copies) == 0:
		return []Finding{errorf(Inconclusive, now, "the data was not read back")}
	}
	var gaps []string
	for _, c := range readBack.Copies {
		if c.Error != "" {
			gaps = append(gaps, c.Pod+" could not be read: "+clip(c.Error))
		}
	}
	for _, pod := range v.unreadPods(readBack) {
		gaps = append(gaps, pod.Name+" was not read back")
	}
	return oneFinding(Inconclusive, Error, v.corrected(readBack.Start), distinct(gaps))
}

// evidenceGaps reports what the step had to see, and can no longer wait for.
func evidenceGaps(v *view, now history.Time) []Finding {
	s, l := v.step, &v.cluster.ledger
	var findings []Finding
	if v.verifying() && s.silence.length > v.scaled(observerSilence) {
		findings = append(findings, errorf(Inconclusive, s.silence.start,
			"the observer recorded %s for %s from %s", s.silence.text, seconds(s.silence.length), clockTime(s.silence.start)))
	}
	if v.run.WatchesOperator && !v.sawOperator {
		findings = append(findings, errorf(Inconclusive, now, "no pod of the operator has been seen"))
	}
	if s.Goal.State == history.Gone && l.unchecked > 0 {
		findings = append(findings, errorf(Inconclusive, now, "the first %s were not compared again before the cluster was deleted; the steps since are %s",
			plural(l.unchecked, "key"), clip(list(l.steps))))
	}
	return findings
}

func probesOf(pod string) string { return "probes of " + pod }

// noteReport measures the gaps in one source of the observer's events, while the others go on.
// Each source reports its failures too, but its attempts can take seconds.
func noteReport(v *view, source string, at history.Time) {
	c, s := v.cluster, v.step
	if last, ok := c.lastReport[source]; ok {
		if from := max(last, s.from); at.Sub(from) > 2*v.scaled(observerSilence) {
			s.silence = longer(s.silence, episode{start: from, length: at.Sub(from), text: "no " + source})
		}
	}
	c.lastReport[source] = at
}

// refusedPassword matches what Redis, PostgreSQL and etcd answer to a wrong password.
var refusedPassword = regexp.MustCompile(`WRONGPASS|NOAUTH|authentication failed|invalid password`)

func (s *step) noteTrouble(text string, at history.Time) {
	text = clip(text)
	if len(s.troubles) < examples && !slices.ContainsFunc(s.troubles, func(f Finding) bool { return f.Message == text }) {
		s.troubles = append(s.troubles, errorf(Inconclusive, at, "%s", text))
	}
}

// noteNamespace looks for the API server's refusal to make an object in a namespace that is being deleted.
func noteNamespace(v *view, at history.Time, texts ...string) {
	name := v.cluster.Namespace
	for _, text := range texts {
		if strings.Contains(text, "namespace "+name+" because it is being terminated") {
			v.step.noteTrouble("namespace "+name+" was deleted during the run", at)
		}
	}
}

// blameHarness drops the findings that trouble of the harness or its surroundings can explain, and
// names that trouble. Nothing that happens to the harness explains lost or wrong data.
func blameHarness(v *view, findings []Finding, now history.Time) []Finding {
	c, s := v.cluster, v.step
	if len(s.troubles) > 0 {
		findings = slices.DeleteFunc(findings, func(f Finding) bool { return !slices.Contains(dataChecks, f.Check) && f.Check != Inconclusive })
		return slices.Concat(s.troubles, findings)
	}
	var refusals []string
	for _, pod := range c.live.pods {
		if m := c.members[pod.Name]; m.UID == pod.UID && refusedPassword.MatchString(m.Error) {
			refusals = append(refusals, pod.Name+" refuses the observer's password: "+clip(m.Error))
		}
	}
	// An operator that is still at work may have yet to make the account.
	if len(refusals) == 0 || s.doneSince == 0 || !v.verifying() {
		return findings
	}
	unseen := []Check{NoPrimary, WrongRoleLabel, Diverged, Outage, Stuck, Inconclusive}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return slices.Contains(unseen, f.Check) })
	return append(findings, errorf(Inconclusive, now, "%s", some(refusals, "; ")))
}

// lastingObstacles returns the obstacles that have lasted, and that the step did not bring about. Unless
// the wait is over anyway, it leaves out those that may yet pass.
func lastingObstacles(v *view, now history.Time) []*obstacle {
	s := v.step
	// A request that is meant to fail or to be cancelled may ask for the impossible.
	if s.Goal.State != history.Running || slices.ContainsFunc(s.requests, func(name string) bool { return len(s.ends[name]) > 0 && s.ends[name][0] != history.PhaseSucceed }) {
		return nil
	}
	timeout, over := max(obstacleTimeout, s.Budgets.Converge/3), s.timedOut(now) != ""
	leaving := slices.ContainsFunc(v.cluster.live.pods, func(pod *history.Pod) bool { return pod.Deleting })
	return slices.DeleteFunc(slices.Clone(v.cluster.obstacles), func(o *obstacle) bool {
		switch {
		case s.Fault && o.kind != noImage:
			// Our faults take nodes and volumes away.
			return true
		case slices.ContainsFunc(entriesFor(v.run, v.run.Plan[s.Row], s.Preparation), o.expectedBy):
			return true
		case o.kind == noImage && failedRequest(v) != "":
			// The operator gives up on such a pod sooner than we do.
			return false
		}
		passing := o.awaited || o.unanswered && o.age(s, now) <= 2*timeout ||
			o.kind == noImage && s.pulling[o.of.Name] || o.kind == noNode && leaving
		return passing && !over || o.age(s, now) <= timeout
	})
}

// expectedBy reports whether a known failure expects the step to be stuck for this very reason. One
// that has no message would hide every missing image.
func (o *obstacle) expectedBy(entry history.Known) bool {
	return entry.Message != "" && entryMatches(entry, errorf(Stuck, o.since, "%s", o.text))
}

// blockedFindings judges a step that its environment kept from settling. It keeps only those episodes
// that a missing pod cannot explain.
func blockedFindings(v *view, blockers []*obstacle, now history.Time) []Finding {
	texts := describeEach(blockers, func(o *obstacle) string { return o.text })
	findings := slices.DeleteFunc(episodeFindings(v, nil), func(f Finding) bool { return f.Check != MultiplePrimaries })
	return append(findings, errorf(Inconclusive, max(blockers[0].since, v.step.began), "the Kubernetes cluster has held the step up for %s: %s",
		seconds(blockers[0].age(v.step, now)), some(texts, "; ")))
}

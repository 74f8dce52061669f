package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
)

// episode is a stretch of time for which something was wrong.
type episode struct {
	start  history.Time
	length time.Duration
	text   string
	// explained is set once the text gives a cause, which no later symptom replaces.
	explained bool
	// reports holds the first few things that the group's members said was wrong meanwhile.
	reports []string
}

func longer(a, b episode) episode {
	if b.length > a.length {
		return b
	}
	return a
}

// meanwhile quotes what the members reported during the episode, as clauses of a message.
func (e episode) meanwhile() string {
	return strings.Join(describeEach(e.reports, func(report string) string { return "; meanwhile from " + report }), "")
}

type trackKind int

const (
	noPrimaryTrack trackKind = iota
	multiplePrimariesTrack
	wrongRoleTrack
	// These two only feed the figures.
	labelTrack
	serviceTrack
)

// track follows one kind of episode in one group.
type track struct {
	kind             trackKind
	group            string
	current, longest episode
	// past holds the episodes that have ended, if they were more than noise.
	past []episode
	// An open episode that is not running is paused: it resumes with the time that it has.
	open, running bool
}

// vacancy is a group's time without a clear primary.
type vacancy struct {
	since history.Time
	// real is set once it is more than a primary that missed a probe.
	real bool
}

// mark continues or opens an episode, or closes it if text is empty.
func (s *step) mark(kind trackKind, group, text string, at history.Time) *track {
	i := slices.IndexFunc(s.tracks, func(t *track) bool { return t.kind == kind && t.group == group })
	if i < 0 {
		i, s.tracks = len(s.tracks), append(s.tracks, &track{kind: kind, group: group})
	}
	t := s.tracks[i]
	switch {
	case text != "" && !t.open:
		t.current = episode{start: at}
	case text == "" && t.open && t.current.length > noiseFloor:
		t.past = append(t.past, t.current)
	}
	if t.open, t.running = text != "", text != ""; t.open && !t.current.explained {
		t.current.text = text
	}
	return t
}

// repeats describes the other episodes that were too long, or returns "".
func (t *track) repeats(limit tolerance) string {
	all := t.past
	if t.open {
		all = append(slices.Clone(all), t.current)
	}
	var texts []string
	for _, e := range all {
		if e.start != t.longest.start && e.length > min(limit.warn, limit.fail) {
			texts = append(texts, fmt.Sprintf("; also for %s from %s, %s", seconds(e.length), clockTime(e.start), e.text))
		}
	}
	if len(texts) > examples {
		return fmt.Sprintf("; it happened %d more times", len(texts))
	}
	return strings.Join(texts, "")
}

// advanceTo advances the aligned snapshot, and every running episode, to the time of an observer's event.
func (v *view) advanceTo(at history.Time) {
	c, s := v.cluster, v.step
	wasSilent := c.lastObserved == 0 || at.Sub(c.lastObserved) > observerSilence
	if wasSilent {
		if from := max(c.lastObserved, s.from); c.lastObserved != 0 {
			s.silence = longer(s.silence, episode{start: from, length: at.Sub(from), text: "nothing"})
		}
		for _, w := range c.writers() {
			s.outages[w] = longestOutage(v, w)
			w.silentUntil = at
		}
		clear(s.vacancies)
		clear(c.lastReport)
		for _, t := range s.tracks {
			t.running = false
		}
	}
	for len(c.backlog) > 0 && c.backlog[0].at <= at {
		next := c.backlog[0]
		c.backlog = c.backlog[1:]
		v.extendEpisodes(next.at)
		c.aligned.apply(next)
		if !wasSilent {
			v.updateEpisodes()
		}
	}
	v.extendEpisodes(at)
}

// extendEpisodes adds the time that has passed to every running episode.
func (v *view) extendEpisodes(until history.Time) {
	passed := until.Sub(v.cluster.lastObserved)
	if passed <= 0 {
		return
	}
	v.cluster.lastObserved = until
	for _, t := range v.step.tracks {
		if t.running && (t.kind < wrongRoleTrack || v.watched(until)) {
			t.current.length += passed
			t.longest = longer(t.longest, t.current)
		}
	}
}

// updateEpisodes opens and closes episodes, by the members and the aligned snapshot.
func (v *view) updateEpisodes() {
	c, s := v.cluster, v.step
	for _, t := range s.tracks {
		t.running = false
	}
	groups := c.groups(&c.aligned)
	for _, g := range groups {
		if s.drained(g, groups) {
			continue
		}
		trackMultiplePrimaries(v, g)
		leaderless := trackNoPrimary(v, g, len(groups) > 1)
		if g.primary != nil {
			v.notePrimary(g)
		} else if gap, ok := s.vacancies[g.name]; ok {
			s.vacancies[g.name] = vacancy{since: gap.since, real: gap.real || leaderless}
		} else if c.primaries[g.name] != "" {
			s.vacancies[g.name] = vacancy{since: c.lastObserved, real: leaderless}
		}
		v.noteMemberErrors(g)
	}
}

// notePrimary takes note of a group that has exactly one primary.
func (v *view) notePrimary(g *group) {
	c, s := v.cluster, v.step
	moved := c.primaries[g.name] != g.primary.Name
	if gap, ok := s.vacancies[g.name]; ok && (moved || gap.real) {
		s.election = max(s.election, c.lastObserved.Sub(gap.since))
	}
	delete(s.vacancies, g.name)
	c.primaries[g.name] = g.primary.Name
	notePrimaryChange(v, g)
	trackLabels(v, g, moved)
}

// noteMemberErrors adds what a group's members say is wrong with them to its running episodes.
func (v *view) noteMemberErrors(g *group) {
	for _, t := range v.step.tracks {
		if !t.running || t.group != g.name {
			continue
		}
		for _, pod := range g.pods {
			m := v.cluster.members[pod.Name]
			if said := cmp.Or(m.Trouble, m.Error); said != "" && m.UID == pod.UID && len(t.current.reports) < examples {
				if report := pod.Name + ": " + clip(said); !slices.Contains(t.current.reports, report) {
					t.current.reports = append(slices.Clip(t.current.reports), report)
				}
			}
		}
	}
}

// tolerance is how long an episode may last before it is a warning, and before it is an error.
type tolerance struct {
	warn, fail time.Duration
	// rule says where fail comes from.
	rule string
}

func budgeted(budget time.Duration) tolerance {
	budget = orNoiseFloor(budget)
	return tolerance{warn: budget / 2, fail: budget, rule: "the budget is " + seconds(budget)}
}

const noElection = "the step allows no election"

// noiseOnly tolerates no more than what probing alone can explain.
func (v *view) noiseOnly(rule string) tolerance {
	return tolerance{warn: v.scaled(noiseFloor), fail: v.scaled(noiseFloor), rule: rule}
}

// rolesMayChange reports whether the step allows an election or downtime, or added a pod to the
// group. Some engines start each member as an empty primary, and label it so, until it has joined.
func (v *view) rolesMayChange(group string) bool {
	added := func(pod *history.Pod) bool { return pod.Group == group && v.step.added[pod.UID] }
	return v.step.Allow.Election || v.step.Allow.Downtime || slices.ContainsFunc(v.cluster.live.pods, added)
}

func (t tolerance) judge(check Check, e episode) (Finding, bool) {
	finding := errorf(check, e.start, "%s; for %s from %s (%s)%s", e.text, seconds(e.length), clockTime(e.start), t.rule, e.meanwhile())
	if e.length <= t.fail {
		finding.Severity = Warning
	}
	return finding, e.length > min(t.warn, t.fail)
}

// episodeLimit returns the check that judges a track, if any does, and its limits.
func episodeLimit(v *view, t *track) (Check, tolerance) {
	switch {
	case !v.cluster.formed[t.group]:
		// Some engines start every member as a primary, label it so, and join them afterwards.
		// A group that never forms keeps its step from settling.
	case t.kind == noPrimaryTrack && !v.step.Allow.Downtime:
		return NoPrimary, noPrimaryLimit(v)
	case t.kind == multiplePrimariesTrack:
		return MultiplePrimaries, multiplePrimariesLimit(v, t)
	case t.kind == wrongRoleTrack:
		return WrongRoleLabel, wrongLabelLimit(v, t)
	}
	return "", tolerance{}
}

// episodeFindings judges the longest episode of each kind. It leaves out the subjects that are
// already reported as conditions.
func episodeFindings(v *view, reported []condition) []Finding {
	if !v.verifying() {
		return nil
	}
	var findings []Finding
	for _, t := range v.step.tracks {
		if check, limit := episodeLimit(v, t); check != "" && !slices.ContainsFunc(reported, subject{check, t.group}.has) {
			if finding, ok := limit.judge(check, t.longest); ok {
				finding.Message += t.repeats(limit)
				findings = append(findings, finding)
			}
		}
	}
	return append(findings, outages(v, reported)...)
}

package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// step gathers everything from one End to the next. What it allows is known only from its
// Begin, so it keeps observations, and they become findings when it ends.
type step struct {
	history.Begin
	open bool
	// from is when the step before it ended, and began the time of its own Begin.
	from, began history.Time

	// deed is what its latest action was, and unmet has the results that the scenario did not expect.
	deed  string
	unmet []Finding
	// A step may act more than once, as when it injects a fault and heals it.
	firstActed, lastActed history.Time
	healed                history.Time
	// actedDirectly is when it first acted without a request, as a fault does. actions counts all that it did.
	actedDirectly history.Time
	actions       int
	requests      []string
	// earlierRequests are those of the rows that it has joined. Its own may abort them.
	earlierRequests []string
	// ends has the phases in which a request may end, for those that need not succeed.
	ends       map[string][]string
	backup     *backup
	changes    []history.Change
	generation int64
	// succeededAt is when its requests had all succeeded, and overrun how long work went on after that.
	succeededAt history.Time
	overrun     episode

	proof history.Proof
	// provedAt is when the proof first held, and unprovedAt when it last ceased to.
	provedAt, unprovedAt history.Time
	inventory            *history.Inventory

	// restarts outlive the cluster, because they include the operator's.
	restarts []restart
	loops    []*loop
	troubles []Finding
	observations
}

// observations is the part of a step that is about its cluster.
type observations struct {
	// assessed is what was wrong with the cluster at assessedAt.
	assessed   []condition
	ages       map[conditionKey]age
	assessedAt history.Time
	// doneSince and calmSince are zero while the operator is at work or the cluster is not good.
	doneSince, calmSince history.Time
	// settledAt is the latest time at which the step was settled, and stableAt the latest at
	// which it had also been calm for minimumCalm.
	settledAt, stableAt history.Time

	// seen holds the states that the step has seen, and movedAt is when it last saw a new one.
	seen    map[string]bool
	movedAt history.Time
	pulling map[string]bool
	notices []history.Notice
	logs    []history.Log

	// added holds the UIDs of the pods that appeared in the step.
	added map[string]bool
	// creates is set if the step makes the cluster from nothing.
	creates bool
	kills   []kill
	// removals lists the times at which each name's pod was deleted.
	removals map[string][]history.Time
	// sizes holds the number of pods that each group began with.
	sizes map[string]int

	tracks  []*track
	silence episode
	// partial is the longest streak of failures among acknowledged writes.
	partial        episode
	outages        map[*writer]episode
	firstPrimaries map[string]string
	vacancies      map[string]vacancy
	election       time.Duration
	demotions      []demotion
	powerLoss      *history.PowerLoss
	moves          []primaryChange
	regressions    []Finding
	// unavailable is the sum of each writer's long waits that have ended.
	unavailable     map[*writer]episode
	samples         samples
	latency         histogram
	counts          Figures
	servedWrites    int
	readBack        *history.ReadBack
	comparedInFull  bool
	dataFindings    []Finding
	wrongEntries    int
	failedButStored spans
	recordFaults    recordFaults
	// primarySpans holds what each member acknowledged directly while it called itself primary.
	primarySpans []primarySpan
}

func newStep(from history.Time) *step {
	s := &step{from: from, ends: map[string][]string{}}
	s.forgetCluster()
	return s
}

func (s *step) forgetCluster() {
	s.restarts = slices.DeleteFunc(s.restarts, func(r restart) bool { return !r.operator })
	s.loops = slices.DeleteFunc(s.loops, func(l *loop) bool { return !l.operator })
	s.observations = observations{
		ages:        map[conditionKey]age{},
		seen:        map[string]bool{},
		movedAt:     s.movedAt,
		pulling:     map[string]bool{},
		added:       map[string]bool{},
		outages:     map[*writer]episode{},
		vacancies:   map[string]vacancy{},
		unavailable: map[*writer]episode{},
		removals:    map[string][]history.Time{},
		sizes:       map[string]int{},
	}
}

func (v *view) beginStep(begin history.Begin, at history.Time) {
	s, c := v.step, v.cluster
	s.Begin, s.open, s.began, s.movedAt = begin, true, at, at
	s.calmSince, s.firstPrimaries = 0, maps.Clone(c.primaries)
	clear(s.ages)
	clear(s.sizes)
	for _, pod := range c.live.pods {
		c.formed[pod.Group] = true
		s.sizes[pod.Group]++
	}
	for _, g := range c.groups(&c.live) {
		// This adds the partitions of a log.
		c.formed[g.name], s.sizes[g.name] = true, len(g.pods)
	}
}

func (v *view) stepName() string {
	if v.step.Preparation != "" {
		return v.step.Preparation
	}
	if v.step.Row >= len(v.run.Plan) {
		return ""
	}
	return v.run.Plan[v.step.Row].Name
}

func (s *step) act(acted history.Acted, at history.Time) {
	s.firstActed = cmp.Or(s.firstActed, at)
	if s.actions++; s.actedDirectly == 0 && acted.Request == "" {
		s.actedDirectly = at
	}
	if s.deed = acted.What; acted.Unmet != "" {
		s.unmet = append(s.unmet, errorf(Assertion, at, "%s", acted.Unmet))
	}
	s.powerLoss = cmp.Or(acted.PowerLoss, s.powerLoss)
	if acted.Heals {
		s.healed = at
	}
	if acted.Request != "" {
		if !slices.Contains(s.requests, acted.Request) {
			s.requests = append(s.requests, acted.Request)
		}
		s.ends[acted.Request] = acted.Ends
	}
	s.generation = max(s.generation, acted.Generation)
	s.lastActed, s.movedAt = at, max(s.movedAt, at)
	s.succeededAt = 0
	// Nothing from before an action shows that the cluster survived it.
	s.readBack, s.doneSince, s.calmSince, s.settledAt, s.stableAt = nil, 0, 0, 0, 0
}

func (s *step) prove(proof history.Proof, at history.Time) {
	if s.proof.Holds && !proof.Holds {
		s.unprovedAt = at
	}
	s.proof = proof
	if proof.Holds && s.provedAt == 0 {
		s.provedAt, s.movedAt = at, max(s.movedAt, at)
	}
}

func (s *step) mayRestart(pod *history.Pod) bool {
	return s.added[pod.UID] || slices.Contains(s.Allow.Pods, pod.Name)
}

// noteProgress counts a state as progress only the first time that the step sees it, so that
// neither a crash loop nor a flapping phase can keep a wait alive.
func (s *step) noteProgress(at history.Time, state ...any) {
	if key := fmt.Sprintln(state...); !s.seen[key] {
		s.seen[key], s.movedAt = true, max(s.movedAt, at)
	}
}

func (s *step) podMoved(pod *history.Pod, at history.Time) {
	s.noteProgress(at, "pod", pod.Name, pod.UID, pod.Node, pod.Phase, pod.Ready, pod.Label, pod.Deleting, pod.Gone)
	for _, c := range pod.Containers {
		if c.Running || finished(c) {
			s.noteProgress(at, "container", pod.Name, pod.UID, c.Name, c.Running)
		}
	}
	if pod.Gone {
		delete(s.pulling, pod.Name)
	}
}

func (s *step) addNotice(notice history.Notice, at history.Time) {
	pod := notice.About.Name
	switch notice.Reason {
	case "Pulling":
		s.pulling[pod] = true
	case "Pulled", "Failed":
		// A pull counts as moving for as long as it lasts, but one that keeps failing does not.
		switch {
		case s.pulling[pod] && notice.Reason == "Pulled":
			s.noteProgress(at, "pulled", pod, notice.Message)
		case s.pulling[pod]:
			s.noteProgress(at, "pull failed", pod)
		}
		delete(s.pulling, pod)
	}
	if notice.Warning {
		s.notices = slices.DeleteFunc(s.notices, func(n history.Notice) bool {
			return n.About == notice.About && n.Reason == notice.Reason
		})
		s.notices = append(s.notices[max(0, len(s.notices)-examples+1):], notice)
	}
}

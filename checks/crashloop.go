// The check "crash-loop" finds a container that dies again and again.

package checks

import (
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
)

// A container that died loopDeaths times is looping, and after fatalDeaths times the step gives up
// on it. It still counts as down within flapWindow of a death.
const (
	loopDeaths  = 2
	fatalDeaths = 5
	flapWindow  = 30 * time.Second
)

// loop counts the deaths of one container, across pods of the same name.
type loop struct {
	pod, container string
	operator       bool
	deaths         int
	// counted is the most deaths that the pod with this UID has shown.
	uid         string
	counted     int
	first, last history.Time
	exit        string
}

// deaths counts how often a container has died, including a death with no restart after it yet.
func deaths(c history.Container) int {
	if !c.Running && c.Exit != nil && !finished(c) {
		return c.Restarts + 1
	}
	return c.Restarts
}

func (s *step) countDeaths(pod *history.Pod, c history.Container, known int, at history.Time) *loop {
	i := slices.IndexFunc(s.loops, func(l *loop) bool { return l.pod == pod.Name && l.container == c.Name })
	if i < 0 {
		i, s.loops = len(s.loops), append(s.loops, &loop{pod: pod.Name, container: c.Name, operator: pod.Operator, first: at})
	}
	l := s.loops[i]
	if l.uid == pod.UID {
		known = max(known, l.counted)
	}
	l.uid, l.counted, l.last = pod.UID, max(known, deaths(c)), at
	l.deaths += l.counted - known
	if c.Exit != nil {
		l.exit = fmt.Sprintf(" with exit code %d", c.Exit.Code)
		if c.Exit.Reason != "" {
			l.exit += " (" + clip(c.Exit.Reason) + ")"
		}
	}
	return l
}

// crashLoops judges the containers that died repeatedly. failed says that the step did not settle.
func crashLoops(v *view, failed bool, now history.Time) []Finding {
	var findings []Finding
	for _, l := range v.step.loops {
		if allow := v.step.Allow; l.deaths < loopDeaths || !failed && allow.Crashes && slices.Contains(allow.Pods, l.pod) {
			continue
		}
		pod := v.cluster.live.pod(l.pod)
		if l.operator {
			pod = v.operator.pod(l.pod)
		}
		c := container(pod, l.container)
		down := pod != nil && !finished(c) && (!c.Running || !pod.Ready || now.Sub(l.last) < flapWindow)
		finding := errorf(CrashLoop, l.first, "container %s of pod %s died %d times; first at %s, last%s",
			l.container, l.pod, l.deaths, clockTime(l.first), l.exit+" at "+clockTime(l.last))
		if l.deaths < fatalDeaths && (!failed || !down) {
			finding.Severity = Warning
		}
		for _, log := range slices.Backward(v.step.logs) {
			if log.Pod == l.pod && log.Container == l.container {
				finding.Cause = logCause(log)
				finding.Message += "; " + finding.Cause.String()
				break
			}
		}
		findings = append(findings, finding)
	}
	return findings
}

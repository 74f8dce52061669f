// The check "stuck" finds a request that fails, and a step that makes no progress or runs out of time.

package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// operatorConditions lists what the operator has yet to report as done.
func operatorConditions(v *view) []condition {
	s := v.step
	var found []condition
	wait := func(format string, args ...any) {
		found = append(found, newCondition(Stuck, "", fmt.Sprintf(format, args...)))
	}
	if s.lastActed == 0 {
		wait("the step has not acted")
	}
	for _, name := range s.requests {
		if request := v.request(name); !s.endedWell(request) {
			wait("request %s is %s", name, cmp.Or(request.Phase, "not started"))
		}
	}
	o := v.cluster.objects[history.Ref{Kind: history.KindCluster, Name: v.cluster.Name}]
	switch phase := cmp.Or(o.Phase, "without a phase"); {
	case s.Goal.State == history.Gone && o.Gone:
	case o.Gone:
		wait("the cluster is gone")
	case s.Goal.State == history.Gone:
		wait("the cluster still exists, and is %s", phase)
	case s.Goal.Deleting:
		// The operator says nothing more of a cluster that it refuses to delete.
	case o.Reached != s.Goal.State || o.Reached == "":
		wait("the cluster is %s, and the operator does not report all of it %s", phase, s.Goal.State)
	case o.Generation < s.generation:
		wait("the cluster is at generation %d, not %d", o.Generation, s.generation)
	}
	if texts := unfinished(v); len(found) == 0 && len(texts) > 0 {
		wait("%s", some(texts, "; "))
	}
	return found
}

// unfinished lists the objects, besides the Cluster and the requests, that the operator is at work on.
func unfinished(v *view) []string {
	var texts []string
	for _, o := range v.cluster.objects {
		switch {
		case o.Gone:
		case o.Kind == history.KindCluster && o.Name != v.cluster.Name:
			texts = append(texts, fmt.Sprintf("cluster %s still exists, and is %s", o.Name, cmp.Or(o.Phase, "without a phase")))
		case o.Behind && v.step.Goal.State != history.Gone:
			texts = append(texts, "the operator is still at work on "+refName(o.Ref))
		}
	}
	slices.Sort(texts)
	return texts
}

// stuckPod is the condition of a pod that is being deleted, or is not ready.
func stuckPod(pod *history.Pod) condition {
	if pod.Deleting {
		return newCondition(Stuck, pod.Name, "pod "+pod.Name+" is being deleted")
	}
	return newCondition(Stuck, pod.Name, "pod "+pod.Name+" is not ready")
}

// endedWell reports whether one of the step's requests has ended as it should.
func (s *step) endedWell(request history.Object) bool {
	if ends := s.ends[request.Name]; ends != nil {
		return slices.Contains(ends, request.Phase)
	}
	return request.Succeeded || request.Phase == history.PhaseAborted && slices.Contains(s.earlierRequests, request.Name)
}

// failedRequest says which of the step's requests failed and why, or returns "".
func failedRequest(v *view) string {
	for _, name := range v.step.requests {
		switch request := v.request(name); {
		case v.step.endedWell(request):
		case request.Succeeded:
			return fmt.Sprintf("request %s ended as %s, not as %s", name, request.Phase, strings.Join(v.step.ends[name], " or "))
		case request.Failed:
			why := cmp.Or(clip(strings.Join(request.Why, "; ")), "it gives no reason")
			return fmt.Sprintf("request %s ended as %s: %s", name, cmp.Or(request.Phase, "Failed"), why)
		}
	}
	return ""
}

// timedOut says which of the step's own limits has passed, or returns "".
func (s *step) timedOut(now history.Time) string {
	still := max(s.movedAt, s.stableAt)
	switch {
	case s.Budgets.Stall > 0 && len(s.pulling) == 0 && now.Sub(still) > s.Budgets.Stall:
		return "nothing has moved for " + seconds(now.Sub(still)) + ", since " + clockTime(still)
	case s.Budgets.Step > 0 && now.Sub(s.began) > s.Budgets.Step:
		return "the step has not settled within its " + seconds(s.Budgets.Step)
	}
	return ""
}

// stuckFinding says what the step was waiting for, and quotes whatever may say why.
func stuckFinding(v *view, conditions []condition, now history.Time) Finding {
	s := v.step
	var troubles, notices []string
	waiting := describeEach(conditions, func(c condition) string { return clip(c.text) })
	if len(waiting) == 0 {
		waiting = []string{"the cluster is never good for " + seconds(minimumCalm) + " on end"}
	}
	for _, o := range v.cluster.presentObjects() {
		if o.Unasked != "" {
			troubles = append(troubles, refName(o.Ref)+" has "+clip(o.Unasked))
		}
		// A failed request is quoted as the cause, and those of earlier steps do not matter.
		if len(o.Why) > 0 && (o.Kind != history.KindRequest || !o.Failed && slices.Contains(s.requests, o.Name)) {
			troubles = append(troubles, refName(o.Ref)+" says: "+clip(strings.Join(o.Why, "; ")))
		}
	}
	for _, pod := range v.cluster.live.pods {
		if pod.Unasked != "" {
			troubles = append(troubles, "pod "+pod.Name+" has "+clip(pod.Unasked))
		}
		if pod.Why != "" {
			troubles = append(troubles, "pod "+pod.Name+" says: "+clip(pod.Why))
		}
		if i := slices.IndexFunc(pod.Containers, func(c history.Container) bool { return c.Waiting != "" }); i >= 0 {
			c := pod.Containers[i]
			troubles = append(troubles, fmt.Sprintf("container %s of pod %s waits: %s", c.Name, pod.Name, clip(c.Waiting)))
		}
	}
	for _, n := range slices.Backward(s.notices) {
		notices = append(notices, fmt.Sprintf("event %s on %s: %s", n.Reason, refName(n.About), clip(n.Message)))
	}
	logs := describeEach(s.logs, func(l history.Log) string { return logCause(l).String() })
	// A pod that is not ready says more than the phase that follows from it.
	first := max(0, slices.IndexFunc(conditions, func(c condition) bool { return c.check == Stuck && c.name != "" }))
	message := failedRequest(v)
	if message == "" {
		message = waiting[first] + "; " + cmp.Or(s.timedOut(now), "the step ended before the cluster had settled")
		waiting = slices.Delete(waiting, first, first+1)
	}
	for _, quotes := range [][]string{waiting, finalizers(v), logs, troubles, notices} {
		if len(quotes) > 0 {
			message += "; " + some(quotes, "; ")
		}
	}
	return errorf(Stuck, s.movedAt, "%s", message)
}

// finalizers names the finalizers that keep objects from being deleted.
func finalizers(v *view) []string {
	var holds []string
	for _, o := range v.cluster.presentObjects() {
		if o.Deleting && len(o.Finalizers) > 0 {
			holds = append(holds, refName(o.Ref)+" is held by the finalizers "+clip(list(o.Finalizers)))
		}
	}
	return holds
}

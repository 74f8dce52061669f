// Package timeline boils a history down to what can be drawn. It reads the history once, and
// its memory and result are bounded whatever the history's length.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
)

const (
	maxPods       = 64
	quotesPerStep = 8
	// Members are probed at least once a second, so a longer silence is a hole in the record.
	probeSilence = 5 * time.Second
)

// Timeline is one history, on the harness's clock.
type Timeline struct {
	From, To history.Time
	Traffic  Traffic
	// Actions has the harness's operations and faults, Cluster the operator's phase and its
	// restarts, and Requests the phase of the latest OpsRequest.
	Actions, Cluster, Requests Lane
	Pods                       []*Pod
	Partitions                 []*Partition
	// Quotes holds the last log lines and warning events of each row of the plan.
	Quotes map[int][]Quote
	// Thinned is set if pods or marks were left out.
	Thinned bool
}

// Pod is the lanes of a pod's name, through replacements and fresh clusters.
type Pod struct {
	// Name lacks the cluster's.
	Name string
	// Role is what the member said, and Label what Kubernetes said, with its restarts.
	Role, Label Lane
	probed      history.Time
}

// Quote is a log line or a Kubernetes Event.
type Quote struct {
	Source, Text string
}

type reader struct {
	Timeline
	limit, spans, marks int
	resolution          time.Duration
	offset              time.Duration
	cluster             history.Cluster
	step                history.Begin
	request             string
	// latest holds the last state of each pod, by its full name.
	latest map[string]history.Pod
}

// Read draws on about limit spans, half as many intervals of traffic and a quarter as many marks.
func Read(path string, limit int) (*Timeline, error) {
	// Blurring leaves each lane up to two spans, and has to be able to halve their number.
	r := reader{limit: max(limit, 8*(maxPods+maxPartitions+2)), resolution: 100 * time.Millisecond, latest: map[string]history.Pod{}}
	r.Traffic.Interval, r.Quotes = 250*time.Millisecond, map[int][]Quote{}
	if err := history.ReadFile(path, func(e history.Event) error { r.add(e); return nil }); err != nil {
		return nil, err
	}
	r.endAll(r.To)
	r.To = max(r.To, r.From.Add(time.Second))
	// Shorter first puts etcd-2 before etcd-10.
	slices.SortFunc(r.Pods, func(a, b *Pod) int {
		stem := func(p *Pod) string { return strings.TrimRight(p.Name, "0123456789") }
		return cmp.Or(cmp.Compare(stem(a), stem(b)), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
	return &r.Timeline, nil
}

func (r *reader) add(e history.Event) {
	at := e.At
	if e.Observed() {
		at = at.Add(r.offset)
	}
	r.To = max(r.To, at)
	switch {
	case e.Run != nil:
		r.From = at
	case e.Clock != nil:
		r.offset = e.Clock.Offset
	case e.Cluster != nil:
		r.endAll(at)
		r.cluster = *e.Cluster
	case e.Begin != nil:
		r.step = *e.Begin
	case e.Acted != nil && r.step.Fault:
		r.mark(&r.Actions, at, "↯", "Fault: "+e.Acted.What)
	case e.Acted != nil:
		r.mark(&r.Actions, at, "▼", e.Acted.What)
	case e.Trouble != nil:
		r.mark(&r.Actions, at, "?", e.Trouble.Text)
	case e.Writes != nil && e.Writes.Direct == "":
		for _, w := range e.Writes.Attempts {
			r.Traffic.add(w.Start.Add(r.offset+w.Latency).Sub(r.From), w, r.limit/2)
		}
	case e.Probe != nil:
		r.probe(at, *e.Probe)
		r.partitions(at, *e.Probe)
	case e.Pod != nil:
		r.pod(at, *e.Pod)
	case e.Object != nil:
		r.object(at, *e.Object)
	case e.Log != nil:
		r.quote(Quote{e.Log.Pod + "/" + e.Log.Container, e.Log.Line})
	case e.Notice != nil && e.Notice.Warning:
		r.quote(Quote{e.Notice.About.Kind + " " + e.Notice.About.Name, e.Notice.Reason + ": " + e.Notice.Message})
	}
}

var roleStyles = map[history.Role]Style{history.Primary: primary, history.Replica: replica}

func (r *reader) probe(at history.Time, probe history.Probe) {
	p := r.lanesOf(probe.Pod)
	if p == nil {
		return
	}
	if at.Sub(p.probed) > probeSilence {
		p.Role.end(p.probed)
	}
	p.probed = at
	if probe.Error != "" {
		r.set(&p.Role, at, trouble, "no answer", probe.Error)
	} else {
		r.set(&p.Role, at, cmp.Or(roleStyles[probe.Role], calm), string(probe.Role), probe.Trouble)
	}
}

func (r *reader) pod(at history.Time, pod history.Pod) {
	before, seen := r.latest[pod.Name]
	if pod.Gone && seen && before.UID != pod.UID {
		return
	}
	r.latest[pod.Name] = pod
	lane := &r.Cluster
	if !pod.Operator {
		p := r.lanesOf(pod.Name)
		if p == nil {
			return
		}
		lane = &p.Label
		r.label(lane, at, pod)
	}
	if seen && before.UID != pod.UID {
		r.mark(lane, at, "◆", pod.Name+" was replaced")
		return
	}
	for _, c := range pod.Containers {
		if slices.ContainsFunc(before.Containers, func(b history.Container) bool { return b.Name == c.Name && b.Restarts < c.Restarts }) {
			detail := fmt.Sprintf("container %s of %s restarted", c.Name, pod.Name)
			if c.Exit != nil {
				detail += fmt.Sprintf(" after exit code %d", c.Exit.Code)
			}
			r.mark(lane, at, "↻", detail)
		}
	}
}

func (r *reader) label(lane *Lane, at history.Time, pod history.Pod) {
	switch {
	case pod.Gone:
		lane.end(at)
	case pod.Label == "":
		r.set(lane, at, calm, "no label", pod.Why)
	case slices.ContainsFunc(r.cluster.Parts, func(p history.Part) bool { return p.Name == pod.Part && p.PrimaryLabel == pod.Label }):
		r.set(lane, at, primary, pod.Label, "")
	default:
		r.set(lane, at, replica, pod.Label, "")
	}
}

func (r *reader) object(at history.Time, o history.Object) {
	why := strings.Join(o.Why, "; ")
	switch {
	case o.Kind == history.KindCluster && o.Name == r.cluster.Name:
		switch {
		case o.Gone:
			r.Cluster.end(at)
		case o.Reached != "":
			r.set(&r.Cluster, at, calm, o.Phase, why)
		default:
			r.set(&r.Cluster, at, busy, o.Phase, why)
		}
	case o.Kind != history.KindRequest:
	case !o.Gone && !o.Succeeded && !o.Failed:
		r.request = o.Name
		r.set(&r.Requests, at, busy, o.Phase, strings.TrimSpace(o.Name+" "+why))
	case o.Name == r.request:
		r.request = ""
		r.Requests.end(at)
		if o.Failed {
			r.mark(&r.Requests, at, "✕", o.Name+" failed: "+why)
		}
	}
}

// lanesOf returns nil once there are too many pods to draw.
func (r *reader) lanesOf(name string) *Pod {
	name = r.short(name)
	if i := slices.IndexFunc(r.Pods, func(p *Pod) bool { return p.Name == name }); i >= 0 {
		return r.Pods[i]
	}
	if len(r.Pods) == maxPods {
		r.Thinned = true
		return nil
	}
	r.Pods = append(r.Pods, &Pod{Name: name})
	return r.Pods[len(r.Pods)-1]
}

func (r *reader) set(lane *Lane, at history.Time, style Style, text, detail string) {
	if lane.set(at, style, fmt.Sprintf("%.30s", text), fmt.Sprintf("%.120s", detail)) {
		r.spans++
	}
	if r.spans <= r.limit {
		return
	}
	// The resolution turns negative only if times are centuries apart.
	for ; r.spans > r.limit*3/4 && r.resolution > 0; r.resolution *= 2 {
		r.spans = 0
		for _, l := range r.lanes() {
			l.blur(r.resolution)
			r.spans += len(l.Spans)
		}
		if r.spans <= r.limit*3/4 {
			return
		}
	}
}

func (r *reader) mark(lane *Lane, at history.Time, symbol, detail string) {
	if r.marks++; r.marks > r.limit/4 {
		r.Thinned = true
		return
	}
	lane.Marks = append(lane.Marks, Mark{at, symbol, fmt.Sprintf("%.200s", detail)})
}

func (r *reader) quote(q Quote) {
	q.Text = fmt.Sprintf("%.500s", q.Text)
	quotes := append(slices.DeleteFunc(r.Quotes[r.step.Row], func(old Quote) bool { return old == q }), q)
	r.Quotes[r.step.Row] = quotes[max(0, len(quotes)-quotesPerStep):]
}

func (r *reader) lanes() []*Lane {
	lanes := []*Lane{&r.Cluster, &r.Requests}
	for _, p := range r.Pods {
		lanes = append(lanes, &p.Role, &p.Label)
	}
	for _, p := range r.Partitions {
		lanes = append(lanes, &p.Leader, &p.InSync)
	}
	return lanes
}

func (r *reader) endAll(at history.Time) {
	for _, p := range r.Pods {
		p.Role.end(p.probed)
	}
	for _, p := range r.Partitions {
		p.end()
	}
	for _, lane := range r.lanes() {
		lane.end(at)
	}
}

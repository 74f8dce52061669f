package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/observer"
	"github.com/shakedown/shakedown/internal/run/runner"
)

const (
	// askPeriod spaces the proofs that make requests.
	askPeriod = 500 * time.Millisecond
	// stillness is how long we watch for something that must not happen.
	stillness = 10 * time.Second
)

// prefixed puts words before a proof that holds.
func prefixed(words string, event history.Event) history.Event {
	if event.Proof == nil || !event.Proof.Holds {
		return event
	}
	return proved(true, "%s%s", words, event.Proof.Text)
}

// Throttle limits how often a look that makes requests is tried. In between, the result is zero.
func Throttle[T any](look func(context.Context) T) func(context.Context) T {
	var tried time.Time
	return func(ctx context.Context) (nothing T) {
		if time.Since(tried) < askPeriod {
			return nothing
		}
		defer func() { tried = time.Now() }()
		return look(ctx)
	}
}

// poll is Execution.Await for a test that makes requests.
func poll(ctx context.Context, r *runner.Execution, happened func(context.Context) bool) (bool, error) {
	throttled := Throttle(happened)
	return r.Await(ctx, func() bool { return throttled(ctx) })
}

// inEveryPod proves an effect by a look inside each pod of a part. look returns what is wrong
// there; a pod in which nothing was is not looked into again.
func inEveryPod(d *runner.Database, p *runner.Part, look func(context.Context, operator.Pod) error, effect func() string) func(context.Context) history.Event {
	good := map[types.UID]bool{}
	return Throttle(func(ctx context.Context) history.Event {
		pods := d.Pods(p.Name)
		if len(pods) != p.PodCount() {
			return proved(false, "%s has %d pods, not %d", p.Name, len(pods), p.PodCount())
		}
		for _, pod := range pods {
			if good[pod.UID] {
				continue
			}
			if err := look(ctx, pod); err != nil {
				return proved(false, "pod %s: %v", pod.Name, err)
			}
			good[pod.UID] = true
		}
		return proved(true, "%s in each of %d pods", effect(), len(pods))
	})
}

// shell runs a script in the main container of a pod.
func shell(ctx context.Context, r *runner.Execution, pod operator.Pod, script string, args ...string) (string, error) {
	in := kube.Container{Namespace: r.Namespace, Pod: pod.Name, Name: r.DB.Part(pod.Part).Container}
	return r.Client.Exec(ctx, in, append([]string{"sh", "-c", script, "sh"}, args...)...)
}

// proveReplaced proves that each of the given pods has a successor with another UID.
func proveReplaced(d *runner.Database, old []operator.Pod) history.Event {
	for _, before := range old {
		if now := d.Watch.InPlaceOf(before); now == nil || now.UID == before.UID {
			return proved(false, "pod %s has not been replaced", before.Name)
		}
	}
	return proved(true, "all %d pods have new UIDs", len(old))
}

// proveReady proves that every pod that the cluster should have is ready.
func proveReady(d *runner.Database) history.Event {
	var ready, wanted int
	for _, pod := range d.Pods() {
		// A topology may add components that a manifest does not list.
		if kube.Ready(pod.Pod) && d.Part(pod.Part).Name == pod.Part {
			ready++
		}
	}
	for _, p := range d.Shape {
		wanted += p.PodCount()
	}
	return proved(ready == wanted, "%d of %d pods are ready", ready, wanted)
}

// podsChanged returns a test of whether a pod has been added, removed or replaced since now.
func podsChanged(d *runner.Database) func() bool {
	old := d.Pods()
	return func() bool {
		return !slices.EqualFunc(old, d.Pods(), func(a, b operator.Pod) bool { return a.UID == b.UID && b.DeletionTimestamp == nil })
	}
}

// memberOf returns a pod as the observer knows it.
func memberOf(d *runner.Database, pod operator.Pod) (observer.Member, error) {
	if i := slices.IndexFunc(d.Members, func(m observer.Member) bool { return m.UID == string(pod.UID) }); i >= 0 {
		return d.Members[i], nil
	}
	return observer.Member{}, errors.New("it has no address")
}

// askMember returns a member's value of a parameter or, with no name, its version.
func askMember(ctx context.Context, r *runner.Execution, member observer.Member, name string) (string, error) {
	answer, err := r.Observer.Setting(ctx, member, name)
	if answer.Problem != "" {
		err = errors.New(answer.Problem)
	}
	return answer.Value, err
}

// askPod returns a pod's value of a parameter or, with no name, its server's version.
func askPod(ctx context.Context, r *runner.Execution, pod operator.Pod, name string) (string, error) {
	member, err := memberOf(r.DB, pod)
	if err != nil {
		return "", err
	}
	return askMember(ctx, r, member, name)
}

// applying returns the Act of a step that asks the operator for one operation.
func applying(d *runner.Database, op operator.Operation) func(context.Context) (history.Acted, error) {
	return func(ctx context.Context) (history.Acted, error) { return d.Apply(ctx, op) }
}

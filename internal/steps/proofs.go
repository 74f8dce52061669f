package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/kubeblocks"
)

// askPeriod spaces the proofs that make requests.
const askPeriod = 500 * time.Millisecond

// sparingly limits how often a proof that makes requests is tried.
func sparingly(prove func(context.Context) history.Event) func(context.Context) history.Event {
	var tried time.Time
	return func(ctx context.Context) history.Event {
		if time.Since(tried) < askPeriod {
			return history.Event{}
		}
		defer func() { tried = time.Now() }()
		return prove(ctx)
	}
}

// inEveryPod proves an effect by a look inside each pod of a part. look returns what is wrong
// there; a pod in which nothing was is not looked into again.
func (d *database) inEveryPod(p *part, look func(context.Context, kubeblocks.Pod) error, effect func() string) func(context.Context) history.Event {
	good := map[types.UID]bool{}
	return sparingly(func(ctx context.Context) history.Event {
		pods := d.pods(p.Name)
		if len(pods) != p.pods() {
			return proved(false, "%s has %d pods, not %d", p.Name, len(pods), p.pods())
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
func (d *database) shell(ctx context.Context, pod kubeblocks.Pod, script string, args ...string) (string, error) {
	in := kube.Container{Namespace: d.Namespace, Pod: pod.Name, Name: d.part(pod.Part).Container}
	return d.Client.Exec(ctx, in, append([]string{"sh", "-c", script, "sh"}, args...)...)
}

// replaced proves that each of the given pods has a successor with another UID.
func (d *database) replaced(old []kubeblocks.Pod) history.Event {
	now := d.pods()
	for _, before := range old {
		if !slices.ContainsFunc(now, func(pod kubeblocks.Pod) bool { return pod.Name == before.Name && pod.UID != before.UID }) {
			return proved(false, "pod %s has not been replaced", before.Name)
		}
	}
	return proved(true, "all %d pods have new UIDs", len(old))
}

// allReady proves that every pod that the cluster should have is ready.
func (d *database) allReady(context.Context) history.Event {
	var ready, wanted int
	for _, pod := range d.pods() {
		if kube.Ready(pod.Pod) {
			ready++
		}
	}
	for _, p := range d.shape {
		wanted += p.pods()
	}
	return proved(ready == wanted, "%d of %d pods are ready", ready, wanted)
}

// request is the act of a step that submits an OpsRequest.
func (d *database) request(request kubeblocks.Request) func(context.Context) (history.Acted, error) {
	return func(ctx context.Context) (history.Acted, error) {
		name, err := d.Submit(ctx, request)
		if err != nil {
			err = fmt.Errorf("submit the %s request: %w", request.Kind(), err)
		}
		return history.Acted{What: request.Kind() + " request", Request: name}, err
	}
}

package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
)

const (
	syncLimit = 30 * time.Second
	// A watch is dead once it has failed deadWatch times in a row. An informer waits at most
	// longestRetry between two tries.
	deadWatch    = 3
	longestRetry = time.Minute
)

// Watch turns what Kubernetes shows of one cluster into events, each time that it changes.
type Watch struct {
	record                    func(history.Event)
	stop                      context.CancelFunc
	pods, services, endpoints cache.Store
	cluster                   Cluster
	secrets                   secrets
	lastWords                 lastWords
	asked                     asked

	mu      sync.Mutex
	stopped bool
	latest  map[history.Ref]history.Event
}

func newWatch(ctx context.Context, record func(history.Event)) (*Watch, context.Context) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Watch{record: record, stop: stop, latest: map[history.Ref]history.Event{}}, ctx
}

// StartWatch implements operator.Cluster.
func (c Cluster) StartWatch(ctx context.Context, record func(history.Event)) (operator.Watch, error) {
	w, life := newWatch(ctx, record)
	ours := func(options *metav1.ListOptions) { options.LabelSelector = c.selector() }
	named := func(options *metav1.ListOptions) { options.FieldSelector = "metadata.name=" + c.Name }
	typed := informers.NewSharedInformerFactoryWithOptions(c.Client, 0, informers.WithNamespace(c.Namespace), informers.WithTweakListOptions(ours))
	everything := informers.NewSharedInformerFactoryWithOptions(c.Client, 0, informers.WithNamespace(c.Namespace)).Core().V1()
	// A headless Service lacks the cluster's label.
	pods, services := typed.Core().V1().Pods().Informer(), everything.Services().Informer()
	endpoints := typed.Discovery().V1().EndpointSlices().Informer()
	w.pods, w.services, w.endpoints = pods.GetStore(), services.GetStore(), endpoints.GetStore()
	w.cluster = c

	feeds := []feed{
		on(w, pods, func(pod *corev1.Pod, gone bool) {
			state := podState(newPod(pod))
			state.Unasked = w.asked.seePod(newPod(pod))
			w.pod(state, gone)
			w.lastWords.follow(life, c.Client, pod)
		}),
		on(w, everything.Secrets().Informer(), func(secret *corev1.Secret, _ bool) { w.secrets.learn(secret) }),
		on(w, services, w.service),
		on(w, endpoints, func(slice *discoveryv1.EndpointSlice, _ bool) {
			if service, ok, _ := w.services.GetByKey(c.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]); ok {
				w.service(service.(*corev1.Service), false)
			}
		}),
		on(w, everything.Events().Informer(), func(event *corev1.Event, gone bool) {
			if !gone && strings.Contains(event.InvolvedObject.Name+"-", c.Name+"-") {
				w.notice(event)
			}
		}),
	}
	for _, kind := range []schema.GroupVersionResource{clusters, components, instanceSets, opsRequests, volumeClaims, backups, restores} {
		filter, see := ours, w.object
		switch kind {
		case clusters:
			filter = named
		case components:
			see = w.component(life)
		}
		feeds = append(feeds, on(w, dynamicinformer.NewFilteredDynamicInformer(c.Client.Dynamic, c.Line.of(kind), c.Namespace, 0, nil, filter).Informer(), see))
	}
	return w, w.start(ctx, life, feeds...)
}

// WatchPods implements operator.Operator.
func (o connection) WatchPods(ctx context.Context, record func(history.Event)) (operator.PodWatch, error) {
	w, life := newWatch(ctx, record)
	pods := informers.NewSharedInformerFactoryWithOptions(o.client, 0, informers.WithNamespace(o.Namespace),
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = operatorLabels })).Core().V1().Pods().Informer()
	w.pods = pods.GetStore()
	return w, w.start(ctx, life, on(w, pods, func(pod *corev1.Pod, gone bool) {
		state := podState(Pod{Pod: pod})
		state.Operator = true
		w.pod(state, gone)
	}))
}

// Stop ends the watch. Nothing is recorded after it returns.
func (w *Watch) Stop() {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

// Pods returns the pods as last seen, in the order of their ordinals.
func (w *Watch) Pods() []Pod {
	var pods []Pod
	for _, item := range w.pods.List() {
		pods = append(pods, newPod(item.(*corev1.Pod)))
	}
	slices.SortFunc(pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// InPlaceOf implements operator.Watch. A successor has the name of the pod that it replaces.
func (w *Watch) InPlaceOf(pod Pod) *corev1.Pod {
	now, _, _ := w.pods.GetByKey(pod.Namespace + "/" + pod.Name)
	found, _ := now.(*corev1.Pod)
	return found
}

// Object returns the latest state of one of the cluster's objects. It is zero for one never seen.
func (w *Watch) Object(kind, name string) history.Object {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state := w.latest[history.Ref{Kind: kind, Name: name}].Object; state != nil {
		return *state
	}
	return history.Object{}
}

// Service returns one of the cluster's Services, or nil, and the ready pods behind it unless it is headless.
func (w *Watch) Service(name string) (*corev1.Service, []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stored, _, _ := w.services.GetByKey(w.cluster.Namespace + "/" + name)
	service, _ := stored.(*corev1.Service)
	if state := w.latest[history.Ref{Kind: "Service", Name: name}].Service; service != nil && state != nil {
		return service, state.Pods
	}
	return service, nil
}

type feed struct {
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandler
}

// on passes each state of an informer's objects to see. An informer may show a replaced
// object as a mere update; see then learns first that the old one is gone.
func on[T metav1.Object](w *Watch, informer cache.SharedIndexInformer, see func(object T, gone bool)) feed {
	pass := func(item any, gone bool) {
		// A panic is the trouble of one step, and not the end of the process.
		defer panics.Catch(func(cause error) { w.trouble(cause.Error()) })
		see(item.(T), gone)
	}
	return feed{informer, cache.ResourceEventHandlerFuncs{
		AddFunc: func(item any) { pass(item, false) },
		UpdateFunc: func(before, after any) {
			if before.(T).GetUID() != after.(T).GetUID() {
				pass(before, true)
			}
			pass(after, false)
		},
		DeleteFunc: func(item any) {
			if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = missed.Obj
			}
			pass(item, true)
		},
	}}
}

func (w *Watch) start(ctx, life context.Context, feeds ...feed) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	var synced []cache.InformerSynced
	for _, feed := range feeds {
		// Any error ends the start. After that, an informer recovers from a few by itself.
		var failures int
		var latest time.Time
		err := feed.informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			fail(err)
			if time.Since(latest) > longestRetry {
				failures = 0
			}
			if failures, latest = failures+1, time.Now(); failures >= deadWatch {
				w.trouble("a watch of Kubernetes keeps failing: " + err.Error())
			}
		})
		if err != nil {
			return err
		}
		registration, err := feed.informer.AddEventHandler(feed.handler)
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSynced)
		go feed.informer.RunWithContext(life)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		w.Stop()
		return fmt.Errorf("watch Kubernetes: %w", context.Cause(ctx))
	}
	return nil
}

func (w *Watch) trouble(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.record(history.Event{Trouble: &history.Trouble{Text: w.secrets.Redact(text)}})
	}
}

// changed records the event that describe returns, unless it is the same as the last about ref.
func (w *Watch) changed(ref history.Ref, describe func() history.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event := describe(); !w.stopped && !reflect.DeepEqual(w.latest[ref], event) {
		w.latest[ref] = event
		w.record(event)
	}
}

func (w *Watch) pod(state history.Pod, gone bool) {
	state.Gone = gone
	for _, container := range state.Containers {
		if container.Exit != nil {
			// It may hold the end of the container's log.
			container.Exit.Reason = w.secrets.Redact(container.Exit.Reason)
		}
	}
	w.changed(history.Ref{Kind: "Pod", Name: state.Name}, func() history.Event { return history.Event{Pod: &state} })
}

func (w *Watch) object(item *unstructured.Unstructured, gone bool) {
	state := objectState(item)
	if state.Kind == operator.KindClaim {
		if claim, err := decode[corev1.PersistentVolumeClaim](item); err == nil {
			state.Unasked = w.asked.seeClaim(claim)
		}
	}
	w.recordObject(state, gone)
}

func (w *Watch) recordObject(state history.Object, gone bool) {
	state.Gone = gone
	for _, texts := range [][]string{state.Why, state.Unmet} {
		for i, text := range texts {
			texts[i] = w.secrets.Redact(text)
		}
	}
	w.changed(state.Ref, func() history.Event { return history.Event{Object: &state} })
}

// service reads the endpoints under the lock, since two informers call it.
func (w *Watch) service(service *corev1.Service, gone bool) {
	if service.Labels[instanceLabel] != w.cluster.Name {
		return
	}
	w.changed(history.Ref{Kind: "Service", Name: service.Name}, func() history.Event {
		state := history.Service{Name: service.Name, Group: service.Spec.Selector[componentLabel], Label: service.Spec.Selector[roleLabel], Gone: gone}
		for _, item := range w.endpoints.List() {
			slice := item.(*discoveryv1.EndpointSlice)
			for _, endpoint := range slice.Endpoints {
				ready := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
				if slice.Labels[discoveryv1.LabelServiceName] == service.Name && ready && endpoint.TargetRef != nil {
					state.Pods = append(state.Pods, endpoint.TargetRef.Name)
				}
			}
		}
		slices.Sort(state.Pods)
		state.Pods = slices.Compact(state.Pods)
		return history.Event{Service: &state}
	})
}

// supplyReasons are the normal events that say how far an image, a node or a volume has come.
var supplyReasons = []string{"Pulling", "Pulled", "TriggeredScaleUp", "Nominated", "ExternalProvisioning", "Provisioning", "FailedBinding"}

// notice keeps warnings, and the events that explain why nothing else moves.
func (w *Watch) notice(event *corev1.Event) {
	warning := event.Type == corev1.EventTypeWarning
	if !warning && !slices.Contains(supplyReasons, event.Reason) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		about := history.Ref{Kind: event.InvolvedObject.Kind, Name: event.InvolvedObject.Name}
		w.record(history.Event{Notice: &history.Notice{About: about, Warning: warning, Reason: event.Reason, Message: w.secrets.Redact(event.Message)}})
	}
}

// Package watch is what the packages of all operators share. It follows one database cluster's
// pods, Services and objects, keeps secrets out of what it records, and saves evidence.
package watch

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/shakedown/shakedown/internal/kube"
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

// Config describes a cluster in its operator's terms.
type Config struct {
	Scope
	// PodSelector, if set, tells the members from other pods that have the cluster's label.
	PodSelector string
	// Pod reads a pod's labels, and Selects the group and the role that a Service leads to.
	Pod     func(*corev1.Pod) operator.Pod
	Selects func(*corev1.Service) (group, role string)
	// SeePod, if set, gets each state of a pod, and may add to it before it is recorded.
	SeePod func(operator.Pod, *history.Pod)
}

// Watch turns what Kubernetes shows of one cluster into events, each time that it changes.
type Watch struct {
	Config
	record                    func(history.Event)
	life                      context.Context
	stop                      context.CancelFunc
	feeds                     []feed
	pods, services, endpoints cache.Store
	secrets                   secrets
	lastWords                 lastWords

	mu      sync.Mutex
	stopped bool
	latest  map[history.Ref]history.Event
}

func newWatch(ctx context.Context, config Config, record func(history.Event)) *Watch {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	return &Watch{Config: config, record: record, life: life, stop: stop, latest: map[history.Ref]history.Event{}}
}

// New returns a watch of a cluster's pods, Services, Secrets and events. Follow adds the operator's
// own kinds, and Start starts it.
func New(ctx context.Context, c Config, record func(history.Event)) *Watch {
	w := newWatch(ctx, c, record)
	everything := w.informers("").Core().V1()
	// A headless Service may lack the cluster's label.
	pods, services := w.informers(strings.TrimSuffix(c.selector()+","+c.PodSelector, ",")).Core().V1().Pods().Informer(), everything.Services().Informer()
	endpoints := w.informers(c.selector()).Discovery().V1().EndpointSlices().Informer()
	w.pods, w.services, w.endpoints = pods.GetStore(), services.GetStore(), endpoints.GetStore()

	on(w, pods, func(pod *corev1.Pod, gone bool) {
		w.pod(pod, gone)
		w.lastWords.follow(w.life, c.Client, pod)
	})
	on(w, everything.Secrets().Informer(), func(secret *corev1.Secret, _ bool) { w.secrets.learn(secret) })
	on(w, services, w.service)
	on(w, endpoints, func(slice *discoveryv1.EndpointSlice, _ bool) {
		if service, ok, _ := w.services.GetByKey(c.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]); ok {
			w.service(service.(*corev1.Service), false)
		}
	})
	on(w, everything.Events().Informer(), func(event *corev1.Event, gone bool) {
		if !gone && strings.Contains(event.InvolvedObject.Name+"-", c.Name+"-") {
			w.notice(event)
		}
	})
	return w
}

func (w *Watch) informers(selector string) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactoryWithOptions(w.Client, 0, informers.WithNamespace(w.Namespace),
		informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = selector }))
}

// Follow passes each state of the cluster's objects of one kind to see, from one goroutine.
func (w *Watch) Follow(kind schema.GroupVersionResource, see func(item *unstructured.Unstructured, gone bool)) {
	on(w, dynamicinformer.NewFilteredDynamicInformer(w.Client.Dynamic, kind, w.Namespace, 0, nil, func(options *metav1.ListOptions) {
		if kind == w.Kind {
			options.FieldSelector = "metadata.name=" + w.Name
		} else {
			options.LabelSelector = w.selector()
		}
	}).Informer(), see)
}

// OperatorPods starts a watch of an operator's own pods.
func OperatorPods(ctx context.Context, client *kube.Client, namespace, selector string, record func(history.Event)) (operator.PodWatch, error) {
	w := newWatch(ctx, Config{
		Scope:  Scope{Client: client, Namespace: namespace},
		Pod:    func(pod *corev1.Pod) operator.Pod { return operator.Pod{Pod: pod} },
		SeePod: func(_ operator.Pod, state *history.Pod) { state.Operator = true },
	}, record)
	pods := w.informers(selector).Core().V1().Pods().Informer()
	w.pods = pods.GetStore()
	on(w, pods, w.pod)
	return w, w.Start(ctx)
}

// Life returns a context that ends when the watch stops.
func (w *Watch) Life() context.Context { return w.life }

// Stop ends the watch. Nothing is recorded after it returns.
func (w *Watch) Stop() {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

// Pods returns the pods as last seen, in the order of their ordinals.
func (w *Watch) Pods() []operator.Pod {
	var pods []operator.Pod
	for _, item := range w.pods.List() {
		pods = append(pods, w.Pod(item.(*corev1.Pod)))
	}
	slices.SortFunc(pods, func(a, b operator.Pod) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// InPlaceOf implements operator.Watch. It takes a successor to have the name of the pod that it replaces.
func (w *Watch) InPlaceOf(pod operator.Pod) *corev1.Pod {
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
	stored, _, _ := w.services.GetByKey(w.Namespace + "/" + name)
	service, _ := stored.(*corev1.Service)
	if state := w.latest[history.Ref{Kind: "Service", Name: name}].Service; service != nil && state != nil {
		return service, state.Pods
	}
	return service, nil
}

// Services implements operator.Watch.
func (w *Watch) Services() []corev1.Service {
	var all []corev1.Service
	for _, stored := range w.services.List() {
		all = append(all, *stored.(*corev1.Service))
	}
	return all
}

type feed struct {
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandler
}

// on passes each state of an informer's objects to see. An informer may show a replaced
// object as a mere update; see then learns first that the old one is gone.
func on[T metav1.Object](w *Watch, informer cache.SharedIndexInformer, see func(object T, gone bool)) {
	pass := func(item any, gone bool) {
		// A panic is the trouble of one step, and not the end of the process.
		defer panics.Catch(func(cause error) { w.trouble(cause.Error()) })
		see(item.(T), gone)
	}
	w.feeds = append(w.feeds, feed{informer, cache.ResourceEventHandlerFuncs{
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
	}})
}

// Start returns once all that exists has been recorded.
func (w *Watch) Start(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	var synced []cache.InformerSynced
	for _, feed := range w.feeds {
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
		go feed.informer.RunWithContext(w.life)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		w.Stop()
		return fmt.Errorf("watch Kubernetes: %w", context.Cause(ctx))
	}
	return nil
}

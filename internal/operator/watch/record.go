package watch

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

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

func (w *Watch) pod(item *corev1.Pod, gone bool) {
	pod := w.Pod(item)
	state := podState(pod)
	if state.Gone = gone; w.SeePod != nil {
		w.SeePod(pod, &state)
	}
	for _, container := range state.Containers {
		if container.Exit != nil {
			// It may hold the end of the container's log.
			container.Exit.Reason = w.secrets.Redact(container.Exit.Reason)
		}
	}
	w.changed(history.Ref{Kind: "Pod", Name: state.Name}, func() history.Event { return history.Event{Pod: &state} })
}

// RecordObject records the state of an object, if that is new.
func (w *Watch) RecordObject(state history.Object, gone bool) {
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
	if service.Labels[w.Label] != w.Name {
		return
	}
	w.changed(history.Ref{Kind: "Service", Name: service.Name}, func() history.Event {
		state := history.Service{Name: service.Name, Gone: gone}
		state.Group, state.Label = w.Selects(service)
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

func podState(pod operator.Pod) history.Pod {
	state := history.Pod{
		Name: pod.Name, UID: string(pod.UID), Part: pod.Part, Group: pod.Group, Node: pod.Spec.NodeName, IP: pod.Status.PodIP,
		Phase: string(pod.Status.Phase), Ready: kube.Ready(pod.Pod), Label: pod.Role,
		Why: kube.Holdup(pod.Pod), Deleting: pod.DeletionTimestamp != nil,
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		state.Grace = time.Duration(*grace) * time.Second
	}
	for i, status := range kube.Statuses(pod.Pod) {
		container := history.Container{
			Name: status.Name, Init: i < len(pod.Status.InitContainerStatuses),
			Running: status.State.Running != nil, Restarts: int(status.RestartCount),
		}
		if waiting := status.State.Waiting; waiting != nil {
			container.Waiting = strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		}
		if exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); exit != nil {
			container.Exit = &history.Exit{Code: int(exit.ExitCode), Reason: strings.TrimSuffix(exit.Reason+": "+exit.Message, ": ")}
		}
		state.Containers = append(state.Containers, container)
	}
	return state
}

// ObjectState returns the state that an object of any kind has.
func ObjectState(item *unstructured.Unstructured) history.Object {
	state := history.Object{Ref: Ref(*item), Generation: item.GetGeneration(), Deleting: item.GetDeletionTimestamp() != nil, Finalizers: item.GetFinalizers()}
	state.Phase, _, _ = unstructured.NestedString(item.Object, "status", "phase")
	if state.Kind == operator.KindClaim {
		state.Progress, _, _ = unstructured.NestedString(item.Object, "status", "capacity", "storage")
	}
	return state
}

// Unmet describes the conditions that are False.
func Unmet(conditions []metav1.Condition) []string {
	var unmet []string
	for _, condition := range conditions {
		if condition.Status == metav1.ConditionFalse {
			unmet = append(unmet, condition.Type+": "+strings.TrimSpace(condition.Message+" ("+condition.Reason+")"))
		}
	}
	return unmet
}

package kubeblocks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

// Pod is a pod of a cluster.
type Pod struct {
	*corev1.Pod
	// Part is its component or sharding, and Group its component or shard.
	Part, Group string
}

func newPod(pod *corev1.Pod) Pod {
	group := pod.Labels[componentLabel]
	return Pod{pod, cmp.Or(pod.Labels[shardingLabel], group), group}
}

// DataPath returns where a container of the pod mounts the data volume, or "".
func (p Pod) DataPath(container string) string {
	for _, c := range p.Spec.Containers {
		for _, mount := range c.VolumeMounts {
			if c.Name == container && mount.Name == dataVolume {
				return mount.MountPath
			}
		}
	}
	return ""
}

// DataClaim returns the name of the claim behind the data volume, or "".
func (p Pod) DataClaim() string {
	for _, volume := range p.Spec.Volumes {
		if volume.Name == dataVolume && volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

func podState(pod Pod) history.Pod {
	state := history.Pod{
		Name: pod.Name, UID: string(pod.UID), Part: pod.Part, Group: pod.Group, Node: pod.Spec.NodeName, IP: pod.Status.PodIP,
		Phase: string(pod.Status.Phase), Ready: kube.Ready(pod.Pod), Label: pod.Labels[roleLabel],
		Why: kube.Holdup(pod.Pod), Deleting: pod.DeletionTimestamp != nil,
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

type componentStatus struct {
	Phase string `json:"phase"`
	// UpToDate is missing before 1.0.2.
	UpToDate           bool              `json:"upToDate"`
	ObservedGeneration int64             `json:"observedGeneration"`
	Message            map[string]string `json:"message"`
	ProgressDetails    []struct {
		Status  string `json:"status"`
		Message string `json:"message"`
	} `json:"progressDetails"`
}

// status has the fields that we read from any of the kinds that we watch.
type status struct {
	Phase              string                     `json:"phase"`
	ObservedGeneration int64                      `json:"observedGeneration"`
	Conditions         []metav1.Condition         `json:"conditions"`
	Components         map[string]componentStatus `json:"components"`
	Shardings          map[string]componentStatus `json:"shardings"`
	Progress           string                     `json:"progress"`
	Replicas           int                        `json:"replicas"`
	ReadyReplicas      int                        `json:"readyReplicas"`
	UpdatedReplicas    int                        `json:"updatedReplicas"`
	Capacity           map[string]string          `json:"capacity"`
}

func objectState(item *unstructured.Unstructured) history.Object {
	state := history.Object{
		Ref: history.Ref{Kind: item.GetKind(), Name: item.GetName()}, Generation: item.GetGeneration(),
		Deleting: item.GetDeletionTimestamp() != nil, Finalizers: item.GetFinalizers(),
	}
	decoded, err := decode[struct {
		Status status `json:"status"`
	}](item)
	if err != nil {
		state.Why = []string{err.Error()}
		return state
	}
	status := decoded.Status
	state.Phase, state.Why = status.Phase, status.troubles()
	switch state.Kind {
	case history.KindCluster:
		if !state.Deleting {
			state.Reached = status.reached(state.Generation)
		}
	case history.KindRequest:
		state.Progress = status.Progress
		state.Succeeded = status.Phase == "Succeed"
		state.Failed = slices.Contains([]string{"Failed", "Cancelled", "Aborted"}, status.Phase)
	case "InstanceSet":
		state.Progress = fmt.Sprintf("%d pods, %d ready, %d updated", status.Replicas, status.ReadyReplicas, status.UpdatedReplicas)
	case "PersistentVolumeClaim":
		state.Progress = status.Capacity["storage"]
	}
	return state
}

func (s status) parts() []componentStatus {
	var parts []componentStatus
	for _, byName := range []map[string]componentStatus{s.Components, s.Shardings} {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			parts = append(parts, byName[name])
		}
	}
	return parts
}

// reached does not trust the Cluster's phase alone: an old one lingers after a change, and
// Running also covers components that are stopped.
func (s status) reached(generation int64) history.State {
	parts := s.parts()
	if s.ObservedGeneration < generation || len(parts) == 0 {
		return ""
	}
	for _, part := range parts {
		if part.Phase != s.Phase || part.ObservedGeneration > 0 && !part.UpToDate {
			return ""
		}
	}
	return map[string]history.State{"Running": history.Running, "Stopped": history.Stopped}[s.Phase]
}

func (s status) troubles() []string {
	var why []string
	for _, condition := range s.Conditions {
		alarming := strings.Contains(condition.Type, "Fail") || strings.Contains(condition.Type, "Error") || condition.Type == "Aborted"
		if condition.Message != "" && (alarming || condition.Status == metav1.ConditionFalse) {
			why = append(why, condition.Type+": "+condition.Message)
		}
	}
	for _, part := range s.parts() {
		for _, key := range slices.Sorted(maps.Keys(part.Message)) {
			why = append(why, key+": "+part.Message[key])
		}
		for _, detail := range part.ProgressDetails {
			if detail.Status == "Failed" {
				why = append(why, detail.Message)
			}
		}
	}
	return why
}

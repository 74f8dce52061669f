package kubeblocks

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

func newPod(pod *corev1.Pod) Pod {
	labels, group := pod.Labels, pod.Labels[componentLabel]
	headless := Cluster{Name: labels[instanceLabel]}.Headless(group)
	return Pod{
		Pod: pod, Part: cmp.Or(labels[shardingLabel], group), Group: group, Role: labels[roleLabel],
		// The operator's certificates have this name, whatever the cluster's domain is.
		Host: pod.Name + "." + headless + "." + pod.Namespace + ".svc.cluster.local",
		// Before 1.0 the labels have no version.
		Definition: labels["app.kubernetes.io/component"], ServiceVersion: labels[versionLabel],
	}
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
	FailureReason      string                     `json:"failureReason"`
	Replicas           int                        `json:"replicas"`
	ReadyReplicas      int                        `json:"readyReplicas"`
	UpdatedReplicas    int                        `json:"updatedReplicas"`
}

// passwordHash matches the bcrypt hashes that the accounts' condition has in its message.
var passwordHash = regexp.MustCompile(`\$2[a-z]?\$\d+\$[./A-Za-z0-9]+`)

func isWorkload(kind string) bool { return kind == "InstanceSet" || kind == "ReplicatedStateMachine" }

func objectState(item *unstructured.Unstructured) history.Object {
	state := watch.ObjectState(item)
	decoded, err := watch.Decode[struct {
		Status status `json:"status"`
	}](item)
	if err != nil {
		state.Why = []string{err.Error()}
		return state
	}
	status := decoded.Status
	for i, condition := range status.Conditions {
		status.Conditions[i].Message = passwordHash.ReplaceAllString(condition.Message, "REDACTED")
	}
	state.Why = status.troubles()
	switch state.Kind {
	case history.KindCluster:
		if !state.Deleting {
			state.Reached = status.reached(state.Generation)
		}
		// Before 1.0, a Cluster also has conditions about its latest request, which may fail as it should.
		if item.GroupVersionKind().Version != Line09.of(clusters).Version {
			state.Unmet = watch.Unmet(status.Conditions)
		}
	case history.KindRequest:
		state.Progress = status.Progress
		state.Succeeded = status.Phase == operator.Succeed
		state.Failed = slices.Contains([]string{operator.Failed, operator.Cancelled, operator.Aborted}, status.Phase)
	case history.KindComponent:
		state.Unmet = watch.Unmet(status.Conditions)
		// Before 1.0.2, nothing in the Cluster's status says whether it is about the latest change.
		state.Behind = !state.Deleting && (status.ObservedGeneration < state.Generation || strings.HasSuffix(status.Phase, "ing") && status.Phase != "Running")
	case "InstanceSet":
		state.Behind = !state.Deleting && status.ObservedGeneration < state.Generation
		state.Progress = fmt.Sprintf("%d pods, %d ready, %d updated", status.Replicas, status.ReadyReplicas, status.UpdatedReplicas)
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
	if s.FailureReason != "" {
		why = append(why, s.FailureReason)
	}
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

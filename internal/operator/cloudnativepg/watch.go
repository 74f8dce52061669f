package cloudnativepg

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const healthyPhase = "Cluster in healthy state"

// clusterWatch follows a Cluster.
type clusterWatch struct {
	*watch.Watch
	cluster cluster

	mu sync.Mutex
	// latest is the Cluster as last seen, unless it is gone.
	latest *unstructured.Unstructured
	// names lists every name that a pod has had, in the order in which they came. namesAt is how
	// many there were when each pod was last seen.
	names   []string
	namesAt map[types.UID]int
	// managers holds the hash of the manager in each pod that is known to run the operator's own.
	managers map[types.UID]string
}

// The watch has every optional ability.
var (
	_ operator.Custom   = (*clusterWatch)(nil)
	_ operator.Evidence = (*clusterWatch)(nil)
	_ operator.Upgrades = (*clusterWatch)(nil)
)

func (c cluster) StartWatch(ctx context.Context, record func(history.Event)) (operator.Watch, error) {
	w := &clusterWatch{cluster: c, namesAt: map[types.UID]int{}, managers: map[types.UID]string{}}
	w.Watch = watch.New(ctx, watch.Config{
		Scope: c.Scope, PodSelector: "cnpg.io/podRole=instance", SeePod: w.seePod,
		Pod: func(pod *corev1.Pod) operator.Pod {
			// Every server has the same certificate, which names the Services.
			return operator.Pod{Pod: pod, Part: part, Group: part, Role: pod.Labels[roleLabel], Host: c.Name + "-r." + c.Namespace + ".svc"}
		},
		Selects: func(service *corev1.Service) (group, role string) { return part, service.Spec.Selector[roleLabel] },
	}, record)
	w.Follow(clusterKind, w.seeCluster)
	w.Follow(claimKind, func(item *unstructured.Unstructured, gone bool) { w.RecordObject(watch.ObjectState(item), gone) })
	return w, w.Start(ctx)
}

func (w *clusterWatch) seeCluster(item *unstructured.Unstructured, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest = item; gone {
		w.latest = nil
	}
	w.RecordObject(clusterState(item, w.Pods()), gone)
}

func (w *clusterWatch) seePod(pod operator.Pod, _ *history.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.names, pod.Name) {
		w.names = append(w.names, pod.Name)
	}
	if w.namesAt[pod.UID] = len(w.names); w.latest != nil {
		w.RecordObject(clusterState(w.latest, w.Pods()), false)
	}
}

// clusterState does not trust the phase alone: it stays healthy in hibernation, and until the
// operator has seen a change. The status does not say which generation it is about.
func clusterState(item *unstructured.Unstructured, pods []operator.Pod) history.Object {
	state := watch.ObjectState(item)
	c, err := watch.Decode[clusterObject](item)
	if err != nil {
		state.Why = []string{err.Error()}
		return state
	}
	status := c.Status
	state.Progress = fmt.Sprintf("%d instances, %d ready, primary %s", status.Instances, status.ReadyInstances, status.CurrentPrimary)
	// A demoted primary reports that it refuses to archive, and only the next full log segment clears
	// that. Our clusters have no archive.
	conditions := slices.DeleteFunc(slices.Clone(status.Conditions), func(c metav1.Condition) bool { return c.Type == "ContinuousArchiving" })
	if state.Unmet = watch.Unmet(conditions); status.PhaseReason != "" && status.Phase != healthyPhase {
		state.Why = []string{status.PhaseReason}
	}
	nudged := !slices.ContainsFunc(pods, func(pod operator.Pod) bool {
		return pod.Annotations[nudgeAnnotation] != c.Spec.InheritedMetadata.Annotations[nudgeAnnotation]
	})
	switch asleep, answer := c.Metadata.Annotations[hibernation] == "on", apimeta.FindStatusCondition(status.Conditions, hibernation); {
	case state.Deleting:
	case asleep && answer != nil && answer.Reason == "Hibernated":
		state.Reached = history.Stopped
	case asleep || answer != nil || !nudged || len(status.ResizingPVC) > 0:
	case status.Phase == healthyPhase && status.ReadyInstances == c.Spec.Instances && status.CurrentPrimary == status.TargetPrimary:
		state.Reached = history.Running
	}
	return state
}

// InPlaceOf implements operator.Watch. A pod that has lost its volume may be followed by one with
// a new number: the first whose name was not in use during its life.
func (w *clusterWatch) InPlaceOf(pod operator.Pod) *corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range append([]string{pod.Name}, w.names[w.namesAt[pod.UID]:]...) {
		for _, now := range w.Pods() {
			if now.Name == name {
				return now.Pod
			}
		}
	}
	return nil
}

func (w *clusterWatch) Account(_, account string) (user, password string, ok bool) {
	data, ok := w.Secret(w.Name + "-" + account)
	return string(data["username"]), string(data["password"]), ok
}

// Certificates returns only the authority, since clients log in with a password.
func (w *clusterWatch) Certificates(_ string, files operator.TLSFiles) (ca, cert, key []byte, ok bool) {
	data, ok := w.Secret(w.Name + "-ca")
	return data[files.CA], nil, nil, ok
}

func (w *clusterWatch) SaveManifest(dir string, spec operator.Spec) error {
	return w.SaveSubmitted(dir, w.cluster.manifest(spec))
}

func (w *clusterWatch) Declared(ctx context.Context) (operator.Declaration, error) {
	item, err := w.Get(ctx)
	if err != nil {
		return operator.Declaration{}, err
	}
	c, err := watch.Decode[clusterObject](item)
	limits := c.Spec.Resources.Limits
	return operator.Declaration{
		Stopped: c.Metadata.Annotations[hibernation] == "on",
		Components: map[string]operator.Component{part: {
			Name: part, Replicas: c.Spec.Instances, Limits: operator.Limits{CPU: *limits.Cpu(), Memory: *limits.Memory()},
			Definition: operator.Definition{Name: part, ServiceVersion: versionOf(c.Spec.ImageName)},
		}},
	}, err
}

// Foresee foresees nothing, since the operator takes no requests.
func (w *clusterWatch) Foresee(_ operator.Request, before operator.Declaration) (operator.Declaration, bool) {
	return before, false
}

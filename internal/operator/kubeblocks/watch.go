package kubeblocks

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// Watch follows a Cluster.
type Watch struct {
	*watch.Watch
	cluster Cluster
	asked   asked
}

// StartWatch implements operator.Cluster.
func (c Cluster) StartWatch(ctx context.Context, record func(history.Event)) (operator.Watch, error) {
	w := &Watch{cluster: c}
	w.Watch = watch.New(ctx, watch.Config{
		Scope: c.scope(), Pod: newPod,
		SeePod: func(pod Pod, state *history.Pod) { state.Unasked = w.asked.seePod(pod) },
		Selects: func(service *corev1.Service) (group, role string) {
			return service.Spec.Selector[componentLabel], service.Spec.Selector[roleLabel]
		},
	}, record)
	w.Follow(c.Line.of(components), w.component(w.Life()))
	for _, kind := range []schema.GroupVersionResource{clusters, instanceSets, opsRequests, volumeClaims, backups, restores} {
		w.Follow(c.Line.of(kind), w.object)
	}
	return w, w.Start(ctx)
}

// WatchPods implements operator.Operator.
func (o connection) WatchPods(ctx context.Context, record func(history.Event)) (operator.PodWatch, error) {
	return watch.OperatorPods(ctx, o.client, o.Namespace, operatorLabels, record)
}

func (w *Watch) object(item *unstructured.Unstructured, gone bool) {
	state := objectState(item)
	if state.Kind == operator.KindClaim {
		if claim, err := watch.Decode[corev1.PersistentVolumeClaim](item); err == nil {
			state.Unasked = w.asked.seeClaim(claim)
		}
	}
	w.RecordObject(state, gone)
}

// Account returns the login of a component's or shard's system account, once its Secret exists.
func (w *Watch) Account(group, account string) (user, password string, ok bool) {
	data, ok := w.Secret(w.cluster.Name + "-" + group + "-account-" + strings.ReplaceAll(account, "_", "-"))
	if !ok && w.cluster.Line == Line08 {
		data, ok = w.Secret(w.cluster.Name + "-conn-credential")
	}
	return string(data["username"]), string(data["password"]), ok
}

// Certificates returns what the operator issued to a component, in PEM, once its Secret exists.
func (w *Watch) Certificates(group string, files operator.TLSFiles) (ca, cert, key []byte, ok bool) {
	data, ok := w.Secret(w.cluster.Name + "-" + group + "-tls-certs")
	return data[files.CA], data[files.Cert], data[files.Key], ok
}

// Clues implements operator.Evidence. The actions that have failed come first.
func (w *Watch) Clues(ctx context.Context, own operator.PodWatch, since time.Time) []history.Log {
	return append(w.actionFailures(ctx, since), w.Watch.Clues(ctx, own, since)...)
}

// SaveEvidence implements operator.Evidence. The log files come last, since a pod that hangs takes
// all the time that they are given.
func (w *Watch) SaveEvidence(ctx context.Context, dir string, own operator.PodWatch) error {
	return errors.Join(w.Watch.SaveEvidence(ctx, dir, own), w.saveLogFiles(ctx, dir, w.Client.Exec))
}

// SaveManifest implements operator.Evidence.
func (w *Watch) SaveManifest(dir string, spec Spec) error {
	return w.SaveSubmitted(dir, w.cluster.manifest(spec))
}

package kubeblocks

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// noise matches the labels and annotations that change in any healthy cluster.
var noise = regexp.MustCompile(`^metadata\.labels\..*/(role|access-mode)$` +
	`|^metadata\.annotations\.(status|kubeblocks\.io/(generation|reconcile|ops-request)|apps\.kubeblocks\.io/last-role-snapshot-version)$`)

// Snapshot reads all of the cluster's objects that the operator keeps up. Requests are over, and
// a ConfigMap with no owner is the database's own, as Patroni's lock is.
func (w *Watch) Snapshot(ctx context.Context) (operator.Snapshot, error) {
	objects, err := w.Objects(ctx)
	return newSnapshot(slices.DeleteFunc(objects, func(item unstructured.Unstructured) bool {
		return item.GetKind() == history.KindRequest || item.GetKind() == "ConfigMap" && len(item.GetOwnerReferences()) == 0
	}), w.Redact, w.cluster.Line), err
}

func newSnapshot(objects []unstructured.Unstructured, redact func(string) string, line Line) watch.Snapshot {
	return watch.Snapshot{Objects: objects, Redact: redact, Noise: noise, Domain: ".kubeblocks.io", Neglected: unmanaged(objects, line)}
}

// unmanaged says how the chain from a pod through its workload and Component to the Cluster is
// broken or out of date, or returns "".
func unmanaged(objects []unstructured.Unstructured, line Line) string {
	for _, item := range objects {
		kind := item.GetKind()
		// In 0.8 a pod belongs to a StatefulSet, which we do not read.
		if !isWorkload(kind) && kind != history.KindComponent && (kind != "Pod" || line == Line08) {
			continue
		}
		if !watch.OwnedAmong(item, objects) {
			return fmt.Sprintf("%s %s has no owner among the cluster's objects", kind, item.GetName())
		}
		if kind != "Pod" && objectState(&item).Behind {
			return fmt.Sprintf("the operator has not reconciled %s %s", kind, item.GetName())
		}
	}
	return ""
}

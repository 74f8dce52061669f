package cloudnativepg

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// noise matches the labels and annotations that change in any healthy cluster, or by our own nudge.
var noise = regexp.MustCompile(`^metadata\.labels\.(role|cnpg\.io/instanceRole)$|^metadata\.annotations\.cnpg\.io/podSpec$|` + nudgeAnnotation + `$`)

// Snapshot implements operator.Upgrades.
func (w *clusterWatch) Snapshot(ctx context.Context) (operator.Snapshot, error) {
	objects, err := w.Objects(ctx)
	return watch.Snapshot{Objects: objects, Redact: w.Redact, Noise: noise, Domain: ".cnpg.io", Neglected: w.unmanaged(ctx, objects)}, err
}

// unmanaged names an object that has no owner, or a pod that runs another manager than the
// operator's own. It returns "" if there is none.
func (w *clusterWatch) unmanaged(ctx context.Context, objects []unstructured.Unstructured) string {
	if len(objects) == 0 || w.Object(history.KindCluster, w.Name).Reached != history.Running {
		return "the operator is still at work on the cluster"
	}
	for _, item := range objects[1:] {
		if !watch.OwnedAmong(item, objects) {
			return fmt.Sprintf("%s %s has no owner among the cluster's objects", item.GetKind(), item.GetName())
		}
	}
	c, err := watch.Decode[clusterObject](&objects[0])
	if err != nil {
		return err.Error()
	}
	for _, pod := range w.Pods() {
		if w.managers[pod.UID] == c.Status.OperatorHash {
			continue
		}
		var status struct{ ExecutableHash string }
		output, err := w.Client.Exec(ctx, kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: container}, "/controller/manager", "instance", "status")
		if err == nil {
			err = json.Unmarshal([]byte(output), &status)
		}
		if err != nil {
			return fmt.Sprintf("the manager of pod %s gives no status: %v", pod.Name, err)
		}
		if w.managers[pod.UID] = status.ExecutableHash; status.ExecutableHash != c.Status.OperatorHash {
			return "pod " + pod.Name + " runs the manager of another version of the operator"
		}
	}
	return ""
}

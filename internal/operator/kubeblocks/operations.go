package kubeblocks

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// Apply implements operator.Cluster. A few operations are edits, and all others are OpsRequests.
func (c Cluster) Apply(ctx context.Context, op operator.Operation) (acted history.Acted, err error) {
	grace := phaseGrace
	if queued, ok := op.(operator.Queued); ok {
		op, grace = queued.Operation, queuedGrace
	}
	switch op := op.(type) {
	case operator.Patch:
		acted.Generation, err = c.scope().Patch(ctx, op)
	case operator.Cancel:
		_, err = c.api(opsRequests).Patch(ctx, op.Request, types.MergePatchType, []byte(`{"spec": {"cancel": true}}`), metav1.PatchOptions{})
	case operator.SetPolicy:
		acted.Generation, err = c.SetPolicy(ctx, op.Policy)
	case operator.Nudge:
		acted.Generation, err = c.nudge(ctx)
	case operator.SetRetention:
		err = c.SetRetention(ctx, op.When, op.Policy)
	case operator.PartialResize:
		acted.Generation, err = c.LimitUpdate(ctx, op.Component, op.Limits, op.Pods)
	default:
		return c.submit(ctx, op, grace)
	}
	return acted, err
}

func (c Cluster) submit(ctx context.Context, op operator.Operation, grace time.Duration) (history.Acted, error) {
	kind, manifest, err := c.requestManifest(op, grace)
	acted := history.Acted{What: kind + " request"}
	var created *unstructured.Unstructured
	if err == nil {
		created, err = c.create(ctx, opsRequests, manifest)
	}
	if err == nil {
		acted.Request = created.GetName()
		return acted, nil
	}
	if strings.Contains(err.Error(), `.kb.io" denied the request`) {
		err = operator.Denial{Cause: err}
	}
	return acted, fmt.Errorf("submit the %s: %w", acted.What, err)
}

// Leaving implements operator.Cluster. KubeBlocks removes the highest ordinals, and the shards
// whose names sort last. Both come last among the pods.
func (c Cluster) Leaving(op operator.Operation, pods []Pod) []Pod {
	var leaving []Pod
	seen := map[string]int{}
	for _, pod := range pods {
		seen[pod.Group]++
		scale, scaling := op.(operator.Scale)
		reshard, resharding := op.(operator.Reshard)
		if scaling && seen[pod.Group] > scale.To || resharding && len(seen) > reshard.Shards {
			leaving = append(leaving, pod)
		}
	}
	return leaving
}

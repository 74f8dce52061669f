package cloudnativepg

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// nudgeAnnotation is one that a Nudge has the operator copy to every pod.
const nudgeAnnotation = "shakedown/nudge"

// Apply edits the Cluster, as the operator's own kubectl plugin does. There are no request objects.
func (c cluster) Apply(ctx context.Context, op operator.Operation) (history.Acted, error) {
	annotated := func(name, value string) object { return object{"metadata": object{"annotations": object{name: value}}} }
	spec := func(field string, value any) object { return object{"spec": object{field: value}} }
	now := time.Now().UTC().Format(metav1.RFC3339Micro)
	switch op := op.(type) {
	case operator.Queued:
		return c.Apply(ctx, op.Operation)
	case operator.Patch:
		generation, err := c.Patch(ctx, op)
		return history.Acted{Generation: generation}, denial(err)
	case operator.Nudge:
		return c.edit(ctx, "annotate the pods", spec("inheritedMetadata", object{"annotations": object{nudgeAnnotation: rand.Text()}}))
	case operator.Stop:
		return c.edit(ctx, "hibernate the cluster", annotated(hibernation, "on"))
	case operator.Start:
		return c.edit(ctx, "end the hibernation", annotated(hibernation, "off"))
	case operator.Restart:
		return c.edit(ctx, "ask for a restart", annotated("kubectl.kubernetes.io/restartedAt", now))
	case operator.Switchover:
		return c.edit(ctx, "make "+op.To+" the target primary", object{"status": object{
			"targetPrimary": op.To, "targetPrimaryTimestamp": now, "phase": "Switchover in progress", "phaseReason": "Switching over to " + op.To,
		}}, "status")
	case operator.Scale:
		return c.edit(ctx, fmt.Sprintf("set the instances to %d", op.To), spec("instances", op.To))
	case operator.Resize:
		return c.edit(ctx, "change the resources", spec("resources", op.Limits.Resources()))
	case operator.Expand:
		return c.edit(ctx, "set the storage to "+op.Size.String(), spec("storage", object{"size": op.Size.String()}))
	case operator.Reconfigure:
		return c.edit(ctx, "set the parameter "+op.Setting.Name, spec("postgresql", object{"parameters": object{op.Setting.Name: op.Setting.Value}}))
	case operator.Upgrade:
		image := op.Components[0].Definition.Images[0]
		return c.edit(ctx, "set the image to "+image, spec("imageName", image))
	case operator.Expose:
		services := []object{}
		if op.Enable {
			template := object{"metadata": object{"name": c.Exposed(part)}, "spec": object{"type": "NodePort"}}
			services = append(services, object{"selectorType": "rw", "serviceTemplate": template})
		}
		return c.edit(ctx, "change the managed Services", spec("managed", object{"services": object{"additional": services}}))
	case operator.Rebuild:
		if op.Replace {
			break
		}
		const unrecoverable = `{"metadata": {"annotations": {"alpha.cnpg.io/unrecoverable": "true"}}}`
		_, err := c.API(podKind).Patch(ctx, op.Pod.Name, types.MergePatchType, []byte(unrecoverable), metav1.PatchOptions{})
		return history.Acted{What: "mark pod " + op.Pod.Name + " as unrecoverable"}, err
	case operator.SetPolicy, operator.SetRetention:
		return history.Acted{}, operator.Lack("CloudNativePG has no policies for a deletion")
	}
	return history.Acted{}, operator.Lack("CloudNativePG has no such operation")
}

func (c cluster) edit(ctx context.Context, what string, patch object, subresources ...string) (acted history.Acted, err error) {
	body, err := json.Marshal(patch)
	if acted.What = what; err == nil {
		acted.Generation, err = c.Patch(ctx, operator.Patch{Body: body}, subresources...)
	}
	return acted, denial(err)
}

func denial(err error) error {
	if err != nil && strings.Contains(err.Error(), `.cnpg.io" denied the request`) {
		return operator.Denial{Cause: err}
	}
	return err
}

// Leaving implements operator.Cluster. The replicas with the highest numbers are removed first,
// and a primary's container ends when it is demoted.
func (c cluster) Leaving(op operator.Operation, pods []operator.Pod) []operator.Pod {
	switch op := op.(type) {
	case operator.Switchover:
		return []operator.Pod{op.From}
	case operator.Scale:
		replicas := slices.DeleteFunc(slices.Clone(pods), func(pod operator.Pod) bool { return pod.Role == primaryRole })
		return replicas[max(0, len(replicas)-max(0, len(pods)-op.To)):]
	}
	return nil
}

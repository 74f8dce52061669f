package kubeblocks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// This file implements operator.Custom.

// Declared implements operator.Custom.
func (w *Watch) Declared(ctx context.Context) (operator.Declaration, error) {
	cluster, err := w.Get(ctx)
	if err != nil {
		return operator.Declaration{}, err
	}
	return w.cluster.declaration(cluster)
}

func (c Cluster) declaration(cluster *unstructured.Unstructured) (operator.Declaration, error) {
	spec := child(cluster.Object, "spec")
	d := operator.Declaration{Components: map[string]Component{}, Stopped: true, Policy: fmt.Sprint(spec["terminationPolicy"])}
	shards := map[any]int64{}
	for _, sharding := range entries(spec, c.Line.shardingsField()) {
		shards[sharding["name"]], _ = sharding["shards"].(int64)
	}
	for name, body := range c.parts(cluster) {
		part, err := watch.Decode[askedComponent](&unstructured.Unstructured{Object: body})
		if err != nil {
			return d, err
		}
		limits := part.Resources.Limits
		d.Components[name] = Component{
			Name: name, Replicas: ptr.Deref(part.Replicas, 0), Shards: int(shards[name]), Limits: Limits{CPU: *limits.Cpu(), Memory: *limits.Memory()},
			Definition: Definition{Name: part.ComponentDef, ServiceVersion: part.ServiceVersion},
		}
		d.Offline, d.Stopped = append(d.Offline, part.Offline...), d.Stopped && part.Stop
	}
	return d, nil
}

// Foresee implements operator.Custom. A request that names components to stop, or single pods, is not plain.
func (w *Watch) Foresee(request operator.Request, before operator.Declaration) (operator.Declaration, bool) {
	type changes struct{ ReplicaChanges int }
	var spec struct {
		Type              string
		Stop, Start       []struct{}
		HorizontalScaling []json.RawMessage
	}
	if json.Unmarshal(request.Spec, &spec) != nil {
		return before, false
	}
	after := before
	after.Components = maps.Clone(before.Components)
	if spec.Type == "Stop" && spec.Stop == nil || spec.Type == "Start" && spec.Start == nil {
		after.Stopped = spec.Type == "Stop"
		return after, true
	}
	for _, entry := range spec.HorizontalScaling {
		var plain struct {
			ComponentName     string
			Shards            int
			ScaleOut, ScaleIn changes
		}
		if yaml.UnmarshalStrict(entry, &plain) != nil {
			return before, false
		}
		c := after.Components[plain.ComponentName]
		c.Replicas, c.Shards = c.Replicas+plain.ScaleOut.ReplicaChanges-plain.ScaleIn.ReplicaChanges, cmp.Or(plain.Shards, c.Shards)
		after.Components[plain.ComponentName] = c
	}
	return after, spec.Type == horizontal
}

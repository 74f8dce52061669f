package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/scenario"
)

// CheckShape refuses a shape that a scenario's topology cannot have.
func CheckShape(s scenario.Scenario) error {
	_, topology, err := EngineOf(s)
	switch {
	case err != nil:
		return err
	case topology.Single && s.Shape.Replicas > 1:
		return fmt.Errorf("%s %s has one replica, not %d", s.Engine, topology.Name, s.Shape.Replicas)
	case topology.Components[0].Shards == 0 && s.Shape.Shards > 0:
		return fmt.Errorf("%s %s has no shards", s.Engine, topology.Name)
	}
	return nil
}

// Quantity reads a quantity that was checked when it was given. An empty one is zero.
func Quantity(text string) resource.Quantity { return resource.MustParse(cmp.Or(text, "0")) }

// note says once how what is tested differs from what a reader may assume.
func (r *Runner) note(text string) {
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
		r.Log.Printf("warning: %s", text)
	}
}

// resolve sizes a new cluster, and finds its definitions and storage on the Kubernetes cluster.
func (r *Runner) resolve(ctx context.Context) error {
	wish := operator.Wish{
		Engine: r.engine, Topology: r.Topology, Manifest: r.Scenario.Manifest, ServiceVersion: r.Scenario.Shape.ServiceVersion, Pinned: r.Definitions,
		HasImage: func(name string) bool {
			return r.NodeImages == nil || slices.Contains(r.NodeImages, image.FullName(name))
		},
		Older: slices.ContainsFunc(r.rows, func(planned scenario.Step) bool {
			step, _ := r.Find(planned.Name)
			return step.Older
		}),
	}
	for i, component := range r.Topology.Components {
		wish.Components = append(wish.Components, r.size(component, i == 0))
	}
	resolved, err := r.Operator.Resolve(ctx, wish)
	if err != nil {
		return err
	}
	for _, text := range resolved.Notes {
		r.note(text)
	}
	var blueprint Shape
	for i, spec := range resolved.Spec.Components {
		p := NewPart(r.Topology.Components[i], spec)
		p.Container, p.Port = cmp.Or(p.Container, spec.Definition.Container), cmp.Or(p.Port, spec.Definition.Port)
		if err := r.chooseStorage(ctx, &p); err != nil {
			return fmt.Errorf("component %s: %w", p.Name, err)
		}
		blueprint = append(blueprint, p)
	}
	r.spec, r.Versions, r.Blueprint = resolved.Spec, resolved.Versions, blueprint
	return nil
}

// size takes the engine's defaults or the manifest's wishes, and the scenario's for the first part.
func (r *Runner) size(component engines.Component, first bool) operator.Component {
	spec := operator.Component{
		Name: component.Name, Replicas: component.Replicas, Shards: component.Shards,
		Volume: cmp.Or(component.Volume, operator.DataVolume), OtherVolume: component.OtherVolume,
		Limits: operator.Limits{CPU: Quantity(component.CPU), Memory: Quantity(component.Memory)}, Storage: Quantity(component.Storage),
	}
	if m := r.Scenario.Manifest; m != nil {
		spec = operator.AskedBy(m, component.Name)
	}
	spec.TLS = spec.TLS || r.TLS || r.Scenario.TLS
	or := func(text string, fallback resource.Quantity) resource.Quantity {
		return Quantity(cmp.Or(text, fallback.String()))
	}
	if asked := r.Scenario.Shape; first {
		spec.Replicas, spec.Shards = cmp.Or(asked.Replicas, spec.Replicas), cmp.Or(asked.Shards, spec.Shards)
		spec.Limits = operator.Limits{CPU: or(asked.CPU, spec.Limits.CPU), Memory: or(asked.Memory, spec.Limits.Memory)}
	}
	if component.Store || first && r.Topology.Store() == "" {
		spec.Volume, spec.Storage = cmp.Or(spec.Volume, operator.DataVolume), or(r.Scenario.Shape.Storage, spec.Storage)
	}
	if spec.MinStorage = Quantity(r.MinVolumeSize); !spec.Storage.IsZero() && spec.Storage.Cmp(spec.MinStorage) < 0 {
		spec.Storage = spec.MinStorage
	}
	return spec
}

func (r *Runner) chooseStorage(ctx context.Context, p *Part) (err error) {
	asked, wish := r.Scenario.Shape.StorageClass, p.Spec.StorageClass
	if p.Class, err = cluster.FindStorage(ctx, r.Client, cmp.Or(asked, wish)); err != nil && asked == "" && wish != "" {
		if p.Class, err = cluster.FindStorage(ctx, r.Client, ""); err == nil {
			r.note("volumes are of class " + p.Class.Class + ", since there is no class " + wish)
		}
	}
	p.Spec.StorageClass = p.Class.Class
	return err
}

// createCompanions puts what a user's Cluster may refer to into the namespace.
func (r *Runner) createCompanions(ctx context.Context) error {
	if r.Scenario.Manifest == nil {
		return nil
	}
	for _, item := range r.Scenario.Manifest.Companions {
		item = item.DeepCopy()
		item.SetNamespace(r.Namespace)
		if err := r.Client.Apply(ctx, item); err != nil && item.GetKind() == "Secret" {
			// The server's message may quote a value.
			return fmt.Errorf("the manifest's Secret %s was refused", item.GetName())
		} else if err != nil {
			return err
		}
	}
	return nil
}

package steps

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/kubeblocks"
	"github.com/shakedown/shakedown/internal/observer"
	"github.com/shakedown/shakedown/internal/scenario"
)

// part is a component as the engine describes it, with the size that it should now have.
type part struct {
	engines.Component
	spec kubeblocks.Component
	// Below these numbers, scaling in first needs a scaling out.
	fewest, fewestShards int
}

// shape lists a cluster's parts, the one with the data first.
type shape []part

// part returns the named part or, with no name, the one with the data.
func (s shape) part(name string) *part {
	return &s[max(0, slices.IndexFunc(s, func(p part) bool { return p.Name == name }))]
}

// resolve sizes a new cluster, and finds its definitions and storage on the Kubernetes cluster.
func (r *Runner) resolve(ctx context.Context) error {
	asked := r.Scenario.Shape
	offers, err := kubeblocks.Offers(ctx, r.client)
	if err != nil {
		return err
	}
	if r.storage, err = cluster.FindStorage(ctx, r.client, asked.StorageClass); err != nil {
		return err
	}
	if name := r.engine.ClusterDefinition; name != "" {
		if r.clusterDefinition, err = kubeblocks.ChooseClusterDefinition(ctx, r.client, name, r.Definitions); err != nil {
			return err
		}
	}
	for i, component := range r.topology.Components {
		p := part{Component: component}
		if i == 0 {
			p.Replicas, p.CPU, p.Memory = cmp.Or(asked.Replicas, p.Replicas), cmp.Or(asked.CPU, p.CPU), cmp.Or(asked.Memory, p.Memory)
			p.Shards, p.Storage = cmp.Or(asked.Shards, p.Shards), cmp.Or(asked.Storage, p.Storage)
		}
		p.fewest, p.fewestShards = min(p.Replicas, component.Replicas), min(p.Shards, component.Shards)
		pattern := regexp.MustCompile(component.Definition)
		definition, err := kubeblocks.Choose(offers, pattern, r.Definitions, asked.ServiceVersion)
		if err != nil && i > 0 {
			// A proxy has versions of its own.
			definition, err = kubeblocks.Choose(offers, pattern, r.Definitions, "")
		}
		if err == nil && r.TLS && definition.TLS == nil {
			err = fmt.Errorf("definition %s cannot use TLS", definition.Name)
		}
		if err != nil {
			return fmt.Errorf("component %s: %w", component.Name, err)
		}
		p.spec = kubeblocks.Component{
			Name: p.Name, Definition: definition, Replicas: p.Replicas, Shards: p.Shards, TLS: r.TLS,
			Limits: kubeblocks.Limits{CPU: quantity(p.CPU), Memory: quantity(p.Memory)}, Storage: quantity(p.Storage), StorageClass: r.storage.Class,
		}
		r.blueprint = append(r.blueprint, p)
	}
	return nil
}

// CheckShape refuses a shape that a scenario's topology cannot have.
func CheckShape(s scenario.Scenario) error {
	_, topology, err := engines.Find(s.Engine, s.Topology)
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

// quantity reads a quantity that was checked when it was given. An empty one is zero.
func quantity(text string) resource.Quantity { return resource.MustParse(cmp.Or(text, "0")) }

// database is one cluster, and the runner's model of what it should be.
type database struct {
	kubeblocks.Cluster
	shape
	state  history.State
	policy string
	keys   history.Keys
	watch  *kubeblocks.Watch
	// service is where the observer writes, once it does, and members are those that it knows.
	service string
	members []observer.Member
	// issued is how many writes had been started at the latest read-back.
	issued uint64
}

func (d *database) goal() history.Goal {
	goal := history.Goal{State: d.state}
	if d.state == history.Running {
		goal.Pods = map[string]int{}
		for _, p := range d.shape {
			goal.Pods[p.Name] = p.pods()
		}
	}
	return goal
}

func (p *part) pods() int { return p.spec.Replicas * max(1, p.spec.Shards) }

// pods returns the present pods of the given parts or, with none, of all.
func (d *database) pods(parts ...string) []kubeblocks.Pod {
	return slices.DeleteFunc(d.watch.Pods(), func(pod kubeblocks.Pod) bool { return len(parts) > 0 && !slices.Contains(parts, pod.Part) })
}

func names(pods []kubeblocks.Pod) []string {
	var all []string
	for _, pod := range pods {
		all = append(all, pod.Name)
	}
	return all
}

// disturb declares that pods of a part may go away. That may move a primary and, where there
// is no other member to take over, stops the service.
func (d *database) disturb(p *part, pods ...kubeblocks.Pod) history.Allow {
	return history.Allow{Pods: names(pods), Election: true, Downtime: p.Data && p.spec.Replicas == 1}
}

// running is what most steps need. d is nil if there is no cluster.
func running(d *database) string {
	switch {
	case d == nil:
		return "create"
	case d.state == history.Stopped:
		return "start"
	}
	return ""
}

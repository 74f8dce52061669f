package runner

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/operator"
)

// Part is a component as the engine describes it, with the size that it should now have.
type Part struct {
	engines.Component
	Spec  operator.Component
	Class cluster.Storage
	// Offline names the pod that has been taken offline, if one has.
	Offline string
	Exposed bool
	// Below these numbers, scaling in first needs a scaling out.
	Fewest, FewestShards int
}

// NewPart returns a part that begins with a size.
func NewPart(component engines.Component, spec operator.Component) Part {
	return Part{Component: component, Spec: spec, Fewest: min(spec.Replicas, component.Replicas), FewestShards: min(spec.Shards, component.Shards)}
}

// PodCount is the number of pods that the part should have.
func (p *Part) PodCount() int { return p.Spec.Replicas * max(1, p.Spec.Shards) }

// Shape lists a cluster's parts, the one with the data first.
type Shape []Part

// Part returns the named part or, with no name, the one with the data.
func (s Shape) Part(name string) *Part {
	return &s[max(0, slices.IndexFunc(s, func(p Part) bool { return p.Name == name }))]
}

// Model is what a cluster should be.
type Model struct {
	Shape
	State  history.State
	Policy string
	// Doomed is set once its deletion has been asked for and held off.
	Doomed bool
	// Applied has the objects that apply has put beside it.
	Applied []*unstructured.Unstructured
	// Backup is its latest, if it has one.
	Backup *Backup
}

// Backup is one of a cluster's backups, with the model of what it restores.
type Backup struct {
	Name, Method string
	Of           Model
}

// Clone returns a copy that can be changed.
func (m Model) Clone() Model {
	m.Shape = slices.Clone(m.Shape)
	return m
}

func (m Model) goal() history.Goal {
	goal := history.Goal{State: m.State, Deleting: m.Doomed && m.State == history.Running}
	if m.State == history.Running {
		goal.Pods = map[string]int{}
		for _, p := range m.Shape {
			goal.Pods[p.Name] = p.PodCount()
		}
	}
	return goal
}

// NeedRunning names the step that leads towards a running cluster, or returns "" if m is one.
func NeedRunning(m *Model) string {
	switch {
	case m == nil || m.Doomed:
		return "create"
	case m.State == history.Stopped:
		return "start"
	}
	return ""
}

package runner

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/scenario"
)

// EngineOf returns what a scenario runs on.
func EngineOf(s scenario.Scenario) (engines.Engine, engines.Topology, error) {
	if s.EngineFile != nil {
		return describedEngine(s)
	}
	if s.Manifest == nil {
		return engines.FindUnder(s.Operator, s.Engine, s.Topology)
	}
	if s.Operator != "" && s.Operator != engines.KubeBlocks {
		// Such an operator runs one engine, and its manifest says which topology it amounts to.
		return engines.FindUnder(s.Operator, s.Manifest.Definition, s.Manifest.Topology)
	}
	engine := Recognize(s.Manifest, s.Engine)
	return engine, engine.Topologies[0], nil
}

// describedEngine returns the engine of a scenario's engine file. A manifest has to fit one of its
// topologies, because the user expects the file's checks to apply.
func describedEngine(s scenario.Scenario) (engines.Engine, engines.Topology, error) {
	engine := s.EngineFile.Engine
	var choices []string
	for _, topology := range engine.Topologies {
		if s.Manifest == nil && (s.Topology == "" || strings.EqualFold(s.Topology, topology.Name)) {
			return engine, topology, nil
		}
		if s.Manifest != nil {
			if fitted, ok := fit(engine, topology, s.Manifest); ok {
				engine.Topologies = []engines.Topology{fitted}
				return engine, fitted, nil
			}
		}
		var components []string
		for _, c := range topology.Components {
			components = append(components, c.Name)
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", topology.Name, strings.Join(components, ", ")))
	}
	problem := fmt.Sprintf("%s has no topology %q", engine.Name, s.Topology)
	if s.Manifest != nil {
		problem = "the manifest's components fit no topology of " + engine.Name
	}
	return engine, engines.Topology{}, fmt.Errorf("%s; its engine file has: %s", problem, strings.Join(choices, ", "))
}

// Recognize returns the engine of a manifest, with the one topology that it describes. If no known
// topology has exactly its components, that has no driver, and addon may give the engine's name.
func Recognize(m *scenario.Manifest, addon string) engines.Engine {
	for _, engine := range engines.All() {
		for _, topology := range engine.Topologies {
			if fitted, ok := fit(engine, topology, m); ok {
				engine.Topologies = []engines.Topology{fitted}
				return engine
			}
		}
	}
	addon = cmp.Or(addon, m.Definition, firstWord.FindString(m.Components[0].Definition))
	topology := engines.Topology{Name: cmp.Or(m.Topology, "custom"), Promise: history.Promise{Unverified: true}}
	for i, c := range m.Components {
		topology.Components = append(topology.Components, engines.Component{Part: history.Part{Name: c.Name}, Replicas: c.Replicas, Shards: c.Shards})
		if i > 0 {
			for _, name := range []string{"switchover", "delete-pod", "scale-out", "scale-in"} {
				topology.Steps = append(topology.Steps, engines.Step{Name: name, Component: c.Name})
			}
		}
	}
	engine := engines.Engine{Name: addon, Title: addon, Addon: addon}
	if known, _, err := engines.Find(addon, ""); err == nil {
		engine = known
	}
	engine.ClusterDefinition, engine.Topologies = m.Definition, []engines.Topology{topology}
	return engine
}

var firstWord = regexp.MustCompile(`[a-z][a-z0-9]*`)

// fit gives a topology's components the names that a manifest has for them.
func fit(engine engines.Engine, t engines.Topology, m *scenario.Manifest) (engines.Topology, bool) {
	if t.Base != "" || len(t.Components) != len(m.Components) {
		return t, false
	}
	t.Components = slices.Clone(t.Components)
	renamed := map[string]string{}
	for i, c := range t.Components {
		found := slices.IndexFunc(m.Components, func(asked scenario.Component) bool {
			definition := strings.TrimPrefix(asked.Definition, "^")
			if definition == "" {
				return asked.Name == c.Name && (m.Definition == engine.Addon || m.Definition == engine.ClusterDefinition)
			}
			return definition == c.Name || regexp.MustCompile(c.Definition).MatchString(definition+"-")
		})
		if found < 0 {
			return t, false
		}
		asked := m.Components[found]
		if (asked.Shards > 0) != (c.Shards > 0) || t.Single && asked.Replicas > 1 {
			return t, false
		}
		t.Components[i].Name, renamed[c.Name] = asked.Name, asked.Name
	}
	entry := t.Service.Component
	if suffix, own := strings.CutPrefix(t.Service.Name, entry+"-"); own {
		t.Service.Name = renamed[entry] + "-" + suffix
	}
	t.Service.Component, t.Steps, t.Faults = renamed[entry], slices.Clone(t.Steps), slices.Clone(t.Faults)
	for _, steps := range [][]engines.Step{t.Steps, t.Faults} {
		for i := range steps {
			steps[i].Component = renamed[steps[i].Component]
		}
	}
	return t, true
}

// Package suites holds the built-in lists of steps, and wraps any such list in Ginkgo specs.
// "shakedown run" and "go test -tags e2e" run the same specs.
package suites

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/scenario"
	"github.com/shakedown/shakedown/internal/steps"
)

//go:embed regressions/*.yaml
var regressionFiles embed.FS

// Suite is a named set of scenarios.
type Suite struct {
	Name, Summary string
	// Fixed is set if its scenarios mean nothing with other steps.
	Fixed bool
	// Scenarios returns those for an engine. A nil topology leaves the choice to the suite.
	Scenarios func(engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error)
}

// All lists the suites, the default first.
func All() []Suite {
	return []Suite{
		{"lifecycle", "Every everyday operation and failover, on one cluster", false, lifecycle},
		{"faults", "Process, pod, network, disk, node and operator faults", false, faults},
		{"regressions", "Failures that users have reported, each on a cluster of its own", true, regressions},
	}
}

// Find returns the named suite, in any letter case.
func Find(name string) (Suite, error) {
	var names []string
	for _, suite := range All() {
		if strings.EqualFold(suite.Name, name) {
			return suite, nil
		}
		names = append(names, suite.Name)
	}
	return Suite{}, fmt.Errorf("unknown suite %q; choose from: %s", name, strings.Join(names, ", "))
}

func lifecycle(engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error) {
	if topology == nil {
		topology = &engine.Topologies[0]
	}
	return []scenario.Scenario{{Engine: engine.Name, Topology: topology.Name, Steps: slices.Concat(
		plain("create", "connect", "volume-expansion", "switchover", "vertical-scaling", "kill-1", "scale-out", "scale-in", "connection-stress"),
		own(topology.Steps),
		plain("stop", "start", "delete-pod", "restart", "update-policy", "delete"),
	)}}, nil
}

// plain returns steps with their default parameters.
func plain(names ...string) []scenario.Step {
	var list []scenario.Step
	for _, name := range names {
		list = append(list, scenario.Step{Name: name})
	}
	return list
}

// own returns the steps that a topology adds to a suite.
func own(added []engines.Step) []scenario.Step {
	var list []scenario.Step
	for _, step := range added {
		list = append(list, scenario.Step{Name: step.Name, Params: scenario.Params{Component: step.Component}})
	}
	return list
}

func regressions(engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error) {
	paths, err := fs.Glob(regressionFiles, "regressions/*.yaml")
	if err != nil {
		return nil, err
	}
	var found []scenario.Scenario
	for _, path := range paths {
		data, err := regressionFiles.ReadFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := scenario.Parse(path, data, steps.Catalog())
		if err != nil {
			return nil, err
		}
		parsed.Topology = cmp.Or(parsed.Topology, engine.Topologies[0].Name)
		if parsed.Engine == engine.Name && (topology == nil || parsed.Topology == topology.Name) {
			found = append(found, parsed)
		}
	}
	return found, nil
}

// Package suites is for writing tests. With Create, a Ginkgo spec gets a database cluster, takes it
// through steps and asserts on it, while Shakedown writes to it and checks it. RegisterStep adds a
// step of your own. The package also holds the built-in suites.
package suites

import (
	"cmp"
	"embed"
	"io/fs"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

//go:embed regressions/*.yaml operator-bugs/*.yaml addon-bugs/*.yaml
var files embed.FS

// Upgrade names the suite that means nothing without a previous version.
const Upgrade = "upgrade"

const (
	operatorBugs = "operator-bugs"
	addonBugs    = "addon-bugs"
)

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
		{"lifecycle", "Every everyday operation and failover, on one cluster", false, built(lifecycle)},
		{"faults", "Process, pod, network, disk, node and operator faults", false, built(faults)},
		{"day2", "Parameters, instances, versions, odd requests, backups and deletion policies", false, built(day2)},
		{Upgrade, "An upgrade of the operator and then of the addon, under running clusters", false, built(upgrade)},
		{"regressions", "Failures that users have reported, each on a cluster of its own", true, filed("regressions")},
		{operatorBugs, "Bugs of the operator, which fail on the release that has them", true, filed(operatorBugs)},
		{addonBugs, "Bugs of the official addons and of the lab's, most of which fail only sometimes", true, filed(addonBugs)},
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
	return Suite{}, safetext.Unknown("suite", name, names)
}

// plain returns steps with their default parameters.
func plain(names ...string) []scenario.Step {
	var list []scenario.Step
	for _, name := range names {
		list = append(list, scenario.Step{Name: name})
	}
	return list
}

// onData returns steps that act on the pods with the data's volumes.
func onData(topology engines.Topology, names ...string) []scenario.Step {
	list := plain(names...)
	for i := range list {
		list[i].Params.Component = topology.Store()
	}
	return list
}

// with returns one step that has parameters.
func with(name string, params scenario.Params) []scenario.Step {
	return []scenario.Step{{Name: name, Params: params}}
}

// own returns the steps that a topology adds to a suite.
func own(added []engines.Step) []scenario.Step {
	var list []scenario.Step
	for _, step := range added {
		list = append(list, scenario.Step{Name: step.Name, Params: scenario.Params{Component: step.Component, Target: step.Target}})
	}
	return list
}

// built makes a suite of the scenarios that a function returns for a topology: by default, the
// engine's first.
func built(build func(engines.Topology) []scenario.Scenario) func(engines.Engine, *engines.Topology) ([]scenario.Scenario, error) {
	return func(engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error) {
		if topology == nil {
			topology = &engine.Topologies[0]
		}
		scenarios := build(*topology)
		for i := range scenarios {
			scenarios[i].Operator, scenarios[i].Engine, scenarios[i].Topology = engine.Operator, engine.Name, topology.Name
		}
		return scenarios, nil
	}
}

// filed makes a suite of the scenario files in a folder.
func filed(folder string) func(engines.Engine, *engines.Topology) ([]scenario.Scenario, error) {
	return func(engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error) {
		return readFolder(folder, engine, topology)
	}
}

func readFolder(folder string, engine engines.Engine, topology *engines.Topology) ([]scenario.Scenario, error) {
	paths, err := fs.Glob(files, folder+"/*.yaml")
	if err != nil {
		return nil, err
	}
	var found []scenario.Scenario
	for _, path := range paths {
		data, err := files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := scenario.Parse(path, data, steps.Catalog())
		if err != nil {
			return nil, err
		}
		parsed.Topology = cmp.Or(parsed.Topology, engine.Topologies[0].Name)
		if parsed.Operator == engine.Operator && parsed.Engine == engine.Name && (topology == nil || parsed.Topology == topology.Name) {
			found = append(found, parsed)
		}
	}
	return found, nil
}

package suites

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

func stepNames(s scenario.Scenario) []string {
	var names []string
	for _, step := range s.Steps {
		names = append(names, step.Name)
	}
	return names
}

func TestEtcdLifecycleKeepsTheOrderOfTheBashHarness(t *testing.T) {
	engine, _, _ := engines.Find("etcd", "")
	scenarios, err := built(lifecycle)(engine, nil)
	want := strings.Fields(`create connect volume-expansion switchover vertical-scaling kill-1 scale-out scale-in
		connection-stress stop start delete-pod restart update-policy delete`)
	if err != nil || !slices.Equal(stepNames(scenarios[0]), want) {
		t.Errorf("got %v, %v", scenarios, err)
	}
}

func TestEveryTopologyHasADriverAndValidSuites(t *testing.T) {
	all := engines.All()
	for _, engine := range engines.All() {
		for operator := range engine.Bindings {
			bound, _ := engine.Under(operator)
			all = append(all, bound)
		}
	}
	for _, engine := range all {
		for _, topology := range engine.Topologies {
			if !slices.Contains(dbclient.Drivers(), topology.Driver) {
				t.Errorf("%s %s has no driver %q", engine.Name, topology.Name, topology.Driver)
			}
			for _, suite := range All() {
				scenarios, err := suite.Scenarios(engine, &topology)
				if err != nil {
					t.Fatal(err)
				}
				for _, s := range scenarios {
					if s.Operator != engine.Operator {
						t.Errorf("%s under %q has %s, which is for %q", suite.Name, engine.Operator, s.Name, s.Operator)
					}
					// The parser is the judge of what a scenario may hold.
					data, err := scenario.Marshal(s)
					if err == nil {
						_, err = scenario.Parse("built-in", data, steps.Catalog())
					}
					if err := cmp.Or(err, runner.CheckShape(s)); err != nil {
						t.Errorf("%s %s %s: %v", engine.Name, topology.Name, suite.Name, err)
					}
				}
			}
		}
	}
}

func TestNoSuiteRunsThePairOfADefectThatNeedsOne(t *testing.T) {
	for _, defect := range lab.Defects() {
		engine, _, _ := engines.Find(defect.Engine, "")
		for _, suite := range All() {
			if defect.After == "" {
				break
			}
			scenarios, err := suite.Scenarios(engine, nil)
			for _, s := range scenarios {
				if err != nil || strings.Contains(strings.Join(stepNames(s), " "), defect.After+" "+defect.Step) {
					t.Errorf("%s %s meets %s: %v", suite.Name, s.Name, defect.Name, err)
				}
			}
		}
	}
}

func TestEveryDefectHasAScenarioWithItsStep(t *testing.T) {
	for _, defect := range lab.Defects() {
		engine, topology, err := engines.Find(cmp.Or(defect.Engine, "etcd"), defect.Topology)
		if defect.EngineFile != "" {
			if engine, err = engines.Load("../" + defect.EngineFile); err == nil {
				topology = engine.Topologies[0]
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		suite, _ := Find(cmp.Or(defect.Suite, "lifecycle"))
		scenarios, err := suite.Scenarios(engine, &topology)
		if defect.Scenario != "" {
			scenarios, err = readFolder("regressions", engine, nil)
		}
		shown := slices.ContainsFunc(scenarios, func(s scenario.Scenario) bool {
			return (defect.Suite != "" || s.Name == defect.Scenario) && slices.Contains(stepNames(s), defect.Step)
		})
		if err != nil || !shown {
			t.Errorf("nothing shows %s: %v", defect.Name, err)
		}
	}
}

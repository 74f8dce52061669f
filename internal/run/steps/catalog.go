// Package steps defines the steps that suites and scenarios are made of. Each is a runner.Step: it
// declares what it may disturb, acts through the operator interface or a fault, and proves its effect.
package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

var registry struct {
	sync.Mutex
	steps []runner.Step
}

func init() {
	for _, step := range slices.Concat([]runner.Step{
		create(), connect(), volumeExpansion(), switchover(), verticalScaling(), killOne(), scaleOut(), scaleIn(),
		connectionStress(), forcedFailover(), sentinelScaleOut(), shardScaleOut(), shardScaleIn(), deleteAllPods(),
		stop(), start(), deletePod(), restart(), updatePolicy(), settling(deleteCluster(), false),
		sigkill(), outOfMemory(), podKill(), evictPod(), deletePodTwice(), volumeLoss(), powerLoss(), settling(ioMistake(), true), operatorKill(), operatorDown(),
		takeBackup(), settling(restore(), true), settling(deleteRestoring(), true), reconfigure(), instanceOffline(), instanceOnline(), rebuildInstance(),
		expose(), unexpose(), bench(), settling(deleteProtected(), false), partialUpdate(),
		cancelRequest(), noChangeRequest(), missingPodRequest(), switchoverFromReplica(),
		upgradeEngine(), settling(upgradeOperator(), true), settling(upgradeAddon(), true), upgradeDefinition(),
		query(), execute(), request(), patch(), apply(), assert(), wait(),
	}, timedFaults(), nodeFaults()) {
		Register(step)
	}
}

// Register adds a step. It panics if the name is taken, or is not one that a scenario file can hold.
func Register(step runner.Step) {
	registry.Lock()
	defer registry.Unlock()
	switch {
	case step.Name == "" || step.Name != scenario.CanonicalName(step.Name):
		panic(fmt.Sprintf("the step %q needs a name of lower-case letters, digits and dashes", step.Name))
	case slices.ContainsFunc(registry.steps, func(s runner.Step) bool { return s.Name == step.Name }):
		panic("the step " + step.Name + " is registered twice")
	}
	registry.steps = append(registry.steps, step)
}

func all() []runner.Step {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clip(registry.steps)
}

// Find returns the step that has a name, in any letter case.
func Find(name string) (runner.Step, error) {
	var names []string
	for _, s := range all() {
		if strings.EqualFold(s.Name, name) {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return runner.Step{}, safetext.Unknown("step", name, names)
}

// once is the need of a step that follows another, which has run if done says so.
func once(earlier string, done func(*runner.Model, scenario.Params) bool) func(*runner.Model, scenario.Params) string {
	return func(m *runner.Model, params scenario.Params) string {
		if need := runner.NeedRunning(m); need != "" || done(m, params) {
			return need
		}
		return earlier
	}
}

func skipf(format string, args ...any) error {
	return runner.Skip{Reason: fmt.Sprintf(format, args...)}
}

func proved(holds bool, format string, args ...any) history.Event {
	return history.Event{Proof: &history.Proof{Holds: holds, Text: fmt.Sprintf(format, args...)}}
}

func info(name, summary string, params ...string) scenario.StepInfo {
	return scenario.StepInfo{Name: name, Summary: summary, Params: params}
}

// settling marks a step that cannot let the next one act at once. With alone, it cannot join the one before either.
func settling(step runner.Step, alone bool) runner.Step {
	step.Settles, step.Alone = true, alone
	return step
}

// Named returns steps with default parameters, from their names in any letter case.
func Named(names ...string) ([]scenario.Step, error) {
	var named []scenario.Step
	for _, name := range names {
		found, err := Find(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if len(found.Required) > 0 {
			return nil, fmt.Errorf("the step %s needs its %q, so it can only be in a scenario file", found.Name, found.Required[0])
		}
		named = append(named, scenario.Step{Name: found.Name})
	}
	return named, nil
}

// Catalog returns all that a scenario may name. An engine that is given replaces any of its name.
func Catalog(own ...engines.Engine) scenario.Catalog {
	var catalog scenario.Catalog
	for _, s := range all() {
		catalog.Steps = append(catalog.Steps, s.StepInfo)
	}
	others := slices.DeleteFunc(engines.All(), func(e engines.Engine) bool {
		return slices.ContainsFunc(own, func(o engines.Engine) bool { return o.Name == e.Name })
	})
	for _, engine := range append(others, own...) {
		entry := scenario.EngineInfo{Name: engine.Name}
		for _, topology := range engine.Topologies {
			shape := scenario.TopologyInfo{Name: topology.Name}
			for _, component := range topology.Components {
				shape.Components = append(shape.Components, component.Name)
			}
			entry.Topologies = append(entry.Topologies, shape)
		}
		catalog.Engines = append(catalog.Engines, entry)
	}
	return catalog
}

// takes reports whether a scenario has one of the named steps.
func takes(s scenario.Scenario, names ...string) bool {
	return slices.ContainsFunc(s.Steps, func(planned scenario.Step) bool { return slices.Contains(names, planned.Name) })
}

// Check refuses a scenario that was saved without the secrets that one of its steps needs.
func Check(s scenario.Scenario) error {
	for i, planned := range s.Steps {
		if planned.Params.Custom.LacksSecrets() {
			return fmt.Errorf("scenario %s was saved without the secret values of its step %d, %s; run the original file", s.Name, i+1, planned.Name)
		}
	}
	return nil
}

// Suits reports whether a step exists, and makes sense in a topology.
func Suits(topology engines.Topology, planned scenario.Step) bool {
	found, err := Find(planned.Name)
	return err == nil && found.WhyNot(topology, planned.Params) == ""
}

// Faults lists the names of the steps that inject a fault.
func Faults() []string {
	var names []string
	for _, s := range all() {
		if s.Fault {
			names = append(names, s.Name)
		}
	}
	return names
}

// Wide reports whether a scenario disturbs a node or the operator, and so has to run alone.
func Wide(s scenario.Scenario) bool {
	return slices.ContainsFunc(s.Steps, func(planned scenario.Step) bool {
		found, _ := Find(planned.Name)
		return found.Wide
	})
}

// componentRow is the parameter list of most rows.
func componentRow(r *runner.Runner, p scenario.Params) []history.Param {
	return []history.Param{{Key: "ComponentName", Value: r.Blueprint.Part(p.Component).Name}}
}

// given drops the parameters that have no value.
func given(row ...history.Param) []history.Param {
	return slices.DeleteFunc(row, func(param history.Param) bool { return param.Value == "" })
}

// number is the value of a parameter that counts. It is empty for zero.
func number(n int) string { return strings.TrimLeft(strconv.Itoa(n), "0") }

// withComponent returns the Row of a step that has other parameters besides its component.
func withComponent(others func(scenario.Params) []history.Param) func(*runner.Runner, scenario.Params) []history.Param {
	return func(r *runner.Runner, p scenario.Params) []history.Param {
		return given(append(componentRow(r, p), others(p)...)...)
	}
}

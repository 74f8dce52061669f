package cli

import (
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

// scenarioEntry is one scenario of a suite, on one engine and topology.
type scenarioEntry struct {
	Engine   string        `json:"engine"`
	Topology string        `json:"topology"`
	Suite    string        `json:"suite"`
	Scenario string        `json:"scenario,omitempty"`
	Steps    []plannedStep `json:"steps"`
}

type plannedStep struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Params has the names and values that a scenario file would give.
	Params map[string]any `json:"params,omitempty"`
}

func (e scenarioEntry) rows() [][]string {
	rows := [][]string{{scenarioTitle(e.Engine, e.Topology, e.Suite, e.Scenario)}}
	for _, step := range e.Steps {
		var params []string
		for _, name := range slices.Sorted(maps.Keys(step.Params)) {
			params = append(params, fmt.Sprintf("%s: %v", name, step.Params[name]))
		}
		rows = append(rows, stepEntry{"  " + step.Name, step.Summary, params}.rows()...)
	}
	return rows
}

// scenarioEntries lists what run would do with the same flags, but for every engine by default.
func scenarioEntries(s *selection) (entries []entry, _ error) {
	if len(s.engines) == 0 {
		s.engines = []string{scenario.Every}
	}
	jobs, err := s.jobs()
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		planned, err := plannedSteps(job.Scenario.Steps)
		if err != nil {
			return nil, broken(err)
		}
		entries = append(entries, scenarioEntry{job.Scenario.Engine, job.Scenario.Topology, job.Suite, job.Scenario.Name, planned})
	}
	return entries, nil
}

// plannedSteps takes the parameters from the steps' file form, which alone knows their names.
func plannedSteps(list []scenario.Step) (planned []plannedStep, _ error) {
	list = slices.Clone(scenario.Frame(list))
	for i, step := range list {
		list[i] = scenario.Step{Name: step.Name, Params: step.Params}
	}
	text, err := scenario.Marshal(scenario.Scenario{Steps: list})
	if err != nil {
		return nil, err
	}
	var file struct{ Steps []yaml.Node }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	for i, item := range file.Steps {
		step, err := steps.Find(list[i].Name)
		var params map[string]map[string]any
		if err == nil && item.Kind == yaml.MappingNode {
			err = item.Decode(&params)
		}
		if err != nil {
			return nil, err
		}
		planned = append(planned, plannedStep{step.Name, step.Summary, params[step.Name]})
	}
	return planned, nil
}

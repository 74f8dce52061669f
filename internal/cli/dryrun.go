package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/safetext"
)

// printJobs shows the scenarios and steps that a run would take.
func printJobs(out io.Writer, jobs []launch.Job) error {
	var text strings.Builder
	total := 0
	for _, job := range jobs {
		s := job.Scenario
		title := scenarioTitle(s.Engine, s.Topology, job.Suite, s.Name)
		if s.Shape.ServiceVersion != "" {
			title += "@" + s.Shape.ServiceVersion
		}
		fmt.Fprintln(&text, title)
		if s.Manifest != nil {
			for _, note := range s.Manifest.Notes {
				fmt.Fprintf(&text, "  note: %s\n", note)
			}
		}
		for _, step := range s.Steps {
			fmt.Fprintf(&text, "  - %s\n", strings.TrimSpace(step.Name+" "+step.Params.Component))
		}
		total += len(s.Steps)
	}
	fmt.Fprintf(&text, "%s with %s would run.\n", findings.Count(len(jobs), "scenario"), findings.Count(total, "step"))
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(out, safetext.Defuse(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

// scenarioTitle names a scenario as reports do. A suite's only scenario may have no name.
func scenarioTitle(engine, topology, suite, name string) string {
	return strings.TrimSuffix(strings.Join([]string{engine, topology, suite, name}, "/"), "/")
}

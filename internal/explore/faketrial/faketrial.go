// Package faketrial stands in for a cluster in the tests of exploring and shrinking.
package faketrial

import (
	"slices"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/explore/schedule"
	"github.com/shakedown/shakedown/scenario"
)

// Bug gets the labels of the steps so far, and returns the check that the last one raises, or "".
type Bug func(taken []string) checks.Check

// Run judges a scenario as a run with --fail-fast would.
func (bug Bug) Run(s scenario.Scenario) findings.Trial {
	trial := findings.Trial{Scenario: s}
	var taken []string
	stopped := false
	for _, step := range s.Steps {
		verdict := checks.Verdict{Row: history.Row{Name: step.Name}, Status: checks.Passed}
		taken = append(taken, schedule.Label(step))
		if stopped {
			verdict.Status = checks.Skipped
		} else if check := bug(taken); check != "" {
			stopped, verdict.Status, verdict.Undecided = true, checks.Failed, check == checks.Inconclusive
			verdict.Findings = []checks.Finding{{Check: check, Severity: checks.Error}}
		}
		trial.Result.Steps = append(trial.Result.Steps, verdict)
	}
	return trial
}

// InARow is a bug that shows when the steps directly follow each other.
func InARow(check checks.Check, labels ...string) Bug {
	return func(taken []string) checks.Check {
		if slices.Equal(taken[max(0, len(taken)-len(labels)):], labels) {
			return check
		}
		return ""
	}
}

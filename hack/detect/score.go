package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/reports"
)

// catch is how a run dealt with its defect.
type catch struct {
	// step is the first that failed, and errors are its checks.
	step    string
	errors  []string
	seconds float64
	// blamed means that it is the defect's step, and caught that it also has the defect's checks and cause.
	blamed, caught bool
}

// stepsIn returns the steps of a report that have one of the states.
func stepsIn(report *reports.Report, states ...checks.Status) []reports.Step {
	var steps []reports.Step
	for _, run := range report.Runs {
		steps = append(steps, run.Steps...)
	}
	return slices.DeleteFunc(steps, func(step reports.Step) bool { return !slices.Contains(states, step.Status) })
}

func score(defect lab.Defect, report *reports.Report) catch {
	failed := stepsIn(report, checks.Failed)
	if len(failed) == 0 {
		return catch{}
	}
	first := failed[0]
	result := catch{step: first.Name, seconds: first.Seconds, blamed: first.Name == defect.Step && !first.Unprepared}
	for _, finding := range first.Findings {
		if finding.Severity == checks.Error && !slices.Contains(result.errors, string(finding.Check)) {
			result.errors = append(result.errors, string(finding.Check))
		}
	}
	named := 0
	for _, check := range defect.Checks {
		if slices.Contains(result.errors, string(check)) {
			named++
		}
	}
	explained := defect.Cause == "" || slices.ContainsFunc(first.Findings[:min(1, len(first.Findings))], func(f reports.Finding) bool {
		return f.Cause != nil && strings.Contains(f.Cause.Line, defect.Cause)
	})
	result.caught = result.blamed && explained && (named == len(defect.Checks) || defect.AnyCheck && named > 0)
	return result
}

// printScore returns an error unless every defect was caught and no healthy step failed.
func printScore(out io.Writer, planted, healthy []*trial) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "defect\tcaught\tright step\tfirst to fail\tseconds\terrors")
	caught, blamed := 0, 0
	yes := map[bool]string{true: "yes", false: "NO"}
	for _, t := range planted {
		c := score(*t.defect, t.report)
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.0f\t%s\n", t.name, yes[c.caught], yes[c.blamed], cmp.Or(c.step, "-"), c.seconds, strings.Join(c.errors, ", "))
		if c.caught {
			caught++
		}
		if c.blamed {
			blamed++
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	steps, alarms := 0, 0
	for _, t := range healthy {
		steps += len(stepsIn(t.report, checks.Passed, checks.Failed))
		for _, step := range stepsIn(t.report, checks.Failed) {
			alarms++
			_, _ = fmt.Fprintf(out, "false alarm in %s: %s: %s\n", t.name, step.Name, step.Reason)
		}
	}
	_, _ = fmt.Fprintf(out, "\ncaught: %d of %d; blamed on the right step: %d of %d\n", caught, len(planted), blamed, len(planted))
	_, _ = fmt.Fprintf(out, "false alarms: %d in %d steps of %d healthy runs (%.4f per step)\n", alarms, steps, len(healthy), float64(alarms)/float64(max(1, steps)))
	if caught < len(planted) || alarms > 0 {
		return errors.New("a defect was missed, or a healthy step failed")
	}
	return nil
}

// Package reportcli has the commands that work on finished runs and need no cluster.
package reportcli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

const (
	statusFailed = 1
	statusBroken = 3
)

// Commands returns compare, merge, trend, summary and upload.
func Commands() []*cobra.Command {
	return []*cobra.Command{compareCommand(), mergeCommand(), trendCommand(), summaryCommand(), uploadCommand()}
}

// Exit is an error with its exit status. Any other error of a command means bad usage or input.
type Exit struct {
	Status int
	// Cause is nil if the report has already said it all.
	Cause error
}

// ExitCode returns the status.
func (e Exit) ExitCode() int { return e.Status }

func (e Exit) Error() string {
	if e.Cause == nil {
		return ""
	}
	return e.Cause.Error()
}

// load reads a run's report. A run that was killed before it wrote one is judged now.
func load(path string) (*reports.Report, error) {
	report, err := reports.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return reports.Build(path)
	}
	return report, err
}

// row is a step with the run that it belongs to.
type row struct {
	run string
	reports.Step
}

func (r row) title() string { return r.run + " " + r.ID }

// tally sorts a report's steps by status.
type tally struct {
	passed, skipped, failed []row
}

func count(report *reports.Report) tally {
	var t tally
	for _, run := range report.Runs {
		for _, step := range run.Steps {
			switch r := (row{run.ID, step}); step.Status {
			case checks.Passed:
				t.passed = append(t.passed, r)
			case checks.Skipped:
				t.skipped = append(t.skipped, r)
			default:
				t.failed = append(t.failed, r)
			}
		}
	}
	return t
}

func (t tally) String() string {
	return fmt.Sprintf("%d failed, %d passed, %d skipped", len(t.failed), len(t.passed), len(t.skipped))
}

// setting says in a line what a report was run against.
func setting(report *reports.Report) string {
	var facts []string
	for _, fact := range [][2]string{{cmp.Or(report.Operator, "KubeBlocks"), report.OperatorVersion}, {"source", report.Source}, {"defect", report.Defect}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	return safetext.Line(strings.Join(append(facts, fmt.Sprint("seed ", report.Seed)), ", "))
}

// escaped keeps recorded text from being taken for markup, in a paragraph or a table.
func escaped(text string) string { return safetext.Markdown(safetext.Line(text)) }

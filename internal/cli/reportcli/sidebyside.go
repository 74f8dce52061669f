package reportcli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

// operatorPairs returns the scenario runs that differ only in their operator. Two reports that have
// a run in common are an old and a new one, and have no pairs.
func operatorPairs(left, right *reports.Report) [][2]reports.Run {
	inBoth := func(run reports.Run) bool {
		_, found := findRun(right, run)
		return found
	}
	if left != right && slices.ContainsFunc(left.Runs, inBoth) {
		return nil
	}
	var pairs [][2]reports.Run
	for _, a := range left.Runs {
		for _, b := range right.Runs {
			alike := a.Engine == b.Engine && a.Topology == b.Topology && a.Suite == b.Suite && a.Scenario == b.Scenario
			if alike && (a.Operator < b.Operator || left != right) {
				pairs = append(pairs, [2]reports.Run{a, b})
			}
		}
	}
	return pairs
}

// sideBySide returns a table for each pair, with a row for each step of either run.
func sideBySide(pairs [][2]reports.Run, markdown bool) string {
	var out strings.Builder
	for _, pair := range pairs {
		a, b := pair[0], pair[1]
		title := fmt.Sprintf("%s: %s / %s", strings.TrimPrefix(a.ID, a.Operator+"/"), cmp.Or(a.Operator, engines.KubeBlocks), cmp.Or(b.Operator, engines.KubeBlocks))
		rows := [][]string{{"Step", "Result", "Outage (s)", "New primary (s)", "Writes lost"}}
		var listed []string
		for _, step := range slices.Concat(a.Steps, b.Steps) {
			if slices.Contains(listed, step.ID) {
				continue
			}
			listed = append(listed, step.ID)
			cells, others := figuresOf(a, step.ID), figuresOf(b, step.ID)
			for i := range cells {
				cells[i] += " / " + others[i]
			}
			rows = append(rows, append([]string{safetext.Line(step.ID)}, cells[:]...))
		}
		if markdown {
			fmt.Fprintf(&out, "## %s\n\n| %s |\n|---|---|---|---|---|\n", escaped(title), strings.Join(rows[0], " | "))
			for _, cells := range rows[1:] {
				fmt.Fprintf(&out, "| %s | %s |\n", escaped(cells[0]), strings.Join(cells[1:], " | "))
			}
		} else {
			fmt.Fprintln(&out, safetext.Line(title))
			table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
			for _, cells := range rows {
				_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
			}
			_ = table.Flush()
		}
		out.WriteString("\n")
	}
	return out.String() + "Each cell has the first operator's value, and then the second's. A dash means that there is none.\n"
}

// figuresOf returns a step's result, its outage, its time to a new primary and its lost writes.
func figuresOf(run reports.Run, id string) [4]string {
	cells := [4]string{"-", "-", "-", "-"}
	step, found := findStep(run, id)
	if found {
		cells[0] = string(step.Status)
	}
	if !found || step.Status == checks.Skipped && step.KnownFailure == "" {
		return cells
	}
	if !endsService(step) {
		cells[1] = fmt.Sprintf("%.1f", step.OutageSeconds)
	}
	if step.PrimaryMoved {
		cells[2] = fmt.Sprintf("%.1f", step.ElectionSeconds)
	}
	cells[3] = fmt.Sprint(step.Writes.Lost)
	return cells
}

// endsService reports whether a step ends the service on purpose. Its outage is only the rest of its duration.
func endsService(step reports.Step) bool { return step.Name == "delete" || step.Name == "stop" }

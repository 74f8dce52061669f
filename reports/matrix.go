package reports

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
)

// The longest texts in a row. report.json has them whole.
const (
	nameLimit    = 120
	proofLimit   = 500
	reasonLimit  = 700
	warningLimit = 200
)

const endOfMatrix = "[END]"

var colors = map[checks.Status]string{checks.Passed: "\x1b[32m", checks.Failed: "\x1b[31m", checks.Skipped: "\x1b[33m"}

// Matrix prints one table for each run, in the format of the bash harness.
func (r *Report) Matrix(w io.Writer, color bool) error {
	_, err := io.WriteString(w, r.matrix(color))
	return err
}

func (r *Report) matrix(color bool) string {
	var tables []string
	for _, run := range r.Runs {
		tables = append(tables, strings.Join(append(run.preamble(), run.records(color)...), "\n")+"\n")
	}
	var standIns string
	for _, s := range r.StandIns {
		standIns += fmt.Sprintf("Stand-in for %s: %s. Untested: %s.\n", field(s.Image, nameLimit), sentence(s.Holds), sentence(s.Untested))
	}
	if standIns != "" {
		tables = append(tables, standIns)
	}
	return strings.Join(tables, "\n")
}

// sentence makes text safe for the matrix, and leaves the full stop to the caller.
func sentence(text string) string { return strings.TrimSuffix(field(text, proofLimit), ".") }

// OneLine returns the matrix as the bash harness's test-result-report-output.log has it: "##"
// between records and "#" for each space.
func (r *Report) OneLine() string {
	var records []string
	for _, run := range r.Runs {
		records = append(records, run.records(false)...)
	}
	return strings.ReplaceAll(strings.Join(records, "##"), " ", "#")
}

func (run Run) preamble() []string {
	var lines []string
	if run.Scenario != "" {
		lines = append(lines, "Test Scenario: "+field(run.Scenario, nameLimit))
	}
	if run.Description != "" {
		lines = append(lines, "Test Description: "+field(run.Description, reasonLimit))
	}
	if run.Operator != "" {
		lines = append(lines, "Test Operator: "+field(run.Operator, nameLimit))
	}
	if run.Engine != "" {
		lines = append(lines, "Test Engine: "+field(run.Engine, nameLimit))
	}
	if run.TestType != 0 {
		lines = append(lines, fmt.Sprint("Test Type: ", run.TestType))
	}
	return lines
}

func (run Run) records(color bool) []string {
	var records []string
	if run.Engine != "" {
		dashes := strings.Repeat("-", 38)
		title := field(cmp.Or(run.Title, run.Engine)+" "+run.ServiceVersion, nameLimit)
		records = append(records, fmt.Sprintf("%s%s (Topology = %s Replicas %d) Test Result%[1]s",
			dashes, cmp.Or(title, "Unknown"), cmp.Or(field(run.Topology, nameLimit), "default"), run.Replicas))
	}
	for _, step := range run.Steps {
		row := run.row(step)
		if color {
			row = colors[step.Status] + row + "\x1b[0m"
		}
		records = append(records, row)
	}
	return append(records, endOfMatrix)
}

func (run Run) row(step Step) string {
	var pairs []string
	for _, p := range step.Params {
		pairs = append(pairs, field(p.Key, nameLimit)+"="+field(p.Value, nameLimit))
	}
	params := strings.Join(pairs, ";")
	if params == "" {
		params = "-"
	} else if step.Operation == "Create" {
		// Readers take the version up to the next semicolon.
		params += ";"
	}
	return fmt.Sprintf("[%s]|[%s]|[%s]|[Description=%s]", step.Status, field(step.Operation, nameLimit), params, run.describe(step))
}

func (run Run) describe(step Step) string {
	reason := field(step.Reason, reasonLimit)
	details := []string{reason}
	if link := field(step.KnownFailure, proofLimit); step.Status != checks.Failed && !strings.Contains(reason, link) {
		details = append(details, "Listed as a known failure: "+link)
	}
	if step.Status == checks.Passed {
		details = append([]string{field(step.Proof, proofLimit), run.caveat(), warnings(step)}, details...)
	}
	text, separator := field(step.Description, proofLimit), ": "
	for _, detail := range slices.DeleteFunc(details, func(detail string) bool { return detail == "" }) {
		if strings.HasSuffix(text, ".") {
			text += " "
		} else if text != "" {
			text += separator
		}
		text, separator = text+detail, ". "
	}
	return text
}

// caveat is what a passed row must admit.
func (run Run) caveat() string {
	if run.Unverified {
		return "Data was not verified"
	}
	return ""
}

func warnings(step Step) string {
	found := slices.DeleteFunc(slices.Clone(step.Findings), func(f Finding) bool { return f.Severity != checks.Warning })
	if len(found) == 0 {
		return ""
	}
	first := field(fmt.Sprintf("%s: %s", found[0].Check, found[0].Message), warningLimit)
	if len(found) > 1 {
		return fmt.Sprintf("%d warnings, the first %s", len(found), first)
	}
	return "Warning " + first
}

var (
	stateWord = regexp.MustCompile(`PASSED|FAILED|SKIPPED|WARNING`)
	// Readers know a header by its runs of dashes, or by "Result--".
	headerDashes = regexp.MustCompile(`(Result-|--)-+`)

	// The one-line form splits on # and |, and its reader evaluates it in a shell, within
	// double quotes and with globbing on.
	unsafeInField = strings.NewReplacer(
		`\"`, "'", `"`, "'", "`", "'", `\`, "/", "|", "/", ";", ",", "[", "(", "]", ")",
		"*", "x", "#", " ", "$", " ", "?", " ",
	)
)

// field makes text safe to print inside the matrix, in at most limit characters.
func field(text string, limit int) string {
	text = strings.Join(strings.Fields(unsafeInField.Replace(safetext.Printable(text))), " ")
	return shorten(stateWord.ReplaceAllStringFunc(headerDashes.ReplaceAllString(text, "$1"), strings.ToLower), limit)
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return strings.TrimSpace(string(runes[:limit-3])) + "..."
	}
	return text
}

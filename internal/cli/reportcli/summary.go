package reportcli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

// GitHub drops a summary above 1 MiB.
const (
	summaryFailures = 100
	summaryBytes    = 900 << 10
)

func summaryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "summary DIR",
		Short: "Write a run's job summary and annotations for GitHub Actions",
		Long: "Summary prints a run as Markdown. Where GITHUB_STEP_SUMMARY is set, it appends the Markdown to that\n" +
			"file instead, and prints an annotation for each failure.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			report, err := load(args[0])
			if err != nil {
				return err
			}
			if path := os.Getenv("GITHUB_STEP_SUMMARY"); path == "" {
				_, err = io.WriteString(command.OutOrStdout(), summary(report))
			} else {
				_, err = io.WriteString(command.OutOrStdout(), annotations(report))
				err = errors.Join(err, appendFile(path, summary(report)))
			}
			if err != nil {
				return Exit{statusBroken, err}
			}
			return nil
		},
	}
}

func appendFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func summary(report *reports.Report) string {
	var out strings.Builder
	t := count(report)
	fmt.Fprintf(&out, "## Shakedown: %s\n\n%s\n", t, escaped(setting(report)))
	if len(t.failed) > 0 {
		out.WriteString("\n| Run | Failed step | Why |\n|---|---|---|\n")
	}
	for _, r := range t.failed[:min(len(t.failed), summaryFailures)] {
		fmt.Fprintf(&out, "| %s | **%s** | %s |\n", escaped(r.run), escaped(r.ID), escaped(r.Reason))
	}
	if len(report.StandIns) > 0 {
		out.WriteString("\n| Stand-in for | What ran | Untested |\n|---|---|---|\n")
	}
	for _, s := range report.StandIns {
		fmt.Fprintf(&out, "| %s | %s | %s |\n", escaped(s.Image), escaped(s.Holds), escaped(s.Untested))
	}
	for _, run := range report.Runs {
		table := runSummary(run)
		if out.Len()+len(table) > summaryBytes {
			out.WriteString("\nThe other runs are in report.html.\n")
			break
		}
		out.WriteString(table)
	}
	return out.String()
}

func runSummary(run reports.Run) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n<details><summary>\n\n%s: %s\n\n</summary>\n\n", escaped(run.ID), count(&reports.Report{Runs: []reports.Run{run}}))
	if run.Unverified {
		out.WriteString("Data was not verified.\n\n")
	}
	out.WriteString("| Result | Step | Time | Outage | Lost | What was seen |\n|---|---|--:|--:|--:|---|\n")
	for _, step := range run.Steps {
		seen := step.Reason
		if step.Status == checks.Passed {
			seen = union(step.Proof, step.Reason)
			for _, f := range step.Findings {
				seen = union(seen, fmt.Sprintf("%s %s", f.Severity, f.Check))
			}
		}
		fmt.Fprintf(&out, "| %s | %s | %.1f s | %.1f s | %d | %s |\n", step.Status, escaped(step.ID), step.Seconds, step.OutageSeconds, step.Writes.Lost, escaped(seen))
	}
	if len(run.Command) > 0 {
		// An indented block has no fence that its content could close.
		fmt.Fprintf(&out, "\nTo repeat it, run this in the run's folder:\n\n    %s\n", safetext.Defuse(shellescape.QuoteCommand(run.Command)))
	}
	out.WriteString("\n</details>\n")
	return out.String()
}

// Line breaks need no escape here, because safetext.Line has removed them.
var (
	annotationText  = strings.NewReplacer("%", "%25")
	annotationTitle = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

func annotations(report *reports.Report) string {
	var out strings.Builder
	annotate := func(level string, r row, text string) {
		fmt.Fprintf(&out, "::%s title=%s::%s\n", level, annotationTitle.Replace(safetext.Line(r.title())), annotationText.Replace(safetext.Line(text)))
	}
	t := count(report)
	for _, r := range t.failed {
		annotate("error", r, r.Reason)
	}
	for _, r := range t.passed {
		if r.Fixed {
			annotate("notice", r, "This known failure now passes: "+r.KnownFailure)
		}
	}
	return out.String()
}

package reportcli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
)

func mergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "merge OUT DIR...",
		Short: "Join runs from separate jobs into one",
		Long: "Merge copies the runs in each DIR into the new folder OUT, writes its reports and prints its matrix.\n" +
			"A DIR that is missing, has no report or cannot be read counts as failed. The exit status is that of run.",
		Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkMerge(args[0], args[1:]); err != nil {
				return err
			}
			report, err := merge(args[0], args[1:])
			if err != nil {
				unprinted := Refusal("Merge", err.Error()).Matrix(command.OutOrStdout(), false)
				return Exit{statusBroken, errors.Join(err, unprinted)}
			}
			if err := report.Matrix(command.OutOrStdout(), false); err != nil {
				return Exit{statusBroken, err}
			}
			if status := report.ExitCode(); status != 0 {
				return Exit{status, errors.New(count(report).String())}
			}
			return nil
		},
	}
}

func checkMerge(out string, dirs []string) error {
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; the first argument is a new folder for the result", out)
	}
	var seen []string
	for _, dir := range append([]string{out}, dirs...) {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		if slices.Contains(seen, absolute) {
			return fmt.Errorf("%s is given twice", dir)
		}
		seen = append(seen, absolute)
		if inner, err := filepath.Rel(absolute, seen[0]); err == nil && inner != "." && filepath.IsLocal(inner) {
			return fmt.Errorf("%s is inside %s, which is to be merged", out, dir)
		}
	}
	return nil
}

func merge(out string, dirs []string) (*reports.Report, error) {
	var merged reports.Manifest
	var operators string
	for _, dir := range dirs {
		job := readJob(dir)
		if !job.Started.IsZero() && (merged.Started.IsZero() || job.Started.Before(merged.Started)) {
			merged.Started, merged.Seed = job.Started, job.Seed
		}
		operators = union(operators, cmp.Or(job.Operator, engines.KubeBlocks))
		merged.Source, merged.OperatorVersion = union(merged.Source, job.Source), union(merged.OperatorVersion, job.OperatorVersion)
		merged.Harness, merged.Defect = union(merged.Harness, job.Harness), union(merged.Defect, job.Defect)
		if operators != engines.KubeBlocks {
			merged.Operator = operators
		}
		merged.PreviousVersion = union(merged.PreviousVersion, job.PreviousVersion)
		merged.Charts, merged.StandIns = appendNew(merged.Charts, job.Charts), appendNew(merged.StandIns, job.StandIns)
		for i, share := range job.Shares {
			from := filepath.Join(dir, share.Dir)
			_, err := os.Stat(filepath.Join(from, history.FileName))
			// A job's problem must not spread to the other jobs' shares.
			if err != nil || i == len(job.Shares)-1 {
				share.Problem = strings.Trim(share.Problem+"; "+job.Problem, "; ")
			}
			_, err = os.Stat(from)
			present := err == nil && share.Dir != ""
			share.Dir = fmt.Sprintf("%d-%s", len(merged.Shares)+1, filepath.Base(from))
			if present {
				if err := os.CopyFS(filepath.Join(out, share.Dir), os.DirFS(from)); err != nil {
					return nil, fmt.Errorf("copying %s: %w", from, err)
				}
			}
			merged.Shares = append(merged.Shares, share)
		}
	}
	if err := reports.WriteManifest(out, merged); err != nil {
		return nil, err
	}
	report, err := reports.Build(out)
	if err != nil {
		return nil, err
	}
	return report, report.Write(out)
}

// readJob turns whatever is wrong with a job's folder into a problem of a share, so that the
// other jobs still get their report. A share with no Dir has nothing to copy.
func readJob(dir string) reports.Manifest {
	job, err := reports.ReadManifest(dir)
	if err == nil {
		_, err = reports.Build(dir)
	}
	if err != nil {
		job.Problem = fmt.Sprintf("the job in %s left no usable report: %v", dir, err)
		for i := range job.Shares {
			job.Shares[i].Dir = ""
		}
	} else if _, err := reports.Read(dir); err != nil {
		job.Problem = strings.Trim(fmt.Sprintf("%s; the job in %s left no report", job.Problem, dir), "; ")
	}
	if len(job.Shares) == 0 {
		job.Shares = []reports.Share{{Suite: filepath.Base(dir)}}
	}
	return job
}

// appendNew appends the items that a list does not have yet.
func appendNew[T comparable](list, items []T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// union adds a value to a comma-separated list of the different ones.
func union(list, value string) string {
	if value == "" || slices.Contains(strings.Split(list, ", "), value) {
		return list
	}
	return strings.TrimPrefix(list+", "+value, ", ")
}

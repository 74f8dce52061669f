package reportcli

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

const (
	trendName = "trend.html"
	trendRuns = 30
	// One change of result is a regression or a fix. A second one means it came back.
	flakyFlips = 2
)

//go:embed trend.html
var trendTemplate string

func trendCommand() *cobra.Command {
	var last int
	command := &cobra.Command{
		Use:   "trend FOLDER",
		Short: "Write a page with each step's trend over a folder of runs",
		Long:  "Trend reads the runs under FOLDER, writes FOLDER/" + trendName + " and prints the steps that are flaky.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if last < 1 {
				return fmt.Errorf("--last must be at least 1, not %d", last)
			}
			t, err := readTrend(args[0], last, command.ErrOrStderr())
			if err != nil {
				return err
			}
			file, err := t.write(args[0])
			if err != nil {
				return Exit{statusBroken, err}
			}
			for _, s := range t.Flaky() {
				fmt.Fprintf(command.OutOrStdout(), "Flaky: %s failed in %d of %d runs\n", safetext.Line(s.Run+" "+s.Step), s.Failures, s.Decided)
			}
			fmt.Fprintln(command.OutOrStdout(), file)
			return nil
		},
	}
	command.Flags().IntVar(&last, "last", trendRuns, "how many of the latest runs to show")
	return command
}

// trend is the steps of several reports, oldest first.
type trend struct {
	Reports []savedReport
	Groups  []*trendGroup
}

type savedReport struct {
	*reports.Report
	// dir is relative to the page.
	dir string
}

// Link leads to the report's page.
func (r savedReport) Link() string { return r.link("") }

func (r savedReport) link(fragment string) string {
	return (&url.URL{Path: "./" + path.Join(r.dir, "report.html"), Fragment: fragment}).String()
}

// Date gives the start of the run in a layout of package time.
func (r savedReport) Date(layout string) string {
	if r.Started.IsZero() {
		return "no date"
	}
	return r.Started.UTC().Format(layout)
}

// Results counts the report's steps by status.
func (r savedReport) Results() string {
	t := count(r.Report)
	all := len(t.skipped)
	if t.skipped = slices.DeleteFunc(t.skipped, func(r row) bool { return knownFailure(r.Step) }); len(t.skipped) < all {
		return fmt.Sprintf("%s, %d known to fail", t, all-len(t.skipped))
	}
	return t.String()
}

// trendGroup is one engine, topology and suite.
type trendGroup struct {
	ID     string
	Series []*series
	// Operator and Database have a version for each report, or "" if the report lacks the group.
	Operator, Database versions
}

type versions []string

// Changes leaves out each version that is the same as the one before it.
func (v versions) Changes() []string {
	changes, last := make([]string, len(v)), ""
	for i, version := range v {
		if version != "" && version != last {
			changes[i], last = version, version
		}
	}
	return changes
}

// series is one step through the reports.
type series struct {
	Run, Step string
	// Points has one entry for each report.
	Points []point
	// These leave out skips, rows with no verdict, and runs with a defect put in on purpose.
	Decided, Failures, Flips int
	last                     checks.Status
}

type point struct {
	// Step is nil if the report lacks it.
	*reports.Step
	Link, Hint string
}

// Known reports whether the step failed in a way that was expected.
func (p point) Known() bool { return knownFailure(*p.Step) }

// readTrend loads only the latest runs under a folder. An earlier one takes the place of one that is damaged.
func readTrend(folder string, last int, warnings io.Writer) (*trend, error) {
	runs, err := findRuns(folder)
	if err != nil {
		return nil, err
	}
	var t trend
	for _, run := range slices.Backward(runs) {
		if len(t.Reports) == last {
			break
		}
		if report, err := load(filepath.Join(folder, run.dir)); err != nil {
			fmt.Fprintf(warnings, "Left out of the trend: %s\n", safetext.Line(err.Error()))
		} else {
			t.Reports = append(t.Reports, savedReport{report, run.dir})
		}
	}
	if len(t.Reports) == 0 {
		return nil, fmt.Errorf("%s holds no runs", folder)
	}
	slices.Reverse(t.Reports)
	t.collect()
	return &t, nil
}

type datedRun struct {
	dir     string
	started time.Time
}

// findRuns lists the runs under a folder, oldest first.
func findRuns(folder string) ([]datedRun, error) {
	if _, err := os.Stat(folder); err != nil {
		return nil, err
	}
	var runs []datedRun
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		dir := filepath.Join(folder, name)
		if !exists(filepath.Join(dir, "report.json")) && !exists(filepath.Join(dir, "run.json")) {
			return nil
		}
		runs = append(runs, datedRun{name, startOf(dir)})
		if name == "." {
			return nil
		}
		return fs.SkipDir
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", folder, err)
	}
	slices.SortStableFunc(runs, func(a, b datedRun) int { return a.started.Compare(b.started) })
	return runs, nil
}

// startOf reads a run's start from its small run.json, or else from its report. If neither can be
// read, the run is dated now, so that it is tried and its damage is reported.
func startOf(dir string) time.Time {
	if manifest, err := reports.ReadManifest(dir); err == nil {
		return manifest.Started
	}
	if report, err := reports.Read(dir); err == nil {
		return report.Started
	}
	return time.Now()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (t *trend) collect() {
	groups, all := map[string]*trendGroup{}, map[[2]string]*series{}
	// Going backwards lists steps in the latest run's order.
	for i, report := range slices.Backward(t.Reports) {
		for r, run := range report.Runs {
			if groups[run.ID] == nil {
				groups[run.ID] = &trendGroup{ID: run.ID, Operator: make(versions, len(t.Reports)), Database: make(versions, len(t.Reports))}
				t.Groups = append(t.Groups, groups[run.ID])
			}
			groups[run.ID].Operator[i], groups[run.ID].Database[i] = report.OperatorVersion, run.ServiceVersion
			for n, step := range run.Steps {
				key := [2]string{run.ID, step.ID}
				if all[key] == nil {
					all[key] = &series{Run: run.ID, Step: step.ID, Points: make([]point, len(t.Reports))}
					groups[run.ID].Series = append(groups[run.ID].Series, all[key])
				}
				status := string(step.Status)
				if knownFailure(step) {
					status = "KNOWN FAILURE"
				}
				hint := fmt.Sprintf("%s, %s (%s)\n%s in %.1f s, outage %.1f s\n%.200s",
					report.Date(time.DateOnly), report.dir, setting(report.Report), status, step.Seconds, step.OutageSeconds, step.Reason)
				all[key].Points[i] = point{&step, report.link(fmt.Sprintf("run%d-step%d", r+1, n+1)), strings.TrimSpace(hint)}
				if report.Defect == "" {
					all[key].tally(step)
				}
			}
		}
	}
}

func (s *series) tally(step reports.Step) {
	if step.Status == checks.Skipped || step.Undecided {
		return
	}
	s.Decided++
	if step.Status == checks.Failed {
		s.Failures++
	}
	if s.last != "" && s.last != step.Status {
		s.Flips++
	}
	s.last = step.Status
}

func (s *series) Flaky() bool { return s.Flips >= flakyFlips }

// Flaky lists the flaky steps, the worst first.
func (t *trend) Flaky() []*series {
	var flaky []*series
	for _, group := range t.Groups {
		for _, s := range group.Series {
			if s.Flaky() {
				flaky = append(flaky, s)
			}
		}
	}
	slices.SortStableFunc(flaky, func(a, b *series) int { return cmp.Compare(b.Flips, a.Flips) })
	return flaky
}

// spark is a bar for each report in which the step ran.
type spark struct {
	Path         string
	Width        int
	Latest, Peak float64
}

func (s *series) Duration() spark { return s.spark(func(p point) float64 { return p.Seconds }) }
func (s *series) Outage() spark   { return s.spark(func(p point) float64 { return p.OutageSeconds }) }

func (s *series) spark(of func(point) float64) spark {
	out := spark{Width: 5 * len(s.Points)}
	for _, p := range s.Points {
		if p.Step != nil && p.Seconds > 0 {
			out.Latest, out.Peak = of(p), max(out.Peak, of(p))
		}
	}
	for i, p := range s.Points {
		if p.Step != nil && p.Seconds > 0 {
			out.Path += fmt.Sprintf("M%d 18v-%.1fh4V18z", 5*i, 1+17*of(p)/max(out.Peak, 1))
		}
	}
	return out
}

func (t *trend) write(folder string) (string, error) {
	var page bytes.Buffer
	if err := template.Must(template.New(trendName).Parse(trendTemplate)).Execute(&page, t); err != nil {
		return "", err
	}
	file := filepath.Join(folder, trendName)
	return file, os.WriteFile(file, page.Bytes(), 0o644)
}

package reports

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
)

// The names of the rows that no plan has.
const (
	harnessStep = "harness"
	cleanupStep = "cleanup"
)

// Build judges every history in a run's folder. Whatever went wrong, in a step or outside one,
// becomes a failed row. It is an error if run.json cannot be read, or if all histories are damaged.
func Build(dir string) (*Report, error) {
	m, err := ReadManifest(dir)
	if err != nil {
		return nil, err
	}
	return m.Build(dir)
}

// Build is like the function Build, for a manifest that need not have been saved.
func (m Manifest) Build(dir string) (*Report, error) { return m.build(dir, checks.JudgeFile) }

// build makes the report from the results that judge gives for the histories.
func (m Manifest) build(dir string, judge func(file string) (checks.Result, error)) (*Report, error) {
	m.Shares = slices.Clone(m.Shares)
	results := make([]*checks.Result, len(m.Shares))
	var damage []error
	for i, share := range m.Shares {
		name := filepath.Join(share.Dir, history.FileName)
		file := filepath.Join(dir, name)
		if absent(file) {
			continue
		}
		result, err := judge(file)
		if err != nil {
			// The report must not depend on where its folder is.
			m.Shares[i].Problem = joinProblems([]string{share.Problem, strings.ReplaceAll(err.Error(), file, name)})
			damage = append(damage, err)
		}
		if result.Run.Version != 0 {
			results[i] = &result
		}
	}
	r := assemble(m, results)
	if len(damage) > 0 && len(damage) == len(m.Shares) && r.ExitCode() != 1 {
		return nil, errors.Join(damage...)
	}
	r.dir = dir
	return r, nil
}

// absent reports whether a history is missing or empty.
func absent(file string) bool {
	info, err := os.Stat(file)
	return errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0
}

// assemble takes one result for each share: nil if it left no history.
func assemble(m Manifest, results []*checks.Result) *Report {
	r := &Report{
		Version: formatVersion, Seed: m.Seed, Source: m.Source, Operator: m.Operator, OperatorVersion: m.OperatorVersion, PreviousVersion: m.PreviousVersion,
		Harness: m.Harness, Started: m.Started.UTC(), Defect: m.Defect, Charts: m.Charts, StandIns: m.StandIns, Problem: m.Problem,
	}
	unfinished := func(result *checks.Result) bool { return result == nil || result.CutShort != "" }
	for i, share := range m.Shares {
		// The run's own problem explains the shares that it stopped. If it stopped none, it
		// still needs a row, and the end of the matrix is where it happened.
		problems := []string{share.Problem}
		if unfinished(results[i]) || i == len(results)-1 && !slices.ContainsFunc(results, unfinished) {
			problems = append(problems, m.Problem)
		}
		r.Runs = append(r.Runs, newRun(share, results[i], problems))
	}
	if len(r.Runs) == 0 {
		r.Runs = []Run{{Steps: []Step{harnessRow(cmp.Or(m.Problem, "nothing was run"))}}}
	}
	r.identify()
	return r
}

func newRun(share Share, result *checks.Result, problems []string) Run {
	run := Run{Operator: share.Operator, Engine: share.Engine, Topology: share.Topology, Suite: share.Suite, Scenario: share.Scenario, Command: share.Command}
	if result == nil {
		run.Steps = []Step{harnessRow(cmp.Or(joinProblems(problems), "the share left no history"))}
		return run
	}
	plan, dir := result.Run, filepath.ToSlash(share.Dir)
	run.Engine, run.Topology = cmp.Or(plan.Engine, run.Engine), cmp.Or(plan.Topology, run.Topology)
	run.Title, run.TestType, run.ServiceVersion, run.Replicas = plan.Title, plan.TestType, plan.ServiceVersion, plan.Replicas
	run.Description = plan.Description
	run.Unverified, run.Notes, run.History = plan.Promise.Unverified, plan.Notes, path.Join(dir, history.FileName)

	lastBegun := -1
	for i, verdict := range result.Steps {
		run.Steps = append(run.Steps, newStep(verdict, dir))
		if verdict.Start != 0 && !run.Steps[i].isSpec() {
			lastBegun = i
		}
	}
	problems = append(problems, result.CutShort)
	broken := joinProblems(problems) != ""
	switch {
	case broken && lastBegun >= 0 && run.Steps[lastBegun].Status == checks.Failed && run.Steps[lastBegun].Undecided:
		// One interruption is one failed row.
		step := &run.Steps[lastBegun]
		step.Reason = joinProblems(append([]string{step.Reason}, problems...))
	case broken:
		run.Steps = append(run.Steps, harnessRow(joinProblems(problems)))
	case len(run.Steps) == 0:
		run.Steps = append(run.Steps, harnessRow("the share planned no steps"))
	}
	// A harness that was already in trouble cannot blame the operator for a deletion.
	troubled := slices.ContainsFunc(run.Steps, func(s Step) bool { return s.Status == checks.Failed && s.Undecided })
	for _, why := range result.Undeleted {
		finding := checks.Finding{Check: checks.Stuck, Severity: checks.Error, Message: why, Cause: result.CleanupCause}
		verdict := checks.Verdict{
			Row:    history.Row{Name: cleanupStep, Operation: "Cleanup", Description: "Delete an abandoned cluster"},
			Status: checks.Failed, Undecided: troubled, Reason: why, Findings: []checks.Finding{finding}, Evidence: result.CleanupEvidence,
		}
		if finding.Cause != nil {
			verdict.Reason = finding.String()
		}
		run.Steps = append(run.Steps, newStep(verdict, dir))
	}
	return run
}

func harnessRow(reason string) Step {
	return Step{
		Name: harnessStep, Operation: "Harness", Description: "The run did not complete",
		Status: checks.Failed, Undecided: true, Reason: reason, Findings: []Finding{},
	}
}

// joinProblems leaves out what is empty or has been said already.
func joinProblems(problems []string) string {
	var kept []string
	for _, problem := range problems {
		if !strings.Contains(strings.Join(kept, "; "), problem) {
			kept = append(kept, problem)
		}
	}
	return strings.Join(kept, "; ")
}

func newStep(v checks.Verdict, dir string) Step {
	f := v.Figures
	step := Step{
		Name: v.Name, Operation: v.Operation, Params: v.Params, Description: v.Description,
		Status: v.Status, Reason: v.Reason, Proof: v.Proof,
		Undecided: v.Undecided, Unprepared: v.Unprepared, Fixed: v.Fixed,
		Started: calendar(v.Start), Seconds: seconds(max(0, v.End.Sub(v.Start))),
		HarnessSeconds: seconds(f.Harness), OutageSeconds: seconds(f.Outage), PrimaryMoved: f.PrimaryMoved,
		ElectionSeconds: seconds(f.Election), LabelSeconds: seconds(f.Label), ServiceSeconds: seconds(f.Service),
		Latency:  Latency{P50Seconds: fineSeconds(f.P50), P99Seconds: fineSeconds(f.P99), MaxSeconds: fineSeconds(f.Max)},
		Writes:   Writes{Acked: f.Acked, Failed: f.Failed, Unknown: f.Unknown, Lost: f.Lost},
		Findings: []Finding{}, Checked: v.Checked, Changes: v.Changes,
	}
	if v.Known != nil {
		step.KnownFailure, step.Intermittent = v.Known.Link, v.Known.Intermittent
	}
	if filepath.IsLocal(v.Evidence) {
		step.Evidence = path.Join(dir, filepath.ToSlash(v.Evidence))
	}
	for _, finding := range v.Findings {
		step.Findings = append(step.Findings, Finding{
			Check: finding.Check, Severity: finding.Severity, Message: finding.Message, At: calendar(finding.At), KnownFailure: finding.Known,
			Cause: finding.Cause,
		})
	}
	return step
}

func calendar(t history.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.UTC().Truncate(time.Millisecond)
}

func seconds(d time.Duration) float64 { return float64(d.Round(time.Millisecond).Milliseconds()) / 1e3 }
func fineSeconds(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond).Microseconds()) / 1e6
}

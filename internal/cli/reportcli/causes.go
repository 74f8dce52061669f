package reportcli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
)

// These rows are in no plan. A report has them only if something went wrong.
const (
	harnessOperation = "Harness"
	cleanupOperation = "Cleanup"
)

// skippedByFailure matches the reasons for which the runner skips a step after another has failed.
// A report keeps no other sign of this.
var skippedByFailure = regexp.MustCompile(`, which failed$|given up after a failure$|--fail-fast skips the rest$|ended by the failure of another row$`)

// cause is what a change goes back to. Changes with the same cause are one regression.
type cause struct {
	// row is the title of the row at fault. It is empty for a problem of the harness, which can
	// stop many scenarios at once.
	row, problem string
	// intermittent is set for a known failure that occurs only sometimes, which is no regression.
	intermittent bool
}

// knownFailure reports whether a step is skipped because it failed in a way that was expected.
func knownFailure(step reports.Step) bool {
	return step.Status == checks.Skipped && (step.KnownFailure != "" || step.Intermittent) && len(step.Findings) > 0
}

func wentWrong(step reports.Step) bool { return step.Status == checks.Failed || knownFailure(step) }
func isSpec(step reports.Step) bool    { return step.Operation == history.SpecOperation }
func ran(step reports.Step) bool       { return step.Status == checks.Passed || wentWrong(step) }

// latest returns the index of the last step that matches, or -1.
func latest(steps []reports.Step, matches func(reports.Step) bool) int {
	for i, step := range slices.Backward(steps) {
		if matches(step) {
			return i
		}
	}
	return -1
}

// runPair is a scenario run of the new report, with the same one of the old report.
type runPair struct {
	old, now reports.Run
	// problem is why the new report's run broke outside any step, if it did.
	problem string
}

// own returns a row as the cause of changes.
func (p runPair) own(step reports.Step) cause {
	switch {
	case step.Undecided && p.problem != "" && strings.Contains(step.Reason, p.problem):
		return cause{problem: p.problem}
	case step.Operation == harnessOperation:
		return cause{problem: step.Reason}
	}
	return cause{row: row{p.now.ID, step}.title(), intermittent: knownFailure(step) && step.Intermittent}
}

// ofStatus returns why the step at i has failed or was skipped.
func (p runPair) ofStatus(i int) cause {
	step, at := p.now.Steps[i], -1
	switch {
	case step.Operation == cleanupOperation:
		at = latest(p.now.Steps[:i], func(s reports.Step) bool { return s.Status == checks.Failed && s.Operation != cleanupOperation })
	case step.Status != checks.Skipped || knownFailure(step):
	case strings.HasSuffix(step.Reason, ", which did not pass"):
		// It did not settle, and the failure is that of a later row.
		at = i + max(0, slices.IndexFunc(p.now.Steps[i:], wentWrong))
	case skippedByFailure.MatchString(step.Reason):
		at = latest(p.now.Steps[:i], func(s reports.Step) bool { return step.Reason == "it needs "+s.Name+", which failed" && wentWrong(s) })
		if at < 0 {
			at = latest(p.now.Steps[:i], wentWrong)
		}
	case step.Started.IsZero():
		// The step never began, so the harness broke or was interrupted.
		at = latest(p.now.Steps, func(s reports.Step) bool { return s.Undecided })
	}
	if at >= 0 {
		step = p.now.Steps[at]
	}
	return p.own(step)
}

// ofFigures returns why the step at i takes longer, or has a longer outage. A step's time includes
// its preparation. After a failure, the next step creates a new cluster, and a later one may have
// to repeat one of the steps that the old cluster had been through.
func (p runPair) ofFigures(i int, was reports.Step, m margins) cause {
	step, earlier := p.now.Steps[i], p.now.Steps[:i]
	at := latest(earlier, func(s reports.Step) bool {
		old, _ := findStep(p.old, s.ID)
		return wentWrong(s) && !isSpec(s) && !wentWrong(old)
	})
	if at < 0 {
		return p.own(step)
	}
	repeated := func(s reports.Step) bool {
		return s.Status == checks.Passed && s.Name != "create" && !m.grew(was.Seconds+s.Seconds, step.Seconds, m.duration)
	}
	next := !slices.ContainsFunc(earlier[at+1:], func(s reports.Step) bool { return ran(s) && !isSpec(s) })
	if next || slices.ContainsFunc(earlier[:at], repeated) && !m.grew(was.OutageSeconds, step.OutageSeconds, m.outage) {
		return p.own(earlier[at])
	}
	return p.own(step)
}

// ofMissing returns why a step of the old run has no row in the new one.
func (p runPair) ofMissing(step reports.Step) cause {
	// A spec takes no more steps once it has failed.
	cutShort := func(s reports.Step) bool {
		return s.Operation == harnessOperation || isSpec(s) && (s.Status == checks.Failed || skippedByFailure.MatchString(s.Reason))
	}
	if at := latest(p.now.Steps, cutShort); at >= 0 {
		return p.ofStatus(at)
	}
	return cause{row: row{p.now.ID, step}.title()}
}

// ofMissingRun returns why a scenario run is not in the new report. The row of a job that left no
// report has no engine, and stands for all the scenarios that the job had.
func ofMissingRun(id string, after *reports.Report) cause {
	for _, run := range after.Runs {
		if run.Engine == "" && len(run.Steps) == 1 && run.Steps[0].Operation == harnessOperation {
			return runPair{now: run, problem: after.Problem}.own(run.Steps[0])
		}
	}
	return cause{row: id}
}

package checks

import (
	"cmp"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/shakedown/shakedown/history"
)

const cutShort = "the run was cut short"

// checkPriority orders the checks from cause to symptom. The first error gives a row its reason.
var checkPriority = []Check{
	LostWrite, WrongData, NotLinearizable, MultiplePrimaries, CrashLoop, UnexpectedRestart, Leftovers,
	FailedCondition, Stuck, NoPrimary, UnexpectedElection, WrongRoleLabel, NoEffect, Diverged, Outage, Assertion, EarlySuccess, ForcedKill, Inconclusive,
}

// row is one row of the plan, as the parts that have ended: its preparations and its own step.
type row struct {
	parts []outcome
	// illegal is for Picture.
	illegal []porcupine.Operation
	// spec is set on the row of a Ginkgo spec, which is complete from the start.
	spec bool
	// unsettled is set if the next row's step joined its own.
	unsettled bool
}

// addRow appends a row to the plan. The row of a spec has its outcome at once.
func (j *Judge) addRow(planned history.Row, e history.Event) {
	r := row{spec: e.Spec != nil}
	if r.spec {
		r.parts = []outcome{specOutcome(*e.Spec, e.At)}
	}
	j.run.Plan, j.rows = append(j.run.Plan, planned), append(j.rows, r)
}

// rowSum is the outcome of a row's latest part, and the sum of those before.
type rowSum struct {
	run     *history.Run
	planned history.Row
	outcome
	// final is set once only a retry can change the verdict.
	final bool
	// prepared names the preparations that passed, and failedIn the one that failed, if one did.
	prepared []string
	failedIn string
	// known is the known failure that explains the final part, and retry is set if that part is worth another try.
	known *knownFailure
	retry bool
	// notes are the warnings of earlier parts, and earlierKnown the known failures in those parts.
	notes, earlierKnown []Finding
}

func (j *Judge) sumRow(i int, r row) *rowSum {
	sum := &rowSum{run: j.run, planned: j.run.Plan[i]}
	for _, part := range r.parts {
		sum.add(part)
	}
	return sum
}

func (r *rowSum) add(o outcome) {
	if r.retry && o.begin.Retry {
		r.carry(r.findings, "in an earlier attempt: ")
		r.final, r.retry, r.failedIn, r.known = false, false, "", nil
	}
	if r.final {
		return
	}
	before := r.figures
	o.figures.Harness = before.Harness + max(0, o.end.Sub(o.start)-o.Waited)
	o.figures.Acked += before.Acked
	o.figures.Failed += before.Failed
	o.figures.Unknown += before.Unknown
	o.figures.Lost += before.Lost
	r.outcome = o

	entries := entriesFor(r.run, r.planned, o.begin.Preparation)
	if o.begin.Preparation != "" && o.Skip == nil {
		found := sortedFindings(o.findings)
		markKnown(found, entries, r.run.Strict, o.Broken != "")
		if !slices.ContainsFunc(found, func(f Finding) bool { return isError(f) && (f.Known == "" || !o.recovered()) }) {
			r.carry(found, inPreparation(o.begin.Preparation))
			r.findings, r.proof, r.prepared = nil, "", append(r.prepared, o.begin.Preparation)
			return
		}
		r.failedIn = o.begin.Preparation
	}
	r.final, r.findings, r.notes = true, sortedFindings(o.findings, r.notes), nil
	r.known = markKnown(r.findings, entries, r.run.Strict, o.Broken != "")
	creating := cmp.Or(o.begin.Preparation, r.planned.Name) == "create"
	r.retry = creating && r.excused() && r.known.entry.Intermittent && !o.recovered()
}

// carry keeps the findings of a part that the row goes on from. A known failure becomes a warning.
func (r *rowSum) carry(findings []Finding, where string) {
	for _, f := range findings {
		if f.Message = where + f.Message; f.Known == "" {
			r.notes = append(r.notes, f)
			continue
		}
		f.Severity, f.Message = Warning, knownReason(history.Known{Link: f.Known})+f.Message
		r.earlierKnown = append(r.earlierKnown, f)
	}
}

func inPreparation(operation string) string { return "in preparation (" + operation + "): " }

// Result judges the history so far. A row's verdict is final once its own step, or a
// preparation that failed, has ended. Until then it is that of a run killed at this point.
func (j *Judge) Result() Result {
	var result Result
	notRun := cutShort
	if j.finish == nil {
		result.CutShort = cutShort
	} else {
		result.Undeleted, result.CleanupEvidence = slices.Clone(j.finish.Undeleted), j.finish.Evidence
		if j.finish.Clue != nil {
			result.CleanupCause = logCause(*j.finish.Clue)
		}
		notRun = cmp.Or(j.finish.Stopped, cutShort)
	}
	if j.run == nil {
		return result
	}
	result.Run = *j.run
	result.Run.Plan = slices.Clip(j.run.Plan)
	for i, r := range j.rows {
		if j.step.open && j.step.Row == i {
			unfinished := history.End{Broken: "the history stops before the step ended", Waited: j.now.Sub(j.step.began)}
			r.parts = append(slices.Clip(r.parts), conclude(&j.view, unfinished, j.now, checkRegisters(&j.view).findings))
		}
		if len(r.parts) == 0 {
			result.Steps = append(result.Steps, Verdict{Row: j.run.Plan[i], Status: Skipped, Reason: notRun})
			continue
		}
		sum := j.sumRow(i, r)
		sum.start = r.parts[0].start
		if !sum.final {
			sum.findings = sortedFindings([]Finding{errorf(Inconclusive, sum.end, "the step was prepared, but never began")}, sum.notes)
		}
		result.Steps = append(result.Steps, sum.verdict())
	}
	j.judgeTogether(result.Steps)
	// Only a failure is a reason to leave rows out, and the runner says so when it does.
	failed := slices.ContainsFunc(result.Steps, func(v Verdict) bool { return v.Status == Failed })
	if slices.ContainsFunc(j.rows, func(r row) bool { return len(r.parts) == 0 }) && j.finish != nil && (!failed || j.finish.Stopped == "") {
		result.CutShort = cmp.Or(j.finish.Stopped, "the run ended before all of its steps had begun")
	}
	if note := rateShortfall(&j.view, result.Steps); note != "" {
		result.Run.Notes = append(slices.Clip(result.Run.Notes), note)
	}
	return result
}

// sortedFindings joins lists of findings into a new one: errors first, and then by checkPriority.
func sortedFindings(lists ...[]Finding) []Finding {
	findings := slices.Concat(lists...)
	slices.SortStableFunc(findings, func(a, b Finding) int {
		// Errors sort before warnings by name.
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), slices.Index(checkPriority, a.Check)-slices.Index(checkPriority, b.Check))
	})
	return findings
}

// fails reports whether a finding is enough to fail the row, known failures aside.
func (r *rowSum) fails(f Finding) bool { return r.run.Strict || isError(f) }

// unexplained reports whether a finding fails the row, and no known failure explains it.
func (r *rowSum) unexplained(f Finding) bool { return r.fails(f) && f.Known == "" }

// excused reports whether the row has failed, and only by known failures.
func (r *rowSum) excused() bool {
	return r.Skip == nil && slices.ContainsFunc(r.findings, r.fails) && !slices.ContainsFunc(r.findings, r.unexplained)
}

func (r *rowSum) verdict() Verdict {
	// What fails the row comes first, since readers take the first finding for the cause.
	failing, others := filter(r.findings, r.unexplained), slices.DeleteFunc(slices.Clone(r.findings), r.unexplained)
	v := Verdict{
		Row: r.planned, Status: Passed, Proof: r.proof, Findings: slices.Concat(failing, others, r.earlierKnown),
		Figures: r.figures, Checked: r.checked, Changes: r.changes, Start: r.start, End: r.end, Unprepared: r.failedIn != "",
	}
	if v.Proof != "" && len(r.prepared) > 0 {
		v.Proof += "; prepared with " + list(r.prepared)
	}
	if v.Known = listedAs(r.run, r.planned); r.known != nil && (v.Known == nil || r.fails(r.known.Finding)) {
		v.Known = &r.known.entry
	}
	switch {
	case r.Skip != nil && r.run.Strict && r.Skip.Environment:
		v.Status, v.Reason = Failed, "a strict run cannot skip this step: "+r.Skip.Reason
	case r.Skip != nil:
		v.Status, v.Reason = Skipped, r.Skip.Reason
	case len(failing) > 0:
		v.Status, v.Reason, v.Undecided = Failed, r.quote(failing[0]), failing[0].Check == Inconclusive
	case r.retry:
		// The steps that needed the cluster did not run, and a run must not pass without them.
		v.Status, v.Undecided, v.Retry = Failed, true, true
		v.Reason = "no cluster was made, because of a " + knownReason(r.known.entry) + r.quote(r.known.Finding)
	case r.excused():
		v.Status, v.Reason, v.Recovered = Skipped, knownReason(r.known.entry)+r.quote(r.known.Finding), r.recovered()
	case v.Known != nil && !v.Known.Intermittent:
		v.Fixed, v.Reason = true, "listed as a known failure ("+v.Known.Link+"), but it now passes"
	}
	if slices.ContainsFunc(r.findings, r.fails) {
		v.Evidence = r.Evidence
	}
	return v
}

// quote gives a finding as a row's reason.
func (r *rowSum) quote(f Finding) string {
	if r.failedIn != "" {
		return inPreparation(r.failedIn) + f.String()
	}
	return f.String()
}

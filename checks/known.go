package checks

import (
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/history"
)

var (
	// dataChecks are those whose errors mean that the engine broke its promise about the data.
	dataChecks = []Check{LostWrite, WrongData, NotLinearizable}
	// timedChecks warn of a gap in the service that stayed within its budget.
	timedChecks = []Check{NoPrimary, WrongRoleLabel, Outage}
	// transientChecks report something that leaves no trace once the cluster has settled.
	transientChecks = []Check{Assertion, NoPrimary, UnexpectedElection, WrongRoleLabel, Outage, UnexpectedRestart, EarlySuccess, ForcedKill}
)

// knownFailure is a finding with the entry that matches it.
type knownFailure struct {
	Finding
	entry history.Known
}

// entriesFor returns the known failures that apply to a row's own step, or to the named
// preparation for it. A step's own mark comes first, and does not cover its preparations.
func entriesFor(run *history.Run, planned history.Row, preparation string) []history.Known {
	var entries []history.Known
	step := preparation
	if step == "" {
		if step = planned.Name; planned.Known != nil {
			entries = append(entries, *planned.Known)
		}
	}
	for _, entry := range run.Known {
		if len(entry.Steps) == 0 || slices.Contains(entry.Steps, step) {
			// Nobody expects every step to fail, or wants to hear that a built-in bug did not show.
			entry.Intermittent = entry.Intermittent || entry.BuiltIn || len(entry.Steps) == 0
			entries = append(entries, entry)
		}
	}
	return entries
}

// listedAs returns the mark or the user's entry that names a row's step, or nil.
func listedAs(run *history.Run, planned history.Row) *history.Known {
	if planned.Known != nil {
		return planned.Known
	}
	for _, entry := range run.Known {
		if !entry.BuiltIn && slices.Contains(entry.Steps, planned.Name) {
			return &entry
		}
	}
	return nil
}

func entryMatches(entry history.Known, f Finding) bool {
	if entry.BuiltIn && isError(f) && slices.Contains(dataChecks, f.Check) {
		return false
	}
	if len(entry.Checks) > 0 && !slices.Contains(entry.Checks, string(f.Check)) {
		return false
	}
	matched, err := regexp.MatchString(entry.Message, f.Message)
	return err == nil && matched
}

// markKnown sets Known on the findings that the entries explain. It takes the findings in sorted order,
// and returns the first one that an entry matches, or nil. broken says that the harness could not
// finish the step.
func markKnown(findings []Finding, entries []history.Known, strict, broken bool) *knownFailure {
	var cause *knownFailure
	for i := range findings {
		f := &findings[i]
		match := slices.IndexFunc(entries, func(entry history.Known) bool { return entryMatches(entry, *f) })
		// A lack of evidence is no failure in itself, so it can only come with one.
		if match < 0 || f.Check == Inconclusive && (cause == nil || broken) {
			continue
		}
		f.Known = entries[match].Link
		if cause == nil || cause.WithinBudget && isError(*f) && !f.WithinBudget && f.Check != Inconclusive {
			cause = &knownFailure{*f, entries[match]}
		}
	}
	if cause == nil || !isError(cause.Finding) {
		return cause
	}
	for i := range findings {
		f := &findings[i]
		symptom := f.WithinBudget && !cause.WithinBudget || cause.stopsWrites(*f)
		// A user who expects a step to fail expects its warnings too. A built-in entry must not hide them.
		expected := strict && !isError(*f) && (!cause.entry.BuiltIn || slices.Contains(timedChecks, f.Check))
		if f.Known == "" && (symptom || expected) {
			f.Known = cause.Known
		}
	}
	return cause
}

// stopsWrites reports whether a finding is the outage that began when a group lost its primary.
func (k knownFailure) stopsWrites(f Finding) bool {
	return k.Check == NoPrimary && f.Check == Outage && f.At.Sub(k.At).Abs() <= 2*noiseFloor
}

// withinBudget reports whether the conditions about a subject still had time left when the step ended.
func withinBudget(v *view, about subject, conditions []condition, now history.Time) bool {
	late := func(c condition) bool {
		return c.subject == about && (c.budget == 0 || now.Sub(max(c.since, v.step.doneSince)) > c.budget)
	}
	// A condition is reported in place of the step's longest episode, which may be over its budget.
	overran := func(f Finding) bool { return f.Check == about.check && isError(f) }
	// If the step ran out of time with no other error to show for it, the conditions are that error.
	overdue := func(c condition) bool { return v.step.overdue(c, now) }
	if v.step.doneSince != 0 && v.step.timedOut(now) != "" && !slices.ContainsFunc(conditions, overdue) {
		return false
	}
	return about.check != Inconclusive && !slices.ContainsFunc(conditions, late) && !slices.ContainsFunc(episodeFindings(v, nil), overran)
}

// recovered reports whether a step left its cluster fit for the next one, whatever it found.
func (o outcome) recovered() bool {
	return o.Settled && !slices.ContainsFunc(o.findings, func(f Finding) bool {
		return isError(f) && !slices.Contains(transientChecks, f.Check)
	})
}

// knownReason starts the reason of a row that ended in a known failure.
func knownReason(entry history.Known) string {
	reason := "known failure (" + entry.Link + "): "
	if entry.Summary != "" {
		reason += entry.Summary + ": "
	}
	return reason
}

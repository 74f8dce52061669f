package reportcli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

// changeKind orders the sections of a comparison.
type changeKind int

const (
	newFailure changeKind = iota
	nowSkipped
	missing
	longerOutage
	slower
	// The kinds from here on are not regressions.
	sideEffect
	stillFailing
	fixed
	shorterOutage
	faster
	otherChange
)

var headings = [...]string{
	newFailure: "New failures", nowSkipped: "Passed before, skipped now", missing: "Missing now",
	longerOutage: "Longer outages", slower: "Slower steps", sideEffect: "Side effects, not counted again",
	stillFailing: "Still failing", fixed: "Fixed", shorterOutage: "Shorter outages", faster: "Faster steps", otherChange: "Other changes",
}

// labels say what a regression was, once it has been moved to the side effects.
var labels = [sideEffect]string{newFailure: "failed: ", nowSkipped: "skipped: ", longerOutage: "outage ", slower: "took "}

type change struct {
	what, detail string
	cause        cause
}

// margins say how much a figure may move and still be noise.
type margins struct {
	percent          uint
	outage, duration time.Duration
}

type comparison struct {
	margins
	failOnMissing bool
	before, after *reports.Report
	changes       [len(headings)][]change
}

func compareCommand() *cobra.Command {
	var c comparison
	var format string
	command := &cobra.Command{
		Use:   "compare OLD NEW | compare RUN",
		Short: "Show what changed between two runs",
		Long: "Compare shows what changed between two runs, each given as its folder or its report.json.\n" +
			"It exits with 1 if a step newly fails, passed and is now skipped, or has an outage or a\nduration that grew beyond the noise margin. A failure counts once, with all its side effects.\n" +
			"Runs under different operators, or one run with several, are shown side by side with no verdict.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			render, ok := map[string]func(*comparison) string{"text": (*comparison).text, "markdown": (*comparison).markdown}[strings.ToLower(format)]
			if !ok {
				return safetext.Unknown("format", format, []string{"text", "markdown"})
			}
			if c.outage < 0 || c.duration < 0 {
				return errors.New("a margin cannot be negative")
			}
			var loaded []*reports.Report
			var failures []error
			for _, path := range args {
				report, err := load(path)
				loaded, failures = append(loaded, report), append(failures, err)
			}
			if err := errors.Join(failures...); err != nil {
				return err
			}
			var text string
			switch pairs := operatorPairs(loaded[0], loaded[len(loaded)-1]); {
			case len(pairs) > 0:
				text = sideBySide(pairs, strings.EqualFold(format, "markdown"))
			case len(loaded) == 1:
				return errors.New("give two runs, or one that took the same scenario through two operators")
			default:
				c.compare(loaded[0], loaded[1])
				text = render(&c)
			}
			if _, err := io.WriteString(command.OutOrStdout(), text); err != nil {
				return Exit{statusBroken, err}
			}
			if c.regressions() > 0 {
				return Exit{statusFailed, errors.New(c.verdict())}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&format, "format", "text", "text or markdown")
	flags.UintVar(&c.percent, "margin", 50, "a figure is unchanged unless the larger exceeds the smaller by this many percent")
	flags.DurationVar(&c.outage, "outage-margin", 3*time.Second, "an outage is unchanged unless it moved by more than this")
	flags.DurationVar(&c.duration, "duration-margin", 30*time.Second, "a step's duration is unchanged unless it moved by more than this")
	flags.BoolVar(&c.failOnMissing, "fail-on-missing", false, "count a step or a scenario that only the old run has as a regression")
	return command
}

func (c *comparison) compare(before, after *reports.Report) {
	c.before, c.after = before, after
	for _, run := range after.Runs {
		old, ok := findRun(before, run)
		if !ok {
			c.add(otherChange, change{what: run.ID, detail: "only in the new run"})
		}
		pair := runPair{old, run, after.Problem}
		for i, step := range run.Steps {
			title := row{run.ID, step}.title()
			switch was, found := findStep(old, step.ID); {
			case found && was.Status == checks.Passed && step.Status == checks.Passed:
				c.figures(pair, i, was)
			case found:
				if kind, detail, changed := statusChange(was, step); changed {
					c.add(kind, change{title, detail, pair.ofStatus(i)})
				}
			case step.Status == checks.Failed:
				c.add(newFailure, change{title, step.Reason, pair.ofStatus(i)})
			case ok:
				c.add(otherChange, change{what: title, detail: "only in the new run"})
			}
		}
		for _, step := range old.Steps {
			if _, found := findStep(run, step.ID); !found {
				c.vanished(row{run.ID, step}.title(), isTest(step), pair.ofMissing(step))
			}
		}
	}
	for _, run := range before.Runs {
		if _, ok := findRun(after, run); !ok {
			c.vanished(run.ID, run.Engine != "" || slices.ContainsFunc(run.Steps, isTest), ofMissingRun(run.ID, after))
		}
	}
	c.countOnce()
}

func isTest(step reports.Step) bool {
	return step.Operation != harnessOperation && step.Operation != cleanupOperation
}

// vanished notes what only the old run has. It is no loss if that is a row about a broken run.
func (c *comparison) vanished(what string, test bool, why cause) {
	kind := otherChange
	if test && c.failOnMissing {
		kind = missing
	}
	c.add(kind, change{what, "only in the old run", why})
}

// countOnce keeps the gravest regression of each cause, and makes side effects of the others.
func (c *comparison) countOnce() {
	counted := map[cause]bool{}
	for kind := range sideEffect {
		all := c.changes[kind]
		c.changes[kind] = nil
		for _, one := range all {
			if counted[one.cause] || one.cause.intermittent {
				one.detail = labels[kind] + one.detail
				c.add(sideEffect, one)
			} else {
				c.add(kind, one)
			}
			counted[one.cause] = true
		}
	}
}

// findRun looks for the same scenario run in another report. An ID has the service version only in
// a report with several, so one of the two may lack it.
func findRun(report *reports.Report, run reports.Run) (reports.Run, bool) {
	i := slices.IndexFunc(report.Runs, func(r reports.Run) bool {
		return r.ID == run.ID || r.ID == run.ID+"@"+run.ServiceVersion || run.ID == r.ID+"@"+r.ServiceVersion
	})
	if i < 0 {
		return reports.Run{}, false
	}
	return report.Runs[i], true
}

func findStep(run reports.Run, id string) (reports.Step, bool) {
	if i := slices.IndexFunc(run.Steps, func(s reports.Step) bool { return s.ID == id }); i >= 0 {
		return run.Steps[i], true
	}
	return reports.Step{}, false
}

// statusChange compares two results of a step, of which at most one is a pass.
func statusChange(was, now reports.Step) (kind changeKind, detail string, changed bool) {
	switch {
	case now.Status == checks.Failed && was.Status == checks.Failed && !failsAnew(was, now):
		return stillFailing, now.Reason, true
	case now.Status == checks.Failed:
		return newFailure, now.Reason, true
	case was.Status == checks.Passed && knownFailure(now) && now.Intermittent:
		return otherChange, now.Reason, true
	case was.Status == checks.Passed:
		return nowSkipped, now.Reason, true
	case now.Status == checks.Skipped:
		return otherChange, "failed before, skipped now: " + now.Reason, was.Status == checks.Failed
	case was.Status == checks.Failed || now.Fixed:
		return fixed, "before: " + was.Reason, true
	default:
		return otherChange, "skipped before, passes now", true
	}
}

// failsAnew keeps an old failure from hiding a different one in the same step.
func failsAnew(was, now reports.Step) bool {
	if was.Undecided != now.Undecided {
		return was.Undecided
	}
	return slices.ContainsFunc(now.Findings, func(f reports.Finding) bool {
		return f.Severity == checks.Error && f.Check != checks.Inconclusive &&
			!slices.ContainsFunc(was.Findings, func(old reports.Finding) bool { return old.Check == f.Check && old.Severity == f.Severity })
	})
}

// figures compares the outage and the duration of the step at i, which passed in both runs.
func (c *comparison) figures(pair runPair, i int, was reports.Step) {
	now, why := pair.now.Steps[i], pair.ofFigures(i, was, c.margins)
	figure := func(was, is float64, floor time.Duration, grew, shrank changeKind) {
		one := change{row{pair.now.ID, now}.title(), fmt.Sprintf("%.1f s, was %.1f s", is, was), why}
		if c.grew(was, is, floor) {
			c.add(grew, one)
		} else if c.grew(is, was, floor) {
			c.add(shrank, one)
		}
	}
	if !endsService(now) {
		figure(was.OutageSeconds, now.OutageSeconds, c.outage, longerOutage, shorterOutage)
	}
	if isSpec(now) {
		// A spec's time includes that of its steps, which come before it and have been compared.
		for _, inner := range pair.now.Steps[latest(pair.now.Steps[:i], isSpec)+1 : i] {
			for _, one := range slices.Concat(c.changes[:sideEffect]...) {
				if one.what == (row{pair.now.ID, inner}).title() {
					why = one.cause
				}
			}
		}
	}
	figure(was.Seconds, now.Seconds, c.duration, slower, faster)
}

// grew reports whether a figure has grown by more than the percentage and by more than floor.
func (m margins) grew(was, now float64, floor time.Duration) bool {
	return now-was > max(floor.Seconds(), was*float64(m.percent)/100)
}

func (c *comparison) add(kind changeKind, one change) { c.changes[kind] = append(c.changes[kind], one) }

func (c *comparison) regressions() int { return len(slices.Concat(c.changes[:sideEffect]...)) }

func (c *comparison) verdict() string {
	switch n := c.regressions(); n {
	case 0:
		return "No regressions"
	case 1:
		return "1 regression"
	default:
		return fmt.Sprint(n, " regressions")
	}
}

func (m margins) String() string {
	return fmt.Sprintf("A figure has changed if it moved by more than %d%% and by more than %s (outage) or %s (duration).", m.percent, m.outage, m.duration)
}

func (c *comparison) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nOld: %s (%s)\nNew: %s (%s)\n", c.verdict(), count(c.before), setting(c.before), count(c.after), setting(c.after))
	for kind, changes := range c.changes {
		if len(changes) > 0 {
			fmt.Fprintf(&out, "\n%s\n", headings[kind])
		}
		for _, change := range changes {
			fmt.Fprintf(&out, "  %s: %s\n", safetext.Line(change.what), safetext.Line(change.detail))
		}
	}
	fmt.Fprintf(&out, "\n%s\n", c.margins)
	return out.String()
}

func (c *comparison) markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s\n\n- Old: %s (%s)\n- New: %s (%s)\n", c.verdict(),
		count(c.before), escaped(setting(c.before)), count(c.after), escaped(setting(c.after)))
	for kind, changes := range c.changes {
		if len(changes) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n| Step | Details |\n|---|---|\n", headings[kind])
		}
		for _, change := range changes {
			fmt.Fprintf(&out, "| %s | %s |\n", escaped(change.what), escaped(change.detail))
		}
	}
	fmt.Fprintf(&out, "\n%s\n", c.margins)
	return out.String()
}

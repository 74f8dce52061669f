// The check "assertion" finds a Ginkgo spec in which an assertion failed, or which panicked. It also
// reports a step whose result is not what its scenario expects; see step.act.

package checks

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// failureParts is how many lines or values of a failure a message quotes.
const failureParts = 12

var (
	// failurePart matches a line that is not indented, or a block of indented lines. Gomega indents
	// the values that it compares.
	failurePart = regexp.MustCompile(`(?m)^\S.*|(?:^[ \t].*\n*)+`)
	// gaveUp matches the line with which Gomega's Eventually and Consistently start a failure.
	gaveUp = regexp.MustCompile(`^(Timed out|Failed) after \S+$`)
)

// specOutcome judges a spec that ended at the given time.
func specOutcome(spec history.Spec, end history.Time) outcome {
	o := outcome{start: min(cmp.Or(spec.Started, end), end), end: end}
	// None of a spec's time is the harness's own.
	o.Waited, o.Evidence = end.Sub(o.start), spec.Evidence
	switch {
	case spec.Panicked:
		o.findings = []Finding{errorf(Assertion, end, "the spec panicked: %s", failureMessage(spec.Failure))}
	case spec.Failure != "":
		o.findings = []Finding{errorf(Assertion, end, "%s", failureMessage(spec.Failure))}
	case spec.Skipped != "":
		o.Skip = &history.Skip{Reason: clip(spec.Skipped)}
	}
	return o
}

// failureMessage puts Gomega's text on one line of bounded length, with a clause for each sentence.
// The four lines "Expected", "  <int>: 1", "to equal" and "  <int>: 2" become one clause.
func failureMessage(failure string) string {
	var message string
	afterValue := false
	for i, part := range failurePart.FindAllString(strings.TrimSpace(failure), -1) {
		isValue := part[0] == ' ' || part[0] == '\t'
		switch continues := afterValue && 'a' <= part[0] && part[0] <= 'z'; {
		case i == failureParts:
			return message + clauseBreak + "the history has the rest"
		case i == 0:
		case isValue || continues || gaveUp.MatchString(message):
			message += " "
		default:
			message += clauseBreak
		}
		message, afterValue = message+clip(part), isValue
	}
	return cmp.Or(message, "it gave no message")
}

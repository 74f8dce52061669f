package checks

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func builtInBug(step, message string, checks ...string) history.Known {
	return history.Known{Link: "bug", Steps: slices.Collect(strings.FieldsSeq(step)), Message: message, Checks: checks, BuiltIn: true}
}

func listing(entries ...history.Known) func(*history.Run) {
	return func(r *history.Run) { r.Known = entries }
}

// knownOutline gives a verdict's status, flags and reason.
func knownOutline(v Verdict) string {
	outline := string(v.Status)
	for i, set := range []bool{v.Undecided, v.Unprepared, v.Fixed, v.Recovered, v.Retry} {
		if set {
			outline += []string{" undecided", " unprepared", " fixed", " recovered", " retry"}[i]
		}
	}
	return outline + ": " + v.Reason
}

// endAsRunner is finish, with the runner's word on whether the step settled.
func (w *world) endAsRunner() {
	w.wait()
	w.readBack()
	status := w.judge.StepStatus(w.now)
	w.end(history.End{Settled: !status.GiveUp && len(status.Waiting) == 0})
}

// createWith takes a create for the second row, in which trouble strikes.
func createWith(trouble func(*world), retry bool) func(*world) {
	return func(w *world) {
		w.row = 1
		before := len(w.events)
		w.create("create")
		w.events[before].Begin.Retry, w.judge.step.Retry = retry, retry
		trouble(w)
		w.endAsRunner()
		w.row = 0
	}
}

func TestKnownFailures(t *testing.T) {
	type plays = []func(*world)
	type entries = []history.Known
	label := builtInBug("first", "", "wrong-role-label")
	own := history.Known{Link: "own", Summary: "it is late", Steps: []string{"create", "first"}}

	start := func(w *world) { w.start(history.Allow{}) }
	end := (*world).endAsRunner
	lateLabel := func(w *world) { w.failover(time.Second, 80*time.Second) }
	slowLabel := func(w *world) { w.failover(time.Second, 15*time.Second) }
	staleLabel := func(w *world) { w.start(election); w.elect("db-1") }
	lose := func(w *world) { w.drop(one(1)) }
	crash := func(w *world) { w.crash("db-2", 1) }
	hang := func(w *world) { w.claim("") }
	mislabel := func(w *world) { w.elect("db-1") }
	replace := func(w *world) { w.recreate() }
	hurried := func(w *world) {
		w.start(election, func(b *history.Begin, _ *history.Acted) { b.Budgets.Step = 10 * time.Second })
	}
	nothing := func(*world) {}
	pass := func(seconds time.Duration) func(*world) { return func(w *world) { w.pass(seconds * time.Second) } }
	refuse := func(w *world) { w.outcome = failing }
	serve := func(w *world) { w.outcome = nil }
	depose := func(w *world) { w.elect("") }
	silence := func(w *world) { w.node("db-0").says.Error = "connection refused" }
	answer := func(w *world) { w.node("db-0").says.Error = "" }
	stopStreaming := func(w *world) { w.node("db-2").says.Trouble = "is not streaming" }
	// unlessGivenUp lets time pass as a runner would.
	unlessGivenUp := func(seconds int, then ...func(*world)) func(*world) {
		return func(w *world) {
			for range seconds {
				if w.pass(time.Second); w.judge.StepStatus(w.now).GiveUp {
					return
				}
			}
			for _, play := range then {
				play(w)
			}
		}
	}
	hastyLabel := func(w *world) {
		w.start(election, func(b *history.Begin, _ *history.Acted) { b.Budgets.Label = 5 * time.Second })
		w.elect("db-1")
	}
	crashTwice := func(w *world) { w.crash("db-0", 2) }

	for _, test := range []struct {
		name    string
		entries entries
		strict  bool
		plays   plays
		// want starts the outline of the second row, and says is in one of its findings.
		want, says string
	}{
		{"a bug that does not show", entries{label}, false, plays{start, end}, "PASSED: ", ""},
		{"a user's entry that does not show", entries{own}, false, plays{start, end}, "PASSED fixed: ", ""},
		{"an entry for any step that does not show", entries{{Link: "own"}}, false, plays{start, end}, "PASSED: ", ""},
		{"a bug that passes by", entries{label}, false, plays{lateLabel, end}, "SKIPPED recovered: known failure (bug): wrong-role-label", ""},
		{"a bug that stays", entries{own}, false, plays{staleLabel, end}, "SKIPPED: known failure (own): it is late: wrong-role-label", ""},
		{"another step", entries{builtInBug("second third", "", "wrong-role-label")}, false, plays{lateLabel, end}, "FAILED: wrong-role-label", ""},
		{"any step and its message", entries{builtInBug("", `db-\d is labelled`, "wrong-role-label")}, false, plays{lateLabel, end}, "SKIPPED", ""},
		{"another message", entries{builtInBug("", "sentinel", "wrong-role-label")}, false, plays{lateLabel, end}, "FAILED: wrong-role-label", ""},
		{"a damaged message", entries{builtInBug("", "(", "wrong-role-label")}, false, plays{lateLabel, end}, "FAILED: wrong-role-label", ""},
		{"a new bug beside it", entries{builtInBug("", "", "unexpected-restart")}, false, plays{lateLabel, crash, end}, "FAILED: wrong-role-label", ""},
		{"two bugs", entries{label, builtInBug("", "", "unexpected-restart")}, false, plays{lateLabel, crash, end}, "SKIPPED recovered: ", ""},
		{"a loss under a built-in entry", entries{builtInBug("", "", "lost-write")}, false, plays{lose, start, end}, "FAILED: lost-write", ""},
		{"a loss under a user's entry", entries{own}, false, plays{lose, start, end}, "SKIPPED: ", ""},
		{
			"a broken harness", entries{own}, false,
			plays{start, crash, func(w *world) { w.end(history.End{Broken: "interrupted"}) }}, "FAILED undecided: inconclusive: interrupted", "",
		},

		{"a symptom", entries{label}, false, plays{staleLabel, pass(60), refuse, end}, "SKIPPED: known failure (bug): wrong-role-label", "acknowledged"},
		{"a symptom with no entry", nil, false, plays{staleLabel, pass(60), refuse, end}, "FAILED: wrong-role-label", "acknowledged"},
		{"a symptom over its budget", entries{label}, false, plays{staleLabel, pass(35), refuse, pass(40), end}, "FAILED: outage", ""},
		{"a symptom after a long outage", entries{label}, false, plays{staleLabel, refuse, pass(40), serve, pass(20), refuse, end}, "FAILED: outage", ""},
		{"a step that runs out of time", entries{builtInBug("", "", "unexpected-restart")}, false, plays{hurried, crash, refuse, end}, "FAILED: outage", ""},
		{"the outage of a lost primary", entries{builtInBug("", "", "no-primary")}, false, plays{start, depose, refuse, pass(80), end}, "SKIPPED: ", "acknowledged"},
		{"an outage from before it", entries{builtInBug("", "", "no-primary")}, false, plays{start, refuse, pass(20), depose, pass(80), end}, "FAILED: outage", ""},
		{"only the symptom is known", entries{builtInBug("", "", "outage")}, false, plays{staleLabel, pass(60), refuse, end}, "FAILED: wrong-role-label", ""},

		{"a member that never answers again", entries{label}, false, plays{hastyLabel, silence, end}, "FAILED undecided: inconclusive: db-0 does not answer", ""},
		{"a member that never catches up", entries{label}, false, plays{hastyLabel, stopStreaming, end}, "FAILED: diverged", ""},
		{
			"a member that answers late", entries{label}, false,
			plays{hastyLabel, silence, unlessGivenUp(10, answer, (*world).relabel), end}, "SKIPPED recovered: known failure (bug): wrong-role-label", "",
		},

		{"a known warning", entries{label}, false, plays{slowLabel, end}, "PASSED: ", "labelled"},
		{"a strict known warning", entries{label}, true, plays{slowLabel, end}, "SKIPPED recovered: known failure (bug): wrong-role-label", ""},
		{"a strict warning of a gap", entries{label}, true, plays{lateLabel, refuse, pass(20), serve, end}, "SKIPPED recovered: ", "acknowledged"},
		{"another strict warning", entries{label}, true, plays{lateLabel, crashTwice, end}, "FAILED: crash-loop", ""},
		{"another strict warning in a user's step", entries{{Link: "own", Checks: label.Checks}}, true, plays{lateLabel, crashTwice, end}, "SKIPPED", "died 3 times"},

		{
			"a preparation that recovers", entries{builtInBug("create", "", "unexpected-restart")}, true,
			plays{createWith(replace, false), start, end}, "PASSED: ", "known failure (bug): in preparation (create): ",
		},
		{"a preparation with another step's bug", entries{builtInBug("first", "", "stuck")}, false, plays{createWith(hang, false)}, "FAILED unprepared: ", ""},
		{"a preparation that always fails", entries{own}, false, plays{createWith(hang, false)}, "SKIPPED unprepared: known failure (own): it is late: in preparation (create): stuck", ""},
		{
			"a create that works at last", entries{builtInBug("create", "", "stuck")}, true,
			plays{createWith(hang, false), createWith(nothing, true), start, end}, "PASSED: ", "known failure (bug): in an earlier attempt: ",
		},
		{
			"a create that never works", entries{builtInBug("create", "", "stuck")}, false,
			plays{createWith(hang, false), createWith(hang, true)}, "FAILED undecided unprepared retry: no cluster was made", "",
		},
		{
			"a create that fails in a new way", entries{builtInBug("create", "", "stuck")}, false,
			plays{createWith(hang, false), createWith(mislabel, true)}, "FAILED unprepared: in preparation (create): wrong-role-label", "",
		},
		{"a retry of a new bug", nil, false, plays{createWith(hang, false), createWith(nothing, true), start, end}, "FAILED unprepared: in preparation (create): stuck", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, listing(test.entries...), func(r *history.Run) { r.Strict = test.strict })
			for _, play := range test.plays {
				play(w)
			}
			v := w.judge.Result().Steps[1]
			var messages string
			for _, f := range v.Findings {
				messages += f.Message + "\n"
			}
			if got := knownOutline(v); !strings.HasPrefix(got, test.want) || !strings.Contains(messages, test.says) {
				t.Errorf("got %q, want it to start with %q, and %q in:\n%s", got, test.want, test.says, messages)
			}
			if v.Status == Failed && !v.Retry && v.Findings[0].Known != "" {
				t.Errorf("the first finding is not the one that fails the row: %+v", v.Findings)
			}
			if v.Status == Passed && len(v.Findings) == 0 && !v.Fixed && v.Known != nil {
				t.Errorf("a bug that did not show is on the row: %+v", v.Known)
			}
			w.replay()
		})
	}
}

package reportcli

import (
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
)

func known(name string, intermittent bool) reports.Step {
	step := failed(name, checks.Stuck, "x")
	step.Status, step.KnownFailure, step.Intermittent = checks.Skipped, "https://example.com/1", intermittent
	return step
}

func skippedFor(name, reason string) reports.Step {
	return reports.Step{Name: name, Status: checks.Skipped, Reason: reason, Started: time.Unix(1, 0)}
}

func harness(reason string) reports.Step {
	return reports.Step{Name: "harness", Operation: harnessOperation, Status: checks.Failed, Undecided: true, Reason: reason}
}

func as(operation string, step reports.Step) reports.Step {
	step.Operation = operation
	return step
}

func TestCompareCountsAFailureOnce(t *testing.T) {
	type steps = []reports.Step
	a, b, c, d := passed("a", 60, 0), passed("b", 10, 0), passed("c", 10, 0), passed("d", 10, 0)
	all, bad := steps{a, b, c, d}, failed("b", checks.Stuck, "x")
	givenUp, cleanup := skippedFor("d", "its cluster was given up after a failure"), as(cleanupOperation, failed("cleanup", checks.Stuck, "x"))
	for name, c := range map[string]struct {
		was, now steps
		want     string
	}{
		"a new cluster":          {all, steps{a, bad, passed("c", 200, 9), d}, "1 regression"},
		"a repeated step":        {all, steps{a, bad, c, passed("d", 70, 0)}, "1 regression"},
		"slow by itself":         {all, steps{a, bad, c, passed("d", 300, 0)}, "2 regressions"},
		"an outage of its own":   {all, steps{a, bad, c, passed("d", 10, 9)}, "2 regressions"},
		"slow before a failure":  {all, steps{passed("a", 200, 0), bad, c, d}, "2 regressions"},
		"slow after an old one":  {steps{bad, c}, steps{bad, passed("c", 200, 0)}, "1 regression"},
		"skips":                  {all, steps{a, bad, skippedFor("c", "it needs b, which failed"), givenUp}, "1 regression"},
		"fail fast":              {all, steps{a, bad, c, skippedFor("d", "b failed, and --fail-fast skips the rest")}, "1 regression"},
		"a skip of its own":      {all, steps{a, bad, skippedFor("c", "no room"), d}, "2 regressions"},
		"skips after an old one": {steps{bad, c, d}, steps{bad, skippedFor("c", "it needs b, which failed"), givenUp}, "1 regression"},
		"two failures":           {all, steps{a, bad, failed("c", checks.Stuck, "x"), givenUp}, "2 regressions"},
		"cleanup":                {all, steps{a, bad, c, givenUp, cleanup}, "1 regression"},
		"cleanup after a known":  {all, steps{a, known("b", true), c, d, cleanup}, "1 regression"},
		"interrupted":            {all, steps{a, skipped("b"), skipped("c"), skipped("d"), harness("interrupted")}, "1 regression"},
		"no history":             {all, steps{harness("no history")}, "1 regression"},
		"known":                  {all, steps{a, known("b", false), passed("c", 200, 0), givenUp}, "1 regression"},
		"intermittent":           {all, steps{a, known("b", true), passed("c", 200, 0), givenUp}, "No regressions"},
		"outage and duration":    {steps{b}, steps{passed("b", 70, 60)}, "1 regression"},
		"a spec and its step":    {steps{b, as(history.SpecOperation, c)}, steps{passed("b", 70, 0), as(history.SpecOperation, passed("c", 70, 0))}, "1 regression"},
		"a failed spec":          {steps{a, b, as(history.SpecOperation, c)}, steps{a, as(history.SpecOperation, failed("c", checks.Assertion, "x"))}, "1 regression"},
		"a deletion's outage":    {steps{passed("delete", 20, 1)}, steps{passed("delete", 30, 25)}, "No regressions"},
		"a slow deletion":        {steps{passed("delete", 20, 1)}, steps{passed("delete", 90, 85)}, "1 regression"},
		"a forbidden deletion":   {steps{passed("delete-protected", 20, 1)}, steps{passed("delete-protected", 30, 25)}, "1 regression"},
		"missing steps":          {all, steps{a, b}, "2 regressions"},
		"trouble is gone":        {steps{a, harness("interrupted"), cleanup}, steps{a}, "No regressions"},
	} {
		t.Run(name, func(t *testing.T) {
			status := 1
			if c.want == "No regressions" {
				status = 0
			}
			out := expect(t, []string{"compare", "--fail-on-missing", night(t, t.TempDir(), 1, c.was...), night(t, t.TempDir(), 2, c.now...)}, status)
			if !strings.HasPrefix(out, c.want+"\n") {
				t.Errorf("want %s:\n%s", c.want, out)
			}
		})
	}
	expect(t, []string{"compare", night(t, t.TempDir(), 1, all...), night(t, t.TempDir(), 2, a, bad, passed("c", 200, 0), givenUp)}, 1,
		"Side effects, not counted again\n  etcd/cluster/lifecycle d: skipped: its cluster", "lifecycle c: took 200.0 s, was 10.0 s")
}

func TestCompareWholeScenarios(t *testing.T) {
	run := func(engine, version string, step reports.Step) reports.Run {
		return reports.Run{Engine: engine, Suite: "lifecycle", ServiceVersion: version, Steps: []reports.Step{step}}
	}
	save := func(runs ...reports.Run) string {
		dir, report := t.TempDir(), reports.Report{Version: 1, Runs: runs}
		must(t, report.Write(dir))
		return dir
	}
	good := passed("a", 1, 0)
	before := save(run("etcd", "3.5", good), run("etcd", "3.6", good), run("redis", "8", good))
	fewer := save(run("etcd", "3.6", good), run("redis", "8", good))
	expect(t, []string{"compare", before, fewer}, 0, "Other changes\n  etcd/lifecycle@3.5: only in the old run")
	expect(t, []string{"compare", "--fail-on-missing", before, fewer}, 1, "1 regression\n", "Missing now\n  etcd/lifecycle@3.5: only in the old run")
	expect(t, []string{"compare", "--fail-on-missing", fewer, before}, 0)

	lostJob := save(run("", "", harness("the job left no report")), run("redis", "8", good))
	expect(t, []string{"compare", "--fail-on-missing", before, lostJob}, 1, "1 regression\n")
	noCluster := save(run("etcd", "", harness("kind failed")), run("redis", "", harness("kind failed")))
	expect(t, []string{"compare", "--fail-on-missing", fewer, noCluster}, 1, "1 regression\n")
}

func TestCompareShowsOperatorsSideBySide(t *testing.T) {
	save := func(runs ...reports.Run) string {
		dir, report := t.TempDir(), reports.Report{Version: 1, Runs: runs}
		must(t, report.Write(dir))
		return dir
	}
	moved, lost := passed("kill-1", 40, 31), failed("kill-1", checks.LostWrite, "x")
	moved.PrimaryMoved, moved.ElectionSeconds, lost.OutageSeconds, lost.Writes.Lost = true, 29, 4, 7
	first := reports.Run{Engine: "postgresql", Suite: "lifecycle", Steps: []reports.Step{moved, passed("a|b", 1, 0)}}
	second := reports.Run{Operator: "cloudnative-pg", Engine: "postgresql", Suite: "lifecycle", Steps: []reports.Step{lost, skipped("own")}}
	want := []string{
		"postgresql/lifecycle: kubeblocks / cloudnative-pg", " | PASSED / FAILED | 31.0 / 4.0 | 29.0 / - | 0 / 7 |",
		`| a\|b | PASSED / - | 0.0 / - |`, "| own | - / SKIPPED | - / - | - / - | - / - |",
	}
	expect(t, []string{"compare", "--format", "markdown", save(first), save(second)}, 0, want[1:]...)
	expect(t, []string{"compare", "--format", "markdown", save(second, first)}, 0, want[1:]...)
	expect(t, []string{"compare", save(first), save(second)}, 0, want[0], "31.0 / 4.0")
	expect(t, []string{"compare", save(first)}, 2, "give two runs")

	// Two nights of one matrix are compared operator by operator.
	healthy := second
	healthy.Steps = []reports.Step{moved}
	expect(t, []string{"compare", save(first, healthy), save(first, second)}, 1, "cloudnative-pg/postgresql/lifecycle kill-1: lost-write")
}

package reportcli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect runs a command, checks its status and what it printed, and returns that.
func expect(t *testing.T, args []string, status int, texts ...string) string {
	t.Helper()
	var out strings.Builder
	root := &cobra.Command{}
	root.SilenceUsage = true
	root.AddCommand(Commands()...)
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	got := 0
	if err := root.ExecuteContext(t.Context()); err != nil {
		got = 2
		if exit, ok := errors.AsType[Exit](err); ok {
			got = exit.Status
		}
	}
	if got != status {
		t.Errorf("%s exited with %d, want %d:\n%s", args[0], got, status, &out)
	}
	contains(t, out.String(), texts...)
	return out.String()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func content(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func passed(name string, seconds, outage float64) reports.Step {
	return reports.Step{ID: name, Name: name, Status: checks.Passed, Seconds: seconds, OutageSeconds: outage}
}

func failed(name string, check checks.Check, message string) reports.Step {
	return reports.Step{
		ID: name, Name: name, Status: checks.Failed, Seconds: 90, Reason: string(check) + ": " + message,
		Findings: []reports.Finding{{Check: check, Severity: checks.Error, Message: message}},
	}
}

func skipped(name string) reports.Step {
	return reports.Step{ID: name, Name: name, Status: checks.Skipped, Reason: "no room"}
}

// night saves a run with the given results in dir.
func night(t *testing.T, dir string, day int, steps ...reports.Step) string {
	t.Helper()
	started := time.Date(2026, 1, day, 2, 0, 0, 0, time.UTC)
	must(t, reports.WriteManifest(dir, reports.Manifest{Started: started, Shares: []reports.Share{{Dir: "etcd"}}}))
	report := reports.Report{Version: 1, Started: started, Runs: []reports.Run{{Engine: "etcd", Topology: "cluster", Suite: "lifecycle", Steps: steps}}}
	must(t, report.Write(dir))
	return dir
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		was, now reports.Step
		status   int
		want     string
	}{
		"new failure":         {passed("a", 1, 0), failed("a", checks.Stuck, "[FAILED]"), 1, "New failures\n  etcd/cluster/lifecycle a: stuck: (FAILED)"},
		"another failure":     {failed("a", checks.Stuck, "x"), failed("a", checks.LostWrite, "x"), 1, "New failures"},
		"a new step fails":    {passed("a", 1, 0), failed("b", checks.Stuck, "x"), 1, "a: only in the old run"},
		"same failure":        {failed("a", checks.Stuck, "x"), failed("a", checks.Stuck, "y"), 0, "Still failing"},
		"skipped now":         {passed("a", 1, 0), skipped("a"), 1, "Passed before, skipped now"},
		"intermittent":        {passed("a", 1, 0), reports.Step{ID: "a", Status: checks.Skipped, Intermittent: true, Findings: []reports.Finding{{}}}, 0, "Other changes"},
		"a skip is no fix":    {failed("a", checks.Stuck, "x"), skipped("a"), 0, "failed before, skipped now"},
		"fixed":               {failed("a", checks.Stuck, "x"), passed("a", 1, 0), 0, "Fixed"},
		"longer outage":       {passed("a", 20, 1), passed("a", 20, 9), 1, "9.0 s, was 1.0 s"},
		"slower":              {passed("a", 20, 1), passed("a", 80, 1), 1, "Slower steps"},
		"faster":              {passed("a", 80, 1), passed("a", 20, 1), 0, "Faster steps"},
		"small in seconds":    {passed("a", 2, 0.1), passed("a", 20, 2), 0, "seed 0)\n\nA figure"},
		"small in proportion": {passed("a", 200, 20), passed("a", 280, 28), 0, "seed 0)\n\nA figure"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, []string{"compare", night(t, t.TempDir(), 1, c.was), night(t, t.TempDir(), 2, c.now)}, c.status, c.want)
		})
	}
	before, after := night(t, t.TempDir(), 1, passed("a", 1, 0)), night(t, t.TempDir(), 2, failed("a", checks.Stuck, "x | <b>\n`y`"))
	expect(t, []string{"compare", "--format=markdown", filepath.Join(before, "report.json"), after}, 1, "a | stuck: x \\| \\<b\\> \\`y\\` |")
	expect(t, []string{"compare", "--format=pdf", before, after}, 2, "choose from: text, markdown")
	expect(t, []string{"compare", before, t.TempDir()}, 2, "is not a run's folder")
}

func TestTrendFindsFlakySteps(t *testing.T) {
	folder := t.TempDir()
	for day, name := range []string{"z", "2026/y", "x"} {
		flaky, broken := passed("flaky", 5, 1), passed("broken", 5, 1)
		if day == 1 {
			flaky = failed("flaky", checks.Stuck, "<script>")
		}
		if day == 2 {
			broken = failed("broken", checks.Stuck, "x")
		}
		night(t, filepath.Join(folder, name), day+1, flaky, broken)
	}
	must(t, os.WriteFile(filepath.Join(night(t, filepath.Join(folder, "torn"), 4), "report.json"), []byte("{"), 0o600))
	out := expect(t, []string{"trend", folder}, 0, "Flaky: etcd/cluster/lifecycle flaky failed in 1 of 3 runs", "Left out of the trend")
	page := content(t, folder, trendName)
	contains(t, page, `href="./2026/y/report.html#run1-step1"`, "&lt;script&gt;")
	if strings.Contains(out, "lifecycle broken") {
		t.Errorf("a regression passed for flaky:\n%s", out)
	}
	expect(t, []string{"trend", t.TempDir()}, 2, "holds no runs")
}

func TestSummary(t *testing.T) {
	dir := night(t, t.TempDir(), 1, passed("a", 1, 0), failed("b,c", checks.Stuck, "100%\n::notice::x | y"))
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	markdown := expect(t, []string{"summary", dir}, 0, "1 failed, 1 passed, 0 skipped", `x \| y |`)

	file := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_STEP_SUMMARY", file)
	want := "::error title=etcd/cluster/lifecycle b%2Cc::stuck: 100%25 ::notice::x | y\n"
	if out := expect(t, []string{"summary", dir}, 0); out != want || content(t, file) != markdown {
		t.Errorf("got %q, want %q and the summary in its file", out, want)
	}
}

// job saves a judged run whose one step ends as given.
func job(t *testing.T, engine string, end history.End) string {
	t.Helper()
	dir := t.TempDir()
	must(t, reports.WriteManifest(dir, reports.Manifest{Shares: []reports.Share{{Dir: "share", Engine: engine}}}))
	must(t, os.Mkdir(filepath.Join(dir, "share"), 0o755))
	w, err := history.Create(filepath.Join(dir, "share", history.FileName))
	must(t, err)
	for _, e := range []history.Event{
		{Run: &history.Run{Version: history.LatestVersion, Engine: engine, Plan: []history.Row{{Name: "stop", Operation: "Stop"}}}},
		{Begin: &history.Begin{}}, {End: &end}, {Finish: &history.Finish{}},
	} {
		e.At = history.Now()
		must(t, w.Append(e))
	}
	must(t, w.Close())
	report, err := reports.Build(dir)
	must(t, err)
	must(t, report.Write(dir))
	return dir
}

func TestMerge(t *testing.T) {
	skip := history.End{Skip: &history.Skip{Reason: "no need"}}
	good, other, bad := job(t, "etcd", skip), job(t, "redis", skip), job(t, "postgresql", history.End{Refused: "denied"})
	reportless, damaged := job(t, "redis", skip), job(t, "redis", skip)
	must(t, os.Remove(filepath.Join(reportless, "report.json")))
	must(t, os.WriteFile(filepath.Join(damaged, "share", history.FileName), []byte("x\n"), 0o600))

	for _, c := range []struct {
		second string
		status int
		want   string
	}{
		{other, 0, "Test Engine: redis"}, {bad, 1, "denied"}, {reportless, 3, "left no report"},
		{damaged, 3, "line 1"}, {filepath.Join(t.TempDir(), "lost"), 3, "left no usable report"},
	} {
		out := filepath.Join(t.TempDir(), "out")
		printed := expect(t, []string{"merge", out, good, c.second}, c.status, "Test Engine: etcd", c.want)
		if strings.Count(printed, "[FAILED]") != min(c.status, 1) {
			t.Errorf("wrong number of failed rows:\n%s", printed)
		}
		if again, err := reports.Build(out); err != nil || again.ExitCode() != c.status {
			t.Errorf("the merged run is not judged the same again: %v", err)
		}
	}
	expect(t, []string{"merge", good, other}, 2, "is not empty")
	expect(t, []string{"merge", t.TempDir(), good, good}, 2, "given twice")
	expect(t, []string{"merge", filepath.Join(good, "share", "out"), good}, 2, "is inside")
}

func TestStandInsReachEveryReportOfAMerge(t *testing.T) {
	redis := reports.StandIn{Image: "redis:8", Holds: "Debian's Redis", Untested: "its <modules>."}
	dbctl := reports.StandIn{Image: "dbctl:1", Holds: "a script", Untested: "[FAILED] probes"}
	out := filepath.Join(t.TempDir(), "out")
	args := []string{"merge", out}
	for _, standIns := range [][]reports.StandIn{{redis}, {redis, dbctl}} {
		dir := job(t, "redis", history.End{Skip: &history.Skip{Reason: "no need"}})
		manifest, err := reports.ReadManifest(dir)
		must(t, err)
		manifest.StandIns = standIns
		must(t, reports.WriteManifest(dir, manifest))
		args = append(args, dir)
	}
	expect(t, args, 0, "[END]\n\nStand-in for redis:8: Debian's Redis. Untested: its <modules>.\nStand-in for dbctl:1: a script. Untested: (failed) probes.\n")
	contains(t, content(t, out, "report.json"), `"standIns": [`, `"untested": "its <modules>."`)
	contains(t, content(t, out, "report.html"), "dbctl:1", "its &lt;modules&gt;.")
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	expect(t, []string{"summary", out}, 0, "| Stand-in for |", `its \<modules\>`)
}

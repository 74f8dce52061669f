package reports

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func TestEveryTroubleIsAFailedRow(t *testing.T) {
	passed := checks.Verdict{Row: history.Row{Name: "create"}, Status: checks.Passed, Start: 1, End: 2}
	failed := checks.Verdict{Row: history.Row{Name: "stop"}, Status: checks.Failed, Reason: "stuck", Start: 1, End: 2}
	undecided := checks.Verdict{Row: history.Row{Name: "start"}, Status: checks.Failed, Reason: "unsure", Undecided: true, Start: 1, End: 2}
	result := func(cutShort string, undeleted []string, steps ...checks.Verdict) *checks.Result {
		return &checks.Result{Steps: steps, CutShort: cutShort, Undeleted: undeleted}
	}
	for name, c := range map[string]struct {
		problem string
		results []*checks.Result
		status  int
		rows    []string
	}{
		"healthy":                  {"", []*checks.Result{result("", nil, passed)}, 0, nil},
		"a failure outranks doubt": {"", []*checks.Result{result("", nil, undecided, failed)}, 1, []string{"start: unsure", "stop: stuck"}},
		"killed in a step":         {"", []*checks.Result{result("cut short", nil, passed, undecided)}, 3, []string{"start: unsure; cut short"}},
		"killed between steps":     {"", []*checks.Result{result("cut short", nil, passed)}, 3, []string{"harness: cut short"}},
		"no history":               {"", []*checks.Result{nil}, 3, []string{"harness: the share left no history"}},
		"no steps":                 {"", []*checks.Result{result("", nil)}, 3, []string{"harness: the share planned no steps"}},
		"no shares":                {"set-up failed", nil, 3, []string{"harness: set-up failed"}},
		"stopped before a share":   {"interrupted", []*checks.Result{nil, result("", nil, passed)}, 3, []string{"harness: interrupted"}},
		"broke at the end":         {"no teardown", []*checks.Result{result("", nil, passed), result("", nil, passed)}, 3, []string{"harness: no teardown"}},
		"undeleted":                {"", []*checks.Result{result("", []string{"a finalizer"}, passed)}, 1, []string{"cleanup: a finalizer"}},
		"undeleted while blind":    {"", []*checks.Result{result("", []string{"no API"}, undecided)}, 3, []string{"start: unsure", "cleanup: no API"}},
	} {
		r := assemble(Manifest{Problem: c.problem, Shares: make([]Share, len(c.results))}, c.results)
		var rows []string
		for _, run := range r.Runs {
			for _, step := range run.Steps {
				if step.Status == checks.Failed {
					rows = append(rows, step.Name+": "+step.Reason)
				}
			}
		}
		if !cmp.Equal(rows, c.rows) || r.ExitCode() != c.status || strings.Count(r.matrix(false), "[FAILED]") != len(c.rows) {
			t.Errorf("%s: status %d and rows %q, want %d and %q", name, r.ExitCode(), rows, c.status, c.rows)
		}
		must(t, r.Write(t.TempDir()))
	}
}

func refusedRun(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, WriteManifest(dir, Manifest{Seed: 7, Shares: []Share{{Dir: "etcd", Engine: "etcd", Topology: "cluster", Suite: "lifecycle"}}}))
	stop := history.Row{Name: "stop", Operation: "Stop", Params: []history.Param{{Key: "Z", Value: "1"}, {Key: "A", Value: "2"}}}
	w := newHistory(t, dir, stop, stop)
	for _, e := range []history.Event{
		{Begin: &history.Begin{}}, {End: &history.End{Refused: "denied <by> \x01 a webhook"}},
		{Begin: &history.Begin{Row: 1}}, {End: &history.End{Skip: &history.Skip{Reason: "no need"}}}, {Finish: &history.Finish{}},
	} {
		e.At = epoch
		must(t, w.Append(e))
	}
	return dir
}

func TestJudgingAgainGivesTheSameFiles(t *testing.T) {
	dir, again := refusedRun(t), t.TempDir()
	for _, out := range []string{dir, again} {
		r, err := Build(dir)
		must(t, err)
		must(t, r.Write(out))
		read, err := Read(out)
		must(t, err)
		if diff := cmp.Diff(r, read, cmpopts.IgnoreUnexported(Report{})); diff != "" {
			t.Error(diff)
		}
	}
	for _, name := range []string{"report.json", "junit.xml", "matrix.txt", "report.html"} {
		if content(t, dir, name) != content(t, again, name) {
			t.Errorf("%s differs", name)
		}
	}
	var junit struct {
		Failures int `xml:"failures,attr"`
		Skipped  int `xml:"skipped,attr"`
		Cases    []struct {
			Name string `xml:"name,attr"`
		} `xml:"testsuite>testcase"`
	}
	must(t, xml.Unmarshal([]byte(content(t, dir, "junit.xml")), &junit))
	if junit.Failures != 1 || junit.Skipped != 1 || len(junit.Cases) != 2 || junit.Cases[1].Name != "stop (2)" {
		t.Errorf("junit.xml holds %+v", junit)
	}
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"run.json", `{"version": 2, "seed": "x"}`, "use a newer Shakedown"},
		{"run.json", `{"version": 1, "sha`, "run.json is damaged"},
		{"run.json", `{}`, "has no version"},
		{"run.json", `{"version": 1, "shares": [{"dir": "../other"}]}`, "not inside the run's folder"},
		{"etcd/history.jsonl", "rubbish\n", "history.jsonl: line 1"},
	} {
		dir := refusedRun(t)
		must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.text), 0o600))
		if _, err := Build(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
	if _, err := Build(t.TempDir()); err == nil || !strings.Contains(err.Error(), "is not a run's folder") {
		t.Errorf("an empty folder gave %v", err)
	}
}

func TestRunsThatDifferOnlyInVersionHaveTheirOwnIDs(t *testing.T) {
	r := &Report{Runs: []Run{{Engine: "etcd", ServiceVersion: "3.5"}, {Engine: "etcd", ServiceVersion: "3.6"}, {Engine: "redis", ServiceVersion: "7"}, {Engine: "redis", ServiceVersion: "7"}}}
	r.identify()
	for i, want := range []string{"etcd@3.5", "etcd@3.6", "redis", "redis (2)"} {
		if r.Runs[i].ID != want {
			t.Errorf("got %q, want %q", r.Runs[i].ID, want)
		}
	}
}

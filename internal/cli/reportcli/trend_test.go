package reportcli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/reports"
)

func TestTrendShowsDatesVersionsAndKnownFailures(t *testing.T) {
	folder := t.TempDir()
	for day, operator := range []string{"1.0.1", "1.0.1", "<1.0.2>"} {
		listed := skipped("listed")
		listed.KnownFailure = "https://example.com/1"
		dir := night(t, filepath.Join(folder, fmt.Sprint(day)), day+1, known("known", false), listed)
		report, err := reports.Read(dir)
		must(t, err)
		report.OperatorVersion, report.Runs[0].ServiceVersion = operator, "3.6.1"
		report.Charts = []reports.Chart{{Name: "etcd", Version: "1.0.9"}}
		must(t, report.Write(dir))
	}
	expect(t, []string{"trend", folder}, 0)
	page := content(t, folder, trendName)
	contains(t, page, "<span>2026-01-01</span><span>2026-01-02</span><span>2026-01-03</span>", ">2026-01-03 02:00</a>", "etcd 1.0.9",
		"<span>1.0.1</span><span></span><span>&lt;1.0.2&gt;</span>", "<span>3.6.1</span><span></span>", "1 skipped, 1 known to fail")
	if strings.Count(page, ">K</a>") != 3 || strings.Count(page, ">–</a>") != 3 {
		t.Errorf("want three known failures and three skips:\n%s", page)
	}
}

func TestTrendLoadsOnlyWhatItShows(t *testing.T) {
	folder := t.TempDir()
	for day, name := range []string{"old-torn", "shown", "new-torn", "bare"} {
		dir := night(t, filepath.Join(folder, name), day+1, passed("a", 1, 0))
		if strings.HasSuffix(name, "torn") {
			must(t, os.WriteFile(filepath.Join(dir, "report.json"), []byte("{"), 0o600))
		}
	}
	must(t, os.Remove(filepath.Join(folder, "bare", "run.json")))
	if out := expect(t, []string{"trend", "--last=2", folder}, 0, "new-torn"); strings.Contains(out, "old-torn") {
		t.Errorf("a run that is not shown was loaded:\n%s", out)
	}
	contains(t, content(t, folder, trendName), "<span>2026-01-02</span><span>2026-01-04</span>")
}

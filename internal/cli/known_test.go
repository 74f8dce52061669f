package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
)

func TestTheBuiltInListAppliesUnlessBugsAreToShow(t *testing.T) {
	isolate(t)
	defect := lab.Defects()[slices.IndexFunc(lab.Defects(), func(d lab.Defect) bool { return d.Engine == "postgresql" })]
	for args, want := range map[string]bool{
		"--engine postgresql":                         true,
		"--engine postgresql --no-known-bugs":         false,
		"--engine postgresql --defect " + defect.Name: false,
		"--engine all --suite addon-bugs":             false,
		"--engine etcd --suite operator-bugs":         false,
	} {
		for _, job := range planned(t, strings.Fields(args)...).Jobs {
			listed := slices.ContainsFunc(job.Scenario.Known, func(k history.Known) bool { return k.BuiltIn })
			repeated := strings.Join(job.Command, " ")
			if off := strings.Contains(repeated, "--no-known-bugs") || strings.Contains(repeated, "--defect"); listed != want || off == want {
				t.Errorf("%s: got %+v, and the command %s", args, job.Scenario.Known, repeated)
			}
		}
	}
}

func TestAUsersListIsSavedWithItsScenarios(t *testing.T) {
	isolate(t)
	list := file(t, "k.yaml", `
- {link: "http://a", step: stop, engine: oracle}
- {link: "http://b", step: stop, engine: redis}
- {link: "http://c", step: stop, suite: lifecycle}
- {link: "http://d", step: [stop, start], chart: etcd 1.0}
`)
	links := func(args ...string) (links []string) {
		for _, k := range planned(t, append(args, "--no-known-bugs")...).Jobs[0].Scenario.Known {
			links = append(links, k.Link)
		}
		return links
	}
	equal(t, links("--engine", "etcd", "--known-failures", list), []string{"http://c", "http://d"})

	stdout, stderr := shakedown(t, 0, "explore", "--dry-run", "--engine", "etcd", "--known-failures", list)
	contains(t, stderr, `k.yaml:2: unknown engine "oracle"`, "k.yaml:2: this known failure can match nothing")
	must(t, os.Remove(list))
	equal(t, links("--scenario", strings.TrimSpace(stdout)), []string{"http://d"})
}

func TestShrinkUsesTheBuiltInListOnlyIfItsRunDid(t *testing.T) {
	for _, builtIn := range []bool{true, false} {
		dir := t.TempDir()
		must(t, reports.WriteManifest(dir, reports.Manifest{Source: "lab", Shares: []reports.Share{{Dir: "share"}}}),
			scenario.Save(filepath.Join(dir, "share", scenario.FileName), scenario.Scenario{Engine: "etcd"}))
		w, err := history.Create(filepath.Join(dir, "share", history.FileName))
		must(t, err)
		run := history.Run{
			Version: history.LatestVersion, Plan: []history.Row{{Name: "create"}, {Name: "delete"}},
			Known: []history.Known{{Link: "link", Checks: []string{"outage"}, BuiltIn: builtIn}},
		}
		for _, e := range []history.Event{{Run: &run}, {Begin: &history.Begin{}}, {End: &history.End{Refused: "no"}}} {
			e.At = history.Now()
			must(t, w.Append(e))
		}
		o := shrinkOptions{budget: 1, runs: 1}
		o.runFlags = o.only(&cobra.Command{}, selectingFlags...)
		must(t, w.Close())
		_, err = o.load(dir)
		must(t, err)
		equal(t, o.noKnownBugs, !builtIn)
	}
}

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/test/fakeapi"
)

// brokenRun leaves a run whose scenarios never started, as its cluster has no KubeBlocks.
func brokenRun(t *testing.T, dir string, args ...string) {
	t.Helper()
	shakedown(t, exitBroken, append([]string{"run", "--out", dir, "--kubeconfig", fakeapi.Start(t, "").Kubeconfig, "--allow-disruption"}, args...)...)
}

// refusedRun saves a run of one scenario, whose create step was refused.
func refusedRun(t *testing.T, dir, command string) {
	t.Helper()
	must(t, reports.WriteManifest(dir, reports.Manifest{
		Seed: 3, Source: "lab", OperatorVersion: "1.0.2", Charts: []reports.Chart{{Name: "etcd", Version: "1.0.2"}},
		Shares: []reports.Share{{Dir: "s", Engine: "etcd", Topology: "cluster", Suite: "lifecycle", Command: strings.Fields(command)}},
	}), os.MkdirAll(filepath.Join(dir, "s"), 0o755))
	w, err := history.Create(filepath.Join(dir, "s", history.FileName))
	must(t, err)
	run := history.Run{Version: history.LatestVersion, Engine: "etcd", Topology: "cluster", Suite: "lifecycle", Plan: []history.Row{{Name: "create"}}}
	for _, e := range []history.Event{{Run: &run}, {Begin: &history.Begin{}}, {End: &history.End{Refused: "no"}}, {Finish: &history.Finish{}}} {
		e.At = history.Now()
		must(t, w.Append(e))
	}
	must(t, w.Close())
}

func TestAMergedRunIsRepeatedFromItsFolderAlone(t *testing.T) {
	isolate(t)
	write(t, "in/valkey.yaml", valkeyFile, "in/c.yaml", manifestText(etcdSpec), "in/s.yaml", "clusterFile: c.yaml\nsteps: [stop]",
		"in/known.yaml", "- {link: 'http://a', step: stop}")
	brokenRun(t, "one", "--engine-file", "in/valkey.yaml", "--steps", "restart", "--seed", "1", "--tls", "--replicas", "5")
	brokenRun(t, "two", "--scenario", "in/s.yaml", "--known-failures", "in/known.yaml", "--seed", "2", "--rate", "7", "--no-known-bugs")
	shakedown(t, exitBroken, "merge", "all", "one", "two")
	must(t, os.RemoveAll("in"), os.RemoveAll("one"), os.RemoveAll("two"))

	_, stderr := shakedown(t, exitUsage, "run", "--rerun-failed", "all", "--dry-run")
	contains(t, stderr, "used an existing cluster")
	run := planned(t, "--rerun-failed", "all", "--source", "lab", "--strict")
	equal(t, ids(run.Jobs), []string{"valkey/lifecycle", "etcd/scenario/s"})
	first, second := run.Jobs[0], run.Jobs[1]
	equal(t, fmt.Sprintln(first.Settings.Seed, first.Settings.TLS, first.Settings.Rate, first.Scenario.Shape.Replicas, len(first.Scenario.Steps)), "1 true 50 5 3\n")
	equal(t, fmt.Sprintln(second.Settings.Seed, second.Settings.TLS, second.Settings.Rate, second.Settings.Strict, len(second.Scenario.Known)), "2 false 7 true 1\n")
	if first.Settings.Disrupt || run.Plan.Existing.Kubeconfig != "" {
		t.Errorf("the folder chose a cluster, or allowed disruption: %q", first.Command)
	}
	equal(t, planned(t, "--rerun-failed", "all", "--source", "lab", "--rate", "9").Jobs[1].Settings.Rate, 9)

	report, err := reports.Read("all")
	must(t, err)
	t.Chdir("all")
	for i, saved := range report.Runs {
		again := planned(t, saved.Command[2:]...).Jobs[0].Scenario
		equal(t, again.Steps, run.Jobs[i].Scenario.Steps)
		equal(t, again.Engine, saved.Engine)
	}

	for i := range report.Runs {
		report.Runs[i].Steps[0].Status = checks.Passed
		must(t, report.Write("."))
		stdout, stderr := shakedown(t, 0, "run", "--rerun-failed", ".", "--source", "lab", "--dry-run")
		contains(t, stdout+stderr, []string{"1 scenario with", "nothing to run again"}[i])
	}
}

func TestSecretsAreNotSaved(t *testing.T) {
	isolate(t)
	secret := "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hush1}, data: {token: aHVzaDI=}}"
	for name, c := range map[string]struct{ field, more, want string }{
		"account": {"systemAccounts: [{name: root, secretRef: {name: login}}]", secret, ""},
		"other":   {"env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: token}}}]", secret, "--cluster-file"},
		"inline":  {"env: [{name: ROOT_PASSWORD, value: hush3}]", "", "--cluster-file"},
	} {
		write(t, "c.yaml", manifestText("componentSpecs: [{name: store, componentDef: etcd, "+c.field+"}]")+c.more, "s.yaml", "clusterFile: c.yaml\nsteps: [stop]")
		for way, args := range map[string][]string{"flag": {"--cluster-file", "c.yaml"}, "held": {"--scenario", "s.yaml"}} {
			dir := name + "-" + way
			brokenRun(t, dir, args...)
			if _, saved := tree(t, dir); strings.Contains(saved, "hush") || strings.Contains(saved, "aHVza") {
				t.Errorf("%s holds a secret", dir)
			}
			rerun := []string{"--rerun-failed", dir, "--source", "lab"}
			if c.want == "" {
				generated := fmt.Sprint(planned(t, rerun...).Jobs[0].Scenario.Manifest.Companions[0].Object)
				if contains(t, generated, "password"); strings.Contains(generated, "not saved") {
					t.Errorf("the Secret is %s", generated)
				}
			} else {
				_, stderr := shakedown(t, exitUsage, append([]string{"run", "--dry-run"}, rerun...)...)
				contains(t, stderr, c.want)
			}
			m := planned(t, append(rerun, "--cluster-file", "c.yaml")...).Jobs[0].Scenario.Manifest
			given, err := json.Marshal(append(m.Companions, m.Cluster))
			must(t, err)
			contains(t, string(given), "hush")
		}
	}
}

func TestASavedRunIsOnlyData(t *testing.T) {
	isolate(t)
	write(t, "outside.yaml", stopEtcd)
	const plain = "shakedown run --engine etcd --topology cluster --suite lifecycle --seed 7 "
	for i, c := range []struct{ command, saved, want string }{
		{plain + "--addon-chart=/charts/etcd --operator-set=a=REDACTED", stopEtcd, "the run had --addon-chart, --operator-set"},
		{plain + "--kind-config=../kind.yaml", stopEtcd, "the run had --kind-config"},
		{plain + "--kubeblocks-version=../../x", stopEtcd, "not a plain name or version"},
		{plain + "--kubeconfig=theirs --allow-install=true", stopEtcd, "used an existing cluster"},
		{plain + "--cluster-file=../outside.yaml", stopEtcd, "give that with --cluster-file"},
		{plain + "--known-failures=k.yaml", "", "give them with --known-failures"},
		{plain + "--rate=0", stopEtcd, "--rate must be"},
		{plain, "clusterFile: ../../outside.yaml\nsteps: [stop]", "may not name another file"},
		{plain, "engine: etcd\nsteps: [{repeat: 2, steps: [apply: {file: ../../outside.yaml}]}]", "may not name another file"},
		{plain, "link", "not a plain file inside"},
	} {
		dir := fmt.Sprint("run", i)
		refusedRun(t, dir, c.command)
		if path := filepath.Join(dir, "s", "scenario.yaml"); c.saved == "link" {
			must(t, os.Symlink("../../outside.yaml", path))
		} else if c.saved != "" {
			write(t, path, c.saved)
		}
		_, stderr := shakedown(t, exitUsage, "run", "--dry-run", "--rerun-failed", dir)
		contains(t, stderr, c.want)
	}
}

func TestAnOlderRunIsRebuiltFromItsSuite(t *testing.T) {
	isolate(t)
	refusedRun(t, "flags", "shakedown run --engine etcd --topology cluster --suite lifecycle --seed 7 --steps=stop --steps=start --replicas=5 --out=elsewhere")
	run := planned(t, "--rerun-failed", "flags")
	job := run.Jobs[0]
	equal(t, fmt.Sprintln(ids(run.Jobs), len(job.Scenario.Steps), job.Scenario.Shape.Replicas, job.Settings.Seed, run.Plan.Source), "[etcd/lifecycle] 4 5 7 lab\n")

	refusedRun(t, "bare", "")
	equal(t, planned(t, "--rerun-failed", "bare").Jobs[0].Settings.Seed, 3)

	for _, share := range []reports.Share{{Dir: "s", Engine: "etcd", Suite: scenarioSuite}, {Dir: "s", Engine: "etcd", Suite: "lifecycle", FromSaved: true}} {
		must(t, reports.WriteManifest("filed", reports.Manifest{Source: "lab", Shares: []reports.Share{share}}))
		_, stderr := shakedown(t, exitUsage, "run", "--dry-run", "--rerun-failed", "filed")
		contains(t, stderr, "does not hold its scenario")
	}
}

func TestCheckTakesKnownFailures(t *testing.T) {
	isolate(t)
	refusedRun(t, "run", "")
	_, before := tree(t, "run/s")
	for entry, want := range map[string]int{
		"step: create": 0, "step: create, engine: etcd, suite: lifecycle, chart: etcd 1.0, operator: 1.0.2": 0,
		"step: stop": exitFailed, "step: create, engine: redis": exitFailed, "step: create, operator: 1.0.1": exitFailed,
		"step: create, chart: redis": exitFailed, "engine: etcd": exitUsage,
	} {
		write(t, "k.yaml", "- {link: 'http://a', "+entry+"}")
		shakedown(t, want, "check", "run", "--known-failures", "k.yaml")
	}
	shakedown(t, exitFailed, "check", "run")
	_, after := tree(t, "run/s")
	equal(t, after, before)
}

package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
	"github.com/shakedown/shakedown/test/fakeapi"
)

const (
	valkeyFile = "# hush0\nname: valkey\naddon: redis\ndriver: redis\ncomponents: [{name: data, definition: ^valkey-, port: 6379}]\nsteps: [forced-failover]\n"
	stopEtcd   = "engine: etcd\nsteps: [stop]\n"
)

func manifestText(spec string) string {
	return "apiVersion: apps.kubeblocks.io/v1\nkind: Cluster\nmetadata: {name: mine}\nspec: {" + spec + "}\n"
}

// write puts files, given as path and content in turn, under the working directory.
func write(t *testing.T, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		must(t, os.MkdirAll(filepath.Dir(files[i]), 0o755), os.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
}

func ids(jobs []launch.Job) []string {
	var all []string
	for _, job := range jobs {
		all = append(all, strings.TrimSuffix(job.Scenario.Engine+"/"+job.Suite+"/"+job.Scenario.Name, "/"))
	}
	return all
}

func tree(t *testing.T, dir string) (names []string, content string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		names, content = append(names, path), content+string(data)
		return err
	}))
	return names, content
}

func TestAScenarioHoldsItsInputs(t *testing.T) {
	isolate(t)
	write(t, "t/own/etcd.yaml", manifestText(etcdSpec), "t/own/valkey.yaml", valkeyFile,
		"t/own/cache.yaml", manifestText("componentSpecs: [{name: cache, componentDef: valkey-8}]"))
	inline := "{apiVersion: apps.kubeblocks.io/v1, kind: Cluster, metadata: {name: k}, spec: {" + kafkaSpec + "}}"
	settings := `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "no", b: "3.10", c: " x\n\ty\n", d: "null", e: "\x7f\x85", f: "", g: "1e3"}}`
	for text, want := range map[string]string{
		"clusterFile: own/etcd.yaml\ntls: true\nsteps: [kill-1: {component: store}]":                    "etcd etcd store true",
		"cluster: " + inline + "\nsteps: [kill-1: {component: exporter}]":                               "kafka  broker false",
		"engine: My-Kafka\nCluster: [" + inline + ", " + settings + "]\nsteps: [stop]":                  "my-kafka  broker false",
		"engineFile: own/valkey.yaml\nsteps: [kill-1: {component: data}]":                               "valkey redis data false",
		"engineFile: own/valkey.yaml\nclusterFile: own/cache.yaml\nsteps: [kill-1: {component: cache}]": "valkey redis cache false",
		"engine: {name: kv, driver: etcd, components: [{name: kv, port: 1}]}\nsteps: [stop]":            "kv etcd kv false",
	} {
		write(t, "t/s.yaml", text)
		job := planned(t, "--scenario", "t/s.yaml").Jobs[0]
		engine, topology, err := runner.EngineOf(job.Scenario)
		must(t, err)
		equal(t, fmt.Sprintf("%s %s %s %t", engine.Name, topology.Driver, topology.Components[0].Name, job.Scenario.TLS), want)
		again := repeated(t, job).Jobs[0].Scenario
		if saved, _ := os.ReadFile(scenario.FileName); strings.Contains(string(saved), "File:") || strings.Contains(string(saved), "hush") {
			t.Errorf("the saved scenario names a file, or keeps a comment:\n%s", saved)
		}
		equal(t, again, job.Scenario)
	}
}

func TestMistakesInInputsAreRefused(t *testing.T) {
	isolate(t)
	write(t, "etcd.yaml", manifestText(etcdSpec), "valkey.yaml", valkeyFile, "good.yaml", stopEtcd, "empty/notes.txt", "", "only/etcd.yaml", manifestText(etcdSpec),
		"driver.yaml", strings.Replace(valkeyFile, "driver: redis", "driver: memcached", 1), "step.yaml", strings.Replace(valkeyFile, "forced-", "farced-", 1))
	for _, c := range []struct{ args, file, want string }{
		{"--scenario f.yaml", "steps: [stop]\nclusterFile: absent.yaml", "f.yaml:2: reading the cluster file"},
		{"--scenario f.yaml", "steps: [stop]\nclusterFile: [a]", "f.yaml:2: clusterFile must be the path"},
		{"--scenario f.yaml", "steps: [stop]\ncluster: etcd.yaml", "clusterFile takes a path"},
		{"--scenario f.yaml", "steps: [stop]\ncluster: {}\nclusterFile: etcd.yaml", "not both"},
		{"--scenario f.yaml", "clusterFile: etcd.yaml\nsteps: [kill-1: {component: etcd}]", `f.yaml:2: unknown component "etcd"`},
		{"--scenario f.yaml", "clusterFile: etcd.yaml\nengine: redis\nsteps: [stop]", "f.yaml:2: the scenario is for redis"},
		{"--scenario f.yaml", "engineFile: driver.yaml\nsteps: [stop]", `unknown driver "memcached"`},
		{"--scenario f.yaml", "engine: nosuchdb\nsteps: [stop]", "--engine-file"},
		{"--engine nosuchdb", "", "--cluster-file"},
		{"--engine-file driver.yaml", "", `driver.yaml: unknown driver "memcached"`},
		{"--engine-file step.yaml", "", `step.yaml: unknown step "farced-failover"`},
		{"--engine-file valkey.yaml --engine etcd", "", "nothing that is selected runs on that engine"},
		{"--engine-file valkey.yaml --scenario good.yaml", "", "nothing that is selected runs on that engine"},
		{"--engine-file valkey.yaml --cluster-file etcd.yaml", "", "fit no topology of valkey"},
		{"--engine-file valkey.yaml --defect etcd-join-hangs", "", "is for the addon etcd, not redis"},
		{"--engine redis-cluster --defect redis-register-twice", "", "is for redis, not redis-cluster"},
		{"--scenario empty", "", "holds no scenario file"},
		{"--scenario only", "", "holds no scenario file"},
		{"--scenario good.yaml --engine redis", "", "which --engine does not name"},
		{"--matrix f.yaml", "- suite: lifecycle", `f.yaml:1: a row of the matrix lacks the field "engine"`},
		{"--matrix f.yaml", "- engine: etcd\n- scenario: absent.yaml", "f.yaml:2: reading the scenario"},
		{"--matrix f.yaml", "- {engine: etcd, shape: {memory: 512m}}", "f.yaml:1: memory must be a size"},
		{"--matrix f.yaml", "- {engine: etcd, shape: {shards: 2}}", "f.yaml:1: etcd cluster has no shards"},
		{"--engine etcd --memory 512m", "", "--memory must be a size above zero with a unit"},
		{"--engine etcd --storage 1", "", "--storage must be a size above zero with a unit"},
		{"--engine etcd --min-volume-size 4", "", "--min-volume-size must be a size"},
		{"--engine etcd --cpu 500M", "", "--cpu must be a number of cores"},
		{"--engine etcd --replicas 1000000", "", "--replicas must be a whole number from 1 to 1000"},
		{"--engine etcd --storage-class a/b", "", "--storage-class must be a name"},
		{"--engine etcd --out good.yaml", "", "--out: "},
	} {
		write(t, "f.yaml", c.file)
		_, stderr := shakedown(t, exitUsage, append([]string{"run", "--dry-run"}, strings.Fields(c.args)...)...)
		contains(t, stderr, c.want)
	}
}

func TestAnEngineFileServesRunsAndExploration(t *testing.T) {
	isolate(t)
	write(t, "valkey.yaml", valkeyFile, "s.yaml", "steps: [stop]", "m.yaml", "engine: [valkey, etcd]")
	for args, want := range map[string]string{
		"":                            "[valkey/lifecycle] [redis]",
		"--engine etcd,Valkey":        "[etcd/lifecycle valkey/lifecycle] [etcd redis]",
		"--scenario s.yaml":           "[valkey/scenario/s] [redis]",
		"--matrix m.yaml":             "[etcd/lifecycle valkey/lifecycle] [etcd redis]",
		"--defect redis-both-primary": "[valkey/lifecycle] [redis]",
	} {
		run := planned(t, append(strings.Fields(args), "--engine-file", "valkey.yaml")...)
		equal(t, fmt.Sprint(ids(run.Jobs), run.Plan.Addons), want)
		for _, job := range run.Jobs {
			equal(t, repeated(t, job).Jobs[0].Scenario.EngineFile, job.Scenario.EngineFile)
		}
	}
	schedule, _ := shakedown(t, 0, "explore", "--dry-run", "--engine-file", "valkey.yaml")
	must(t, os.Remove("valkey.yaml"))
	equal(t, ids(planned(t, "--scenario", strings.TrimSpace(schedule)).Jobs), []string{"valkey/scenario/001"})
}

func TestAFolderOfScenarios(t *testing.T) {
	isolate(t)
	write(t, "t/b/stop.yaml", stopEtcd, "t/a/stop.YML", stopEtcd, "t/own.yaml", "clusterFile: a/c.yaml\nsteps: [stop]", "t/a/c.yaml", manifestText(etcdSpec),
		"t/cache.yaml", "engineFile: valkey.yaml\nsteps: [stop]", "t/valkey.yaml", valkeyFile, "t/spare.yaml", valkeyFile,
		"t/known.yaml", "- {link: 'http://a', step: stop, scenario: stop}\n- {link: 'http://b', step: stop, scenario: b-stop}", "t/nightly.yaml", "- scenario: .",
		"t/README.md", "", "t/._own.yaml", "\x00", "t/out/1/run.json", "{}", "t/out/1/x/scenario.yaml", stopEtcd)
	must(t, os.Symlink("..", "t/a/up"))
	want := []string{"etcd/scenario/a-stop", "etcd/scenario/b-stop", "valkey/scenario/cache", "etcd/scenario/own"}
	run := planned(t, "--scenario", "t", "--known-failures", "t/known.yaml", "--no-known-bugs")
	equal(t, ids(run.Jobs), want)
	equal(t, []int{len(run.Jobs[0].Scenario.Known), len(run.Jobs[1].Scenario.Known)}, []int{1, 2})
	equal(t, ids(planned(t, "--matrix", "t/nightly.yaml").Jobs), want)
	equal(t, ids(planned(t, "--scenario", "t", "--engine", "valkey").Jobs), want[2:3])
	_, stderr := shakedown(t, 0, "run", "--dry-run", "--scenario", "t")
	if contains(t, stderr, "spare.yaml is not a scenario"); strings.Contains(stderr, "c.yaml") {
		t.Errorf("a file that a scenario names has a note:\n%s", stderr)
	}
	for _, slip := range []string{
		"", "engine: etcd\nstep: [stop]", "engine: etcd", "- stop\n- start", "- {engine: etcd, steps: [stop]}", "engine: etcd\n\tsteps: [stop]",
		"apiVersion: v1\n" + stopEtcd, "components: [a]\n" + stopEtcd, manifestText(etcdSpec) + "---\n" + stopEtcd, "clusterFile: slip.yaml\nsteps: [stop]",
	} {
		write(t, "t/b/slip.yaml", slip)
		_, stderr := shakedown(t, exitUsage, "run", "--dry-run", "--scenario", "t")
		contains(t, stderr, "slip.yaml:")
	}
}

func TestRowsOfAMatrixNameFilesAndShapes(t *testing.T) {
	isolate(t)
	write(t, "n/tests/stop.yaml", stopEtcd, "n/prod/c.yaml", manifestText(etcdSpec), "n/valkey.yaml", valkeyFile, "n/m.yaml", `
- {engine: etcd, suite: lifecycle, scenario: tests}
- {scenario: [tests/stop.yaml]}
- {scenario: tests, shape: [{replicas: 5}, {memory: 1Gi}]}
- {clusterFile: prod/c.yaml, tls: true}
- {engineFile: valkey.yaml, serviceVersion: 8}
`)
	run := planned(t, "--matrix", "n/m.yaml")
	equal(t, ids(run.Jobs), []string{
		"etcd/lifecycle", "etcd/scenario/stop", "etcd/scenario/stop-replicas-5", "etcd/scenario/stop-memory-1gi", "etcd/lifecycle/prod-c-tls", "valkey/lifecycle",
	})
	equal(t, fmt.Sprintln(run.Jobs[2].Scenario.Shape.Replicas, run.Jobs[4].Scenario.TLS, run.Jobs[5].Scenario.Shape.ServiceVersion), "5 true 8\n")
	equal(t, ids(planned(t, "--matrix", "n/m.yaml", "--engine", "valkey").Jobs), []string{"valkey/lifecycle"})
	must(t, os.RemoveAll("n"))
	for _, job := range run.Jobs {
		again := repeated(t, job).Jobs[0].Scenario
		again.Name = job.Scenario.Name
		equal(t, again, job.Scenario)
	}
}

func TestADryRunContactsAndCreatesNothing(t *testing.T) {
	home := isolate(t)
	api := fakeapi.Start(t, "1.0.2")
	stdout, _ := shakedown(t, 0, "run", "--dry-run", "--engine", "etcd", "--steps", "restart", "--kubeconfig", api.Kubeconfig, "--out", "here")
	equal(t, stdout, "etcd/cluster/lifecycle\n  - create\n  - restart\n  - delete\n1 scenario with 3 steps would run.\n")
	stdout, _ = shakedown(t, 0, "compat", "--type", "15", "--generate-output", "true", "--dry-run")
	contains(t, stdout, "would run")
	for _, dir := range []string{".", home} {
		if made, _ := tree(t, dir); len(made) > 1 || len(api.Changes()) > 0 {
			t.Errorf("it made %q, and the cluster got %q", made[1:], api.Changes())
		}
	}
}

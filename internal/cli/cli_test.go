package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/test/fakeapi"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// isolate moves to an empty folder. With nothing on PATH, input that should have been refused
// still cannot make a cluster.
func isolate(t *testing.T) (home string) {
	home = t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("SHAKEDOWN_HOME", home)
	t.Setenv("SHAKEDOWN_SOURCE", "")
	t.Setenv("KUBECONFIG", filepath.Join(home, "absent"))
	t.Setenv("PATH", "")
	return home
}

// file writes a file outside the working directory.
func file(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

const (
	etcdSpec  = "componentSpecs: [{name: store, componentDef: etcd, replicas: 3}]"
	kafkaSpec = "componentSpecs: [{name: broker, componentDef: kafka-broker}, {name: exporter, componentDef: kafka-exporter}]"
)

func clusterFile(t *testing.T, spec string) string {
	return file(t, "cluster.yaml", "apiVersion: apps.kubeblocks.io/v1\nkind: Cluster\nmetadata: {name: mine}\nspec: {"+spec+"}\n")
}

func shakedown(t *testing.T, want int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	if status := Main(args, &out, &log); status != want {
		t.Errorf("%q has status %d, want %d:\n%s%s", args, status, want, &out, &log)
	}
	return out.String(), log.String()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestRunRefusesBadInput(t *testing.T) {
	used := filepath.Dir(file(t, "run.json", "{}"))
	good := file(t, "good.yaml", "engine: etcd\nsteps: [restart]\n")
	matrix := func(content string) string { return "--matrix " + file(t, "m.yaml", content) }
	own := "--cluster-file " + clusterFile(t, etcdSpec)
	api := fakeapi.Start(t, "1.0.2")
	for _, c := range []struct{ name, args, want string }{
		{"no engine", "", "the engines are: etcd"},
		{"engine", "--engine oracle", `"oracle"; choose from: etcd`},
		{"engine after all", "--engine all,oracle", `"oracle"; choose from: etcd`},
		{"topology", "--engine etcd --topology ring", `"ring"; choose from: cluster (etcd)`},
		{"one of two topologies", "--engine etcd --topology cluster,ring", `"ring"`},
		{"suite", "--engine etcd --suite smoke", "choose from: lifecycle"},
		{"scenario of a suite", "--engine etcd --suite regressions/absent", "scale-out-hangs"},
		{"step", "--engine etcd --steps restart,kill-2", "kill-1"},
		{"steps of a scenario", "--engine etcd --suite regressions --steps restart", "leave out --steps"},
		{"flag", "--engine etcd --fast", "--fail-fast"},
		{"stray word", "etcd", `"etcd"`},
		{"defect", "--engine etcd --defect gremlins", "choose from: etcd-join-hangs"},
		{"defect outside the lab", "--engine etcd --defect etcd-join-hangs --source published", "needs --source lab"},
		{"source", "--engine etcd --source cloud", "choose from: published, lab"},
		{"parallel", "--engine etcd --parallel 0", "at least 1"},
		{"rate", "--engine etcd --rate 0", "from 1 to"},
		{"budget", "--engine etcd --budget-scale NaN", "above 0"},
		{"replicas", "--engine etcd --replicas -1", "--replicas must"},
		{"shards", "--engine etcd --shards -1", "--shards must"},
		{"shards of a plain cluster", "--engine etcd --shards 3", "has no shards"},
		{"replicas of a single server", "--engine redis --topology standalone --replicas 2", "has one replica"},
		{"topology of no engine", "--engine etcd,postgresql --topology standalone", "cluster (etcd), replication"},
		{"defect of another engine", "--engine redis --defect etcd-join-hangs", "is for etcd, not redis"},
		{"version of two databases", matrix("- engine: etcd\n- {engine: all, serviceVersion: 7}\n"), "m.yaml:2: a service version belongs to one"},
		{"engine outside the matrix", matrix("engine: etcd") + " --engine redis", "has no row"},
		{"quantity", "--engine etcd --memory 1GB", "--memory must be a size"},
		{"absent scenario", "--scenario absent.yaml", "absent.yaml"},
		{"bad scenario", "--scenario " + file(t, "bad.yaml", "engine: etcd\nsteps:\n- reboot\n"), `bad.yaml:3: unknown step "reboot"`},
		{"scenario with a suite", "--suite lifecycle --scenario " + good, "leave out --suite"},
		{"known failures", "--engine etcd --known-failures " + file(t, "k.yaml", "- step: stop\n"), `k.yaml:1: a known failure lacks the field "link"`},
		{"used folder", "--engine etcd --out " + used, "already holds a run"},
		{"file as a folder", "--engine etcd --out " + good, "--out: "},
		{"kubeconfig", "--engine etcd --kubeconfig absent", "read the kubeconfig"},
		{"no consent", "--engine etcd --kubeblocks-version 1.0.2 --kubeconfig " + api.Kubeconfig, "add --allow-install"},
		{"upgrade from nothing", "--engine etcd --suite lifecycle,Upgrade", "suite upgrade needs --previous-version"},
		{"no consent to upgrade", "--engine etcd --suite upgrade --previous-version 1.0.2 --allow-install --kubeconfig " + api.Kubeconfig, "add --allow-upgrade"},
		{"absent cluster file", "--cluster-file absent.yaml", "absent.yaml"},
		{"scenario as a cluster file", "--cluster-file " + good, "good.yaml: it holds no document of kind Cluster"},
		{"cluster file of another engine", own + " --engine redis", "is for etcd, not redis"},
		{"cluster file of two engines", own + " --engine etcd,redis", "at most one engine"},
		{"cluster file with a matrix", own + " " + matrix("engine: etcd"), "leave out --matrix"},
		{"cluster file with fixed scenarios", own + " --suite regressions", "leave out --cluster-file"},
		{"cluster file with another topology", own + " --topology standalone", "choose from: cluster (etcd)"},
		{"cluster file with another's scenario", "--cluster-file " + clusterFile(t, kafkaSpec) + " --scenario " + good, "is for etcd, and the cluster file for kafka"},
		{"cluster file with no usable addon", "--cluster-file " + clusterFile(t, kafkaSpec) + " --engine my/kafka", "cannot be the name of its addon"},
		{"share from zero", "--engine etcd --share 0/1", "I from 1 to N"},
		{"share with no count", "--engine etcd --share 1", "such as 2/4"},
		{"empty share", "--engine etcd --share 1/2", "at most 1"},
		{"absent matrix", "--matrix absent.yaml", "absent.yaml"},
		{"empty matrix", matrix("# nothing\n"), "m.yaml: the file is empty"},
		{"matrix with a suite", matrix("engine: etcd") + " --suite lifecycle", "leave out"},
		{"matrix engine", matrix("- engine: etcd\n- engine:\n  - oracle\n"), `m.yaml:3: unknown engine "oracle"; valid choices: etcd`},
		{"matrix topology", matrix("- engine: etcd\n  topology: ring\n"), `m.yaml:2: unknown topology "ring"; valid choices: cluster, all`},
		{"matrix suite", matrix("- engine: etcd\n  suite: [smoke]\n"), `m.yaml:2: unknown suite "smoke"; valid choices: lifecycle`},
		{"matrix field", matrix("- engines: [etcd]\n"), "valid choices: operator, engine, topology, serviceVersion, suite"},
		{"matrix version", matrix("- engine: etcd\n  serviceVersion: '>3'\n"), "m.yaml:2: serviceVersion must be a version"},
		{"matrix empty list", matrix("- engine: []\n"), "m.yaml:1: engine must list from 1"},
		{"matrix tab", matrix("- engine: etcd\n\tsuite: lifecycle\n"), "m.yaml:2: this line is indented with a tab"},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := isolate(t)
			stdout, stderr := shakedown(t, exitUsage, append([]string{"run"}, strings.Fields(c.args)...)...)
			contains(t, stderr, c.want)
			if !strings.HasPrefix(stdout, "[FAILED]|[Run]|") || !strings.HasSuffix(stdout, "]\n[END]\n") || strings.Count(stdout, "\n") != 2 {
				t.Errorf("stdout is not one failed row:\n%s", stdout)
			}
			for _, dir := range []string{".", home} {
				if made, _ := os.ReadDir(dir); len(made) > 0 {
					t.Errorf("it made %v", made)
				}
			}
		})
	}
	if changes := api.Changes(); len(changes) > 0 {
		t.Errorf("the cluster got %q", changes)
	}
}

func TestList(t *testing.T) {
	isolate(t)
	all, _ := shakedown(t, 0, "list")
	contains(t, all, "engines:\n", "topology cluster", "regressions/scale-out-hangs", "scale-out", "etcd-join-hangs")
	faults, _ := shakedown(t, 0, "list", "Faults")
	if contains(t, faults, "kill-1"); strings.Contains(faults, "scale-out") {
		t.Errorf("an operation is listed as a fault:\n%s", faults)
	}
	_, stderr := shakedown(t, exitUsage, "list", "engine")
	contains(t, stderr, "choose from: engines, suites")
}

func TestVersion(t *testing.T) {
	stdout, _ := shakedown(t, 0, "--version")
	contains(t, stdout, "shakedown version ")
	version = "v1.2.3"
	t.Cleanup(func() { version = "" })
	stdout, _ = shakedown(t, 0, "--version")
	contains(t, stdout, "v1.2.3")
}

func TestCheck(t *testing.T) {
	isolate(t)
	for manifest, want := range map[string]string{
		`{"version": 1, "sha`: "is damaged",
		`{"version": 99}`:     "use a newer Shakedown",
		`{"version": 1, "shares": [{"dir": "../other"}]}`: "not inside",
	} {
		dir := filepath.Dir(file(t, "run.json", manifest))
		_, stderr := shakedown(t, exitUsage, "check", dir)
		contains(t, stderr, want)
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("a run that cannot be read got reports: %v", entries)
		}
	}
	_, stderr := shakedown(t, exitUsage, "check", ".")
	contains(t, stderr, "not a run's folder")

	must(t, reports.WriteManifest("killed", reports.Manifest{Shares: []reports.Share{{Dir: "etcd", Engine: "etcd"}}}))
	stdout, _ := shakedown(t, exitBroken, "check", "killed")
	contains(t, stdout, "[FAILED]|[Harness]", "left no history")
	if saved, err := os.ReadFile("killed/matrix.txt"); err != nil || string(saved) != stdout {
		t.Errorf("matrix.txt is %q, %v", saved, err)
	}
}

func TestCleanup(t *testing.T) {
	isolate(t)
	aged := func(name string, age time.Duration) corev1.Namespace {
		return corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(time.Now().Add(-age)), Labels: map[string]string{"app.kubernetes.io/managed-by": "shakedown"},
		}}
	}
	api := fakeapi.Start(t, "", aged("shakedown-old222", 48*time.Hour), aged("shakedown-new222", time.Hour))
	// The current context is never used unasked.
	t.Setenv("KUBECONFIG", api.Kubeconfig)
	_, stderr := shakedown(t, exitUsage, "cleanup", "--older-than", "24h")
	contains(t, stderr, "--kubeconfig or --context")
	shakedown(t, exitUsage, "cleanup", "--context", "fake")
	shakedown(t, exitUsage, "cleanup", "--context", "fake", "--older-than", "-1h")
	stdout, _ := shakedown(t, 0, "cleanup", "--context", "fake", "--older-than", "24h", "--dry-run")
	if contains(t, stdout, "would delete shakedown-old222"); len(api.Changes()) > 0 {
		t.Fatalf("the cluster got %q", api.Changes())
	}
	stdout, _ = shakedown(t, 0, "cleanup", "--context", "fake", "--older-than", "24h")
	if contains(t, stdout, "deleting shakedown-old222"); strings.Join(api.Namespaces(), " ") != "shakedown-new222" {
		t.Errorf("%q are left", api.Namespaces())
	}
}

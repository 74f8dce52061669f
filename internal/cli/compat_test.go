package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/test/fakeapi"
)

// compatResult is what compat did with a command line, when its run ended as it was told to.
type compatResult struct {
	run                     *launch.Run
	stdout, stderr, oneLine string
	err                     error
}

func runCompat(t *testing.T, outcome checks.Status, broke error, args ...string) compatResult {
	var r compatResult
	cmd := compatCommand(func(run *launch.Run, _ context.Context) (*reports.Report, error) {
		if r.run = run; broke != nil {
			return nil, broke
		}
		step := reports.Step{Status: outcome, Operation: "Stop", Description: "Stop the cluster"}
		return &reports.Report{OperatorVersion: "1.0.2", Runs: []reports.Run{{Engine: "etcd", Steps: []reports.Step{step}}}}, nil
	})
	var stdout, stderr strings.Builder
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	r.err = cmd.ExecuteContext(t.Context())
	line, _ := os.ReadFile(oneLineFile)
	r.stdout, r.stderr, r.oneLine = stdout.String(), stderr.String(), string(line)
	return r
}

func TestCompatTakesAWorkflowsFlags(t *testing.T) {
	isolate(t)
	r := runCompat(t, checks.Passed, nil, "--type", "15", "--version", "v1.0.1", "--previous-version", "", "--replicas", "", "--upgrade", "false",
		"--generate-output", "true", "--chaos-mesh", "true", "--keep-resource", "false", "--strict", "--random-namespace", "true",
		"--aws-access-key-id", "--aws-secret-access-key", "hush1", "--jihulab-token", "--hush2",
		"--args", `--service-version "3.6" --replicas 5 --jihulab-token=hush3`)
	must(t, r.err)
	job := r.run.Jobs[0]
	equal(t, fmt.Sprintln(job.Scenario.Engine, job.Scenario.Shape.ServiceVersion, job.Scenario.Shape.Replicas, r.run.Plan.Version, r.run.Strict, r.run.Keep),
		"etcd 3.6 5 1.0.1 true false\n")
	contains(t, r.stderr, "warning: --chaos-mesh has no effect")
	contains(t, r.stdout, "[PASSED]|[Stop]")
	contains(t, r.oneLine, "##[PASSED]|[Stop]|[-]|[Description=Stop#the#cluster]##[END]\n")
	if said := fmt.Sprint(job.Command, r.stdout, r.stderr, r.oneLine); strings.Contains(said, "hush") {
		t.Errorf("a secret is in %s", said)
	}
	equal(t, planned(t, job.Command[2:]...).Jobs[0].Scenario, job.Scenario)
}

func TestCompatOnlyExpectsAnExistingClustersVersion(t *testing.T) {
	isolate(t)
	r := runCompat(t, checks.Failed, nil, "--type", "15", "--version", "1.0.1", "--cloud-provider", "eks", "--kubeconfig", fakeapi.Start(t, "").Kubeconfig)
	if !errors.Is(r.err, reportcli.Exit{Status: exitFailed}) || r.run.Plan.Version != "" || r.oneLine != "" {
		t.Fatalf("got %+v", r)
	}
	contains(t, r.stderr, "1.0.1 was asked for, and the cluster has 1.0.2")
}

func TestCompatUpgradesFromAPreviousVersion(t *testing.T) {
	isolate(t)
	for _, c := range []struct{ args, want string }{
		{"", "[upgrade lifecycle]"},
		{"--suite lifecycle", "[lifecycle]"},
		{"--allow-upgrade --kubeconfig " + fakeapi.Start(t, "1.0.1").Kubeconfig, "[upgrade lifecycle]"},
	} {
		r := runCompat(t, checks.Passed, nil, strings.Fields("--type 15 --previous-version v1.0.1 --version v1.0.2 "+c.args)...)
		must(t, r.err)
		equal(t, fmt.Sprintf("%s to %s %s", r.run.Plan.PreviousVersion, r.run.Plan.Version, titles(r.run)), "1.0.1 to 1.0.2 "+c.want)
	}
}

func TestCompatWritesItsFileWhenItBreaks(t *testing.T) {
	isolate(t)
	r := runCompat(t, "", errors.New("disk full"), "--type", "15", "--generate-output", "true")
	if coded, _ := errors.AsType[reportcli.Exit](r.err); coded.Status != exitBroken {
		t.Errorf("got %#v", r.err)
	}
	equal(t, r.oneLine, "[FAILED]|[Run]|[-]|[Description=disk#full]##[END]\n")
}

func TestCompatRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"":                                 "--type is missing",
		"--type 0":                         "--allow-install",
		"--type 999":                       "15 (etcd)",
		"--type 15 --engine etcd":          "leave out --engine",
		"--type 15 --upgrade true":         "--previous-version",
		"--type 15 --enable-proxy true":    "--topology",
		"--type 15 --cloud-provider eks":   "add --kubeconfig",
		"--type 15 --topology ring":        "cluster (etcd)",
		"--type 15 --chaos-mesh hush":      "type bool",
		"--type 15 --jihulab-tokn hush":    "unknown flag --jihulab-tokn",
		"--type 15 --jihulab-token a hush": "word 5 belongs to no flag",
	} {
		t.Run(args, func(t *testing.T) {
			isolate(t)
			stdout, stderr := shakedown(t, exitUsage, strings.Fields("compat "+args+" --generate-output true")...)
			line, err := os.ReadFile(oneLineFile)
			must(t, err)
			contains(t, stderr, want)
			contains(t, stdout, "[FAILED]|")
			equal(t, strings.NewReplacer("##", "\n", "#", " ").Replace(string(line)), stdout)
			if made, _ := os.ReadDir("."); len(made) != 1 || strings.Contains(stdout+stderr, "hush") {
				t.Errorf("it made %v, and said %s", made, stderr)
			}
		})
	}
}

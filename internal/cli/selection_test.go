package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/scenario"
)

// planned returns the run that a command line asks for, without starting it.
func planned(t *testing.T, args ...string) *launch.Run {
	t.Helper()
	var o runOptions
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	o.flags(cmd.Flags())
	must(t, cmd.ParseFlags(args))
	run, err := o.plan(cmd, cmd.Flags())
	must(t, err)
	return run
}

// repeated returns the run that a job's command asks for, beside the job's saved scenario.
func repeated(t *testing.T, job launch.Job) *launch.Run {
	t.Helper()
	must(t, scenario.Save(scenario.FileName, job.Scenario))
	return planned(t, job.Command[2:]...)
}

func titles(run *launch.Run) []string {
	var all []string
	for _, job := range run.Jobs {
		all = append(all, strings.Join(strings.Fields(job.Suite+" "+job.Scenario.Name+" "+job.Scenario.Shape.ServiceVersion), " "))
	}
	return all
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(kubeblocks.Definition{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestStepsAreFramed(t *testing.T) {
	isolate(t)
	var names []string
	for _, step := range planned(t, "--engine", "ETCD,etcd", "--steps", "restart,delete,kill-1").Jobs[0].Scenario.Steps {
		names = append(names, step.Name)
	}
	equal(t, names, []string{"create", "restart", "kill-1", "delete"})
}

func TestFlagsOverrideAFilesShape(t *testing.T) {
	isolate(t)
	run := planned(t, "--scenario", file(t, "s.yaml", "engine: etcd\nshape: {replicas: 5, memory: 1Gi}\nsteps: [stop]\n"), "--replicas", "3")
	equal(t, run.Jobs[0].Scenario.Shape, scenario.Shape{Replicas: 3, Memory: "1Gi"})
	equal(t, overlay(scenario.Shape{Shards: 4}, scenario.Shape{Shards: 3}).Shards, 4)
}

func TestTopologiesGoToTheEnginesThatHaveThem(t *testing.T) {
	chosen := []engines.Engine{
		{Name: "a", Topologies: []engines.Topology{{Name: "pair"}, {Name: "single"}}},
		{Name: "b", Topologies: []engines.Topology{{Name: "ring"}}},
	}
	for names, want := range map[string]string{
		"": "a b", "Single": "a/single b", "ring, pair": "a/pair b/ring", "all": "a/pair a/single b/ring", "all,pair": "a/pair a/single b/ring",
	} {
		targets, err := findTargets(chosen, strings.Split(names, ","))
		must(t, err)
		var got []string
		for _, target := range targets {
			if got = append(got, target.engine.Name); target.topology != nil {
				got[len(got)-1] += "/" + target.topology.Name
			}
		}
		equal(t, strings.Join(got, " "), want)
	}
	_, err := findTargets(chosen, []string{"star"})
	contains(t, fmt.Sprint(err), "pair, single (a), ring (b)")
}

func TestDefectsFitTheirJobs(t *testing.T) {
	root, err := filepath.Abs("../..")
	must(t, err)
	isolate(t)
	for _, defect := range lab.Defects() {
		if defect.Engine == "" {
			continue
		}
		flag, engine := "--engine", defect.Engine
		if defect.EngineFile != "" {
			flag, engine = "--engine-file", filepath.Join(root, defect.EngineFile)
		}
		run := planned(t, flag, engine, "--defect", defect.Name)
		if got := run.Jobs[0].Scenario.Topology; run.Plan.Source != "lab" || defect.Topology != "" && got != defect.Topology {
			t.Errorf("%s runs on the topology %s with the source %q", defect.Name, got, run.Plan.Source)
		}
	}
	jobs := []launch.Job{{Scenario: scenario.Scenario{Engine: "a", Topology: "pair"}}}
	contains(t, fmt.Sprint(checkDefect(&lab.Defect{Engine: "b"}, jobs)), "is for b, not a")
	contains(t, fmt.Sprint(checkDefect(&lab.Defect{Engine: "a", Topology: "single"}, jobs)), "topology single, not pair")
}

func TestMatrixAndItsShares(t *testing.T) {
	isolate(t)
	matrix := file(t, "m.yaml", "\ufeff- engine: Etcd\r\n  serviceVersion: [3.10, 3.6]\r\n  suite: [lifecycle, regressions/scale-out-hangs]\r\n"+
		"- {engine: [etcd], topology: all, serviceVersion: 3.6}\r\n- engine: etcd\r\n")
	whole := planned(t, "--matrix", matrix, "--seed", "7")
	all := titles(whole)
	equal(t, all, []string{"lifecycle 3.10", "regressions scale-out-hangs 3.10", "lifecycle 3.6", "regressions scale-out-hangs 3.6", "lifecycle"})
	for count := 1; count <= len(all); count++ {
		var dealt []string
		for index := 1; index <= count; index++ {
			dealt = append(dealt, titles(planned(t, "--matrix", matrix, "--share", fmt.Sprintf("%d/%d", index, count)))...)
		}
		equal(t, slices.Sorted(slices.Values(dealt)), slices.Sorted(slices.Values(all)))
	}
	for _, job := range whole.Jobs {
		again := planned(t, job.Command[2:]...)
		if len(again.Jobs) != 1 || again.Seed != 7 {
			t.Fatalf("%q repeats %d jobs with the seed %d", job.Command, len(again.Jobs), again.Seed)
		}
		equal(t, again.Jobs[0].Scenario, job.Scenario)
	}
}

func TestTheJobsOfAClusterFileCanBeRepeated(t *testing.T) {
	isolate(t)
	own := file(t, "s.yaml", "engine: my-kafka\nsteps:\n- delete-pod: {component: exporter}\n")
	for _, c := range []struct{ spec, args, want string }{
		{etcdSpec, "--suite lifecycle,day2", "etcd cluster [etcd] 3"},
		{"clusterDef: redis, shardings: [{name: shard, shards: 3}]", "--steps restart", "redis-cluster cluster [redis] 1"},
		{kafkaSpec, "--suite upgrade --previous-version 1.0.1", "kafka custom [kafka] 1"},
		{kafkaSpec, "--engine My-Kafka", "my-kafka custom [my-kafka] 1"},
		{kafkaSpec, "--engine my-kafka --scenario " + own, "my-kafka custom [my-kafka] 1"},
	} {
		run := planned(t, append(strings.Fields(c.args), "--cluster-file", clusterFile(t, c.spec))...)
		first := run.Jobs[0].Scenario
		equal(t, fmt.Sprintf("%s %s %s %d", first.Engine, first.Topology, run.Plan.Addons, len(run.Jobs)), c.want)
		for _, job := range run.Jobs {
			again := repeated(t, job)
			if len(again.Jobs) != 1 || job.Scenario.Manifest == nil || again.Plan.PreviousVersion != run.Plan.PreviousVersion {
				t.Fatalf("%q repeats %+v", job.Command, again)
			}
			job.Scenario.Name = again.Jobs[0].Scenario.Name
			equal(t, again.Jobs[0].Scenario, job.Scenario)
		}
	}
}

func TestSecretsStayOutOfTheRepeatCommand(t *testing.T) {
	isolate(t)
	run := planned(t, "--engine", "etcd", "--strict", "--tls", "--out", "here",
		"--addon-set", "auth.password=hush1,token=hush2", "--operator-set", "key=hush3",
		"--chart-repository", "https://me:hush4@charts.invalid/a", "--operator-crds", "https://hush5@crds.invalid/b.yaml?token=hush6")
	command := strings.Join(run.Jobs[0].Command, " ")
	contains(t, command, "--strict=true", "--tls=true", "auth.password=REDACTED", "charts.invalid/a", "crds.invalid/b.yaml", fmt.Sprint("--seed ", run.Seed))
	if strings.Contains(command, "hush") || strings.Contains(command, "--out") || !run.TLS {
		t.Errorf("TLS is %t, and the command %s", run.TLS, command)
	}
}

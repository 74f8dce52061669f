package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/reports"
)

func TestADryRunWritesSchedulesThatRunAccepts(t *testing.T) {
	isolate(t)
	schedules := func(args ...string) (text string) {
		stdout, _ := shakedown(t, 0, append([]string{"explore", "--dry-run", "--schedules", "2", "--engine", "Etcd,redis"}, args...)...)
		for _, path := range strings.Fields(stdout) {
			if run := planned(t, "--scenario", path); len(run.Jobs[0].Scenario.Steps) < 20 {
				t.Errorf("%s has %+v", path, run.Jobs[0].Scenario.Steps)
			}
			data, err := os.ReadFile(path)
			must(t, err)
			text += string(data)
		}
		return text
	}
	first := schedules("--seed", "7")
	covered := file(t, "c.json", `{"version": 1, "pairs": {"etcd/cluster": {"stop": {"start": 9}, "scale-out": {"scale-in": 1}}}}`)
	if strings.Count(first, "engine:") != 4 || first != schedules("--seed", "7") || first == schedules("--seed", "8") || first == schedules("--seed", "7", "--coverage", covered) {
		t.Errorf("the seed and the coverage do not decide on:\n%s", first)
	}
	contains(t, schedules("--replicas", "5"), "replicas: 5")
}

func TestExploreAndShrinkRefuseBadInput(t *testing.T) {
	isolate(t)
	passed := t.TempDir()
	must(t, reports.WriteManifest(passed, reports.Manifest{Source: "lab"}))
	for line, want := range map[string]string{
		"explore":                                                    "give --engine or --cluster-file",
		"explore --engine etcd --for 30":                             "missing unit",
		"explore --engine etcd --for -1m":                            "--for must be",
		"explore --engine etcd --length 201":                         "from 1 to 200",
		"explore --engine etcd --suite faults":                       "unknown flag",
		"explore --engine etcd --steps kill-9":                       "cannot have the step",
		"explore --engine redis --defect etcd-join-hangs":            "is for etcd, not redis",
		"explore --engine etcd --coverage " + file(t, "c.json", "["): "is not a coverage file",
		"shrink absent":                                              "no such file",
		"shrink .":                                                   "is not the folder of a run",
		"shrink " + passed:                                           "has no failure to shrink",
		"shrink " + passed + " --runs 0":                             "--runs must be",
	} {
		_, stderr := shakedown(t, exitUsage, strings.Fields(line)...)
		contains(t, stderr, want)
	}
	if left, _ := filepath.Glob("*"); len(left) > 0 {
		t.Errorf("refused commands left %q", left)
	}
}

func TestShrinkTakesOverARunsFlagsButNotItsConsent(t *testing.T) {
	const existing = "--kubeconfig=theirs --allow-install=true --allow-disruption=true"
	for _, c := range []struct{ saved, given, want string }{
		{"--defect=d --rate=9 --addon-set=a=REDACTED --keep=true", "--rate 5 --addon-set a=b", `lab "" d 5 7 false false false`},
		{"--addon-set=a=REDACTED", "", "its --addon-set was not saved"},
		{existing, "", "used an existing cluster"},
		{existing, "--source lab", `lab ""  50 7 false false false`},
		{existing, "--kubeconfig mine", ` "mine"  50 7 false false false`},
	} {
		var o shrinkOptions
		cmd := &cobra.Command{}
		o.runFlags = o.only(cmd, selectingFlags...)
		must(t, cmd.ParseFlags(strings.Fields(c.given)))
		err := o.inherit(reports.Manifest{Source: "lab", Shares: []reports.Share{{Command: strings.Fields("shakedown run --scenario s.yaml --seed 7 " + c.saved)}}})
		got := fmt.Sprintf("%s %q %s %d %d %t %t %t", o.stack.Source, o.stack.Existing.Kubeconfig, o.defect, o.Rate, o.Seed, o.stack.Consent, o.Disrupt, o.Keep)
		if err != nil {
			got = err.Error()
		}
		contains(t, got, c.want)
	}
}

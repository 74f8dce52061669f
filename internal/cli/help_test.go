package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/checks"
)

func TestHelpShowsEveryFlagOnce(t *testing.T) {
	isolate(t)
	help, _ := shakedown(t, 0, "--help")
	contains(t, help, "Run tests:\n  compat ", "Work with finished runs:\n  check ", "Examples:\n")
	for _, cmd := range rootCommand().Commands() {
		help, _ := shakedown(t, 0, cmd.Name(), "--help")
		for _, name := range flagNames(cmd.Flags(), "\n      --") {
			if n := strings.Count(help, name+" "); n != 1 {
				t.Errorf("the help of %s has %q %d times", cmd.Name(), name, n)
			}
		}
	}
	help, _ = shakedown(t, 0, "run", "--help")
	contains(t, help, "What to run:\n      --engine ", "Other flags:\n", "  shakedown run --engine etcd\n")

	cmd := &cobra.Command{Use: "run"}
	cmd.Flags().Bool("novel", false, "")
	contains(t, flagHelp(cmd), "Other flags:\n      --novel")
}

func TestExamplesParse(t *testing.T) {
	for name, text := range examples {
		for line := range strings.Lines(text) {
			words := strings.Fields(line)
			if words[0] == "#" {
				continue
			}
			cmd, rest, err := rootCommand().Find(words)
			must(t, err)
			if name != "shakedown" && cmd.Name() != name {
				t.Errorf("%q is no example of %s", line, name)
			}
			must(t, cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()))
		}
	}
}

func TestDidYouMean(t *testing.T) {
	isolate(t)
	for args, want := range map[string]string{
		"cmopare a b":       "Did you mean this?\n\tcompare",
		"run --topolgy x":   `unknown flag: --topolgy; did you mean "--topology"?`,
		"run -topology=x":   `did you mean "--topology"?`,
		"run --quickly":     "What to run:",
		"list chekcs":       `did you mean "checks"?`,
		"list --format jsn": `did you mean "json"?`,
		"run --scenario " + file(t, "s.yaml", "engine: ectd\nsteps: [stop]"):    `did you mean "etcd"?`,
		"run --scenario " + file(t, "s.yaml", "engine: etcd\nsteps: [restrat]"): `did you mean "restart"?`,
		"run --scenario " + file(t, "s.yaml", "engine: etcd\nstpes: [stop]"):    `did you mean "steps"?`,
	} {
		_, stderr := shakedown(t, exitUsage, strings.Fields(args)...)
		contains(t, stderr, want)
	}
}

func TestCompletion(t *testing.T) {
	isolate(t)
	for args, want := range map[string]string{
		"run --engine et":                              "etcd :4",
		"up --engine etcd,postg":                       "etcd,postgresql :4",
		"run --engine etcd --topology ":                "cluster all :4",
		"run --suite regressions/scale":                "regressions/scale-out-hangs :4",
		"run --engine redis --suite regressions/scale": ":4",
		"explore --steps stop,scale-o":                 "stop,scale-out :4",
		"doctor --source ":                             "published lab :4",
		"run --defect ":                                strings.Join(defectChoices(), " ") + " :4",
		"run --scenario ":                              "yaml yml json :8",
		"compare --format ":                            "text markdown :4",
		"check ":                                       ":16",
		"list che":                                     "checks :4",
	} {
		stdout, _ := shakedown(t, 0, append([]string{cobra.ShellCompRequestCmd}, strings.Split(args, " ")...)...)
		if got := strings.Join(strings.Fields(stdout), " "); got != want {
			t.Errorf("%q completes to %q, want %q", args, got, want)
		}
	}
}

func TestListAsJSON(t *testing.T) {
	isolate(t)
	stdout, _ := shakedown(t, 0, "list", "--format", "json")
	var lists map[string][]struct{ Name, Summary string }
	must(t, json.Unmarshal([]byte(stdout), &lists))
	for _, l := range listings {
		if len(lists[l.name]) == 0 || lists[l.name][0].Name == "" {
			t.Errorf("the list of %s is %v", l.name, lists[l.name])
		}
	}
	for i, check := range checks.Names() {
		if got := lists["checks"][i]; got.Name != string(check) || got.Summary == "" {
			t.Errorf("check %s is listed as %v", check, got)
		}
	}
}

func TestListStepsOfASuite(t *testing.T) {
	isolate(t)
	stdout, _ := shakedown(t, 0, "list", "steps", "--suite", "faults", "--engine", "etcd")
	contains(t, stdout, "  etcd/cluster/faults", "    create ", "target: ")

	stdout, _ = shakedown(t, 0, "list", "steps", "--suite", "regressions/scale-out-hangs", "--format", "json")
	var got struct{ Scenarios []scenarioEntry }
	must(t, json.Unmarshal([]byte(stdout), &got))
	if len(got.Scenarios) != 1 || !slices.ContainsFunc(got.Scenarios[0].Steps, func(s plannedStep) bool { return s.Name == "scale-out" }) {
		t.Errorf("got %s", stdout)
	}
	shakedown(t, 0, "list", "steps", "--topology", "all", "--suite", "lifecycle,faults,day2,upgrade,regressions,operator-bugs,addon-bugs")
	for _, args := range []string{"steps --suite smoke", "steps --engine etcd", "checks --suite faults"} {
		shakedown(t, exitUsage, append([]string{"list"}, strings.Fields(args)...)...)
	}
}

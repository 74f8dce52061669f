package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/internal/safetext"
)

// group is a heading of the help, with the names of the commands or flags under it.
type group struct{ title, names string }

var commandGroups = []group{
	{"Run tests:", "run explore shrink list compat nightly dbclient"},
	{"Work with finished runs:", "check compare trend merge summary upload"},
	{"Prepare and clean up:", "doctor up down push-image cleanup"},
}

var runFlagGroups = []group{
	{"What to run:", "engine topology operator suite steps scenario matrix cluster-file engine-file rerun-failed share dry-run for length schedules coverage runs"},
	{"The database:", "service-version replicas shards cpu memory storage storage-class min-volume-size tls"},
	{"The run and its verdict:", "out parallel seed rate budget-scale fail-fast strict known-failures no-known-bugs keep defect"},
	{"An existing Kubernetes cluster:", "kubeconfig context allow-install allow-upgrade allow-disruption image image-pull-secret"},
	{"The local Kubernetes cluster:", "source kind-config node-image load-image linux-binary official-timers"},
	{"The operator and its addons:", "operator-version kubeblocks-version previous-version addon-version chart-repository image-registry " +
		"operator-chart operator-manifest operator-crds snapshot-crds operator-values operator-set addon-chart addon-values addon-set"},
}

// flagGroups has the commands with many flags. A flag that no group names comes last, under a heading of its own.
var flagGroups = map[string][]group{
	"run": runFlagGroups, "explore": runFlagGroups, "shrink": runFlagGroups, "up": runFlagGroups,
	"dbclient": {
		{"The database:", "dbtype host port user password master sentinelPassword database table tls tls-ca tls-cert tls-key"},
		{"The test:", "test key query duration interval connections iterations concurrency rate value-size history member"},
	},
}

// examples has one command on each line, without the program's name. A line with # is a comment.
var examples = map[string]string{
	"shakedown": `# See what this machine lacks, and then test etcd on a local cluster
		doctor
		run --engine etcd`,
	"run": `# Every everyday operation, on a local cluster
		run --engine etcd
		# Only two steps, on one topology
		run --engine redis --topology replication --steps switchover,restart
		# PostgreSQL under another operator
		run --operator cloudnative-pg --engine postgresql
		# Your own scenario, on an existing cluster
		run --scenario bug.yaml --context staging
		# The second of four CI jobs
		run --matrix matrix.yaml --share 2/4 --out job-2`,
	"explore": `explore --engine etcd --for 1h
		explore --engine redis --steps switchover,scale-out,kill-1 --coverage pairs.json`,
	"shrink": `shrink out/exploration --for 20m`,
	"compat": `compat --type 15 --version 1.0.2 --generate-output true`,
	"list": `list engines
		# The steps of a suite, in order
		list steps --suite faults --engine etcd
		list checks --format json`,
	"check": `check out/tonight`,
	"compare": `compare out/yesterday out/tonight
		compare out/yesterday out/tonight --fail-on-missing --format markdown`,
	"trend":   `trend out/nightly --last 14`,
	"merge":   `merge out/tonight job-1 job-2`,
	"summary": `summary out/tonight`,
	"upload":  `upload out/tonight --link 'https://reports.example.com/{run}/report.html'`,
	"doctor": `doctor
		doctor --context staging --engine redis`,
	"up":         `up --engine etcd,redis`,
	"push-image": `push-image registry.example.com/qa/shakedown:v1 --arch arm64`,
	"cleanup":    `cleanup --context staging --older-than 24h --dry-run`,
}

func init() { cobra.AddTemplateFunc("flagHelp", flagHelp) }

// addHelp puts the commands and their flags into groups, and gives each command its examples.
func addHelp(root *cobra.Command) {
	for _, g := range commandGroups {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for name := range strings.FieldsSeq(g.names) {
			if cmd, _, err := root.Find([]string{name}); err == nil {
				cmd.GroupID = g.title
			}
		}
	}
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		var lines []string
		for line := range strings.Lines(examples[cmd.Name()]) {
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
				line = root.Name() + " " + line
			}
			lines = append(lines, "  "+line)
		}
		cmd.Example = cmp.Or(cmd.Example, strings.Join(lines, "\n"))
	}
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages", "{{flagHelp .", 1))
	root.SetFlagErrorFunc(flagError)
}

// flagHelp describes a command's flags under their headings.
func flagHelp(cmd *cobra.Command) string {
	groups, flags := flagGroups[cmd.Name()], cmd.LocalFlags()
	if groups == nil {
		return "Flags:\n" + flags.FlagUsages()
	}
	var sections, placed []string
	section := func(title string, names []string) {
		set := pflag.NewFlagSet(title, pflag.ContinueOnError)
		set.SortFlags = false
		for _, name := range names {
			if flag := flags.Lookup(name); flag != nil && !slices.Contains(placed, name) {
				set.AddFlag(flag)
				placed = append(placed, name)
			}
		}
		if set.HasAvailableFlags() {
			sections = append(sections, title+"\n"+set.FlagUsages())
		}
	}
	for _, g := range groups {
		section(g.title, strings.Fields(g.names))
	}
	section("Other flags:", flagNames(flags, ""))
	return strings.Join(sections, "\n")
}

func flagNames(flags *pflag.FlagSet, prefix string) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, prefix+flag.Name)
		}
	})
	return names
}

// flagError names the flag that was probably meant, or else all of them.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// With one dash too few, a flag is taken for several one-letter flags.
		name, _, _ := strings.Cut(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), "=")
		if suggestion := safetext.Suggestion("--"+name, flagNames(cmd.Flags(), "--")); suggestion != "" {
			return fmt.Errorf("%w%s", err, suggestion)
		}
	}
	return fmt.Errorf("%w\n\nThese are the flags of %q.\n\n%s", err, cmd.CommandPath(), flagHelp(cmd))
}

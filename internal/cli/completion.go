package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

// addCompletions tells the shell what values flags and arguments take. All of them are built in, so
// completion contacts nothing. For a flag that is not named here, the shell offers files.
func addCompletions(root *cobra.Command) {
	yamlFiles, folders := filesOf("yaml", "yml", "json"), cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	// A key is the name of a flag, with its command's in front if it means something else there.
	byFlag := map[string]cobra.CompletionFunc{
		"engine": listOf(engineChoices), "topology": listOf(topologyChoices), "suite": listOf(suiteChoices), "steps": listOf(stepChoices),
		"defect": oneOf(defectChoices()...), "source": oneOf(stack.Published, stack.Lab), "arch": oneOf("amd64", "arm64"),
		"list format": oneOf(listFormats...), "compare format": oneOf("text", "markdown"),
		"scenario": yamlFiles, "matrix": yamlFiles, "cluster-file": yamlFiles, "engine-file": yamlFiles, "known-failures": yamlFiles,
		"operator-values": yamlFiles, "addon-values": yamlFiles, "operator-crds": yamlFiles, "snapshot-crds": yamlFiles,
		"operator-chart": filesOf("tgz"), "addon-chart": filesOf("tgz"), "history": filesOf("jsonl"), "out": folders, "rerun-failed": folders,
	}
	byCommand := map[string]cobra.CompletionFunc{
		"check": folders, "shrink": folders, "merge": folders, "trend": folders, "summary": folders, "upload": folders, "compare": filesOf("json"),
	}
	for _, cmd := range root.Commands() {
		if complete, ok := byCommand[cmd.Name()]; ok {
			cmd.ValidArgsFunction = complete
		} else if cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			for _, key := range []string{cmd.Name() + " " + flag.Name, flag.Name} {
				if complete, ok := byFlag[key]; ok {
					// The only error left is that the flag has a completion already, which it then keeps.
					_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete)
				}
			}
		})
	}
}

func filesOf(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

func oneOf(names ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// listOf completes the last item of a list with commas.
func listOf(names func(*cobra.Command) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		for _, name := range names(cmd) {
			if whole := earlier + name; strings.HasPrefix(whole, typed) && !slices.Contains(found, whole) {
				found = append(found, whole)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func engineChoices(*cobra.Command) (names []string) {
	for _, engine := range engines.All() {
		names = append(names, engine.Name)
	}
	return append(names, scenario.Every)
}

// typedEngines returns the engines that the command line names so far, or else all.
func typedEngines(cmd *cobra.Command) []engines.Engine {
	names, _ := cmd.Flags().GetStringSlice("engine")
	if chosen, _ := findEngines(names); len(chosen) > 0 {
		return chosen
	}
	return engines.All()
}

func topologyChoices(cmd *cobra.Command) (names []string) {
	for _, engine := range typedEngines(cmd) {
		for _, topology := range engine.Topologies {
			names = append(names, topology.Name)
		}
	}
	return append(names, scenario.Every)
}

func suiteChoices(cmd *cobra.Command) (names []string) {
	chosen := typedEngines(cmd)
	entries, _ := suiteEntries()
	for _, e := range entries {
		suite := e.(suiteEntry)
		names = append(names, suite.Name)
		for _, one := range suite.Scenarios {
			if slices.ContainsFunc(chosen, func(e engines.Engine) bool { return slices.Contains(one.Engines, e.Name) }) {
				names = append(names, suite.Name+"/"+one.Name)
			}
		}
	}
	return names
}

func stepChoices(*cobra.Command) (names []string) {
	for _, step := range steps.Catalog().Steps {
		names = append(names, step.Name)
	}
	return names
}

func defectChoices() (names []string) {
	for _, defect := range lab.Defects() {
		names = append(names, defect.Name)
	}
	return names
}

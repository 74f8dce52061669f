package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/suites"
)

// oneLineFile is where the bash harness leaves its matrix, in the working directory.
const oneLineFile = "test-result-report-output.log"

const compatHelp = `Compat stands in for KubeBlocks' bash harness. It takes that harness's flags, runs the lifecycle
suite and prints the same matrix. Booleans may take a separate word, as in --generate-output true.

Every flag of "shakedown run" works too, except --rerun-failed. Unlike the bash harness, it never
uses the current context by itself: name the cluster with --kubeconfig or --context.`

// executor is (*launch.Run).Execute.
type executor func(*launch.Run, context.Context) (*reports.Report, error)

// compat turns a command line of the bash harness into a run.
type compat struct {
	runOptions
	harness, run *pflag.FlagSet
}

func compatCommand(execute executor) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compat --type N [flags]",
		Short: "Run with the flags and the output file of the bash harness",
		Long:  compatHelp,
		// Errors of the usual parser quote words, which here may be secrets.
		DisableFlagParsing: true,
	}
	c := &compat{harness: cmd.Flags(), run: pflag.NewFlagSet("run", pflag.ContinueOnError)}
	c.flags(c.run)
	c.harness.SortFlags = false
	for _, flag := range harnessFlags {
		flag.define(c.harness)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
			return cmd.Help()
		}
		report, err := c.execute(cmd, args, execute)
		if c.given("generate-output") && !c.dry {
			if unwritten := writeOneLine(report, err); unwritten != nil {
				err = errors.Join(err, broken(unwritten))
			}
		}
		if report == nil {
			return err
		}
		verdict := conclude(cmd, report)
		return cmp.Or(err, verdict)
	}
	return cmd
}

func (c *compat) execute(cmd *cobra.Command, args []string, execute executor) (*reports.Report, error) {
	log := newLog(cmd)
	if err := c.parse(args); err != nil {
		return nil, err
	}
	for _, flag := range harnessFlags {
		switch {
		case !c.given(flag.name):
		case flag.refusal != "":
			return nil, fmt.Errorf("--%s is not supported: %s", flag.name, flag.refusal)
		case flag.warning != "":
			log.Printf("warning: --%s has no effect: %s", flag.name, flag.warning)
		}
	}
	expected, err := c.translate()
	if err != nil {
		return nil, err
	}
	run, err := c.plan(cmd, c.run)
	if run == nil {
		return nil, err
	}
	report, err := execute(run, cmd.Context())
	if err != nil {
		return nil, broken(err)
	}
	if expected != "" && expected != report.OperatorVersion {
		log.Printf("warning: KubeBlocks %s was asked for, and the cluster has %s", expected, cmp.Or(report.OperatorVersion, "an unknown version"))
	}
	return report, nil
}

func (c *compat) value(name string) string { return c.harness.Lookup(name).Value.String() }

// given reports whether a flag of the harness has a value other than false.
func (c *compat) given(name string) bool { return c.value(name) != "" && c.value(name) != "false" }

// translate sets the flags of run. It returns the operator's version, if that is one to expect
// and not to install.
func (c *compat) translate() (expected string, err error) {
	engine, err := engineOfType(c.value("type"))
	if err != nil {
		return "", err
	}
	if c.rerun != "" {
		return "", errors.New("--rerun-failed belongs to \"shakedown run\"")
	}
	if c.run.Changed("engine") {
		return "", errors.New("--type names the engine: leave out --engine")
	}
	existing := c.stack.Existing != kube.Address{}
	if (c.given("cloud-provider") || c.given("cluster-name")) && !existing && c.stack.Source == "" {
		// A pass on kind must not be taken for a pass on that cloud.
		return "", errors.New("--cloud-provider and --cluster-name do not select a cluster: add --kubeconfig or --context, or --source for a local one")
	}
	err = c.run.Set("engine", engine)
	if c.given("keep-resource") {
		err = errors.Join(err, c.run.Set("keep", "true"))
	}
	upgrading := c.stack.PreviousVersion != ""
	if upgrading && !c.run.Changed("suite") {
		err = errors.Join(err, c.run.Set("suite", suites.Upgrade+","+suites.All()[0].Name))
	}
	switch version := cmp.Or(c.value("version"), c.value("kubeblocks-version")); {
	case existing && !c.stack.Consent && !upgrading:
		expected = strings.TrimPrefix(version, "v")
	case version != "":
		err = errors.Join(err, c.run.Set("kubeblocks-version", version))
	}
	return expected, err
}

func engineOfType(testType string) (string, error) {
	var choices []string
	for _, engine := range engines.All() {
		if engine.TestType == 0 {
			continue
		}
		if strconv.Itoa(engine.TestType) == testType {
			return engine.Name, nil
		}
		choices = append(choices, fmt.Sprintf("%d (%s)", engine.TestType, engine.Name))
	}
	problem := fmt.Sprintf("--type %q is not an engine that Shakedown has", testType)
	switch testType {
	case "":
		problem = "--type is missing"
	case "0":
		problem = "--type 0 is not supported, as each run installs what it needs (on an existing cluster, given --allow-install)"
	}
	return "", fmt.Errorf("%s; choose from: %s", problem, strings.Join(choices, ", "))
}

// writeOneLine writes the report or, if there is none, a failed row that says why.
func writeOneLine(report *reports.Report, why error) error {
	if report == nil {
		report = reportcli.Refusal(refusedOperation, safetext.Redact(why.Error()))
	}
	return os.WriteFile(oneLineFile, []byte(report.OneLine()+"\n"), 0o644)
}

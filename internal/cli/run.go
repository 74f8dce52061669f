package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
	"github.com/shakedown/shakedown/suites"
)

const (
	highestRate  = 100_000
	highestScale = 1000
)

type runOptions struct {
	selection
	runner.Settings
	stack              stack.Options
	defect, out, share string
	parallel           int
	rerun              string
	dry                bool
	// planted is the defect of that name.
	planted *lab.Defect
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run suites or scenarios, and print the matrix",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			run, err := o.plan(cmd, cmd.Flags())
			if run == nil {
				return err
			}
			report, err := run.Execute(cmd.Context())
			if err != nil {
				return broken(err)
			}
			return conclude(cmd, report)
		},
	}
	o.flags(cmd.Flags())
	return cmd
}

func (o *runOptions) flags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	o.selection.flags(flags)
	flags.StringVar(&o.rerun, "rerun-failed", "", "run the failed scenarios of the saved run in this `DIR`, with its settings")
	flags.BoolVar(&o.dry, "dry-run", false, "check every input, print the scenarios and steps, and run nothing")
	flags.StringVar(&o.share, "share", "", "run only part `I/N` of what is selected, as one of N jobs to be merged")
	flags.BoolVar(&o.TLS, "tls", false, "have the operator issue certificates, and connect over TLS")
	flags.StringVar(&o.out, "out", "", "the `DIR` for reports, history and evidence (default: a new one under out/)")
	flags.BoolVar(&o.FailFast, "fail-fast", false, "skip a scenario's remaining steps after a failure")
	flags.BoolVar(&o.Strict, "strict", false, "fail on warnings, and on skips that the environment causes")
	flags.BoolVar(&o.Keep, "keep", false, "leave the local cluster, the namespace and any cluster that failed")
	flags.IntVar(&o.parallel, "parallel", 1, "how many scenarios run at once")
	flags.Int64Var(&o.Seed, "seed", 0, "the seed of every random choice (default: a new one)")
	flags.IntVar(&o.Rate, "rate", runner.DefaultRate, "writes in a second")
	flags.Float64Var(&o.BudgetScale, "budget-scale", 1, "multiply every time budget by this")
	flags.StringVar(&o.defect, "defect", "", "plant the defect with this `NAME`, in the lab")
	addressFlags(flags, &o.stack.Existing)
	flags.BoolVar(&o.stack.Consent, "allow-install", false, "allow cluster-wide installs on an existing cluster")
	flags.BoolVar(&o.stack.MayUpgrade, "allow-upgrade", false, "allow the operator of an existing cluster to be upgraded")
	flags.BoolVar(&o.Disrupt, "allow-disruption", false, "allow faults in the nodes and the operator of an existing cluster")
	flags.StringVar(&o.stack.Image, "image", "", "Shakedown's own `IMAGE`, for a cluster that has to pull it (see push-image)")
	flags.StringVar(&o.stack.PreviousVersion, "previous-version", "", "start on this `VERSION` of the operator, and upgrade to the one that the other flags describe")
	workloadFlags(flags, &o.stack)
	stackFlags(flags, &o.stack)
}

// only registers the flags of run on a command, but for the omitted ones, and returns them all.
func (o *runOptions) only(cmd *cobra.Command, omitted ...string) *pflag.FlagSet {
	all := pflag.NewFlagSet("run", pflag.ContinueOnError)
	o.flags(all)
	cmd.Flags().SortFlags = false
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(omitted, flag.Name) && cmd.Flags().Lookup(flag.Name) == nil {
			cmd.Flags().AddFlag(flag)
		}
	})
	return all
}

// plan checks all input, and creates nothing but the run's empty folder. It returns no run and no
// error if there is nothing more to do: after a dry run, or if no scenario of a saved run failed.
func (o *runOptions) plan(cmd *cobra.Command, flags *pflag.FlagSet) (*launch.Run, error) {
	all, err := o.prepared(cmd.Context(), flags)
	if errors.Is(err, errNothingFailed) {
		cmd.PrintErrf("No scenario in %s failed, so there is nothing to run again.\n", o.rerun)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	jobs, addons, err := o.ownJobs(all)
	if err != nil {
		return nil, err
	}
	if o.stack.PreviousVersion == "" && slices.ContainsFunc(jobs, func(job launch.Job) bool { return job.Suite == suites.Upgrade }) {
		return nil, errors.New("suite upgrade needs --previous-version, the version of the operator to start from")
	}
	o.warn(cmd.ErrOrStderr())
	run, err := o.newRun(cmd, addons, jobs)
	if err != nil {
		return nil, err
	}
	if o.dry {
		return nil, printJobs(cmd.OutOrStdout(), jobs)
	}
	run.Jobs = jobs
	return run, nil
}

// prepared returns the jobs of all shares, ready to run.
func (o *runOptions) prepared(ctx context.Context, flags *pflag.FlagSet) ([]launch.Job, error) {
	if o.rerun != "" {
		return o.rerunJobs(flags)
	}
	jobs, err := o.selected(ctx, flags)
	for i := 0; i < len(jobs) && err == nil; i++ {
		err = o.prepare(&jobs[i], flags)
	}
	return jobs, err
}

// addKnownBugs gives a job the built-in list. A planted defect has to show, whatever it looks like.
func (o *runOptions) addKnownBugs(job *launch.Job) error {
	if o.noKnownBugs || o.planted != nil {
		return nil
	}
	if suites.ShowsBugs(job.Suite) {
		// A bug report repeats the job from its scenario file, which is in no suite.
		job.Command = append(job.Command, "--no-known-bugs")
	}
	bugs, err := suites.KnownBugs(job.Suite, job.Scenario)
	job.Scenario.Known = slices.Concat(job.Scenario.Known, bugs)
	return err
}

// selected checks the settings, and returns the jobs that the flags select.
func (o *runOptions) selected(ctx context.Context, flags *pflag.FlagSet) ([]launch.Job, error) {
	if err := o.settle(flags); err != nil {
		return nil, err
	}
	if o.planted != nil && len(o.files)+len(o.topologies) == 0 && o.matrix == "" && o.engineFile == "" {
		o.topologies = []string{o.planted.Topology}
	}
	jobs, err := o.jobs()
	if err != nil {
		return nil, err
	}
	if detected := o.detectOperator(ctx, jobs); detected != "" {
		o.operator = operatorName(detected)
		return o.jobs()
	}
	return jobs, nil
}

// settle checks the settings, and fills in the seed and the defect.
func (o *runOptions) settle(flags *pflag.FlagSet) (err error) {
	switch {
	case o.parallel < 1:
		return errors.New("--parallel must be at least 1")
	case o.Rate < 1 || o.Rate > highestRate:
		return fmt.Errorf("--rate must be from 1 to %d", highestRate)
	case math.IsNaN(o.BudgetScale) || o.BudgetScale <= 0 || o.BudgetScale > highestScale:
		return fmt.Errorf("--budget-scale must be above 0 and at most %d", highestScale)
	}
	if err := (scenario.Shape{Storage: o.stack.MinVolumeSize}).Check(); err != nil {
		return errors.New(strings.Replace(err.Error(), "storage", "--min-volume-size", 1))
	}
	if !flags.Changed("seed") {
		o.Seed = int64(rand.Int32())
	}
	o.planted, err = findDefect(o.defect)
	return err
}

// newRun returns a run that can serve jobs like the given ones, and has none yet.
func (o *runOptions) newRun(cmd *cobra.Command, addons []string, like []launch.Job) (run *launch.Run, err error) {
	run = &launch.Run{Settings: o.Settings, Defect: o.planted, Parallel: o.parallel, Version: ownVersion(), Progress: cmd.ErrOrStderr()}
	if o.planted != nil {
		if err := checkDefect(o.planted, like); err != nil {
			return nil, err
		}
		if o.stack.Source != "" && !strings.EqualFold(o.stack.Source, stack.Lab) || len(o.stack.AddonCharts) > 0 {
			return nil, errors.New("--defect needs --source lab, with the lab's own addon")
		}
		o.stack.Source = stack.Lab
	}
	if run.Plan, err = o.stack.Plan(cmd.Context(), launch.Needs(addons, like)); err != nil {
		return nil, err
	}
	run.MinVolumeSize = run.Plan.MinVolumeSize
	if o.dry {
		err = checkRunFolder(o.out)
	} else {
		run.Dir, err = makeRunFolder(o.out)
	}
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	return run, nil
}

// ownJobs applies --share to the selection, and returns the addons to install for it.
func (o *runOptions) ownJobs(served []launch.Job) (jobs []launch.Job, addons []string, err error) {
	if jobs = served; o.share != "" {
		if jobs, err = takeShare(served, o.share); err != nil {
			return nil, nil, err
		}
	}
	// Every share gets the same --addon-chart, and must not take it for a fork of its own addon.
	if len(o.stack.AddonCharts) == 0 {
		served = jobs
	}
	addons, err = addonsFor(served)
	return jobs, addons, err
}

func addonsFor(jobs []launch.Job) ([]string, error) {
	var chosen []engines.Engine
	for _, job := range jobs {
		engine, _, err := runner.EngineOf(job.Scenario)
		if err != nil {
			return nil, err
		}
		if job.Scenario.Operator == "" || job.Scenario.Operator == engines.KubeBlocks {
			chosen = append(chosen, engine)
		}
	}
	return addonsOf(chosen), nil
}

// findDefect returns nil for an empty name.
func findDefect(name string) (*lab.Defect, error) {
	if name == "" {
		return nil, nil
	}
	var names []string
	for _, defect := range lab.Defects() {
		if names = append(names, defect.Name); strings.EqualFold(defect.Name, name) {
			return &defect, nil
		}
	}
	return nil, safetext.Unknown("defect", name, names)
}

// checkDefect lets an engine file use the defects of its addon, whatever it calls its engine and topologies.
func checkDefect(defect *lab.Defect, jobs []launch.Job) error {
	addon := defect.Engine
	if engine, _, err := engines.Find(defect.Engine, ""); err == nil {
		addon = engine.Addon
	}
	for _, job := range jobs {
		switch s := job.Scenario; {
		case s.Operator != "" && s.Operator != engines.KubeBlocks:
			return fmt.Errorf("defect %s is for KubeBlocks, not %s", defect.Name, s.Operator)
		case defect.Engine == "":
		case s.EngineFile != nil && s.EngineFile.Engine.Addon != addon:
			return fmt.Errorf("defect %s is for the addon %s, not %s", defect.Name, addon, s.EngineFile.Engine.Addon)
		case s.EngineFile != nil:
		case defect.Engine != s.Engine:
			return fmt.Errorf("defect %s is for %s, not %s", defect.Name, defect.Engine, s.Engine)
		case defect.Topology != "" && defect.Topology != s.Topology:
			return fmt.Errorf("defect %s is for the topology %s, not %s", defect.Name, defect.Topology, s.Topology)
		}
	}
	return nil
}

// conclude prints the matrix, and returns the report's exit status.
func conclude(cmd *cobra.Command, report *reports.Report) error {
	file, ok := cmd.OutOrStdout().(*os.File)
	color := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
	if err := report.Matrix(cmd.OutOrStdout(), color); err != nil {
		return broken(err)
	}
	if status := report.ExitCode(); status != 0 {
		return reportcli.Exit{Status: status}
	}
	return nil
}

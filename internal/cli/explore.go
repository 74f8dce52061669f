package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/internal/explore"
	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/explore/schedule"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/scenario"
)

const (
	longestSchedule = 200
	mostSchedules   = 1000
)

type exploreOptions struct {
	runOptions
	explore.Exploration
	// runFlags has those that explore shares with run.
	runFlags *pflag.FlagSet
	length   time.Duration
	names    []string
}

func exploreCommand() *cobra.Command {
	var o exploreOptions
	cmd := &cobra.Command{
		Use:   "explore --engine ENGINE [flags]",
		Short: "Run generated schedules of operations and faults, and write a bug report for each finding",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.explore(cmd) },
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.length, "for", 30*time.Minute, "how long to go on, once the cluster is ready")
	flags.StringVar(&o.Store, "coverage", "", "prefer the pairs of steps that this `FILE` lacks, and add those that are tried")
	flags.StringSliceVar(&o.names, "steps", nil, "choose only from these steps, and those that they need")
	flags.IntVar(&o.Length, "length", 20, "the number of steps in a schedule")
	flags.IntVar(&o.Schedules, "schedules", 0, "stop after this many schedules of each topology")
	flags.BoolVar(&o.dry, "dry-run", false, "write the first --schedules, print their files, and run nothing")
	o.runFlags = o.only(cmd, "suite", "scenario", "matrix", "share", "fail-fast", "previous-version", "allow-upgrade", "rerun-failed")
	return cmd
}

// planners checks the input. It returns one job for each planner, which stands for its schedules.
func (o *exploreOptions) planners(ctx context.Context) (like []launch.Job, addons []string, err error) {
	switch {
	case len(o.engines) == 0 && o.clusterFile == "" && o.engineFile == "":
		return nil, nil, errors.New("give --engine or --cluster-file, or describe an engine with --engine-file")
	case o.length <= 0:
		return nil, nil, errors.New("--for must be a time such as 30m")
	case o.Length < 1 || o.Length > longestSchedule:
		return nil, nil, fmt.Errorf("--length must be from 1 to %d", longestSchedule)
	case o.Schedules < 0 || o.Schedules > mostSchedules:
		return nil, nil, fmt.Errorf("--schedules must be from 1 to %d", mostSchedules)
	}
	if like, err = o.selected(ctx, o.runFlags); err != nil {
		return nil, nil, err
	}
	if addons, err = addonsFor(like); err != nil {
		return nil, nil, err
	}
	if o.Before, err = schedule.ReadCoverage(o.Store); err != nil {
		return nil, nil, fmt.Errorf("--coverage: %w", err)
	}
	for _, job := range like {
		planner, err := schedule.NewPlanner(job.Scenario, o.names, o.Seed, o.Before)
		if err != nil {
			return nil, nil, err
		}
		o.Planners = append(o.Planners, planner)
	}
	o.Known, o.Parallel = o.known, o.parallel
	return like, addons, nil
}

func (o *exploreOptions) explore(cmd *cobra.Command) error {
	like, addons, err := o.planners(cmd.Context())
	if err != nil {
		return err
	}
	o.warn(cmd.ErrOrStderr())
	if o.dry {
		return o.rehearse(cmd)
	}
	if o.Store != "" {
		// A file that cannot be written would otherwise show only after the first schedule.
		if err := (schedule.Coverage{}).AddTo(o.Store); err != nil {
			return fmt.Errorf("--coverage: %w", err)
		}
	}
	o.FailFast = true
	run, err := o.newRun(cmd, addons, like)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	var failed error
	if run.Open(ctx) == nil {
		o.Dir, o.Log = run.Dir, run.Log()
		o.Log.Printf("exploring for %s with seed %d", o.length, o.Seed)
		o.Try = func(ctx context.Context, s scenario.Scenario, _ string, until time.Time) (findings.Trial, error) {
			return o.try(ctx, run, o.runFlags, launch.Job{Suite: explore.Suite, Scenario: s, Until: until})
		}
		failed = o.Run(ctx, o.length)
	}
	report, err := run.Close(ctx)
	if err != nil {
		return broken(err)
	}
	if o.Log != nil {
		groups, err := findings.Read(run.Dir, o.catalog())
		failed = errors.Join(failed, err, o.Conclude(groups))
	}
	if verdict := conclude(cmd, report); verdict != nil {
		if failed != nil && ctx.Err() == nil {
			run.Log().Printf("%v", failed)
		}
		return verdict
	}
	return broken(failed)
}

func (o *exploreOptions) rehearse(cmd *cobra.Command) (err error) {
	o.Schedules = cmp.Or(o.Schedules, 1)
	if o.Dir, err = makeRunFolder(o.out); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	files, err := o.Plan()
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(files, "\n"))
	}
	return broken(err)
}

// try adds a job to an open run, with a command that repeats it from its saved scenario.
func (o *runOptions) try(ctx context.Context, run *launch.Run, flags *pflag.FlagSet, job launch.Job) (findings.Trial, error) {
	job.FromSaved = true
	if err := restoreSecrets(&job.Scenario); err != nil {
		return findings.Trial{}, err
	}
	if err := o.prepare(&job, flags); err != nil {
		return findings.Trial{}, err
	}
	job.Command = append(job.Command, "--fail-fast")
	dir, err := run.Add(ctx, job)
	if err != nil {
		return findings.Trial{}, err
	}
	return findings.ReadTrial(dir, o.catalog())
}

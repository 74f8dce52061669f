package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/explore/schedule"
	"github.com/shakedown/shakedown/internal/explore/shrink"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
)

const (
	shrinkSuite = "shrink"
	mostRuns    = 100
)

const shrinkHelp = `Shrink cuts each failure of a saved run down to the fewest steps that still raise the same check, and
rewrites its bug report. DIR is the run's folder, or that of one finding or share in it.

It sets the cluster up with the flags of that run. A flag that is given here replaces the run's.`

// selectingFlags say what a run does, which for shrink the saved scenario says.
var selectingFlags = append([]string{
	"operator", "topology", "suite", "steps", "scenario", "matrix", "known-failures", "share", "out", "fail-fast", "parallel", "keep", "previous-version", "allow-upgrade",
	"dry-run", "rerun-failed",
}, shapeFlags...)

// personalFlags name a cluster or allow changes to it. No saved file does that on a user's behalf.
var personalFlags = []string{"kubeconfig", "context", "allow-install", "allow-disruption"}

type shrinkOptions struct {
	runOptions
	runFlags *pflag.FlagSet
	budget   time.Duration
	runs     int
}

func shrinkCommand() *cobra.Command {
	var o shrinkOptions
	cmd := &cobra.Command{
		Use:   "shrink DIR",
		Short: "Cut a failing schedule down to the fewest steps",
		Long:  shrinkHelp,
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return o.shrink(cmd, filepath.Clean(args[0])) },
	}
	cmd.Flags().DurationVar(&o.budget, "for", 30*time.Minute, "the time for all findings together, once the cluster is ready")
	cmd.Flags().IntVar(&o.runs, "runs", 5, "how often to run a result, to tell how often it fails")
	o.runFlags = o.only(cmd, append(slices.Clone(selectingFlags), "engine")...)
	return cmd
}

// enclosingRun finds the run whose folder is dir, or holds the share or finding in dir.
func enclosingRun(dir string) (run string, manifest reports.Manifest, err error) {
	if _, err := os.Stat(dir); err != nil {
		return "", manifest, err
	}
	for _, up := range []string{".", "..", "../.."} {
		run = filepath.Join(dir, up)
		if manifest, err = reports.ReadManifest(run); !errors.Is(err, os.ErrNotExist) {
			return run, manifest, err
		}
	}
	return "", manifest, fmt.Errorf("%s is not the folder of a run, nor that of a finding or a share in one", dir)
}

// inherit takes over the flags of a saved run, but for those that the user has given.
func (o *shrinkOptions) inherit(manifest reports.Manifest) error {
	if len(manifest.Shares) == 0 {
		return nil
	}
	given := map[string]bool{}
	o.runFlags.VisitAll(func(flag *pflag.Flag) { given[flag.Name] = flag.Changed })
	elsewhere := false
	err := o.runFlags.ParseAll(manifest.Shares[0].Command, func(flag *pflag.Flag, value string) error {
		switch {
		case given[flag.Name] || slices.Contains(selectingFlags, flag.Name):
			return nil
		case slices.Contains(personalFlags, flag.Name):
			elsewhere = elsewhere || flag.Name == "kubeconfig" || flag.Name == "context"
			return nil
		case strings.Contains(value, "REDACTED"):
			return fmt.Errorf("its --%s was not saved, as it may hold a secret: give that again", flag.Name)
		}
		return o.runFlags.Set(flag.Name, value)
	})
	switch local := o.stack.Existing == (kube.Address{}); {
	case err != nil:
		return fmt.Errorf("the saved run: %w", err)
	case local && elsewhere && !given["source"]:
		return errors.New("the saved run used an existing cluster: name one with --kubeconfig or --context, or give --source for a local one")
	case local && o.stack.Source == "" && manifest.Source != stack.Existing:
		return o.runFlags.Set("source", manifest.Source)
	}
	return nil
}

// load returns the groups that dir stands for, and sets the options up as their run had them.
func (o *shrinkOptions) load(dir string) ([]*findings.Group, error) {
	switch {
	case o.budget <= 0:
		return nil, errors.New("--for must be a time such as 30m")
	case o.runs < 1 || o.runs > mostRuns:
		return nil, fmt.Errorf("--runs must be from 1 to %d", mostRuns)
	}
	run, manifest, err := enclosingRun(dir)
	if err != nil {
		return nil, err
	}
	if err := o.inherit(manifest); err != nil {
		return nil, err
	}
	if err := o.readFiles(); err != nil {
		return nil, err
	}
	groups, err := findings.Read(run, o.catalog())
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(g *findings.Group) bool {
		return run != dir && !sameFile(dir, g.Dir()) && !sameFile(dir, filepath.Dir(g.Dir())) &&
			!slices.ContainsFunc(g.Failures, func(f findings.Failure) bool { return sameFile(dir, f.Dir) })
	})
	if len(groups) == 0 {
		return nil, fmt.Errorf("%s has no failure to shrink; a known failure or an inconclusive step is none", dir)
	}
	// The built-in list must not excuse a failure that was found without it.
	unlisted := func(g *findings.Group) bool {
		return !slices.ContainsFunc(g.Failures[0].Run.Known, func(k history.Known) bool { return k.BuiltIn })
	}
	if slices.ContainsFunc(groups, unlisted) {
		err = o.runFlags.Set("no-known-bugs", "true")
	}
	return groups, errors.Join(err, o.settle(o.runFlags))
}

func sameFile(a, b string) bool {
	first, noFirst := os.Stat(a)
	second, noSecond := os.Stat(b)
	return noFirst == nil && noSecond == nil && os.SameFile(first, second)
}

func (o *shrinkOptions) shrink(cmd *cobra.Command, dir string) error {
	groups, err := o.load(dir)
	if err != nil {
		return err
	}
	var like []launch.Job
	for _, g := range groups {
		s := g.Best.Scenario
		if err := restoreSecrets(&s); err != nil {
			return fmt.Errorf("%s: %w", g.Name, err)
		}
		if steps.Upgrading(s) {
			return fmt.Errorf("%s needs an upgrade, which happens once in a run and cannot be shrunk; name the folder of another share", g.Name)
		}
		like = append(like, launch.Job{Scenario: s})
	}
	addons, err := addonsFor(like)
	if err != nil {
		return err
	}
	o.FailFast, o.out = true, freeFolder(filepath.Join(groups[0].Run, shrinkSuite))
	run, err := o.newRun(cmd, addons, like)
	if err != nil {
		return err
	}
	for _, g := range groups {
		if err := g.Write(); err != nil {
			return broken(err)
		}
	}
	ctx := cmd.Context()
	failed := run.Open(ctx)
	end := time.Now().Add(o.budget)
	for i := 0; i < len(groups) && failed == nil; i++ {
		failed = o.shrinkOne(ctx, run, groups[i], like[i].Scenario, time.Until(end)/time.Duration(len(groups)-i))
	}
	_, unclosed := run.Close(ctx)
	for _, g := range groups {
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), outcome(g))
	}
	if ctx.Err() != nil {
		failed = errors.New("interrupted; the best results are kept, and another shrink goes on from them")
	}
	return broken(errors.Join(failed, unclosed))
}

func (o *shrinkOptions) shrinkOne(ctx context.Context, run *launch.Run, g *findings.Group, s scenario.Scenario, budget time.Duration) error {
	model, err := schedule.NewModel(s)
	if err != nil {
		return err
	}
	attempts := 0
	shrinker := shrink.Shrinker{Runs: o.runs, Log: run.Log(), Save: g.Write, Try: func(ctx context.Context, s scenario.Scenario) (findings.Trial, error) {
		attempts++
		s.Name = fmt.Sprintf("%s-%02d", g.Name, attempts)
		return o.try(ctx, run, o.runFlags, launch.Job{Suite: shrinkSuite, Scenario: s})
	}}
	return shrinker.Shrink(ctx, g, model, budget)
}

// freeFolder numbers a path, to get one that does not exist.
func freeFolder(stem string) string {
	for n := 1; ; n++ {
		path := fmt.Sprint(stem, "-", n)
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func outcome(g *findings.Group) string {
	verdict := "a shorter one may fail too"
	if g.Minimal {
		verdict = "no shorter one failed"
	}
	return fmt.Sprintf("%s: [%s] raised %s in %s; %s\n  %s\n  %s", g.Name, strings.Join(g.Steps(), ", "), g.Failures[0].Check(), g.Rate, verdict,
		filepath.Join(g.Dir(), scenario.FileName), filepath.Join(g.Dir(), findings.ReportName))
}

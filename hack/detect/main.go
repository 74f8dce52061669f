// Detect measures what Shakedown catches and how often it cries wolf. It plants each of the
// lab's defects, then runs healthy suites, all through the real command. See "make bench-detect".
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/reports"
)

var (
	binary   = flag.String("binary", "bin/shakedown", "the program to measure")
	out      = flag.String("out", "out/detect-"+time.Now().UTC().Format("20060102-150405"), "the folder for the runs; those already in it are not repeated")
	only     = flag.String("only", ".", "a regular expression that selects runs by name: a defect's, or one such as healthy-5-redis")
	healthy  = flag.Int("healthy", 20, "how many healthy lifecycle suites to run, on etcd, Redis and PostgreSQL in turn")
	busy     = flag.Int("busy", 3, "how many of those run beside a busy loop on every core")
	parallel = flag.Int("parallel", 1, "how many runs share the cluster at once")
)

// trial is one run, with or without a defect.
type trial struct {
	name, engine string
	defect       *lab.Defect
	busy         bool
	report       *reports.Report
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := measure(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "detect:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context) (err error) {
	selected, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	var planted, quiet, loaded []*trial
	for _, defect := range lab.Defects() {
		planted = append(planted, &trial{name: defect.Name, engine: cmp.Or(defect.Engine, "etcd"), defect: &defect})
	}
	engines := []string{"etcd", "redis", "postgresql"}
	for i := range *healthy {
		if engine := engines[i%len(engines)]; i < *busy {
			loaded = append(loaded, &trial{name: fmt.Sprintf("busy-%d-%s", i+1, engine), engine: engine, busy: true})
		} else {
			quiet = append(quiet, &trial{name: fmt.Sprintf("healthy-%d-%s", i+1, engine), engine: engine})
		}
	}
	unwanted := func(t *trial) bool { return !selected.MatchString(t.name) }
	planted, quiet, loaded = slices.DeleteFunc(planted, unwanted), slices.DeleteFunc(quiet, unwanted), slices.DeleteFunc(loaded, unwanted)
	if !stack.LocalIsUp(ctx) {
		defer func() { err = errors.Join(err, shakedown(context.WithoutCancel(ctx), "down").Run()) }()
		if err := shakedown(ctx, "up", "--source", stack.Lab).Run(); err != nil {
			return err
		}
	}
	for _, trials := range [][]*trial{planted, quiet, loaded} {
		if err := runAll(ctx, trials); err != nil {
			return err
		}
	}
	return printScore(os.Stdout, planted, append(quiet, loaded...))
}

func shakedown(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Stderr = os.Stderr
	// In a group of its own it gets one signal, and cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func runAll(ctx context.Context, trials []*trial) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*parallel)
	if len(trials) > 0 && trials[0].busy {
		spin(ctx)
	}
	for _, t := range trials {
		group.Go(func() error { return t.run(ctx) })
	}
	return group.Wait()
}

// spin keeps every core busy until ctx ends.
func spin(ctx context.Context) {
	for range runtime.NumCPU() {
		go func() {
			for ctx.Err() == nil {
				sha256.Sum256(make([]byte, 1<<10))
			}
		}()
	}
}

func (t *trial) run(ctx context.Context) (err error) {
	dir := filepath.Join(*out, t.name)
	if t.report, err = reports.Read(dir); err == nil {
		return nil
	}
	args := []string{"run", "--source", stack.Lab, "--out", dir}
	if t.defect != nil && t.defect.EngineFile != "" {
		args = append(args, "--engine-file", t.defect.EngineFile)
	} else {
		args = append(args, "--engine", t.engine)
	}
	if d := t.defect; d != nil {
		args = append(args, "--defect", d.Name, "--fail-fast")
		if d.Topology != "" {
			args = append(args, "--topology", d.Topology)
		}
		if d.Suite != "" {
			args = append(args, "--steps", d.Step)
		}
		if d.After != "" {
			args = append(args, "--steps", d.After+","+d.Step)
		}
		if d.Step == string(runner.OperatorStage) {
			args = append(args, "--previous-version", lab.Versions()[1])
		}
		if d.Scenario != "" {
			args = append(args, "--suite", "regressions/"+d.Scenario)
		}
	}
	cmd := shakedown(ctx, args...)
	cmd.Stderr = nil
	fmt.Fprintln(os.Stderr, "running", t.name)
	// A failed run is a result; its report says what failed.
	failed := cmd.Run()
	if t.report, err = reports.Read(dir); err != nil || ctx.Err() != nil {
		return fmt.Errorf("%s: %w", t.name, errors.Join(ctx.Err(), failed, err))
	}
	return nil
}

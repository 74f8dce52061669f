// Detect measures what Shakedown catches and how often it cries wolf. It plants each of the
// lab's defects, then runs healthy suites, all through the real command. See "make bench-detect".
package main

import (
	"bytes"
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
	healthy  = flag.Int("healthy", 28, "how many healthy lifecycle suites to run: one of each engine and operator, and then the quick ones in turn")
	busy     = flag.Int("busy", 3, "how many of those run beside a busy loop on every core")
	parallel = flag.Int("parallel", 1, "how many runs share the cluster at once; Kafka and Pulsar always run alone")
)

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
	unwanted := func(t *trial) bool { return !selected.MatchString(t.name) }
	planted, sound := slices.DeleteFunc(plantedTrials(), unwanted), slices.DeleteFunc(healthyTrials(*healthy, *busy), unwanted)
	if err := bindFolder(*out, *binary); err != nil {
		return err
	}
	if !stack.LocalIsUp(ctx) {
		defer func() { err = errors.Join(err, shakedown(context.WithoutCancel(ctx), "down").Run()) }()
		if err := shakedown(ctx, "up", "--source", stack.Lab).Run(); err != nil {
			return err
		}
	}
	phases := map[phase][]*trial{}
	for _, t := range slices.Concat(planted, sound) {
		phases[t.phase()] = append(phases[t.phase()], t)
	}
	for _, p := range []phase{shared, loaded, alone} {
		if err := runAll(ctx, p, phases[p]); err != nil {
			return err
		}
	}
	return printScore(os.Stdout, planted, sound)
}

// bindFolder refuses to add the runs of one program to those of another.
func bindFolder(dir, program string) error {
	content, err := os.ReadFile(program)
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	sum, path := fmt.Appendf(nil, "%x\n", sha256.Sum256(content)), filepath.Join(dir, "binary.sha256")
	if earlier, err := os.ReadFile(path); err == nil && !bytes.Equal(earlier, sum) {
		return fmt.Errorf("the runs in %s were made by another build than %s; choose a new -out", dir, program)
	}
	return os.WriteFile(path, sum, 0o644)
}

func shakedown(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Stderr = os.Stderr
	// In a group of its own it gets one signal, and cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func runAll(ctx context.Context, p phase, trials []*trial) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*parallel)
	switch p {
	case loaded:
		spin(ctx)
	case alone:
		group.SetLimit(1)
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
	// A run that was killed has left a folder with no report.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	args := []string{"run", "--source", stack.Lab, "--out", dir}
	if t.defect != nil && t.defect.EngineFile != "" {
		args = append(args, "--engine-file", t.defect.EngineFile)
	} else {
		args = append(args, "--engine", t.engine)
	}
	if t.operator != "" {
		args = append(args, "--operator", t.operator)
	}
	if d := t.defect; d != nil {
		args = append(args, "--defect", d.Name, "--fail-fast")
		if d.Topology != "" {
			args = append(args, "--topology", d.Topology)
		}
		if d.Suite != "" && d.Steps == "" {
			args = append(args, "--steps", d.Step)
		}
		if d.Steps != "" {
			file := dir + ".yaml"
			if err := os.WriteFile(file, fmt.Appendf(nil, "engine: %s\nsteps: %s\n", t.engine, d.Steps), 0o644); err != nil {
				return err
			}
			args = append(args, "--scenario", file)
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
	if ctx.Err() != nil {
		// An interrupted run has a report too, which must not count when the measurement is resumed.
		return errors.Join(ctx.Err(), os.RemoveAll(dir))
	}
	if t.report, err = reports.Read(dir); err != nil {
		return fmt.Errorf("%s: %w", t.name, errors.Join(failed, err))
	}
	return nil
}

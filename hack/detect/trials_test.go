package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/engines"
)

func TestEveryEngineAndOperatorHasAHealthyRun(t *testing.T) {
	trials := healthyTrials(*healthy, *busy)
	wanted := []subject{{"postgresql", engines.CloudNativePG}}
	for _, engine := range engines.All() {
		wanted = append(wanted, subject{engine: engine.Name})
	}
	for _, s := range wanted {
		if !slices.ContainsFunc(trials, func(t *trial) bool { return t.subject == s && !t.busy }) {
			t.Errorf("%v has none", s)
		}
	}
}

func TestAFolderTakesTheRunsOfOneBuild(t *testing.T) {
	dir, program := t.TempDir(), filepath.Join(t.TempDir(), "program")
	for i, content := range []string{"first", "first", "second"} {
		if err := os.WriteFile(program, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := bindFolder(dir, program); (err == nil) != (content == "first") {
			t.Errorf("call %d: %v", i+1, err)
		}
	}
}

func TestAnInterruptedRunLeavesNothingToResumeFrom(t *testing.T) {
	dir := t.TempDir()
	defer func(program, folder string) { *binary, *out = program, folder }(*binary, *out)
	*binary, *out = filepath.Join(dir, "program"), dir
	// The fifth argument is the run's folder. The program interrupts the test, as a user would.
	script := "#!/bin/sh\nmkdir \"$5\" && kill -USR1 $PPID && exec sleep 10\n"
	if err := os.WriteFile(*binary, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(t.Context(), syscall.SIGUSR1)
	defer stop()
	run := &trial{name: "healthy", subject: subject{engine: "etcd"}}
	if err := run.run(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, run.name)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the run's folder is still there: %v", err)
	}
}

package main

import (
	"os"
	"path/filepath"
	"slices"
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

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// longestName is the limit of a scenario's name in its file.
const longestName = 100

// fileJobs returns the jobs of the files and folders that --scenario names. Of a folder, it takes
// those that --engine admits.
func (s *selection) fileJobs() ([]launch.Job, error) {
	var all, admitted []launch.Job
	var unwanted error
	for _, path := range s.files {
		load := s.oneFile
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			load = s.oneFolder
		}
		found, err := load(path)
		if err != nil {
			return nil, err
		}
		before := len(admitted)
		for _, job := range found {
			if all = append(all, job); !admits(s.engines, job.Scenario.Engine) {
				continue
			}
			if err := bindOperator(&job.Scenario, s.operator); err != nil {
				return nil, fmt.Errorf("%s: %w", job.Command[1], err)
			}
			admitted = append(admitted, job)
		}
		if len(admitted) == before {
			unwanted = fmt.Errorf("%s is for %s, which --engine does not name", path, found[0].Scenario.Engine)
		}
	}
	return admitted, cmp.Or(checkAdmitted(s.engines, all), unwanted)
}

// oneFolder reports the mistakes of all its files at once.
func (s *selection) oneFolder(dir string) ([]launch.Job, error) {
	paths, others, err := scenario.Find(dir)
	if err != nil {
		return nil, err
	}
	for _, path := range others {
		s.notes = append(s.notes, path+" is not a scenario, and is passed over")
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return sameFile(path, s.matrix) || sameFile(path, s.knownFailures) }); len(paths) == 0 {
		return nil, fmt.Errorf("%s holds no scenario file; their names end in .yaml or .yml", dir)
	}
	var jobs []launch.Job
	var mistakes []error
	for _, path := range paths {
		found, err := s.oneFile(path)
		jobs, mistakes = append(jobs, found...), append(mistakes, err)
	}
	return jobs, errors.Join(mistakes...)
}

func (s *selection) oneFile(path string) ([]launch.Job, error) {
	loaded, err := scenario.Load(path, s.catalog())
	if err != nil {
		return nil, err
	}
	if err := makeReady(&loaded); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []launch.Job{{Suite: scenarioSuite, Scenario: loaded, FiledName: loaded.Name, Command: []string{"--scenario", path}}}, nil
}

// makeReady fills in what a scenario's file may lack: its topology, and secrets that were not saved.
func makeReady(s *scenario.Scenario) error {
	if err := restoreSecrets(s); err != nil {
		return err
	}
	if err := bindOperator(s, ""); err != nil {
		return err
	}
	_, topology, err := runner.EngineOf(*s)
	s.Topology = topology.Name
	return err
}

// tellApart renames the scenarios of different files that reports would show under one name. Each
// gets the part of its path that differs: a/restart.yaml and b/restart.yaml become a-restart and b-restart.
func tellApart(jobs []launch.Job) {
	alike := map[[5]string][]*launch.Job{}
	for i, job := range jobs {
		if s := job.Scenario; job.Suite == scenarioSuite {
			key := [5]string{s.Operator, s.Engine, s.Topology, s.Name, s.Shape.ServiceVersion}
			alike[key] = append(alike[key], &jobs[i])
		}
	}
	for _, group := range alike {
		var paths []string
		for _, job := range group {
			path, _ := filepath.Abs(job.Command[1])
			paths = append(paths, path)
		}
		common := paths[0]
		for slices.ContainsFunc(paths, func(path string) bool { _, inside := relativeTo(common, path); return !inside }) {
			common = filepath.Dir(common)
		}
		for i, job := range group {
			if own, _ := relativeTo(common, paths[i]); own != "." {
				own = strings.TrimSuffix(scenario.CanonicalName(withoutExtension(own)), job.Scenario.Name)
				job.Scenario.Name = joinName(own, job.Scenario.Name)
			}
		}
	}
}

func relativeTo(dir, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

func withoutExtension(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// joinName makes a name that a scenario's file can hold.
func joinName(words ...string) string {
	return scenario.CanonicalName(fmt.Sprintf("%.*s", longestName, scenario.CanonicalName(strings.Join(words, " "))))
}

// Package explore runs generated schedules for a time, and keeps count of the pairs of steps
// that they have tried.
package explore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/explore/schedule"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/scenario"
)

// Suite is the name that reports give to generated schedules.
const Suite = "explore"

// The files that an exploration adds to its run's folder.
const (
	schedulesFolder = "schedules"
	startingName    = "coverage-before.json"
	coverageName    = "coverage.json"
	summaryName     = "exploration.md"
)

// mostStillborn is how many schedules in a row may have no cluster, or no step left to run, before
// a target is given up.
const mostStillborn = 2

// mostRepeats is how often a step may fail in the same way before it is left out.
const mostRepeats = 2

// Exploration is one run of generated schedules.
type Exploration struct {
	Planners []*schedule.Planner
	// Before is the coverage that the planners began with. Store, if set, is the file that it came
	// from, and that gains the pairs which are tried.
	Before schedule.Coverage
	Store  string
	Known  scenario.KnownFailures
	// Length is the steps in a schedule. Schedules, unless it is zero, limits those of each planner.
	Length, Schedules, Parallel int
	Dir                         string
	Log                         *progress.Log
	// Try runs the scenario in a file, and skips its remaining steps once until has passed.
	Try func(ctx context.Context, s scenario.Scenario, file string, until time.Time) (findings.Trial, error)

	mu      sync.Mutex
	targets []*target
	// total is Before, and the pairs that have been tried since.
	total schedule.Coverage
}

// target is the progress on one engine and topology.
type target struct {
	*schedule.Planner
	planned, steps, stillborn int
	// running counts its schedules under way, and spent is the time that the others took.
	running int
	spent   time.Duration
	// failures counts each way in which a step has failed, and setAside lists the steps that are
	// left out for that, by their labels.
	failures map[string]int
	setAside []string
}

func (e *Exploration) begin() error {
	e.total = schedule.Coverage{}
	e.total.Merge(e.Before)
	for _, planner := range e.Planners {
		e.targets = append(e.targets, &target{Planner: planner, failures: map[string]int{}})
	}
	if err := os.MkdirAll(filepath.Join(e.Dir, schedulesFolder), 0o755); err != nil {
		return err
	}
	return e.Before.Write(filepath.Join(e.Dir, startingName))
}

// Plan writes the schedules, runs none, and returns their files.
func (e *Exploration) Plan() (files []string, err error) {
	if err := e.begin(); err != nil {
		return nil, err
	}
	for t, s := e.next(); t != nil; t, s = e.next() {
		file, err := e.save(&s)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// Run goes on for a time. It returns an error if the harness broke.
func (e *Exploration) Run(ctx context.Context, length time.Duration) error {
	if err := e.begin(); err != nil {
		return err
	}
	until := time.Now().Add(length)
	group, ctx := errgroup.WithContext(ctx)
	for range e.Parallel {
		group.Go(func() error {
			for ctx.Err() == nil && time.Now().Before(until) {
				t, s := e.next()
				if t == nil {
					break
				}
				if err := e.follow(ctx, t, s, until); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// next plans a schedule for the target that has had the least time. It returns nil when all are done.
func (e *Exploration) next() (*target, scenario.Scenario) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var chosen *target
	for _, t := range e.targets {
		switch {
		case t.stillborn >= mostStillborn || e.Schedules > 0 && t.planned >= e.Schedules:
		case chosen == nil || t.running < chosen.running || t.running == chosen.running && t.spent < chosen.spent:
			chosen = t
		}
	}
	if chosen == nil {
		return nil, scenario.Scenario{}
	}
	chosen.planned++
	chosen.running++
	s := chosen.Next(e.Length)
	s.Name = fmt.Sprintf("%03d", chosen.planned)
	return chosen, s
}

func (e *Exploration) save(s *scenario.Scenario) (file string, err error) {
	s.Known = e.Known.For(Suite, *s)
	file = filepath.Join(e.Dir, schedulesFolder, scenario.CanonicalName(s.Engine+" "+s.Topology+" "+s.Name)+".yaml")
	return file, scenario.Save(file, *s)
}

// follow runs a schedule. After a failure, its remaining steps get a cluster and a file of their
// own, so that one bug neither hides the next nor changes the later schedules.
func (e *Exploration) follow(ctx context.Context, t *target, s scenario.Scenario, until time.Time) error {
	began, name := time.Now(), s.Name
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		t.running, t.spent = t.running-1, t.spent+time.Since(began)
	}()
	for part := 2; len(s.Steps) > 0 && ctx.Err() == nil && time.Now().Before(until); part++ {
		if s.Steps = e.withoutRepeats(t, s.Steps); len(s.Steps) == 0 {
			break
		}
		file, err := e.save(&s)
		if err != nil {
			return err
		}
		trial, err := e.Try(ctx, s, file, until)
		if err == nil {
			err = e.count(t, trial)
		}
		if err != nil {
			return err
		}
		s.Name, s.Steps = fmt.Sprint(name, "-", part), rest(t.Model, trial)
	}
	return nil
}

// withoutRepeats leaves out the steps that have been set aside. It returns nil if no others remain.
func (e *Exploration) withoutRepeats(t *target, steps []scenario.Step) []scenario.Step {
	e.mu.Lock()
	defer e.mu.Unlock()
	aside := func(step scenario.Step) bool { return slices.Contains(t.setAside, schedule.Label(step)) }
	inner := steps[1 : len(steps)-1]
	if !slices.ContainsFunc(inner, aside) {
		return steps
	}
	if steps = t.Resume(slices.DeleteFunc(slices.Clone(inner), aside)); len(steps) == 0 {
		t.stillborn++
	}
	return steps
}

// rest returns the steps that a failure kept from running, made valid for a new cluster.
func rest(model schedule.Model, trial findings.Trial) []scenario.Step {
	last := len(trial.Scenario.Steps) - 1
	for row, verdict := range trial.Result.Steps[:last-1] {
		if verdict.Status == checks.Failed && row > 0 {
			return model.Resume(trial.Scenario.Steps[row+1 : last])
		}
	}
	return nil
}

// count takes in the pairs whose second step reached a verdict.
func (e *Exploration) count(t *target, trial findings.Trial) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	pairs := schedule.Coverage{}
	for _, rows := range trial.Stretches() {
		for i, row := range rows {
			if t.steps++; i > 0 && row < len(trial.Scenario.Steps)-1 && !trial.Result.Steps[row].Undecided {
				pairs.Add(t.Target(), schedule.Label(trial.Scenario.Steps[rows[i-1]]), schedule.Label(trial.Scenario.Steps[row]), 1)
			}
		}
	}
	if t.stillborn++; trial.Created() {
		t.stillborn = 0
	}
	for _, f := range trial.Failures() {
		label := schedule.Label(f.Step)
		if t.failures[f.Signature()]++; t.failures[f.Signature()] == mostRepeats && f.Step.Name != "create" && f.Step.Name != "delete" {
			t.setAside = append(t.setAside, label)
			e.Log.Printf("%s: %s has failed twice in the same way, and is left out from now on", t.Target(), label)
		}
	}
	e.total.Merge(pairs)
	e.Log.Printf("%s", e.standing(t))
	if err := e.total.Write(filepath.Join(e.Dir, coverageName)); err != nil || e.Store == "" {
		return err
	}
	return pairs.AddTo(e.Store)
}

// Package shrink looks for the fewest steps that still raise a failure's check.
package shrink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/explore/schedule"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// missChance is how likely a scenario that fails as often as the best one is to be given up.
	missChance = 0.05
	mostTries  = 20
	// searchShare is the part of the time after which the search gives way to measuring.
	searchShare = 0.75
)

// Shrinker cuts down one group's best failure.
type Shrinker struct {
	// Try runs a scenario on a new cluster.
	Try func(context.Context, scenario.Scenario) (findings.Trial, error)
	// Save is called whenever the group's best failure or its rate has changed.
	Save func() error
	// Runs is how often the result runs, to tell how often it fails.
	Runs int
	Log  *progress.Log

	group *findings.Group
	model schedule.Model
	// origin is the failure that others have to repeat.
	origin findings.Failure
	// passes counts, by a scenario's steps, its runs that did not.
	passes map[string]int
}

// Shrink improves a group until no shorter scenario fails, or until the budget is spent.
// Model is for the group's scenario.
func (s *Shrinker) Shrink(ctx context.Context, group *findings.Group, model schedule.Model, budget time.Duration) error {
	s.group, s.model, s.origin, s.passes = group, model, group.Best, map[string]int{}
	// An earlier shrinking's best failure may have a more telling check besides the group's own.
	if first := group.Failures[0]; first.Check() != s.origin.Check() {
		s.origin = first
	}
	limited, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	err := s.work(limited, time.Now().Add(time.Duration(searchShare*float64(budget))))
	if limited.Err() != nil {
		return ctx.Err()
	}
	return err
}

// work first gives each candidate one try, since a single failure proves it. Only when none is
// left does it measure the best, whose rate says how many tries a candidate deserves.
func (s *Shrinker) work(ctx context.Context, searchEnd time.Time) error {
	for tries := 1; ; {
		candidate, found := s.leastTried(tries)
		var err error
		switch {
		case found && (time.Now().Before(searchEnd) || s.group.Runs >= s.Runs):
			// After its end, the search goes on only if the measuring has left time over.
			err = s.attempt(ctx, candidate)
		case s.group.Runs < s.Runs:
			err = s.attempt(ctx, s.group.Best.Scenario.Steps)
		case tries < deserved(s.group.Rate):
			tries = deserved(s.group.Rate)
		default:
			// A failure that never came again says nothing about the shorter scenarios.
			s.group.Minimal = s.group.Failed > 1 || s.group.Runs == 1
			return s.Save()
		}
		if err != nil {
			return err
		}
	}
}

// deserved is how many passes in a row a scenario like the best one is unlikely to have. It goes
// by the rule of succession, since a few runs say little about a rate, and leaves out the failure
// for which the best one was chosen.
func deserved(rate findings.Rate) (tries int) {
	passed, runs := rate.Runs-rate.Failed, rate.Runs-1
	for chance := 1.0; chance > missChance && tries < mostTries; tries++ {
		chance *= float64(passed+tries+1) / float64(runs+tries+2)
	}
	return tries
}

// leastTried returns the first of the candidates with the fewest runs, if that is below tries.
func (s *Shrinker) leastTried(tries int) (least []scenario.Step, found bool) {
	for _, candidate := range candidates(s.model, s.group.Best) {
		if passes := s.passes[key(candidate)]; passes < tries {
			least, found, tries = candidate, true, passes
		}
	}
	return least, found
}

// attempt runs steps once, and takes them for the best if they repeat the failure.
func (s *Shrinker) attempt(ctx context.Context, list []scenario.Step) error {
	g, planned := s.group, s.group.Best.Scenario
	planned.Steps = list
	s.Log.Printf("%s: trying %s", g.Name, strings.Join(findings.Labels(list, s.origin.Step), ", "))
	trial, err := s.Try(ctx, planned)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	for _, failure := range trial.Failures() {
		if !failure.Repeats(s.origin) {
			continue
		}
		if steps := key(failure.Scenario.Steps); steps != key(g.Best.Scenario.Steps) {
			g.Rate, g.Minimal = findings.Rate{Runs: s.passes[steps]}, false
		}
		g.Best, g.Rate = failure, findings.Rate{Failed: g.Failed + 1, Runs: g.Runs + 1}
		s.Log.Printf("%s: %s in %s, by %s", g.Name, s.origin.Check(), g.Rate, findings.Count(len(g.Steps()), "step"))
		return s.Save()
	}
	if !trial.Created() {
		return fmt.Errorf("a new cluster does not come up: %s", trial.Result.Steps[0].Reason)
	}
	if s.passes[key(list)]++; key(list) != key(g.Best.Scenario.Steps) {
		return nil
	}
	g.Runs++
	return s.Save()
}

func key(list []scenario.Step) string {
	var text strings.Builder
	for _, step := range list {
		fmt.Fprintln(&text, step.Name, step.Params)
	}
	return text.String()
}

// Package runner takes database clusters through the steps of one scenario. It prepares for each
// step, acts, waits, and records all that happens; package checks decides what passed.
package runner

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/scenario"
)

// DefaultRate is the default of Settings.Rate.
const DefaultRate = 50

// Settings are the user's choices that apply to every scenario of a run.
type Settings struct {
	Seed int64
	// Rate is the number of writes in a second.
	Rate        int
	BudgetScale float64
	Strict      bool
	FailFast    bool
	// TLS has the operator issue certificates, and every client of ours use them.
	TLS bool
	// Keep leaves a cluster on which a step has failed.
	Keep bool
	// Disrupt allows the steps that strike a node or the operator.
	Disrupt bool
	// MinVolumeSize, if set, is a quantity. A volume that would be smaller is given this size.
	MinVolumeSize string
}

// Config is one scenario to run in one namespace. It says nothing of the lab or of defects.
type Config struct {
	Settings
	Suite    string
	Scenario scenario.Scenario
	// Dir receives the history and the evidence.
	Dir string
	Log *progress.Log
	// Find returns the step that has a name.
	Find func(name string) (Step, error)

	Client    *kube.Client
	Namespace string
	Operator  operator.Operator
	// Image is Shakedown's own. StartObserver, if set, replaces the pod that runs it as the observer.
	Image         string
	StartObserver func(ctx context.Context) (Observer, *corev1.Pod, error)
	// KindRuntime is the program that controls the nodes, if they are kind's on this machine.
	KindRuntime string
	// Definitions, if it has any that fit a component, are the only ones to choose from.
	Definitions []string
	// NodeImages lists the images that the nodes have, if they can pull no others.
	NodeImages []string
	// Until, if set, is when the remaining steps give way to delete.
	Until time.Time
	// Upgrades is nil unless the run began on a previous version.
	Upgrades Upgrades
}

// Runner takes clusters through the steps of one scenario.
type Runner struct {
	Config
	*recorder
	Topology engines.Topology
	// Blueprint is the shape of every new cluster, and Versions lists those that a definition has.
	Blueprint   Shape
	Versions    func(operator.Definition) []operator.Definition
	Observer    Observer
	ObserverPod *corev1.Pod
	// OperatorPods is nil if we may not see the operator's pods.
	OperatorPods operator.PodWatch

	engine engines.Engine
	// spec is what the operator has chosen for new clusters, and submitted what the latest one asked for.
	spec      operator.Spec
	submitted *operator.Spec
	notes     []string
	// evidence is of the latest cluster, even if that is gone. It is nil if the operator saves none.
	evidence operator.Evidence
	// life ends, with the cause, when the harness can no longer observe.
	life context.Context

	// db is nil when there is no cluster to use; made counts those there have been.
	db        *Database
	made      int
	abandoned []*Instance
	// current is the latest step that began. unsettled is set while that waits for the next to join it.
	current, unsettled *Execution
	// lost is set from the time that a cluster is given up until the scenario itself creates one.
	lost bool
	// rows has the step of each row. That of a spec's own row has no name.
	rows []scenario.Step
	// next is the first row that has not run, and stopped says why no more will.
	next    int
	stopped string
	// failures holds the names of the steps that have failed.
	failures map[string]bool
}

// Run takes all of a scenario's steps. It returns why the harness broke, if it did; what the steps
// found is in the history.
func Run(ctx context.Context, config Config) error {
	r, err := Start(ctx, config)
	if err != nil {
		return err
	}
	func() {
		// A panic ends the runner's life, and Finish returns it.
		defer panics.Catch(r.panicked(new(error)))
		r.RunRemaining(ctx)
	}()
	return r.Finish(ctx)
}

// Start opens the history and starts the observer. Finish must be called unless it fails.
func Start(ctx context.Context, config Config) (r *Runner, err error) {
	r = &Runner{Config: config, rows: slices.Clone(config.Scenario.Steps), failures: map[string]bool{}}
	if r.engine, r.Topology, err = EngineOf(r.Scenario); err != nil {
		return nil, err
	}
	if commands := r.Topology.Commands; commands != nil {
		r.Rate = min(r.Rate, commands.Rate)
	}
	if most := r.Topology.MaxRate; most > 0 {
		r.Rate = min(r.Rate, most)
	}
	if err := CheckShape(r.Scenario); err != nil {
		return nil, err
	}
	if err := r.resolve(ctx); err != nil {
		return nil, err
	}
	if err := r.createCompanions(ctx); err != nil {
		return nil, err
	}
	watchesOperator := r.mayWatchOperator(ctx)
	if !watchesOperator {
		r.note("The operator's pods could not be seen, so its restarts and its log were not checked.")
	}
	run, err := r.describe(watchesOperator)
	if err := errors.Join(err, r.saveScenario()); err != nil {
		return nil, err
	}
	file, err := history.Create(filepath.Join(r.Dir, history.FileName))
	if err != nil {
		return nil, err
	}
	life, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	r.life, r.recorder = life, &recorder{
		file: file, judge: checks.NewJudge(), fail: fail,
		log: r.Log, longestPause: r.scaled(longestPause), warned: map[history.Notice]bool{}, probes: map[string]history.Probe{},
	}
	r.Record(history.Event{Run: run})
	if err := r.startWatching(ctx, watchesOperator); err != nil {
		r.stopped = err.Error()
		return nil, errors.Join(err, r.Finish(ctx))
	}
	return r, nil
}

func (r *Runner) saveScenario() error {
	return scenario.Save(filepath.Join(r.Dir, scenario.FileName), r.Scenario)
}

func (r *Runner) describe(watchesOperator bool) (*history.Run, error) {
	data := r.Blueprint[0].Spec
	run := &history.Run{
		Version: history.LatestVersion, Engine: r.engine.Name, Topology: r.Topology.Name, Suite: r.Suite, Scenario: r.Scenario.Name,
		Title: r.engine.Title, TestType: r.engine.TestType, ServiceVersion: data.Definition.ServiceVersion, Replicas: data.Replicas,
		Strict: r.Strict, Promise: r.Topology.Promise, Notes: r.notes, Known: r.fitting(r.Scenario.Known...),
		Description: strings.TrimSpace(r.Scenario.Description), Transfers: r.Topology.Transfers, WatchesOperator: watchesOperator,
		Rate: r.Rate, BudgetScale: r.BudgetScale,
	}
	for _, planned := range r.rows {
		row, err := r.describeRow(planned)
		if err != nil {
			return nil, err
		}
		run.Plan = append(run.Plan, row)
	}
	return run, nil
}

func (r *Runner) describeRow(planned scenario.Step) (history.Row, error) {
	s, err := r.Find(planned.Name)
	row := history.Row{Name: s.Name, Operation: s.Operation, Description: s.Summary}
	if planned.Known != nil && len(r.fitting(*planned.Known)) > 0 {
		row.Known = planned.Known
	}
	if s.Row != nil {
		row.Params = s.Row(r, planned.Params)
	}
	return row, err
}

// fitting returns the known failures that are about this operator, and the charts in use.
func (r *Runner) fitting(known ...history.Known) []history.Known {
	var charts []scenario.Chart
	for _, p := range r.Blueprint {
		charts = append(charts, scenario.Chart{Name: p.Spec.Definition.Chart, Version: p.Spec.Definition.AddonVersion})
	}
	return scenario.Fitting(known, r.Operator.Info().Version, charts)
}

// RunUpTo runs every step up to and including a row, and returns that row's verdict.
func (r *Runner) RunUpTo(ctx context.Context, row int) checks.Verdict {
	ctx, stop := r.whileAlive(ctx)
	defer stop()
	for ; r.next <= row; r.next++ {
		if r.stopped == "" && ctx.Err() != nil {
			r.stopped = r.interruption()
		}
		if r.stopped == "" {
			r.runRow(ctx, r.next)
		}
	}
	if r.stopped == "" && ctx.Err() != nil && r.next < len(r.rows) {
		r.stopped = r.interruption()
	}
	if r.stopped != "" {
		r.settleEarlier(ctx)
	}
	verdict := r.verdict(row)
	if r.unsettled != nil {
		return checks.Verdict{Row: verdict.Row, Status: checks.Skipped, Reason: notYetJudged, Start: verdict.Start, End: verdict.End}
	}
	if verdict.Start == 0 {
		verdict.Reason = r.stopped
	}
	return verdict
}

// whileAlive returns a context that also ends when the harness can no longer observe.
func (r *Runner) whileAlive(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(r.life, func() { cancel(context.Cause(r.life)) })
	return ctx, func() {
		unlink()
		cancel(nil)
	}
}

// RunRemaining runs the steps that have not run, and returns their verdicts.
func (r *Runner) RunRemaining(ctx context.Context) []checks.Verdict {
	var verdicts []checks.Verdict
	for r.next < len(r.rows) {
		verdicts = append(verdicts, r.RunUpTo(ctx, r.next))
	}
	return verdicts
}

// Finish deletes what clusters are left and closes the history. It returns why the harness
// broke, if it did.
func (r *Runner) Finish(ctx context.Context) error {
	r.settleEarlier(ctx)
	ctx = context.WithoutCancel(ctx)
	broke := context.Cause(r.life)
	r.abandon(ctx)
	finish := history.Finish{Stopped: r.stopped}
	if broke == nil {
		r.awaitAbandoned(ctx, &finish)
	}
	if r.OperatorPods != nil {
		r.OperatorPods.Stop()
	}
	r.Record(history.Event{Finish: &finish})
	for _, note := range ask(r.recorder, (*checks.Judge).Result).Run.Notes {
		r.note(note)
	}
	r.fail(nil)
	return errors.Join(broke, r.file.Close())
}

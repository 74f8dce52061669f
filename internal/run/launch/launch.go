// Package launch carries out a run: it opens the stack, gives each scenario a namespace and a
// runner of its own, and leaves a report however the run ends.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
)

const interrupted = "the run was interrupted"

// Job is one scenario of a run, before it has a cluster.
type Job struct {
	Suite    string
	Scenario scenario.Scenario
	// FiledName is the scenario's name in its file or suite, before anything was added to tell it from others.
	FiledName string
	// Command repeats it. If FromSaved is set, it names the scenario file as scenario.FileName,
	// and the report gets that file's path in the run's folder.
	Command   []string
	FromSaved bool
	// Settings, if set, replace the run's.
	Settings *runner.Settings
	// Wide is set if it may take steps that strike a node or the operator, beyond its scenario's.
	Wide bool
	// Until, if set, is when its remaining steps give way to delete.
	Until time.Time
}

// Needs returns what jobs ask of a stack that has the given addons.
func Needs(addons []string, jobs []Job) stack.Needs {
	needs := stack.Needs{Addons: addons}
	for _, job := range jobs {
		needs.Operators = append(needs.Operators, job.Scenario.Operator)
		needs.OlderVersions = needs.OlderVersions || steps.NeedsOlderVersions(job.Scenario)
	}
	return needs
}

// Run is a run whose input has been checked.
type Run struct {
	runner.Settings
	Plan     *stack.Plan
	Jobs     []Job
	Defect   *lab.Defect
	Parallel int
	// Dir is the run's folder, and Version Shakedown's own.
	Dir, Version string
	Progress     io.Writer
	// take is runner.Run, except in tests.
	take func(context.Context, runner.Config) error

	log   *progress.Log
	stack *stack.Stack
	// mu guards Jobs and the scenarios of the manifest, which Add extends while others run.
	mu       sync.Mutex
	manifest reports.Manifest
	// folders counts the scenarios that have wanted each name.
	folders map[string]int
}

// Execute runs every job. It returns an error only if it cannot make a report.
func (r *Run) Execute(ctx context.Context) (*reports.Report, error) {
	if err := r.Open(ctx); err == nil {
		r.runAll(ctx)
	}
	return r.Close(ctx)
}

func (r *Run) runAll(ctx context.Context) {
	var upgrading, together, alone []int
	for i, job := range r.Jobs {
		switch {
		case r.Plan.PreviousVersion != "" && steps.Upgrading(job.Scenario):
			upgrading = append(upgrading, i)
		case steps.Wide(job.Scenario):
			alone = append(alone, i)
		default:
			together = append(together, i)
		}
	}
	if err := r.upgrade(ctx, upgrading); err != nil {
		r.manifest.Problem = safetext.Redact(err.Error())
		return
	}
	var group errgroup.Group
	group.SetLimit(r.Parallel)
	for _, i := range together {
		group.Go(func() error {
			r.Blame(i, r.runJob(ctx, i, nil))
			return nil
		})
	}
	_ = group.Wait()
	for _, i := range alone {
		r.Blame(i, r.runJob(ctx, i, nil))
	}
}

// runJob takes the job's part in an upgrade, if it has one. The run then has the cluster to itself.
func (r *Run) runJob(ctx context.Context, job int, upgrades runner.Upgrades) (err error) {
	if ctx.Err() != nil {
		return errors.New(interrupted)
	}
	config, release, err := r.Configure(ctx, job, upgrades)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	defer panics.Catch(func(cause error) { err = cause })
	if r.take != nil {
		return r.take(ctx, config)
	}
	return runner.Run(ctx, config)
}

// Open starts the run's folder and opens the stack. Close must follow, even if it fails.
func (r *Run) Open(ctx context.Context) (err error) {
	// If whoever reads the output goes away, as "head" does, the run still cleans up and saves its reports.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	r.manifest = reports.Manifest{Seed: r.Seed, Source: r.Plan.Source, PreviousVersion: r.Plan.PreviousVersion, Harness: r.Version, Started: time.Now().UTC()}
	if names := strings.Join(r.Plan.Operators, ", "); names != engines.KubeBlocks {
		r.manifest.Operator = names
	}
	r.log = progress.New(r.Progress, r.manifest.Started, "")
	if r.Defect != nil {
		r.manifest.Defect = r.Defect.Name
	}
	r.folders = map[string]int{}
	var unsaved error
	for _, job := range r.Jobs {
		unsaved = cmp.Or(r.list(job), unsaved)
	}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = errors.New(interrupted)
		}
		if err != nil {
			r.manifest.Problem = safetext.Redact(err.Error())
			r.log.Printf("%s", r.manifest.Problem)
		}
	}()
	if err := cmp.Or(reports.WriteManifest(r.Dir, r.manifest), unsaved); err != nil {
		return err
	}
	if r.stack, err = r.Plan.Open(ctx, r.log, r.Keep); err != nil {
		return err
	}
	r.manifest.Source, r.manifest.StandIns = r.stack.Source, r.stack.StandIns
	r.noteInstalled()
	if err := r.stack.ClearLeftovers(ctx, r.log); err != nil {
		r.log.Printf("%v", err)
	}
	return reports.WriteManifest(r.Dir, r.manifest)
}

func (r *Run) noteInstalled() {
	var versions []string
	for _, operator := range r.stack.Operators {
		versions = append(versions, operator.Version)
	}
	r.manifest.OperatorVersion, r.manifest.Charts = strings.Join(versions, ", "), r.stack.Charts
}

// Log is the progress of an open run.
func (r *Run) Log() *progress.Log { return r.log }

// list adds a job to the manifest and saves its scenario, so that it can be run again even if it never starts.
func (r *Run) list(job Job) error {
	s := job.Scenario
	share := reports.Share{
		Dir:      folderName(r.folders, s.Operator, s.Engine, s.Topology, job.Suite, s.Name, s.Shape.ServiceVersion),
		Operator: s.Operator, Engine: s.Engine, Topology: s.Topology,
		Suite: job.Suite, Scenario: s.Name, Command: job.Command, FromSaved: job.FromSaved,
	}
	share.Command = share.RepeatCommand()
	r.manifest.Shares = append(r.manifest.Shares, share)
	return scenario.Save(filepath.Join(r.Dir, share.Dir, scenario.FileName), s)
}

// Add runs one more job in an open run, and returns its folder. It may be called concurrently.
// An error means that the harness broke, and is in the report too.
func (r *Run) Add(ctx context.Context, job Job) (dir string, err error) {
	r.mu.Lock()
	i := len(r.Jobs)
	r.Jobs = append(r.Jobs, job)
	unsaved := r.list(job)
	dir, err = filepath.Join(r.Dir, r.manifest.Shares[i].Dir), cmp.Or(reports.WriteManifest(r.Dir, r.manifest), unsaved)
	r.mu.Unlock()
	if err == nil {
		err = r.runJob(ctx, i, nil)
	}
	r.Blame(i, err)
	return dir, err
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9.]+`)

// folderName joins words into a name that is safe everywhere, and not yet taken.
func folderName(taken map[string]int, words ...string) string {
	const longest = 100
	name := unsafeInName.ReplaceAllString(strings.ToLower(strings.Join(words, " ")), "-")
	name = strings.Trim(name[:min(len(name), longest)], "-.")
	if taken[name]++; taken[name] > 1 {
		return fmt.Sprintf("%s_%d", name, taken[name])
	}
	return name
}

// Configure makes a job's namespace, and returns all that its runner needs.
func (r *Run) Configure(ctx context.Context, job int, upgrades runner.Upgrades) (config runner.Config, release func() error, err error) {
	r.mu.Lock()
	name, asked, others := r.manifest.Shares[job].Dir, r.Jobs[job], len(r.Jobs) > 1
	r.mu.Unlock()
	label := ""
	if (r.Parallel > 1 || upgrades != nil) && others {
		label = name
	}
	settings := *cmp.Or(asked.Settings, &r.Settings)
	settings.MinVolumeSize = r.MinVolumeSize
	settings.Disrupt = settings.Disrupt || r.stack.Own()
	// Each scenario has a client of its own, so that none waits for another's limit on requests.
	client, err := kube.Connect(r.stack.Client.Address)
	if err != nil {
		return config, nil, err
	}
	operator, err := r.stack.Operator(asked.Scenario.Operator)
	if err != nil {
		return config, nil, err
	}
	endTurn := func() error { return nil }
	// An upgrade brings more images later.
	var nodeImages []string
	if upgrades == nil {
		if nodeImages, err = r.stack.NodeImages(); err != nil {
			return config, nil, err
		}
		endTurn, err = r.stack.TakeTurn(ctx, settings.Disrupt && (asked.Wide || steps.Wide(asked.Scenario)), func() {
			r.log.Printf("%s waits its turn: an upgrade, or a scenario that strikes a node or the operator, runs alone", name)
		})
	}
	if err != nil {
		return config, nil, err
	}
	// The namespace outlives the caller's context, which may be one spec's.
	ctx = context.WithoutCancel(ctx)
	namespace, err := r.Plan.PrepareNamespace(ctx, r.stack, r.Defect)
	if err != nil {
		return config, nil, errors.Join(err, endTurn())
	}
	r.log.Printf("running %s in namespace %s", name, namespace.Name)
	return runner.Config{
		Settings: settings, Suite: asked.Suite, Scenario: asked.Scenario, Dir: filepath.Join(r.Dir, name),
		Log: progress.New(r.Progress, r.manifest.Started, label), Find: steps.Find,
		Client: client, Namespace: namespace.Name, Image: r.stack.Image,
		Operator: operator.Connect(client), Definitions: r.stack.Definitions, NodeImages: nodeImages,
		KindRuntime: r.stack.KindRuntime(), Until: asked.Until, Upgrades: upgrades,
	}, func() error { return errors.Join(namespace.Release(ctx, r.Keep), endTurn()) }, nil
}

// Blame notes why a job broke outside its steps, if it did. Each job may call it concurrently.
func (r *Run) Blame(job int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.manifest.Shares[job].Problem = safetext.Redact(err.Error())
		r.log.Printf("%s: %s", r.manifest.Shares[job].Dir, r.manifest.Shares[job].Problem)
	}
}

// Close closes the stack and writes the reports.
func (r *Run) Close(ctx context.Context) (*reports.Report, error) {
	if ctx.Err() != nil {
		r.manifest.Problem = interrupted
	}
	if r.stack != nil {
		if r.Keep {
			r.log.Printf("keeping the cluster; its kubeconfig is %s", r.stack.Client.Address.Kubeconfig)
		}
		if err := r.stack.Close(context.WithoutCancel(ctx), r.log); err != nil {
			r.manifest.Problem = safetext.Redact(err.Error())
		}
	}
	// If the disk is full, the rows of the finished steps are still printed, with one that says so.
	unsaved := reports.WriteManifest(r.Dir, r.manifest)
	report, err := r.manifest.Build(r.Dir)
	if err != nil {
		return nil, errors.Join(unsaved, err)
	}
	if unsaved = errors.Join(unsaved, report.Write(r.Dir)); unsaved != nil {
		r.manifest.Problem = strings.TrimPrefix(r.manifest.Problem+"; the reports could not be saved: "+unsaved.Error(), "; ")
		return r.manifest.Build(r.Dir)
	}
	r.log.Printf("the reports are in %s", r.Dir)
	return report, nil
}

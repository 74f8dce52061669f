package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/explore"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
	"github.com/shakedown/shakedown/suites"
)

// scenarioSuite is the suite that reports name for a user's own files.
const scenarioSuite = "scenario"

// selection is the flags that say what to run.
type selection struct {
	subject
	topologies, suites, steps []string
	files                     []string
	matrix, knownFailures     string
	known                     scenario.KnownFailures
	noKnownBugs               bool
	shape                     scenario.Shape
	// notes name the files in a folder of scenarios that were passed over.
	notes []string
	// namesOperator is set if a file names the operator of a job.
	namesOperator bool
}

func (s *selection) flags(flags *pflag.FlagSet) {
	operatorFlag(flags, &s.operator)
	flags.StringSliceVar(&s.engines, "engine", nil, "the engines to test, or all")
	flags.StringSliceVar(&s.topologies, "topology", nil, "the topologies, each for the engines that have it, or all (default: each engine's first)")
	flags.StringSliceVar(&s.suites, "suite", nil, "the suites to run; SUITE/NAME runs one scenario of a suite (default lifecycle)")
	flags.StringSliceVar(&s.steps, "steps", nil, "run only these steps, in this order, between create and delete")
	flags.StringArrayVar(&s.files, "scenario", nil, "run this scenario `FILE`, or every one under a folder (repeatable)")
	flags.StringVar(&s.clusterFile, "cluster-file", "", "test the Cluster in this `FILE`; --engine then only names the addon of an unknown database")
	flags.StringVar(&s.engineFile, "engine-file", "", "test the engine that this `FILE` describes")
	flags.StringVar(&s.matrix, "matrix", "", "run the rows of this `FILE`: engines, versions, suites, scenarios, manifests and shapes")
	flags.StringVar(&s.knownFailures, "known-failures", "", "a `FILE` of failures that are expected")
	flags.BoolVar(&s.noKnownBugs, "no-known-bugs", false, "fail on the bugs in the built-in list too")
	flags.StringVar(&s.shape.ServiceVersion, "service-version", "", "the database's `VERSION`, or the start of it (default: the addon's highest)")
	flags.IntVar(&s.shape.Replicas, "replicas", 0, "the number of replicas (default: the engine's)")
	flags.IntVar(&s.shape.Shards, "shards", 0, "the number of shards, in a sharded topology (default: the engine's)")
	flags.StringVar(&s.shape.CPU, "cpu", "", "the CPU limit of each replica, as a `QUANTITY`")
	flags.StringVar(&s.shape.Memory, "memory", "", "the memory limit of each replica, as a `QUANTITY`")
	flags.StringVar(&s.shape.Storage, "storage", "", "the size of each volume, as a `QUANTITY`")
	flags.StringVar(&s.shape.StorageClass, "storage-class", "", "the storage `CLASS` (default: ours on kind, else the cluster's default)")
}

// jobs returns what was selected. Each job's Command has only its own flags.
func (s *selection) jobs() (jobs []launch.Job, err error) {
	defer func() { err = pointToOwnFiles(err) }()
	if err := s.checkShape(); err != nil {
		return nil, err
	}
	switch {
	case s.matrix != "":
		jobs, err = s.matrixJobs()
	case len(s.files) > 0 && len(s.suites)+len(s.steps)+len(s.topologies) > 0:
		err = errors.New("a scenario file names its own topology and steps: leave out --suite, --steps and --topology")
	default:
		jobs, err = s.namedJobs()
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkFilesAreUsed(jobs); err != nil {
		return nil, err
	}
	tellApart(jobs)
	return jobs, s.complete(jobs)
}

// namedJobs returns the jobs of the scenario files and of the suites. Only a row of a matrix has both.
func (s *selection) namedJobs() ([]launch.Job, error) {
	if len(s.files) > 0 && len(s.suites) == 0 && s.clusterFile == "" {
		// Here --engine only narrows the files, which may have engines of their own.
		if err := s.readFiles(); err != nil {
			return nil, err
		}
		return s.fileJobs()
	}
	chosen, err := s.chosenEngines()
	if err != nil {
		return nil, err
	}
	var filed []launch.Job
	if len(s.files) > 0 {
		if filed, err = s.fileJobs(); err != nil || len(s.suites) == 0 {
			return filed, err
		}
	}
	if len(chosen) == 0 && s.described != nil {
		chosen = []engines.Engine{s.described.Engine}
	}
	jobs, err := s.suiteJobs(chosen)
	for i := range jobs {
		s.attach(&jobs[i].Scenario)
		err = cmp.Or(err, bindOperator(&jobs[i].Scenario, s.operator))
	}
	return append(jobs, filed...), err
}

// checkFilesAreUsed refuses a manifest or an engine file that the run would ignore.
func (s *selection) checkFilesAreUsed(jobs []launch.Job) error {
	switch {
	case s.described != nil && !slices.ContainsFunc(jobs, func(job launch.Job) bool {
		return job.Scenario.EngineFile != nil && job.Scenario.EngineFile.Text == s.described.Text
	}):
		return fmt.Errorf("%s describes %s, and nothing that is selected runs on that engine", s.engineFile, s.described.Engine.Name)
	case s.manifest != nil && !slices.ContainsFunc(jobs, func(job launch.Job) bool { return job.Scenario.Manifest == s.manifest }):
		return fmt.Errorf("%s holds the Cluster %s, and nothing that is selected ran with that", s.clusterFile, s.manifest.Cluster.GetName())
	}
	return nil
}

// complete gives jobs the shape and the known failures that the flags ask for.
func (s *selection) complete(jobs []launch.Job) error {
	var own []scenario.EngineInfo
	for i := range jobs {
		one := &jobs[i].Scenario
		if s.namesOperator = s.namesOperator || one.Operator != ""; one.Operator == engines.KubeBlocks {
			one.Operator = ""
		}
		one.Shape = overlay(s.shape, one.Shape)
		if err := cmp.Or(runner.CheckShape(*one), steps.Check(*one)); err != nil {
			return err
		}
		own = append(own, scenario.EngineInfo{Name: one.Engine, Topologies: []scenario.TopologyInfo{{Name: one.Topology}}})
	}
	if err := s.loadKnown(own); err != nil {
		return err
	}
	for i := range jobs {
		job := &jobs[i]
		// An entry may name a scenario as its file does, or as the report does.
		filed := job.Scenario
		filed.Name = cmp.Or(job.FiledName, filed.Name)
		for _, known := range slices.Concat(s.known.For(job.Suite, job.Scenario), s.known.For(job.Suite, filed)) {
			if !slices.ContainsFunc(job.Scenario.Known, func(other history.Known) bool { return reflect.DeepEqual(known, other) }) {
				job.Scenario.Known = append(job.Scenario.Known, known)
			}
		}
	}
	return nil
}

// loadKnown reads the known failures, which may also name the given engines and topologies.
func (s *selection) loadKnown(own []scenario.EngineInfo) error {
	if s.knownFailures == "" {
		return nil
	}
	selectors, err := suiteSelectors()
	if err == nil {
		catalog := steps.Catalog()
		catalog.Engines = append(catalog.Engines, own...)
		s.known, err = scenario.LoadKnown(s.knownFailures, catalog, append(selectors, scenarioSuite, explore.Suite))
	}
	return err
}

// warn tells the user of the files that were passed over, and of the known failures that can match nothing.
func (s *selection) warn(out io.Writer) {
	for _, note := range slices.Compact(slices.Sorted(slices.Values(s.notes))) {
		_, _ = fmt.Fprintln(out, "note:", note)
	}
	for _, warning := range s.known.Warnings {
		_, _ = fmt.Fprintln(out, "warning:", warning)
	}
}

// admits reports whether --engine lets an engine run. Left out, it lets all.
func admits(named []string, engine string) bool {
	return len(named) == 0 || slices.ContainsFunc(named, func(name string) bool {
		return strings.EqualFold(strings.TrimSpace(name), engine) || strings.EqualFold(strings.TrimSpace(name), scenario.Every)
	})
}

// checkAdmitted refuses a name of --engine that is neither a known engine nor that of a job.
func checkAdmitted(named []string, jobs []launch.Job) error {
	_, err := findEngines(slices.DeleteFunc(slices.Clone(named), func(name string) bool {
		return slices.ContainsFunc(jobs, func(job launch.Job) bool { return admits([]string{name}, job.Scenario.Engine) })
	}))
	return err
}

// checkShape holds the flags to the rules of a file.
func (s *selection) checkShape() error {
	if err := s.shape.Check(); err != nil {
		field, rule, _ := strings.Cut(err.Error(), " ")
		return fmt.Errorf("--%s %s", strings.NewReplacer("Version", "-version", "Class", "-class").Replace(field), rule)
	}
	return nil
}

func overlay(top, base scenario.Shape) scenario.Shape {
	return scenario.Shape{
		Replicas: cmp.Or(top.Replicas, base.Replicas), Shards: cmp.Or(top.Shards, base.Shards), ServiceVersion: cmp.Or(top.ServiceVersion, base.ServiceVersion),
		CPU: cmp.Or(top.CPU, base.CPU), Memory: cmp.Or(top.Memory, base.Memory), Storage: cmp.Or(top.Storage, base.Storage),
		StorageClass: cmp.Or(top.StorageClass, base.StorageClass),
	}
}

func (s *selection) suiteJobs(chosen []engines.Engine) ([]launch.Job, error) {
	if len(chosen) == 0 {
		var names []string
		for _, engine := range engines.All() {
			names = append(names, engine.Name)
		}
		return nil, fmt.Errorf("give --engine, --scenario, --cluster-file, --engine-file or --matrix; the engines are: %s", strings.Join(names, ", "))
	}
	if addons := addonsOf(chosen); s.shape.ServiceVersion != "" && len(addons) > 1 {
		return nil, fmt.Errorf("a service version belongs to one database, and these are several: %s", strings.Join(addons, ", "))
	}
	targets, err := findTargets(chosen, s.topologies)
	if err != nil {
		return nil, err
	}
	wanted := s.suites
	if len(wanted) == 0 {
		wanted = []string{suites.All()[0].Name}
	}
	var jobs []launch.Job
	for _, name := range wanted {
		found, err := s.oneSuite(strings.TrimSpace(name), targets)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, found...)
	}
	return jobs, nil
}

// target is an engine in a topology. A nil topology leaves the choice to the suite.
type target struct {
	engine   engines.Engine
	topology *engines.Topology
}

// findTargets gives each engine the named topologies that it has. One with none keeps its default.
func findTargets(chosen []engines.Engine, names []string) ([]target, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.TrimSpace(name) == "" })
	means := func(name string, topology engines.Topology) bool {
		name = strings.TrimSpace(name)
		return strings.EqualFold(name, scenario.Every) || strings.EqualFold(name, topology.Name)
	}
	var targets []target
	var choices, all []string
	for _, engine := range chosen {
		before := len(targets)
		var own []string
		for _, topology := range engine.Topologies {
			own = append(own, topology.Name)
			if slices.ContainsFunc(names, func(name string) bool { return means(name, topology) }) {
				targets = append(targets, target{engine, &topology})
			}
		}
		if all = append(all, own...); len(targets) == before {
			targets = append(targets, target{engine, nil})
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", strings.Join(own, ", "), engine.Name))
	}
	for _, name := range names {
		if !slices.ContainsFunc(targets, func(t target) bool { return t.topology != nil && means(name, *t.topology) }) {
			return nil, fmt.Errorf("no topology %q; choose from: %s, or all%s", name, strings.Join(choices, ", "), safetext.Suggestion(name, all))
		}
	}
	return targets, nil
}

func (s *selection) oneSuite(name string, targets []target) ([]launch.Job, error) {
	name, only, _ := strings.Cut(name, "/")
	suite, err := suites.Find(name)
	if err != nil {
		return nil, err
	}
	if suite.Fixed && s.manifest != nil {
		return nil, fmt.Errorf("suite %s has its own clusters: leave out --cluster-file", suite.Name)
	}
	var jobs []launch.Job
	var known []string
	for _, t := range targets {
		scenarios, err := suite.Scenarios(t.engine, t.topology)
		if err != nil {
			return nil, err
		}
		// A suite's file may be for one operator only.
		operator := cmp.Or(operatorOf(s.manifest), string(s.operator))
		scenarios = slices.DeleteFunc(scenarios, func(one scenario.Scenario) bool {
			return one.Operator != "" && one.Operator != cmp.Or(operator, engines.KubeBlocks)
		})
		if len(s.steps) > 0 && only == "" && !suite.Fixed {
			// The given steps run once, on one cluster.
			scenarios = scenarios[:1]
		}
		for _, one := range scenarios {
			if known = append(known, cmp.Or(one.Name, "no named ones")); only != "" && !strings.EqualFold(only, one.Name) {
				continue
			}
			one.Operator = cmp.Or(one.Operator, operator)
			if one.Steps, err = s.narrow(suite, one); err != nil {
				return nil, err
			}
			selector := strings.TrimSuffix(suite.Name+"/"+one.Name, "/")
			jobs = append(jobs, launch.Job{Suite: suite.Name, Scenario: one, Command: []string{"--engine", one.Engine, "--topology", one.Topology, "--suite", selector}})
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("suite %s has no such scenario for this engine and topology; it has: %s%s",
			suite.Name, cmp.Or(strings.Join(slices.Compact(known), ", "), "none"), safetext.Suggestion(only, known))
	}
	return jobs, nil
}

// narrow applies --steps to a scenario.
func (s *selection) narrow(suite suites.Suite, one scenario.Scenario) ([]scenario.Step, error) {
	if len(s.steps) == 0 {
		return one.Steps, nil
	}
	if suite.Fixed {
		return nil, fmt.Errorf("scenario %s has its own steps: leave out --steps", one.Name)
	}
	named, err := steps.Named(s.steps...)
	if _, topology, err := runner.EngineOf(one); err == nil {
		// As in the suites, these act on the pods that have the data's volumes.
		for i, step := range named {
			if slices.Contains([]string{"scale-out", "scale-in", "volume-expansion", "volume-loss", "disk-full", "disk-stall"}, step.Name) {
				named[i].Params.Component = topology.Store()
			}
		}
	}
	return scenario.Frame(slices.DeleteFunc(named, func(step scenario.Step) bool { return step.Name == "create" || step.Name == "delete" })), err
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/launch"
	"github.com/shakedown/shakedown/internal/scenario"
	"github.com/shakedown/shakedown/internal/steps"
	"github.com/shakedown/shakedown/suites"
)

// scenarioSuite is the suite that reports name for a user's own files.
const scenarioSuite = "scenario"

// selection is the flags that say what to run.
type selection struct {
	engines, suites, steps []string
	topology               string
	files                  []string
	knownFailures          string
	shape                  scenario.Shape
}

func (s *selection) flags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.engines, "engine", nil, "the engines to test, or all")
	flags.StringVar(&s.topology, "topology", "", "the topology of the engines that have it, or all (default: each engine's first)")
	flags.StringSliceVar(&s.suites, "suite", nil, "the suites to run; SUITE/NAME runs one scenario of a suite (default lifecycle)")
	flags.StringSliceVar(&s.steps, "steps", nil, "run only these steps, in this order, between create and delete")
	flags.StringArrayVar(&s.files, "scenario", nil, "run this scenario `FILE` (repeatable)")
	flags.StringVar(&s.knownFailures, "known-failures", "", "a `FILE` of steps that are expected to fail")
	flags.StringVar(&s.shape.ServiceVersion, "service-version", "", "the database's `VERSION`, or the start of it (default: the addon's highest)")
	flags.IntVar(&s.shape.Replicas, "replicas", 0, "the number of replicas (default: the engine's)")
	flags.IntVar(&s.shape.Shards, "shards", 0, "the number of shards, in a sharded topology (default: the engine's)")
	flags.StringVar(&s.shape.CPU, "cpu", "", "the CPU limit of each replica, as a `QUANTITY`")
	flags.StringVar(&s.shape.Memory, "memory", "", "the memory limit of each replica, as a `QUANTITY`")
	flags.StringVar(&s.shape.Storage, "storage", "", "the size of each volume, as a `QUANTITY`")
	flags.StringVar(&s.shape.StorageClass, "storage-class", "", "the storage `CLASS` (default: ours on kind, else the cluster's default)")
}

// jobs returns what was selected, and its engines. Each job's Command has only its own flags.
func (s *selection) jobs() (jobs []launch.Job, chosen []engines.Engine, err error) {
	if err := s.checkShape(); err != nil {
		return nil, nil, err
	}
	if chosen, err = findEngines(s.engines); err != nil {
		return nil, nil, err
	}
	if len(s.files) > 0 {
		jobs, err = s.fileJobs(chosen)
	} else {
		jobs, err = s.suiteJobs(chosen)
	}
	if err != nil {
		return nil, nil, err
	}
	var known scenario.KnownFailures
	if s.knownFailures != "" {
		if known, err = scenario.LoadKnown(s.knownFailures, steps.Catalog()); err != nil {
			return nil, nil, err
		}
	}
	var used []string
	for i := range jobs {
		job := &jobs[i]
		job.Scenario.Shape = overlay(s.shape, job.Scenario.Shape)
		known.Apply(job.Suite, &job.Scenario)
		used = append(used, job.Scenario.Engine)
	}
	chosen, err = findEngines(used)
	return jobs, chosen, err
}

func (s *selection) checkShape() error {
	if s.shape.Replicas < 0 {
		return errors.New("--replicas must be at least 1")
	}
	if s.shape.Shards < 0 {
		return errors.New("--shards must be at least 1")
	}
	for _, flag := range [][2]string{{"cpu", s.shape.CPU}, {"memory", s.shape.Memory}, {"storage", s.shape.Storage}} {
		if parsed, err := resource.ParseQuantity(flag[1]); flag[1] != "" && (err != nil || parsed.Sign() <= 0) {
			return fmt.Errorf("--%s %q is not a quantity such as 500m or 1Gi", flag[0], flag[1])
		}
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

func (s *selection) fileJobs(chosen []engines.Engine) ([]launch.Job, error) {
	if len(s.suites) > 0 || len(s.steps) > 0 || s.topology != "" {
		return nil, errors.New("a scenario file names its own topology and steps: leave out --suite, --steps and --topology")
	}
	var jobs []launch.Job
	for _, path := range s.files {
		loaded, err := scenario.Load(path, steps.Catalog())
		if err != nil {
			return nil, err
		}
		if len(chosen) > 0 && !slices.ContainsFunc(chosen, func(e engines.Engine) bool { return e.Name == loaded.Engine }) {
			return nil, fmt.Errorf("%s is for %s, which --engine does not name", path, loaded.Engine)
		}
		_, topology, err := engines.Find(loaded.Engine, loaded.Topology)
		if err != nil {
			return nil, err
		}
		loaded.Topology = topology.Name
		jobs = append(jobs, launch.Job{Suite: scenarioSuite, Scenario: loaded, Command: []string{"--scenario", path}})
	}
	return jobs, nil
}

func (s *selection) suiteJobs(chosen []engines.Engine) ([]launch.Job, error) {
	if len(chosen) == 0 {
		var names []string
		for _, engine := range engines.All() {
			names = append(names, engine.Name)
		}
		return nil, fmt.Errorf("give --engine or --scenario; the engines are: %s", strings.Join(names, ", "))
	}
	targets, err := findTargets(chosen, s.topology)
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

// findTargets gives the named topology to the engines that have it. The others keep their default.
func findTargets(chosen []engines.Engine, name string) ([]target, error) {
	var targets []target
	var lacking []error
	for _, engine := range chosen {
		switch _, found, err := engines.Find(engine.Name, name); {
		case strings.EqualFold(name, "all"):
			for i := range engine.Topologies {
				targets = append(targets, target{engine, &engine.Topologies[i]})
			}
		case err != nil:
			targets, lacking = append(targets, target{engine, nil}), append(lacking, err)
		case name == "":
			targets = append(targets, target{engine, nil})
		default:
			targets = append(targets, target{engine, &found})
		}
	}
	if len(lacking) == len(chosen) {
		return nil, errors.Join(lacking...)
	}
	return targets, nil
}

func (s *selection) oneSuite(name string, targets []target) ([]launch.Job, error) {
	name, only, _ := strings.Cut(name, "/")
	suite, err := suites.Find(name)
	if err != nil {
		return nil, err
	}
	var jobs []launch.Job
	var known []string
	for _, t := range targets {
		scenarios, err := suite.Scenarios(t.engine, t.topology)
		if err != nil {
			return nil, err
		}
		for _, one := range scenarios {
			if known = append(known, one.Name); only != "" && !strings.EqualFold(only, one.Name) {
				continue
			}
			if one.Steps, err = s.narrow(one); err != nil {
				return nil, err
			}
			selector := strings.TrimSuffix(suite.Name+"/"+one.Name, "/")
			jobs = append(jobs, launch.Job{Suite: suite.Name, Scenario: one, Command: []string{"--engine", one.Engine, "--topology", one.Topology, "--suite", selector}})
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("suite %s has no such scenario for this engine and topology; it has: %s", suite.Name, cmp.Or(strings.Join(known, ", "), "none"))
	}
	return jobs, nil
}

// narrow applies --steps to a scenario.
func (s *selection) narrow(one scenario.Scenario) ([]scenario.Step, error) {
	if len(s.steps) == 0 {
		return one.Steps, nil
	}
	if one.Name != "" {
		return nil, fmt.Errorf("scenario %s has its own steps: leave out --steps", one.Name)
	}
	named, err := steps.Named(s.steps...)
	return scenario.Frame(slices.DeleteFunc(named, func(step scenario.Step) bool { return step.Name == "create" || step.Name == "delete" })), err
}

// repeatFlags returns the flags that repeat any one share of this run, besides its own.
// Helm values and the passwords in addresses may be secrets, and are left out.
func repeatFlags(flags *pflag.FlagSet, seed int64) []string {
	args := []string{"--seed", strconv.FormatInt(seed, 10)}
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains([]string{"engine", "topology", "suite", "scenario", "seed", "out", "parallel"}, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if address, err := url.Parse(value); err == nil && address.User != nil {
				value = address.Redacted()
			}
			if key, _, _ := strings.Cut(value, "="); strings.HasSuffix(flag.Name, "-set") {
				value = key + "=REDACTED"
			}
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

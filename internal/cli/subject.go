package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

// subject is what the flags say about the database under test.
type subject struct {
	operator                operatorName
	engines                 []string
	clusterFile, engineFile string
	// manifest and described are what those two files hold.
	manifest  *scenario.Manifest
	described *scenario.EngineFile
}

// chosenEngines reads the files. It returns the engines that --engine names or, with a cluster
// file, the one that that is for.
func (s *subject) chosenEngines() (_ []engines.Engine, err error) {
	if err := s.readFiles(); err != nil {
		return nil, err
	}
	if s.manifest == nil {
		named, err := s.namedEngines()
		if err != nil || len(s.engines) == 0 {
			return nil, err
		}
		return under(s.operator, named, s.engines)
	}
	if held := operatorOf(s.manifest); s.operator != "" && string(s.operator) != held {
		return nil, fmt.Errorf("%s holds a Cluster of %s, not of %s", s.clusterFile, held, s.operator)
	}
	if len(s.engines) > 1 {
		return nil, errors.New("a cluster file describes one cluster: name at most one engine")
	}
	named := s.named()
	engine, err := engineOf(scenario.Scenario{Engine: named, Manifest: s.manifest, EngineFile: s.described})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", s.clusterFile, err)
	case named != "" && named != engine.Name:
		return nil, fmt.Errorf("%s is for %s, not %s", s.clusterFile, engine.Name, named)
	}
	return []engines.Engine{engine}, nil
}

func (s *subject) readFiles() (err error) {
	if s.engineFile != "" {
		if s.described, err = scenario.LoadEngineFile(s.engineFile); err != nil {
			return err
		}
		if err := checkEngine(s.described.Engine); err != nil {
			return fmt.Errorf("%s: %w", s.engineFile, err)
		}
	}
	if s.clusterFile != "" {
		s.manifest, err = scenario.LoadManifest(s.clusterFile, readManifest)
	}
	return err
}

// named returns the one name that --engine gives, if it gives one.
func (s *subject) named() string {
	if len(s.engines) != 1 {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(s.engines[0]))
}

// namedEngines is findEngines with the engine of the engine file, which replaces any of its name.
func (s *subject) namedEngines() ([]engines.Engine, error) {
	if s.described == nil {
		return findEngines(s.engines)
	}
	own := s.described.Engine
	is := func(name string) func(string) bool {
		return func(given string) bool { return strings.EqualFold(strings.TrimSpace(given), name) }
	}
	found, err := findEngines(slices.DeleteFunc(slices.Clone(s.engines), is(own.Name)))
	if slices.ContainsFunc(s.engines, is(own.Name)) || slices.ContainsFunc(s.engines, is(scenario.Every)) {
		found = append(slices.DeleteFunc(found, func(e engines.Engine) bool { return e.Name == own.Name }), own)
	}
	return found, err
}

// attach gives a scenario the manifest, and the engine file if that is for its engine.
func (s *subject) attach(one *scenario.Scenario) {
	one.Manifest = cmp.Or(s.manifest, one.Manifest)
	if s.described == nil {
		return
	}
	name := one.Engine
	if one.EngineFile != nil {
		name = one.EngineFile.Engine.Name
	}
	if name == "" || name == s.described.Engine.Name {
		one.EngineFile = s.described
	}
}

// catalog reads scenario files. The files that flags name replace those that a scenario holds.
func (s *subject) catalog() scenario.Catalog {
	catalog := steps.Catalog()
	catalog.ReadManifest = readManifest
	catalog.Bind = func(one *scenario.Scenario) (engines.Engine, error) {
		foreign := s.manifest != nil && one.Manifest == nil
		if s.attach(one); one.Manifest == nil && one.EngineFile == nil {
			return engines.Engine{}, nil
		}
		if !foreign {
			return engineOf(*one)
		}
		// The scenario's engine must not be taken for the addon of a manifest that is not its own.
		engine, err := engineOf(scenario.Scenario{Engine: s.named(), Manifest: one.Manifest, EngineFile: one.EngineFile})
		if err == nil && one.Engine != "" && one.Engine != engine.Name {
			err = fmt.Errorf("the scenario is for %s, and the cluster file for %s", one.Engine, engine.Name)
		}
		return engine, err
	}
	return catalog
}

// engineOf returns the engine of a manifest or an engine file, if a run can use it.
func engineOf(s scenario.Scenario) (engines.Engine, error) {
	s.Operator = operatorOf(s.Manifest)
	engine, _, err := runner.EngineOf(s)
	if err != nil {
		return engine, err
	}
	if len(validation.IsDNS1123Label(engine.Addon)) > 0 {
		return engine, fmt.Errorf("%q cannot be the name of its addon; give that with --engine, or as a scenario's engine", engine.Addon)
	}
	return engine, checkEngine(engine)
}

// checkEngine refuses an engine that names a driver or a step which this binary lacks.
func checkEngine(engine engines.Engine) error {
	for _, topology := range engine.Topologies {
		if topology.Driver != "" && !slices.Contains(dbclient.Drivers(), topology.Driver) {
			return safetext.Unknown("driver", topology.Driver, dbclient.Drivers())
		}
		for _, step := range slices.Concat(topology.Steps, topology.Faults) {
			if _, err := steps.Find(step.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreSecrets makes a scenario fit to run, if it comes from the folder of a run.
func restoreSecrets(s *scenario.Scenario) (err error) {
	if s.Manifest == nil {
		return nil
	}
	if s.Manifest, err = s.Manifest.WithSecrets(readManifest); err != nil {
		return fmt.Errorf("%w; give the original manifest with --cluster-file", err)
	}
	return nil
}

// pointToOwnFiles adds to the error for an unknown engine how to test that engine all the same.
func pointToOwnFiles(err error) error {
	if err == nil || !strings.Contains(err.Error(), `unknown engine "`) {
		return err
	}
	return fmt.Errorf("%w\nTo test another database, give its Cluster with --cluster-file, or describe its addon with --engine-file", err)
}

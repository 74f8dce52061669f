package engines

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/shakedown/shakedown/dbclient/driver"
)

var (
	registeredMu sync.Mutex
	registered   []Engine

	validName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

func init() {
	Register(etcd())
	Register(redis())
	Register(redisCluster())
	Register(postgreSQL())
	Register(kafka())
	Register(pulsar())
	Register(mySQL())
	Register(mongoDB())
}

// Register adds an engine, which --engine, scenario files and specs can then name. Call it from
// an init function. A topology with no Driver gets Promise.Unverified, as nothing checks its data.
//
// Register panics if the definition is incomplete, or if another engine has its Name or TestType.
func Register(engine Engine) {
	registeredMu.Lock()
	defer registeredMu.Unlock()
	if err := engine.validate(registered); err != nil {
		panic(fmt.Sprintf("engines: cannot register %q: %v", engine.Name, err))
	}
	engine = engine.clone()
	for i, t := range engine.Topologies {
		if t.Driver == "" {
			engine.Topologies[i].Promise.Unverified = true
		}
	}
	registered = append(registered, engine)
}

// All lists the engines in the order of their registration, so the built-in ones come first.
// The caller may change the result.
func All() []Engine {
	registeredMu.Lock()
	defer registeredMu.Unlock()
	all := make([]Engine, len(registered))
	for i, engine := range registered {
		all[i] = engine.clone()
	}
	return all
}

func (e Engine) clone() Engine {
	e.Topologies, e.Bindings = cloneTopologies(e.Topologies), maps.Clone(e.Bindings)
	for operator, topologies := range e.Bindings {
		e.Bindings[operator] = cloneTopologies(topologies)
	}
	return e
}

func cloneTopologies(topologies []Topology) []Topology {
	topologies = slices.Clone(topologies)
	for i := range topologies {
		t := &topologies[i]
		t.Components, t.Steps, t.Faults = slices.Clone(t.Components), slices.Clone(t.Steps), slices.Clone(t.Faults)
		t.Skips = maps.Clone(t.Skips)
		if t.Commands != nil {
			t.Commands = new(*t.Commands)
		}
	}
	return topologies
}

// checkName refuses "all" because --engine and --topology give that word a meaning of its own.
func checkName(name string) error {
	if !validName.MatchString(name) || name == "all" {
		return errors.New(`its Name must start with a letter, have only lower-case letters, digits and dashes, and not be "all"`)
	}
	return nil
}

func (e Engine) validate(others []Engine) error {
	if err := checkName(e.Name); err != nil {
		return err
	}
	for _, other := range others {
		if other.Name == e.Name {
			return errors.New("it is already registered")
		}
		if e.TestType != 0 && other.TestType == e.TestType {
			return fmt.Errorf("%s already has the TestType %d", other.Name, e.TestType)
		}
	}
	if e.Addon == "" {
		return errors.New("it has no Addon")
	}
	for operator, topologies := range e.Bindings {
		if err := validateTopologies(topologies); err != nil {
			return fmt.Errorf("under %s: %w", operator, err)
		}
	}
	return validateTopologies(e.Topologies)
}

func validateTopologies(topologies []Topology) error {
	if len(topologies) == 0 {
		return errors.New("it has no Topologies")
	}
	for i, t := range topologies {
		if slices.ContainsFunc(topologies[:i], func(other Topology) bool { return other.Name == t.Name }) {
			return fmt.Errorf("it has two topologies named %q", t.Name)
		}
		if err := t.validate(); err != nil {
			return fmt.Errorf("topology %q: %w", t.Name, err)
		}
	}
	return nil
}

func (t Topology) validate() error {
	if err := checkName(t.Name); err != nil {
		return err
	}
	names := map[string]bool{}
	for _, c := range t.Components {
		if err := c.validate(); err != nil {
			return fmt.Errorf("component %q: %w", c.Name, err)
		}
		if names[c.Name] {
			return fmt.Errorf("it has two components named %q", c.Name)
		}
		names[c.Name] = true
	}
	for _, step := range slices.Concat(t.Steps, t.Faults) {
		if step.Component != "" && !names[step.Component] {
			return fmt.Errorf("the step %s names the component %q, which it does not have", step.Name, step.Component)
		}
	}
	switch {
	case len(t.Components) == 0:
		return errors.New("it has no Components")
	case (t.Driver == driver.CommandDriver) != (t.Commands != nil):
		return fmt.Errorf("the Driver %q and Commands go together", driver.CommandDriver)
	case t.Driver == "":
		return nil
	case !t.Components[0].Data || !t.Components[0].Probed:
		return errors.New("with a Driver, its first component needs Data and Probed")
	case !names[t.Service.Component] || t.Service.Port < 1:
		return errors.New("with a Driver, its Service needs a Port and the name of one of its components")
	case t.Connections < 1:
		return errors.New("with a Driver, it needs a number of Connections")
	}
	return nil
}

func (c Component) validate() error {
	switch _, err := regexp.Compile(c.Definition); {
	case err != nil:
		return fmt.Errorf("its Definition: %w", err)
	case c.Name == "" || c.Definition == "" || c.Container == "":
		return errors.New("it needs a Name, a Definition and a Container")
	case c.Replicas < 1:
		return errors.New("its Replicas must be at least 1")
	case c.CPU == "" || c.Memory == "":
		return errors.New("it needs limits for CPU and Memory")
	case c.Probed && c.Port < 1:
		return errors.New("it is Probed, and has no Port")
	}
	return nil
}

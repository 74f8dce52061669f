package engines

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// The defaults of an engine file, which docs/engines.md states.
const (
	defaultFailover    = 30 * time.Second
	defaultConnections = 50
	defaultCommandRate = 5
)

// Load reads the engine file at path. It does not register the engine.
func Load(path string) (Engine, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return Engine{}, fmt.Errorf("reading the engine file: %w", err)
	}
	return Parse(path, data)
}

// Parse reads an engine file's content, which describes one topology. The file's name starts each
// error. It does not register the engine, nor check that the driver and the steps that it names exist.
func Parse(name string, data []byte) (Engine, error) {
	var f file
	if err := f.read(data); err != nil {
		return Engine{}, yamlfile.InFile(name, err)
	}
	return f.Engine, nil
}

// file is an engine while it is being read.
type file struct {
	Engine
	topology Topology
	// arbiter is a key of arbiters, or empty.
	arbiter string
}

var arbiters = map[string]Arbiter{"members": Members, "monitors": Monitors, "primaries": Primaries, "lock": APIServer, "nobody": 0}

func (f *file) read(data []byte) error {
	root, err := yamlfile.Document(data)
	if err != nil {
		return err
	}
	if root == nil {
		return errors.New("the file is empty; an engine needs a name and components")
	}
	if err := yamlfile.ReadFields(root, "the engine", f.fields()); err != nil {
		return err
	}
	if field, problem := f.conflict(); problem != "" {
		return yamlfile.Refuse(keyOf(root, field), "%s", problem)
	}
	f.fillIn()
	return f.validate(nil)
}

// keyOf returns the key of a field, or the mapping itself if it lacks that field.
func keyOf(mapping *yaml.Node, field string) *yaml.Node {
	pairs, _ := yamlfile.Pairs(mapping, "")
	for _, pair := range pairs {
		if yamlfile.IndexFold([]string{field}, pair.Key.Value) == 0 {
			return pair.Key
		}
	}
	return mapping
}

func (f *file) hasMonitors() bool {
	return slices.ContainsFunc(f.topology.Components, func(c Component) bool { return c.Probed && !c.Data })
}

// conflict names a field that does not go with the others, and says why.
func (f *file) conflict() (field, problem string) {
	t := f.topology
	data, commands := t.Components[0], t.Commands != nil
	switch {
	case f.ClusterDefinition != "" && t.Name == "":
		return "clusterDefinition", `clusterDefinition needs the field "topology", which names one of its topologies`
	case t.Driver == driver.CommandDriver && !commands:
		return "driver", `this driver needs the field "commands"`
	case commands && t.Driver != "" && t.Driver != driver.CommandDriver:
		return "commands", "commands take the place of a driver; give only one of the two"
	case keepsLog(t.Driver):
		return "driver", "this driver is for a log of partitions, which an engine file cannot describe"
	case !commands && t.Driver == "":
		return "driver", `the engine lacks the field "driver" or "commands"`
	case commands && t.Promise.Linearizable:
		return "promise", "commands cannot check that a database is linearizable; remove that promise"
	case commands && t.Transfers:
		return "transfers", "commands cannot make transfers; remove that field"
	case commands && (f.hasMonitors() || data.Shards > 0):
		return "commands", "commands cannot ask a monitor or find a key's shard; remove monitor and shards from the components"
	case t.Single && data.Replicas > 1:
		return "single", fmt.Sprintf("single allows one replica, but %s has %d", data.Name, data.Replicas)
	case f.arbiter == "monitors" && !f.hasMonitors():
		return "failover", `a failover by monitors needs a component with "monitor: true"`
	case f.arbiter == "primaries" && data.Shards == 0:
		return "failover", "a failover by primaries needs a component with shards"
	}
	return "", ""
}

// fillIn gives its default to all that the file left out.
func (f *file) fillIn() {
	t := &f.topology
	data := t.Components[0]
	f.Title, f.Addon, t.Name = cmp.Or(f.Title, f.Name), cmp.Or(f.Addon, f.Name), cmp.Or(t.Name, "cluster")
	t.Connections = cmp.Or(t.Connections, defaultConnections)
	if c := t.Commands; c != nil {
		t.Driver, c.Container, c.Rate = driver.CommandDriver, data.Container, cmp.Or(c.Rate, defaultCommandRate)
	}

	s := &t.Service
	behind := t.Components[max(0, slices.Index(f.componentNames(), s.Component))]
	s.Component, s.Port = behind.Name, cmp.Or(s.Port, behind.Port, data.Port)
	if s.Name == "" && behind.Shards == 0 {
		s.Name = behind.Name + "-" + behind.Name
	}

	switch {
	case t.Single:
		t.Survival.Arbiter = 0
	case f.arbiter != "":
		t.Survival.Arbiter = arbiters[f.arbiter]
	case f.hasMonitors():
		t.Survival.Arbiter = Monitors
	case data.Shards > 0:
		t.Survival.Arbiter = Primaries
	default:
		t.Survival.Arbiter = Members
	}
	if t.Promise.ReplicationLag > 0 {
		t.Survival.Writers = cmp.Or(t.Survival.Writers, 1)
	}
	if !t.Single {
		t.Failover = cmp.Or(t.Failover, defaultFailover)
	}
	f.Topologies = []Topology{*t}
}

func (f *file) componentNames() []string {
	var names []string
	for _, c := range f.topology.Components {
		names = append(names, c.Name)
	}
	return names
}

// keepsLog reports whether a registered engine uses a driver for a log.
func keepsLog(driver string) bool {
	return slices.ContainsFunc(All(), func(e Engine) bool {
		return slices.ContainsFunc(e.Topologies, func(t Topology) bool { return t.Driver == driver && t.Partitions > 0 })
	})
}

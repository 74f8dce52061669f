package engines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// restoreRegistry takes away, after the test, the engines that it registers.
func restoreRegistry(t *testing.T) {
	before := All()
	t.Cleanup(func() { registered = before })
}

func TestRegisterRefusesBadDefinitions(t *testing.T) {
	for want, spoil := range map[string]func(*Engine, *Topology, *Component){
		`"etcd": it is already registered`:  func(e *Engine, _ *Topology, _ *Component) { e.Name = "etcd" },
		`"My DB": its Name must`:            func(e *Engine, _ *Topology, _ *Component) { e.Name = "My DB" },
		"redis already has the TestType 5":  func(e *Engine, _ *Topology, _ *Component) { e.TestType = 5 },
		"no Addon":                          func(e *Engine, _ *Topology, _ *Component) { e.Addon = "" },
		"no Topologies":                     func(e *Engine, _ *Topology, _ *Component) { e.Topologies = nil },
		"two topologies":                    func(e *Engine, t *Topology, _ *Component) { e.Topologies = append(e.Topologies, *t) },
		`topology "all": its Name must`:     func(_ *Engine, t *Topology, _ *Component) { t.Name = "all" },
		"no Components":                     func(_ *Engine, t *Topology, _ *Component) { t.Components = nil },
		"two components":                    func(_ *Engine, t *Topology, c *Component) { t.Components = append(t.Components, *c) },
		`names the component "proxy"`:       func(_ *Engine, t *Topology, _ *Component) { t.Faults = []Step{{Name: "sigkill", Component: "proxy"}} },
		"its Service needs":                 func(_ *Engine, t *Topology, _ *Component) { t.Service.Component = "proxy" },
		"number of Connections":             func(_ *Engine, t *Topology, _ *Component) { t.Connections = 0 },
		"needs Data and Probed":             func(_ *Engine, _ *Topology, c *Component) { c.Data = false },
		`component "etcd": its Definition:`: func(_ *Engine, _ *Topology, c *Component) { c.Definition = "(" },
		"and a Container":                   func(_ *Engine, _ *Topology, c *Component) { c.Container = "" },
		"Replicas must be":                  func(_ *Engine, _ *Topology, c *Component) { c.Replicas = 0 },
		"CPU and Memory":                    func(_ *Engine, _ *Topology, c *Component) { c.Memory = "" },
		"has no Port":                       func(_ *Engine, _ *Topology, c *Component) { c.Port = 0 },
	} {
		t.Run(want, func(t *testing.T) {
			restoreRegistry(t)
			engine := etcd()
			engine.Name, engine.TestType = "my-db", 0
			spoil(&engine, &engine.Topologies[0], &engine.Topologies[0].Components[0])
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q", got)
				}
			}()
			Register(engine)
		})
	}
}

func TestCallersCannotChangeRegisteredEngines(t *testing.T) {
	restoreRegistry(t)
	engine := redis()
	engine.Name, engine.TestType, engine.Topologies[0].Driver = "my-db", 0, ""
	Register(engine)
	want := redis().Topologies[0]
	want.Driver, want.Promise.Unverified = "", true

	all := All()
	for _, topology := range []*Topology{&engine.Topologies[0], &all[len(all)-1].Topologies[0]} {
		topology.Name, topology.Components[0].Name, topology.Steps[0].Name, topology.Faults[0].Name = "a", "b", "c", "d"
	}
	_, got, err := Find("my-db", "")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v; -want +got\n%s", err, diff)
	}
}

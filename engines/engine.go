// Package engines describes each database: the clusters that it runs in, how clients reach
// them, and what it promises. Names are those of the official addons, which the lab's share.
// [Register] adds an engine of your own, and [Load] reads one from a file.
package engines

import (
	"fmt"
	"strings"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/safetext"
)

// Engine is a database.
type Engine struct {
	// Name is what --engine and scenario files call it.
	Name string
	// Title and TestType are its name and number in the matrix. Both are optional.
	Title    string
	TestType int
	// Addon is the name of its Helm chart.
	Addon string
	// ClusterDefinition names the object that has its topologies, if the addon has one.
	ClusterDefinition string
	// Topologies lists its shapes, the default first.
	Topologies []Topology
	// Bindings has its topologies under each operator other than KubeBlocks that runs it.
	Bindings map[string][]Topology
	// Operator is set by Under, unless the topologies are those under KubeBlocks.
	Operator string
}

// Topology is one shape of an engine.
type Topology struct {
	Name string
	// Base is the addon's topology that this one is a variant of, if it is not one itself.
	Base string
	// Setup is a shell script that makes the variant. It runs in the primary's container, again
	// and again until it succeeds.
	Setup string
	// Single is set if it cannot have a second replica.
	Single bool
	// Driver names its driver in package dbclient, if it has one. Transfers adds that driver's transfer workload.
	Driver    string
	Transfers bool
	// Partitions is set if its data is a log. Each partition then has a leader, and no pod is the primary.
	Partitions int
	// NoVersion is set if its servers do not tell a client their version.
	NoVersion bool
	// Commands is set if the Driver is driver.CommandDriver.
	Commands *driver.Commands
	Promise  history.Promise
	// Survival says which losses it serves through.
	Survival Survival
	// Failover is how long the official addon takes to notice a dead primary and replace it.
	Failover time.Duration
	// Startup is how long a member may take to serve after its pod has become ready.
	Startup time.Duration
	// MaxRate is a limit on the writes in a second, unless it is zero.
	MaxRate int
	// Components lists the one that holds the data first or, if a Store keeps that, the one that serves it.
	Components []Component
	Service    Service
	// Connections is how many connection-stress opens by default.
	Connections int
	// Backup is the method that backs it up as a file. PostReady is set if restoring that ends with
	// work on the running database.
	Backup    string
	PostReady bool
	Tuning    Tuning
	// Steps are what the lifecycle suite runs besides the steps of every engine.
	Steps []Step
	// Faults are what it adds to the faults suite.
	Faults []Step
	// Skips says, by a step's name, why the operator or the addon cannot take that step.
	Skips map[string]string
	// Started is a statement that shows when a server started. It is set if a restart may keep the primary's pod.
	Started string
}

// Tuning names parameters that are safe to change under writes, and where the addon keeps them.
type Tuning struct {
	Template, File string
	// Only Static needs a restart. Either may be missing.
	Dynamic, Static Parameter
}

// Parameter has a value other than its default, written as the server shows it.
type Parameter struct{ Name, Value string }

// Step names a step, and the component that it acts on if that is not the one with the data.
type Step struct {
	Name, Component string
	// Target is the step's parameter of that name.
	Target string
}

// Component is a set of like pods.
type Component struct {
	history.Part
	// Definition is a regular expression for the name of its ComponentDefinition.
	Definition string
	Container  string
	Port       int
	// Account names the system account that clients log in with, if there is one.
	Account string
	// Replicas and Shards are the default counts; Shards is 0 unless this is a sharding. Scaling
	// in does not go below them unless the cluster began smaller.
	Replicas, Shards int
	// CPU, Memory and Storage are its default limits and volume size. Storage may be empty.
	CPU, Memory, Storage string
	// Volume names the claim with its data, if that is not "data". OtherVolume names a second one, of the same size.
	Volume, OtherVolume string
	// Controller is set if its pods choose the leaders of a log's partitions, or record who they are.
	Controller bool
	// Store is set if its pods keep the records of a log, and the brokers keep none.
	Store bool
	// Fixed is set if the addon cannot change its number of replicas.
	Fixed bool
}

// Service is where applications connect.
type Service struct {
	// Name follows the cluster's name and a dash. It is empty if clients start from any member.
	Name string
	// Component is the one behind it. One that is not probed takes the data's account and certificates.
	Component string
	Port      int
	// Role is set if the addon makes no such Service by itself, so the Cluster has to ask for one.
	Role string
	// Declared is like Role, for a Service that leads to every pod of the component, at that one's
	// own Port. It also has OtherPort, which the addon needs.
	Declared  bool
	OtherPort int
}

// Store returns the name of the component that keeps the data for the first one, or "" if there is none.
func (t Topology) Store() string {
	for _, c := range t.Components {
		if c.Store {
			return c.Name
		}
	}
	return ""
}

// Find returns the named engine and topology, in any letter case. An empty topology is the default.
func Find(engine, topology string) (Engine, Topology, error) {
	var names []string
	for _, e := range All() {
		if strings.EqualFold(e.Name, engine) {
			t, err := e.topology(topology)
			return e, t, err
		}
		names = append(names, e.Name)
	}
	return Engine{}, Topology{}, safetext.Unknown("engine", engine, names)
}

func (e Engine) topology(name string) (Topology, error) {
	var names []string
	for _, t := range e.Topologies {
		if name == "" || strings.EqualFold(t.Name, name) {
			return t, nil
		}
		names = append(names, t.Name)
	}
	return Topology{}, fmt.Errorf("%s has no topology %q; choose from: %s%s", e.Name, name, strings.Join(names, ", "), safetext.Suggestion(name, names))
}

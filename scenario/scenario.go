// Package scenario holds lists of steps, and reads them from the files that users write.
package scenario

import (
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
)

// Scenario is a cluster's shape and the steps to take it through. Names in it are canonical.
type Scenario struct {
	Name        string
	Description string
	// Operator is empty for KubeBlocks.
	Operator string
	Engine   string
	// Topology is empty for the engine's default.
	Topology string
	Shape    Shape
	// Manifest, if set, is the user's own Cluster, and EngineFile the user's own engine.
	Manifest   *Manifest
	EngineFile *EngineFile
	// TLS has the operator issue certificates, and every client of ours use them.
	TLS bool
	// Budgets replace the derived ones in every step; a zero field replaces nothing.
	Budgets history.Budgets
	// Steps has repeats spelled out. It starts with create and ends with delete.
	Steps []Step
	// Known lists the failures that are expected, besides those that mark a step.
	Known []history.Known
}

// Shape sizes the cluster. A zero field takes the engine's default.
type Shape struct {
	Replicas       int
	Shards         int
	ServiceVersion string
	// CPU, Memory and Storage are Kubernetes quantities.
	CPU, Memory, Storage string
	StorageClass         string
}

// Catalog is what a scenario may name.
type Catalog struct {
	Engines []EngineInfo
	Steps   []StepInfo
	// ReadManifest and Bind are both needed to read a scenario that holds a manifest.
	ReadManifest ManifestReader
	// Bind gets a scenario of which only Engine, Manifest and EngineFile have been read, and may
	// replace the last two. If either is then set, it returns the engine that they describe.
	Bind func(*Scenario) (engines.Engine, error)
}

// EngineInfo describes an engine. Its first topology is the default.
type EngineInfo struct {
	Name       string
	Topologies []TopologyInfo
}

// TopologyInfo describes a topology of an engine.
type TopologyInfo struct {
	Name       string
	Components []string
}

// StepInfo describes a step.
type StepInfo struct {
	Name    string
	Summary string
	// Params lists the fields of Params that it takes, in lower case.
	Params []string
	// Required lists parameters of which it needs one. "wait: 30s" gives a value to the first.
	Required []string
	// Settles is set if it cannot let the next step act at once.
	Settles bool
}

package scenario

import (
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// Step is one step with its parameters.
type Step struct {
	Name   string
	Params Params
	// Budgets replace the scenario's in this step; a zero field replaces nothing.
	Budgets history.Budgets
	Known   *history.Known
}

// Params are the parameters that steps take. A zero field takes the step's default.
type Params struct {
	// Component is the component or sharding to act on: by default, the one with the data.
	Component string
	// Target is "primary", "replica", "minority" or "all". Shard counts from 1, in the order of names.
	Target string
	Shard  int
	// By is how many replicas or shards to add or remove.
	By int
	// CPU, Memory and Storage are Kubernetes quantities.
	CPU, Memory, Storage string
	// Policy is the termination policy "Delete" or "WipeOut".
	Policy      string
	Connections int
	Duration    time.Duration
	// During names the operation that a fault interrupts.
	During string
	// From is "peers", "api" or "both", and Direction "in", "out" or "both".
	From, Direction string
	Percent, Kbps   int
	Latency         time.Duration
	// Volumes is the retention policy "Retain" or "Delete".
	Volumes string
	// Parameter is "dynamic" or "static", and Stage "prepare-data" or "post-ready".
	Parameter, Stage string
	// Method is one of the addon's backup methods.
	Method    string
	StopEarly bool
}

func paramFields(p *Params, components func() []string) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("component", "The component or sharding to act on. The default holds the data.", yamlfile.Choice(&p.Component, components)),
		yamlfile.Optional("shard", "Which shard to act on, counted from 1 in the order of their names.", yamlfile.Count(&p.Shard, maxReplicas)),
		yamlfile.Optional("target", "The members to act on.", yamlfile.Choice(&p.Target, yamlfile.Fixed("primary", "replica", "minority", "all"))),
		yamlfile.Optional("by", "How many replicas or shards to add or remove.", yamlfile.Count(&p.By, maxReplicas)),
		yamlfile.Optional("cpu", "The new CPU for each replica.", yamlfile.Formed(&p.CPU, yamlfile.CPUForm)),
		yamlfile.Optional("memory", "The new memory for each replica.", yamlfile.Formed(&p.Memory, yamlfile.SizeForm)),
		yamlfile.Optional("storage", "The new size of each data volume.", yamlfile.Formed(&p.Storage, yamlfile.SizeForm)),
		yamlfile.Optional("policy", "The termination policy to set.", yamlfile.Choice(&p.Policy, yamlfile.Fixed("Delete", "WipeOut"))),
		yamlfile.Optional("connections", "How many connections to open.", yamlfile.Count(&p.Connections, maxConnections)),
		yamlfile.Optional("duration", "How long to keep it up.", yamlfile.Duration(&p.Duration)),
		yamlfile.Optional("during", "The operation to interrupt, once it has changed its first pod.",
			yamlfile.Choice(&p.During, yamlfile.Fixed("scale-out", "scale-in", "shard-scale-out", "shard-scale-in", "vertical-scaling", "restart"))),
		yamlfile.Optional("from", "What the target is cut off from. Clients always reach it.", yamlfile.Choice(&p.From, yamlfile.Fixed("peers", "api", "both"))),
		yamlfile.Optional("direction", "Which of the target's packets are dropped.", yamlfile.Choice(&p.Direction, yamlfile.Fixed("in", "out", "both"))),
		yamlfile.Optional("percent", "The share of packets to strike.", yamlfile.Count(&p.Percent, 100)),
		yamlfile.Optional("latency", "The delay to add to each packet.", yamlfile.Duration(&p.Latency)),
		yamlfile.Optional("kbps", "The bandwidth to leave, in kilobits a second.", yamlfile.Count(&p.Kbps, maxKbps)),
		yamlfile.Optional("volumes", "The retention policy to set for the volumes that lose their pods.", yamlfile.Choice(&p.Volumes, yamlfile.Fixed("Retain", "Delete"))),
		yamlfile.Optional("parameter", "Which of the engine's parameters to change. A static one needs a restart.", yamlfile.Choice(&p.Parameter, yamlfile.Fixed("dynamic", "static"))),
		yamlfile.Optional("method", "The backup method. The default is the engine's.", yamlfile.Formed(&p.Method, yamlfile.ObjectForm)),
		yamlfile.Optional("stage", "The stage of the restore to interrupt.", yamlfile.Choice(&p.Stage, yamlfile.Fixed("prepare-data", "post-ready"))),
		yamlfile.Optional("stopEarly", "Stop the cluster as soon as it has a pod for its data.", yamlfile.Boolean(&p.StopEarly)),
	}
}

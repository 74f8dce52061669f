package scenario

import (
	"regexp"
	"strings"
	"time"

	yaml "go.yaml.in/yaml/v3"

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
	// Unsettled lets the next step act at once. The two are then judged together.
	Unsettled bool
}

// Params are the parameters that steps take. A zero field takes the step's default.
type Params struct {
	// Component is the component or sharding to act on: by default, the one with the data.
	Component string
	// Target is "primary", "replica", "minority", "all" or "controller". Shard counts from 1, in the
	// order of names. In a log it chooses a partition, whose leader is the primary.
	Target string
	Shard  int
	// Pod, in place of Target, is the ordinal at the end of a pod's name. Candidate is that of a
	// switchover's new primary.
	Pod, Candidate string
	// By is how many replicas or shards to add or remove, and To how many there should be afterwards.
	By, To int
	// CPU, Memory and Storage are Kubernetes quantities.
	CPU, Memory, Storage string
	Requests             Requests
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
	// Offset is what is added to a clock.
	Offset time.Duration
	// Volumes is the retention policy "Retain" or "Delete".
	Volumes string
	// Parameter is "dynamic" or "static", and Stage "prepare-data" or "post-ready".
	Parameter, Stage string
	// Method is one of the addon's backup methods.
	Method    string
	StopEarly bool
	// Name and Value are a parameter of the database, and Version is one of its service versions.
	Name, Value, Version string
	// NotInPlace rebuilds an instance as a new pod, with another name.
	NotInPlace bool
	// Over is the number of further steps that run while a fault is in place.
	Over int
	// Custom is nil unless the step is one whose content users write.
	Custom *Custom
}

// Requests are the resources that each replica requests, as Kubernetes quantities.
type Requests struct{ CPU, Memory string }

var ordinalForm = yamlfile.Form{Want: "the number at the end of a pod's name, such as 0", Pattern: regexp.MustCompile(`^(0|[1-9][0-9]{0,5})$`)}

func ordinal(to *string) yamlfile.Value {
	v := yamlfile.Formed(to, ordinalForm)
	v.Schema = func(yamlfile.Definitions) *yamlfile.Schema {
		return &yamlfile.Schema{Type: []string{"integer", "string"}, Pattern: ordinalForm.Pattern.String()}
	}
	return v
}

// maxOffset keeps a clock that goes back well after 1970.
const maxOffset = 10 * 365 * 24 * time.Hour

func offset(to *time.Duration) yamlfile.Value {
	return yamlfile.Scalar("whole seconds, minutes or hours, not zero and up to ten years, such as -5s, +90s or 1h30m",
		yamlfile.Schema{Type: []string{"string"}, Pattern: `^[+-]?([0-9]+[hmsHMS])+$`},
		func(s string) bool {
			d, err := time.ParseDuration(strings.ToLower(s))
			*to = d
			return err == nil && d != 0 && d%time.Second == 0 && d.Abs() <= maxOffset
		},
		func() *yaml.Node {
			if *to == 0 {
				return nil
			}
			return yamlfile.TextNode(to.String())
		})
}

// negated is true or false in a file, and the opposite in Go, where false has to be the default.
func negated(to *bool) yamlfile.Value {
	var given bool
	v := yamlfile.Boolean(&given)
	return yamlfile.Value{
		Read: func(n *yaml.Node, name string) error {
			err := v.Read(n, name)
			*to = !given
			return err
		},
		Write: func() *yaml.Node {
			if !*to {
				return nil
			}
			return &yaml.Node{Kind: yaml.ScalarNode, Value: "false"}
		},
		Schema: v.Schema,
	}
}

// conflict says why some of a step's settings do not go together, or returns "".
func (s Step) conflict() string {
	switch p := s.Params; {
	case p.By > 0 && p.To > 0:
		return `give "by" or "to", not both`
	case p.Pod != "" && p.Target != "":
		return `give "pod" or "target", not both`
	case p.Target == "controller" && (p.Component != "" || p.Shard > 0):
		return `a cluster has one active controller, so leave out "component" and "shard"`
	case (p.Name == "") != (p.Value == ""):
		return `"name" and "value" go together`
	case p.During != "" && (p.Over > 0 || s.Unsettled):
		return `a fault with "during" ends with that operation, so leave out "over" and "settle"`
	case p.Volumes != "" && s.Unsettled:
		return `the proof of "volumes" needs the step to settle`
	case p.Custom != nil:
		return p.Custom.conflict()
	}
	return ""
}

func paramFields(p *Params, components func() []string) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("component", "The component or sharding to act on. The default holds the data.", yamlfile.Choice(&p.Component, components)),
		yamlfile.Optional("shard", "Which shard to act on, counted from 1 in the order of their names. In a log, shard 1 is partition 0.", yamlfile.Count(&p.Shard, maxReplicas)),
		yamlfile.Optional("target", "The members to act on.", yamlfile.Choice(&p.Target, yamlfile.Fixed("primary", "replica", "minority", "all", "controller"))),
		yamlfile.Optional("by", "How many replicas or shards to add or remove.", yamlfile.Count(&p.By, maxReplicas)),
		yamlfile.Optional("to", "How many replicas or shards there should be afterwards.", yamlfile.Count(&p.To, maxReplicas)),
		yamlfile.Optional("pod", "The pod to act on, by the number at the end of its name.", ordinal(&p.Pod)),
		yamlfile.Optional("candidate", "The new primary, by the number at the end of its name.", ordinal(&p.Candidate)),
		yamlfile.Optional("requests", "The resources that each replica requests.", yamlfile.Mapping([]yamlfile.Field{
			yamlfile.Optional("cpu", "", yamlfile.Formed(&p.Requests.CPU, yamlfile.CPUForm)),
			yamlfile.Optional("memory", "", yamlfile.Formed(&p.Requests.Memory, yamlfile.SizeForm)),
		})),
		yamlfile.Optional("name", "The name of the database's parameter.", yamlfile.Text(&p.Name, maxName)),
		yamlfile.Optional("value", "The parameter's new value.", yamlfile.Text(&p.Value, maxText)),
		yamlfile.Optional("version", "The service version to move to. The default is the newest.", yamlfile.Formed(&p.Version, yamlfile.VersionForm)),
		yamlfile.Optional("inPlace", "With false, a new pod takes the place of the old one.", negated(&p.NotInPlace)),
		yamlfile.Optional("over", "How many of the next steps run while the fault is in place.", yamlfile.Count(&p.Over, maxSteps)),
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
		yamlfile.Optional("percent", "The share of packets, or of file operations, to strike.", yamlfile.Count(&p.Percent, 100)),
		yamlfile.Optional("latency", "The delay to add to each packet.", yamlfile.Duration(&p.Latency)),
		yamlfile.Optional("offset", "How far to shift the clock. With a minus it goes back.", offset(&p.Offset)),
		yamlfile.Optional("kbps", "The bandwidth to leave, in kilobits a second.", yamlfile.Count(&p.Kbps, maxKbps)),
		yamlfile.Optional("volumes", "The retention policy to set for the volumes that lose their pods.", yamlfile.Choice(&p.Volumes, yamlfile.Fixed("Retain", "Delete"))),
		yamlfile.Optional("parameter", "Which of the engine's parameters to change. A static one needs a restart.", yamlfile.Choice(&p.Parameter, yamlfile.Fixed("dynamic", "static"))),
		yamlfile.Optional("method", "The backup method. The default is the engine's.", yamlfile.Formed(&p.Method, yamlfile.ObjectForm)),
		yamlfile.Optional("stage", "The stage of the restore to interrupt.", yamlfile.Choice(&p.Stage, yamlfile.Fixed("prepare-data", "post-ready"))),
		yamlfile.Optional("stopEarly", "Stop the cluster as soon as it has a pod for its data.", yamlfile.Boolean(&p.StopEarly)),
	}
}

package scenario

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

const (
	maxName        = 100
	maxDescription = 10_000
	maxReplicas    = 1000
	maxConnections = 100_000
	maxKbps        = 100_000
)

func scenarioFields(s *Scenario, c Catalog, dir string) []yamlfile.Field {
	components := func() []string { return c.components(s.Engine, s.Topology) }
	return append([]yamlfile.Field{
		yamlfile.Optional("name", "The scenario's name in reports. The default is the file's name.", yamlfile.Text(&s.Name, maxName)),
		yamlfile.Optional("description", "What the scenario shows.", yamlfile.Text(&s.Description, maxDescription)),
		yamlfile.Optional("operator", "The operator under test. The default is kubeblocks.", yamlfile.Choice(&s.Operator, engines.Operators)),
		engineField(s, c),
		yamlfile.Optional("topology", "One of the engine's topologies. The default is its first.",
			yamlfile.Choice(&s.Topology, func() []string { return c.topologies(s.Engine) })),
		yamlfile.Optional("shape", "The cluster's size when it is created.", yamlfile.Mapping(shapeFields(&s.Shape))),
		yamlfile.Optional("budgets", "Time limits for every step.", yamlfile.Mapping(budgetFields(&s.Budgets))),
		yamlfile.Required("steps", "The steps, in order. Create and delete are added where missing.",
			stepGrammar{catalog: c, components: components, dir: dir}.list(&s.Steps)),
		yamlfile.Optional("knownFailures", "Failures that are expected, in any of the steps.", knownList(&s.Known, c)),
		tlsField(&s.TLS),
	}, heldFields(s)...)
}

func tlsField(to *bool) yamlfile.Field {
	return yamlfile.Optional("tls", "Have the operator issue certificates, and connect over TLS.", yamlfile.Boolean(to))
}

// Check holds a shape to the rules of a file. Its error starts with the name of the field at fault.
func (s Shape) Check() error {
	written := yamlfile.WriteFields(shapeFields(&s), 0)
	if written == nil {
		return nil
	}
	return yamlfile.ReadFields(written, "shape", shapeFields(&Shape{}))
}

func shapeFields(s *Shape) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("replicas", "Replicas of the component that holds the data, or of each shard.", yamlfile.Count(&s.Replicas, maxReplicas)),
		yamlfile.Optional("shards", "Shards, in a sharded topology.", yamlfile.Count(&s.Shards, maxReplicas)),
		yamlfile.Optional("serviceVersion", "The database's version.", yamlfile.Formed(&s.ServiceVersion, yamlfile.VersionForm)),
		yamlfile.Optional("cpu", "CPU for each replica.", yamlfile.Formed(&s.CPU, yamlfile.CPUForm)),
		yamlfile.Optional("memory", "Memory for each replica.", yamlfile.Formed(&s.Memory, yamlfile.SizeForm)),
		yamlfile.Optional("storage", "The size of each data volume.", yamlfile.Formed(&s.Storage, yamlfile.SizeForm)),
		yamlfile.Optional("storageClass", "The StorageClass of the data volumes.", yamlfile.Formed(&s.StorageClass, yamlfile.ObjectForm)),
	}
}

func budgetFields(b *history.Budgets) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("election", "How long a group may have no primary, or more than one.", yamlfile.Duration(&b.Election)),
		yamlfile.Optional("label", "How long role labels and Services may disagree with the members.", yamlfile.Duration(&b.Label)),
		yamlfile.Optional("outage", "How long writes may be unavailable at a stretch.", yamlfile.Duration(&b.Outage)),
		yamlfile.Optional("converge", "How long members may disagree after the operator reports the step done.", yamlfile.Duration(&b.Converge)),
		yamlfile.Optional("stall", "How long an unsettled cluster may go without moving.", yamlfile.Duration(&b.Stall)),
		yamlfile.Optional("step", "How long the whole step may take.", yamlfile.Duration(&b.Step)),
	}
}

func pattern(to *string) yamlfile.Value {
	return yamlfile.Parsed(to, "a regular expression", func(s string) bool {
		_, err := regexp.Compile(s)
		return err == nil
	})
}

var notInName = regexp.MustCompile(`[^\pL\pN.]+`)

// CanonicalName makes a name safe to use as a folder's, and the same in any letter case and
// however its accents are encoded.
func CanonicalName(name string) string {
	return strings.Trim(notInName.ReplaceAllString(norm.NFC.String(strings.ToLower(name)), "-"), ".-")
}

func (c Catalog) engines() []string {
	var names []string
	for _, engine := range c.Engines {
		names = appendNew(names, engine.Name)
	}
	return names
}

func (c Catalog) steps() []string {
	var names []string
	for _, step := range c.Steps {
		names = append(names, step.Name)
	}
	return names
}

// topologies lists an engine's topologies, or every engine's if it is not named.
func (c Catalog) topologies(engine string) []string {
	var names []string
	for _, e := range c.Engines {
		if engine == "" || e.Name == engine {
			for _, t := range e.Topologies {
				names = appendNew(names, t.Name)
			}
		}
	}
	return names
}

// components lists a topology's components, or every topology's if no engine is named.
func (c Catalog) components(engine, topology string) []string {
	var names []string
	for _, e := range c.Engines {
		for i, t := range e.Topologies {
			if engine == "" || e.Name == engine && (t.Name == topology || topology == "" && i == 0) {
				names = appendNew(names, t.Components...)
			}
		}
	}
	return names
}

func appendNew(names []string, more ...string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

package scenario

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

const (
	firstStep = "create"
	lastStep  = "delete"
	maxSteps  = 1000
)

// Frame returns steps with create first and delete last, adding whichever is missing.
func Frame(steps []Step) []Step {
	framed := make([]Step, 0, len(steps)+2)
	if len(steps) == 0 || steps[0].Name != firstStep {
		framed = append(framed, Step{Name: firstStep})
	}
	framed = append(framed, steps...)
	if framed[len(framed)-1].Name != lastStep {
		framed = append(framed, Step{Name: lastStep})
	}
	return framed
}

// stepGrammar is the form of a list of steps.
type stepGrammar struct {
	catalog    Catalog
	components func() []string
	// dir is the folder of the file that is being read. Paths in a step are relative to it.
	dir string
}

// placed is a step with its place in the file.
type placed struct {
	Step
	at *yaml.Node
}

func (g stepGrammar) list(to *[]Step) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, _ string) error {
			steps, err := g.readList(n)
			if err != nil {
				return err
			}
			for i, step := range steps {
				switch follows := i > 0 && steps[i-1].Name == lastStep; {
				case step.Name == firstStep && i > 0 && !follows:
					return yamlfile.Refuse(step.at, "%s can only be the first step, or follow %s", firstStep, lastStep)
				case step.Name != firstStep && follows:
					return yamlfile.Refuse(steps[i-1].at, "%s can only be the last step, or come before %s", lastStep, firstStep)
				case step.Params.Over > 0 && !staysUp(steps[i+1:], step.Params.Over):
					return yamlfile.Refuse(step.at, "the fault is to last over %d more steps, and fewer follow on this cluster", step.Params.Over)
				}
				*to = append(*to, step.Step)
			}
			if *to = Frame(*to); len(*to) > maxSteps {
				return tooManySteps(n)
			}
			return nil
		},
		Write:  func() *yaml.Node { return writeSteps(*to) },
		Schema: g.schema,
	}
}

// staysUp reports whether a cluster gets a number of the given steps. Its delete counts, if it is written.
func staysUp(rest []placed, count int) bool {
	return len(rest) >= count && !slices.ContainsFunc(rest[:count], func(s placed) bool { return s.Name == firstStep })
}

func tooManySteps(n *yaml.Node) error {
	return yamlfile.Refuse(n, "more than the limit of %d steps, counting repeats, create and delete", maxSteps)
}

func (g stepGrammar) readList(n *yaml.Node) ([]placed, error) {
	if n.Kind != yaml.SequenceNode {
		return nil, yamlfile.Refuse(n, "steps must be a list such as [stop, start], not %s", yamlfile.Describe(n))
	}
	if len(n.Content) == 0 {
		return nil, yamlfile.Refuse(n, "steps must have at least one step; %s", yamlfile.Choices(g.catalog.steps()))
	}
	var all []placed
	for _, item := range n.Content {
		steps, repeat, err := g.readItem(item)
		if err != nil {
			return nil, err
		}
		if len(all)+len(steps)*repeat > maxSteps {
			return nil, tooManySteps(item)
		}
		all = append(all, slices.Repeat(steps, repeat)...)
	}
	return all, nil
}

// readItem reads a step's name, a step with its settings, or a group.
func (g stepGrammar) readItem(n *yaml.Node) (steps []placed, repeat int, err error) {
	repeat = 1
	entry := yamlfile.Pair{Key: n}
	if n.Kind == yaml.MappingNode {
		entries, err := yamlfile.Pairs(n, "a step")
		if err != nil {
			return nil, 0, err
		}
		names := g.catalog.steps()
		named := slices.IndexFunc(entries, func(p yamlfile.Pair) bool { return yamlfile.IndexFold(names, p.Key.Value) >= 0 })
		grouped := slices.ContainsFunc(entries, func(p yamlfile.Pair) bool { return yamlfile.IndexFold([]string{"repeat", "steps"}, p.Key.Value) >= 0 })
		switch {
		case named >= 0 && len(entries) > 1:
			stray := entries[(named+1)%len(entries)].Key
			return nil, 0, yamlfile.Refuse(stray, "%s is beside the step %s; indent a setting under its step, and start each step with a dash",
				yamlfile.Describe(stray), yamlfile.Describe(entries[named].Key))
		case grouped:
			inner := yamlfile.Value{Read: func(n *yaml.Node, _ string) (err error) {
				steps, err = g.readList(n)
				return err
			}}
			err := yamlfile.ReadFields(n, "a group of steps", groupFields(&repeat, inner))
			return steps, repeat, err
		case len(entries) > 0:
			entry = entries[0]
		}
	}
	var step Step
	if err := yamlfile.Choice(&step.Name, g.catalog.steps).Read(entry.Key, "step"); err != nil {
		return nil, 0, err
	}
	err = g.readSettings(entry, &step, &repeat)
	return []placed{{step, entry.Key}}, repeat, err
}

// readSettings reads what follows a step's name, which may be nothing.
func (g stepGrammar) readSettings(entry yamlfile.Pair, step *Step, repeat *int) error {
	info, given := g.catalog.Steps[slices.Index(g.catalog.steps(), step.Name)], entry.Value
	switch {
	case given == nil:
		given = &yaml.Node{Kind: yaml.MappingNode}
	case given.Kind != yaml.MappingNode && !yamlfile.IsNull(given) && len(info.Required) > 0:
		given = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{yamlfile.TextNode(info.Required[0]), given}}
	}
	var custom Custom
	if err := yamlfile.ReadFields(given, "step "+step.Name, g.settings(info, step, &custom, repeat)); err != nil {
		return err
	}
	if !reflect.ValueOf(custom).IsZero() {
		step.Params.Custom = &custom
	}
	settings, _ := yamlfile.Pairs(given, "")
	needed := func(p yamlfile.Pair) bool {
		return yamlfile.IndexFold(info.Required, p.Key.Value) >= 0 && !yamlfile.IsNull(p.Value) && (p.Value.Kind != yaml.ScalarNode || strings.TrimSpace(p.Value.Value) != "")
	}
	if len(info.Required) > 0 && !slices.ContainsFunc(settings, needed) {
		return yamlfile.Refuse(entry.Key, `step %s needs "%s"`, step.Name, strings.Join(info.Required, `" or "`))
	}
	if why := step.conflict(); why != "" {
		return yamlfile.Refuse(entry.Key, "in step %s, %s", step.Name, why)
	}
	return nil
}

func repeatField(to *int) yamlfile.Field {
	return yamlfile.Optional("repeat", "How many times to run it.", yamlfile.Count(to, maxSteps))
}

func groupFields(repeat *int, steps yamlfile.Value) []yamlfile.Field {
	return []yamlfile.Field{repeatField(repeat), yamlfile.Required("steps", "The steps to repeat.", steps)}
}

func (g stepGrammar) settings(info StepInfo, step *Step, custom *Custom, repeat *int) []yamlfile.Field {
	fields := slices.Concat(paramFields(&step.Params, g.components), customFields(custom, g.dir, info.Params))
	fields = slices.DeleteFunc(fields, func(f yamlfile.Field) bool {
		// A parameter such as "expect.status" is a field of another.
		return !slices.ContainsFunc(info.Params, func(param string) bool { return strings.HasPrefix(param+".", strings.ToLower(f.Name)+".") })
	})
	common := slices.DeleteFunc(commonSettings(step), func(f yamlfile.Field) bool { return f.Name == "settle" && info.Settles })
	return slices.Concat(fields, []yamlfile.Field{repeatField(repeat)}, common)
}

func commonSettings(step *Step) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("budgets", "Time limits for this step.", yamlfile.Mapping(budgetFields(&step.Budgets))),
		yamlfile.Optional("knownFailure", "Marks the step as expected to fail.", knownFailure(&step.Known)),
		yamlfile.Optional("settle", "With false, the next step acts at once, and the two are judged together.", negated(&step.Unsettled)),
	}
}

func writeSteps(steps []Step) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, step := range Frame(steps) {
		item := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: step.Name}
		fields := slices.Concat(paramFields(&step.Params, nil), customFields(cmp.Or(step.Params.Custom, &Custom{}), "", nil), commonSettings(&step))
		if settings := yamlfile.WriteFields(fields, yaml.FlowStyle); settings != nil {
			item = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{item, settings}}
		}
		list.Content = append(list.Content, item)
	}
	return list
}

func (g stepGrammar) schema(d yamlfile.Definitions) *yamlfile.Schema {
	var named []yamlfile.Field
	for _, info := range g.catalog.Steps {
		settings := yamlfile.Mapping(g.settings(info, &Step{}, &Custom{}, new(int)))
		if full := settings.Schema; len(info.Required) > 0 {
			settings.Schema = func(d yamlfile.Definitions) *yamlfile.Schema {
				return &yamlfile.Schema{AnyOf: []*yamlfile.Schema{full(d), {Ref: "#/definitions/" + info.Required[0]}}}
			}
		}
		named = append(named, yamlfile.Optional(info.Name, info.Summary, settings))
	}
	withSettings := d.Object(named)
	withSettings.Type, withSettings.MinProperties, withSettings.MaxProperties = []string{"object"}, 1, 1
	// A group's list is the definition that is being built here, so it needs none of its own.
	group := d.Object(groupFields(new(int), yamlfile.Value{}))
	return &yamlfile.Schema{
		Type: []string{"array"}, MinItems: 1, MaxItems: maxSteps,
		Items: &yamlfile.Schema{AnyOf: []*yamlfile.Schema{yamlfile.OneOf(g.catalog.steps()), withSettings, group}},
	}
}

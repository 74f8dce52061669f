package scenario

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

const maxSummary = 200

// knownFields are those of a step's mark, and of an entry in a list.
func knownFields(k *history.Known, d *doubts) []yamlfile.Field {
	var checkNames []string
	for _, check := range checks.Names() {
		checkNames = append(checkNames, string(check))
	}
	return []yamlfile.Field{
		yamlfile.Required("link", "Where the failure is tracked.", yamlfile.Formed(&k.Link, yamlfile.LinkForm)),
		yamlfile.Optional("summary", "What goes wrong, in a few words.", yamlfile.Text(&k.Summary, maxSummary)),
		yamlfile.Optional("chart", "The addon's chart, with or without a version or a range. The default is any.",
			yamlfile.Parsed(&k.Chart, `a chart's name, with or without versions, such as "redis", "redis 1.0.2" or "redis <1.1"`, func(s string) bool {
				name, versions := splitChart(s)
				return yamlfile.ObjectForm.Pattern.MatchString(name) && (versions == "" || isRange(versions))
			})),
		yamlfile.Optional("operator", "The operator's version, or a range. The default is any.",
			yamlfile.Parsed(&k.Operator, `a version or a range, such as 1.0.2 or ">=1.0.0 <1.0.3"`, isRange)),
		yamlfile.Optional("checks", "The checks that are expected to fail. The default is any.", nameList(&k.Checks, "check", checkNames, d)),
		yamlfile.Optional("message", "A regular expression that the finding's message has to match.", pattern(&k.Message)),
		yamlfile.Optional("intermittent", "The step fails only sometimes, so a pass does not mean that it is fixed.", yamlfile.Boolean(&k.Intermittent)),
	}
}

func entryFields(k *history.Known, c Catalog, d *doubts) []yamlfile.Field {
	return append(knownFields(k, d), yamlfile.Optional("step", "The step, or a list of steps. The default is any.", nameList(&k.Steps, "step", c.steps(), d)))
}

// knownFailure is a mapping whose presence matters.
func knownFailure(to **history.Known) yamlfile.Value {
	known := *to
	if known == nil {
		known = &history.Known{}
	}
	v := yamlfile.Mapping(knownFields(known, nil))
	read := v.Read
	v.Read = func(n *yaml.Node, name string) error {
		*to = known
		return read(n, name)
	}
	return v
}

// knownList is a scenario's own list. Built-in entries are not written, since every run brings its own.
func knownList(to *[]history.Known, c Catalog) yamlfile.Value {
	return yamlfile.Value{
		Read: func(list *yaml.Node, _ string) error {
			return eachKnown(list, func(n *yaml.Node) error {
				var k history.Known
				err := readKnown(n, &k, entryFields(&k, c, nil))
				*to = append(*to, k)
				return err
			})
		},
		Write: func() *yaml.Node {
			list := &yaml.Node{Kind: yaml.SequenceNode}
			for _, k := range *to {
				if !k.BuiltIn {
					list.Content = append(list.Content, yamlfile.WriteFields(entryFields(&k, c, nil), 0))
				}
			}
			if len(list.Content) == 0 {
				return nil
			}
			return list
		},
		Schema: func(d yamlfile.Definitions) *yamlfile.Schema {
			// The shared definition of "step" is that of the budget, so this one is written in place.
			fields := entryFields(&history.Known{}, c, nil)
			step := &fields[slices.IndexFunc(fields, func(f yamlfile.Field) bool { return f.Name == "step" })]
			steps := step.Schema(d)
			steps.Description, step.Schema = step.Help, nil
			entry := d.Object(fields)
			entry.Properties[step.Name], entry.PatternProperties[yamlfile.AnyCase(step.Name)] = steps, steps
			return &yamlfile.Schema{Type: []string{"array"}, Items: entry}
		},
	}
}

// nameList is one name or a list of them. It leaves out the unknown names that d tolerates.
func nameList(to *[]string, noun string, names []string, d *doubts) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, _ string) error {
			items := yamlfile.ItemsOf(n)
			for _, item := range items {
				var name string
				if err := yamlfile.Choice(&name, yamlfile.Fixed(names...)).Read(item, noun); err == nil {
					*to = append(*to, name)
				} else if !d.tolerates(item, err) {
					return err
				}
			}
			// An empty list would mean any name.
			if len(items) > 0 && len(*to) == 0 {
				d.hopeless = true
			}
			return nil
		},
		Write: func() *yaml.Node {
			if len(*to) == 0 {
				return nil
			}
			list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			for _, name := range *to {
				list.Content = append(list.Content, yamlfile.TextNode(name))
			}
			return list
		},
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{AnyOf: []*yamlfile.Schema{yamlfile.OneOf(names), {Type: []string{"array"}, Items: yamlfile.OneOf(names)}}}
		},
	}
}

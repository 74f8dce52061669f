package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	yaml "go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/assertion"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

const (
	maxText      = 100_000
	maxArguments = 1000
	maxStatus    = 255
)

// Custom is the content of a step that users write themselves. Each step uses a few of the fields.
type Custom struct {
	// Statement is that of query, and That is the CEL expression of assert.
	Statement, That string
	// Command and Container are those of exec.
	Command   []string
	Container string
	// Spec is that of a request. Merge and JSON are the two forms of a patch. Objects is the list
	// that apply creates. In all of them, ${cluster} stands for the cluster's name.
	Spec, Merge, JSON, Objects json.RawMessage
	// Allow lists what the step may cause: "restart", "election" and "downtime".
	Allow  []string
	Expect Expect
}

// Expect is the result that a step should have. Its zero value is plain success.
type Expect struct {
	// Status is a command's exit status, and Phase that in which a request ends.
	Status int
	Phase  string
	// Output and Error are regular expressions. With Error, the step has to be refused.
	Output, Error string
}

// LacksSecrets reports whether a value was left out when the step's scenario was saved. c may be nil.
func (c *Custom) LacksSecrets() bool {
	return c != nil && bytes.Contains(slices.Concat(c.Spec, c.Merge, c.JSON, c.Objects), []byte(strconv.Quote(notSaved)))
}

func (c *Custom) conflict() string {
	switch {
	case c.Merge != nil && c.JSON != nil:
		return `give "merge" or "json", not both`
	case c.Expect.Error != "" && c.Expect.Output+c.Expect.Phase != "":
		return `a step that is expected to be refused has no "output" or "phase"`
	}
	return ""
}

// customFields takes the step's parameters, since they say what it can expect.
func customFields(c *Custom, dir string, params []string) []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Optional("statement", "A statement in the database's own language.", yamlfile.Text(&c.Statement, maxText)),
		yamlfile.Optional("that", "A CEL expression that has to become true.", expression(&c.That)),
		yamlfile.Optional("command", "The program and its arguments.", command(&c.Command)),
		yamlfile.Optional("container", "The container to run it in. The default is the database's.", yamlfile.Formed(&c.Container, yamlfile.ObjectForm)),
		yamlfile.Optional("spec", "The spec of an OpsRequest, without the cluster's name.", fragment(&c.Spec, yaml.MappingNode, checkRequest)),
		yamlfile.Optional("merge", "A merge patch of the Cluster.", fragment(&c.Merge, yaml.MappingNode, confine)),
		yamlfile.Optional("json", "A JSON patch of the Cluster: a list of op, path and value.", fragment(&c.JSON, yaml.SequenceNode, checkJSONPatch)),
		yamlfile.Optional("file", "A file of objects, relative to this one.", objectFile(&c.Objects, dir)),
		yamlfile.Optional("objects", "The objects themselves.", objectList(&c.Objects)),
		yamlfile.Optional("allow", "What the step may cause. The default is nothing.", nameList(&c.Allow, "disturbance", []string{"restart", "election", "downtime"}, nil)),
		yamlfile.Optional("expect", "The result that the step should have.", expectation(&c.Expect, params)),
	}
}

func expectation(e *Expect, params []string) yamlfile.Value {
	status := yamlfile.Scalar(fmt.Sprintf("a whole number from 0 to %d", maxStatus), yamlfile.Schema{Type: []string{"integer", "string"}, Maximum: maxStatus},
		func(s string) bool {
			n, err := strconv.ParseUint(s, 10, 8)
			e.Status = int(n)
			return err == nil
		}, yamlfile.Count(&e.Status, maxStatus).Write)
	fields := []yamlfile.Field{
		yamlfile.Optional("status", "The command's exit status. The default is 0.", status),
		yamlfile.Optional("output", "A regular expression that the output has to match.", pattern(&e.Output)),
		yamlfile.Optional("phase", "The phase in which the request ends. The default is Succeed.", yamlfile.Choice(&e.Phase, yamlfile.Fixed("Succeed", "Failed", "Cancelled", "Aborted"))),
		yamlfile.Optional("error", "The step has to be refused, with a message that matches this.", pattern(&e.Error)),
	}
	v := yamlfile.Mapping(fields)
	v.Read = yamlfile.Mapping(slices.DeleteFunc(slices.Clone(fields), func(f yamlfile.Field) bool { return !slices.Contains(params, "expect."+f.Name) })).Read
	return v
}

func expression(to *string) yamlfile.Value {
	text := yamlfile.Text(to, maxText)
	v := text
	v.Read = func(n *yaml.Node, name string) error {
		if err := text.Read(n, name); err != nil {
			return err
		}
		if _, err := assertion.Compile(*to); err != nil {
			return yamlfile.Refuse(n, "%s is not a valid assertion: %v", name, err)
		}
		return nil
	}
	return v
}

// command keeps each argument as it was typed.
func command(to *[]string) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, name string) error {
			if n.Kind != yaml.SequenceNode || len(n.Content) == 0 || len(n.Content) > maxArguments {
				return yamlfile.Refuse(n, `%s must be a list of up to %d words, such as [ls, /tmp] or [sh, -c, "ls | wc -l"], not %s`, name, maxArguments, yamlfile.Describe(n))
			}
			for _, word := range n.Content {
				if word.Kind != yaml.ScalarNode {
					return yamlfile.Refuse(word, "a word of the command is %s; put it in quotes", yamlfile.Describe(word))
				}
				*to = append(*to, word.Value)
			}
			return nil
		},
		Write: func() *yaml.Node {
			if *to == nil {
				return nil
			}
			list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			for _, word := range *to {
				list.Content = append(list.Content, yamlfile.NodeOf(word))
			}
			return list
		},
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{Type: []string{"array"}, MinItems: 1, MaxItems: maxArguments, Items: &yamlfile.Schema{Type: []string{"string", "number", "boolean"}}}
		},
	}
}

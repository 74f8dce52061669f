package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// This file reads the pieces of Kubernetes objects that steps hold, and keeps them in the run's namespace.

// clusterScoped lists the usual kinds that belong to no namespace. The API server refuses any other
// that is sent to one.
var clusterScoped = regexp.MustCompile(`^(Namespace|Node|PersistentVolume|ClusterRole(Binding)?|ClusterVersion|ComponentVersion|Addon|BackupRepo|ActionSet|StorageProvider|` +
	`BackupPolicyTemplate|ParamConfigRenderer|APIService|CSIDriver|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|(Storage|Priority|Runtime|Ingress|VolumeSnapshot)Class|` +
	`(CustomResource|Cluster|Component|Sharding|Sidecar|Parameters|Ops)Definition)$`)

// fragment is a mapping or a list that goes to the API server as JSON.
func fragment(to *json.RawMessage, kind yaml.Kind, check func(*yaml.Node) error) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, name string) (err error) {
			if n.Kind != kind || len(n.Content) == 0 {
				return yamlfile.Refuse(n, "%s must be %s with something in it, not %s", name, yamlfile.Describe(&yaml.Node{Kind: kind}), yamlfile.Describe(n))
			}
			if err := check(n); err != nil {
				return err
			}
			*to, err = jsonOf(n)
			return err
		},
		Write: func() *yaml.Node {
			if *to == nil {
				return nil
			}
			return nodeOf(*to)
		},
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{Type: []string{map[yaml.Kind]string{yaml.MappingNode: "object", yaml.SequenceNode: "array"}[kind]}}
		},
	}
}

// jsonOf converts YAML as kubectl would. Its error quotes no value, since that may be a Secret's.
func jsonOf(n *yaml.Node) (json.RawMessage, error) {
	text, err := yaml.Marshal(n)
	if err == nil {
		text, err = kubeyaml.YAMLToJSONStrict(text)
	}
	if err != nil {
		return nil, yamlfile.Refuse(n, "this has a key twice, or a value that JSON cannot hold")
	}
	return text, nil
}

// nodeOf returns the YAML of a value that JSON can hold.
func nodeOf(value any) *yaml.Node {
	var document yaml.Node
	data, _ := json.Marshal(value)
	// JSON is YAML, but for some control characters that it leaves unescaped.
	data = unprintable.ReplaceAllFunc(data, func(raw []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(raw)[0]) })
	if yaml.Unmarshal(data, &document) != nil {
		return nil
	}
	return document.Content[0]
}

var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// valueAt returns the value under a key, or an empty node.
func valueAt(n *yaml.Node, key string) *yaml.Node {
	entries, _ := yamlfile.Pairs(n, "")
	if i := slices.IndexFunc(entries, func(p yamlfile.Pair) bool { return p.Key.Value == key }); i >= 0 {
		return entries[i].Value
	}
	return &yaml.Node{}
}

// confine refuses a field that reaches into another namespace, or into a node.
func confine(n *yaml.Node) error {
	for i, child := range n.Content {
		key := ""
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			key = n.Content[i-1].Value
		}
		if key == "data" || key == "stringData" || key == "labels" || key == "annotations" {
			continue
		}
		if err := cmp.Or(confineField(key, child), confine(child)); err != nil {
			return err
		}
	}
	return nil
}

func confineField(key string, value *yaml.Node) error {
	switch off := value.Kind == yaml.ScalarNode && (value.Value == "" || yamlfile.IsNull(value) || strings.EqualFold(value.Value, "false")); {
	case off:
	case key == "namespace" || key == "backupNamespace":
		return yamlfile.Refuse(value, "a step works only in the run's own namespace; leave out %q", key)
	case slices.Contains([]string{"hostPath", "hostPID", "hostIPC", "hostNetwork", "privileged"}, key):
		return yamlfile.Refuse(value, "a step may not reach into a node; leave out %q", key)
	}
	return nil
}

func checkRequest(spec *yaml.Node) error {
	if valueAt(spec, "type").Value == "" {
		return yamlfile.Refuse(spec, `spec lacks a "type", such as Restart; give only what stands under the OpsRequest's own "spec"`)
	}
	return confine(spec)
}

func checkJSONPatch(list *yaml.Node) error {
	for _, operation := range list.Content {
		pointer := valueAt(operation, "path").Value
		if !slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, valueAt(operation, "op").Value) || !strings.HasPrefix(pointer, "/") {
			return yamlfile.Refuse(operation, "each item of a JSON patch needs an op and a path, such as {op: replace, path: /spec/componentSpecs/0/replicas, value: 3}")
		}
		if err := confineField(path.Base(pointer), valueAt(operation, "value")); err != nil {
			return err
		}
	}
	return confine(list)
}

func checkObjects(list *yaml.Node) error {
	for _, object := range list.Content {
		switch kind := valueAt(object, "kind").Value; {
		case kind == "" || valueAt(object, "apiVersion").Value == "" || valueAt(valueAt(object, "metadata"), "name").Value == "":
			return yamlfile.Refuse(object, "an object needs an apiVersion, a kind and a metadata.name")
		case clusterScoped.MatchString(kind):
			return yamlfile.Refuse(object, "a step works only in the run's own namespace, and a %s belongs to none", kind)
		case kind == "Secret" && slices.ContainsFunc(valueAt(object, "stringData").Content, func(n *yaml.Node) bool { return n.Value == withheld }):
			return yamlfile.Refuse(object, "a saved scenario has %s for each value of a Secret; put the values back", withheld)
		}
	}
	return confine(list)
}

// objectList is one object, or a list. It is written without the values of Secrets.
func objectList(to *json.RawMessage) yamlfile.Value {
	list := fragment(to, yaml.SequenceNode, checkObjects)
	return yamlfile.Value{
		Read: func(n *yaml.Node, name string) error {
			if *to != nil {
				return yamlfile.Refuse(n, `give "file" or "objects", not both`)
			}
			return list.Read(&yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: yamlfile.ItemsOf(n)}, name)
		},
		Write: func() *yaml.Node {
			var objects []map[string]json.RawMessage
			if json.Unmarshal(*to, &objects) != nil {
				return nil
			}
			for _, object := range objects {
				if string(object["kind"]) == `"Secret"` {
					withhold(object)
				}
			}
			return nodeOf(objects)
		},
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{Type: []string{"array", "object"}}
		},
	}
}

func withhold(secret map[string]json.RawMessage) {
	values := map[string]json.RawMessage{}
	for _, field := range []string{"data", "stringData"} {
		_ = json.Unmarshal(secret[field], &values)
		delete(secret, field)
	}
	for key := range values {
		values[key] = json.RawMessage(strconv.Quote(withheld))
	}
	secret["stringData"], _ = json.Marshal(values)
	// An annotation may hold a copy of the whole Secret.
	var metadata map[string]json.RawMessage
	_ = json.Unmarshal(secret["metadata"], &metadata)
	delete(metadata, "annotations")
	secret["metadata"], _ = json.Marshal(metadata)
}

// objectFile reads the objects at once. It is never written, so a saved scenario needs no other file.
func objectFile(to *json.RawMessage, dir string) yamlfile.Value {
	var name string
	v := checked(yamlfile.Text(&name, maxText), func(n *yaml.Node, _ string) error {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		data, err := yamlfile.ReadFile(name)
		if err != nil {
			return yamlfile.Refuse(n, "%v", err)
		}
		documents, err := yamlfile.Documents(data)
		list := &yaml.Node{Kind: yaml.SequenceNode, Line: 1}
		for _, document := range documents {
			objects := document.Content
			// "kubectl get -o yaml" prints a list.
			if valueAt(objects[0], "kind").Value == "List" {
				objects = valueAt(objects[0], "items").Content
			}
			list.Content = append(list.Content, objects...)
		}
		if err == nil {
			err = objectList(to).Read(list, "the file")
		}
		if err != nil {
			return yamlfile.Refuse(n, "%v", yamlfile.InFile(name, err))
		}
		return nil
	})
	v.Write = func() *yaml.Node { return nil }
	return v
}

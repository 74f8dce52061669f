package scenario

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// This file reads the pieces of Kubernetes objects that steps hold, and keeps them in the run's namespace.

// clusterScoped lists the usual kinds that belong to no namespace. The API server refuses any other
// that is sent to one.
var clusterScoped = regexp.MustCompile(`^(Namespace|Node|PersistentVolume|ClusterRole(Binding)?|ClusterVersion|ComponentVersion|Addon|BackupRepo|ActionSet|StorageProvider|` +
	`BackupPolicyTemplate|ParamConfigRenderer|APIService|CSIDriver|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|(Storage|Priority|Runtime|Ingress|VolumeSnapshot)Class|` +
	`(CustomResource|Cluster|Component|Sharding|Sidecar|Parameters|Ops)Definition)$`)

// fragment is a mapping or a list that goes to the API server as JSON. It is written without its secrets.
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
			var value any
			_ = utiljson.Unmarshal(*to, &value)
			if items, ok := value.([]any); ok {
				for i, item := range items {
					if object, ok := item.(map[string]any); ok {
						items[i] = withoutSecrets(&unstructured.Unstructured{Object: object}).Object
					}
				}
			}
			withholdPasswords("", value)
			return yamlfile.NodeOf(value)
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

// valueAt returns the value under a key, or an empty node. As in Kubernetes, the key's letter case matters.
func valueAt(n *yaml.Node, key string) *yaml.Node {
	pairs, _ := yamlfile.Pairs(n, "")
	if i := slices.IndexFunc(pairs, func(p yamlfile.Pair) bool { return p.Key.Value == key }); i >= 0 {
		return pairs[i].Value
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

// patchOperands has the field that each operation of a JSON patch needs.
var patchOperands = map[string]string{"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}

func checkJSONPatch(list *yaml.Node) error {
	for _, operation := range list.Content {
		op, pointer := valueAt(operation, "op").Value, valueAt(operation, "path").Value
		switch operand, known := patchOperands[op]; {
		case !known || !strings.HasPrefix(pointer, "/"):
			return yamlfile.Refuse(operation, "each item of a JSON patch needs an op and a path, such as {op: replace, path: /spec/componentSpecs/0/replicas, value: 3}")
		case valueAt(operation, operand).IsZero():
			return yamlfile.Refuse(operation, "the op %s needs %q", op, operand)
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
		}
	}
	return confine(list)
}

// objectList is one object, or a list. Each is checked as it would be in a manifest.
func objectList(to *json.RawMessage) yamlfile.Value {
	list := fragment(to, yaml.SequenceNode, checkObjects)
	return yamlfile.Value{
		Read: func(n *yaml.Node, name string) (err error) {
			if *to != nil {
				return yamlfile.Refuse(n, `give "file" or "objects", not both`)
			}
			objects := expandLists(yamlfile.ItemsOf(n))
			if len(objects) == 0 {
				return yamlfile.Refuse(n, "there is no object to apply")
			}
			for i := range objects {
				if objects[i], err = yamlfile.Conform(objects[i]); err != nil {
					return err
				}
			}
			return list.Read(&yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: objects}, name)
		},
		Write: list.Write,
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{Type: []string{"array", "object"}}
		},
	}
}

// objectFile reads the objects at once. It is never written, so a saved scenario needs no other file.
func objectFile(to *json.RawMessage, dir string) yamlfile.Value {
	v := pathIn(dir, new(string))
	v.Read = func(n *yaml.Node, field string) error {
		_, err := loadNamed(n, field, dir, func(path string) (*json.RawMessage, error) { return to, loadObjects(path, to) })
		return err
	}
	return v
}

func loadObjects(path string, to *json.RawMessage) error {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return err
	}
	documents, err := yamlfile.Documents(data)
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: 1}
	for _, document := range documents {
		list.Content = append(list.Content, document.Content...)
	}
	if err = cmp.Or(err, objectList(to).Read(list, "the file")); err != nil {
		return yamlfile.InFile(path, err)
	}
	return nil
}

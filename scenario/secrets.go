package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// notSaved stands in a saved scenario for each value that may be a secret.
const notSaved = "(not saved)"

var (
	// secretName matches the variables, and the fields of a service's login, whose value is a secret.
	secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|_key|_pass|_pwd)$`)
	// switchValue matches the values of a variable such as ALLOW_EMPTY_PASSWORD.
	switchValue = regexp.MustCompile(`(?i)^(|0|1|yes|no|true|false)$`)
)

func (m *Manifest) objects() []*unstructured.Unstructured {
	return append([]*unstructured.Unstructured{m.Cluster}, m.Companions...)
}

// WithoutSecrets returns the manifest as it is saved. A Secret keeps its name and keys, and loses
// its values. So does a password that is written in place.
func (m *Manifest) WithoutSecrets() *Manifest {
	saved := *m
	saved.Cluster, saved.Companions = withoutSecrets(m.Cluster), nil
	for _, item := range m.Companions {
		saved.Companions = append(saved.Companions, withoutSecrets(item))
	}
	return &saved
}

// WithSecrets makes a saved manifest fit to run. It has read generate each Secret whose values were
// not saved, and fails if that leaves any value missing. Any other manifest is returned as it is.
func (m *Manifest) WithSecrets(read ManifestReader) (*Manifest, error) {
	var kept, lost []*unstructured.Unstructured
	for _, item := range m.objects() {
		if lacksSecrets(item.Object) {
			lost = append(lost, item)
		} else {
			kept = append(kept, item)
		}
	}
	if len(lost) == 0 {
		return m, nil
	}
	restored, err := manifestOf(objectsNode(kept).Content, read)
	var missing []error
	for _, item := range lost {
		same := func(other *unstructured.Unstructured) bool {
			return other.GetKind() == item.GetKind() && other.GetName() == item.GetName()
		}
		if err != nil || !slices.ContainsFunc(restored.Companions, same) {
			missing = append(missing, fmt.Errorf("the secret values of the manifest's %s %s were not saved", item.GetKind(), item.GetName()))
		}
	}
	if len(missing) > 0 {
		return nil, errors.Join(missing...)
	}
	return restored, nil
}

func withoutSecrets(item *unstructured.Unstructured) *unstructured.Unstructured {
	item = item.DeepCopy()
	if item.GetKind() != "Secret" {
		withholdPasswords("", item.Object)
		return item
	}
	// An annotation may hold a copy of the whole Secret.
	unstructured.RemoveNestedField(item.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	keys := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		values, _ := item.Object[field].(map[string]any)
		for key := range values {
			keys[key] = notSaved
		}
		delete(item.Object, field)
	}
	if len(keys) > 0 {
		item.Object["stringData"] = keys
	}
	return item
}

// withholdPasswords finds both {name: X_PASSWORD, value: ...} and password: {value: ...}.
func withholdPasswords(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		name, _ := value["name"].(string)
		text, given := value["value"]
		if given && (secretName.MatchString(key) || secretName.MatchString(name)) && !switchValue.MatchString(fmt.Sprint(text)) {
			value["value"] = notSaved
		}
		for key, item := range value {
			withholdPasswords(key, item)
		}
	case []any:
		for _, item := range value {
			withholdPasswords("", item)
		}
	}
}

func lacksSecrets(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if lacksSecrets(item) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, lacksSecrets)
	case string:
		return value == notSaved
	}
	return false
}

func objectsNode(objects []*unstructured.Unstructured) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range objects {
		list.Content = append(list.Content, yamlfile.NodeOf(item.Object))
	}
	return list
}

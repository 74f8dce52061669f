package yamlfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Child returns the value of a key in any letter case, or nil. n may be nil. It follows merge keys,
// and leaves mistakes to whoever reads the whole mapping.
func Child(n *yaml.Node, key string) *yaml.Node {
	var merged []*yaml.Node
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].ShortTag() == "!!merge" {
			merged = ItemsOf(n.Content[i+1])
		} else if strings.EqualFold(n.Content[i].Value, key) {
			return n.Content[i+1]
		}
	}
	for _, source := range merged {
		if value := Child(source, key); value != nil {
			return value
		}
	}
	return nil
}

// ItemsOf takes anything but a list for a list of one.
func ItemsOf(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

var plainWord = regexp.MustCompile(`^[A-Za-z][\w./-]{3,}$`)

// NodeOf writes a value of JSON. It quotes all text but plain words, since Kubernetes
// reads "no" or "1e3" as something else.
func NodeOf(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		n.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			n.Content = append(n.Content, NodeOf(key), NodeOf(value[key]))
		}
	case []any:
		n.Kind = yaml.SequenceNode
		for _, item := range value {
			n.Content = append(n.Content, NodeOf(item))
		}
	case string:
		if n.Tag, n.Value = "!!str", value; !plainWord.MatchString(value) {
			n.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(value)
	}
	return n
}

package scenario

import (
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

const maxPath = 4096

// pathIn reads the path of a file. One that is relative starts from dir.
func pathIn(dir string, to *string) yamlfile.Value {
	return yamlfile.Scalar("the path of a file", yamlfile.Schema{Type: []string{"string"}}, func(path string) bool {
		if *to = path; !filepath.IsAbs(path) {
			*to = filepath.Join(dir, path)
		}
		return path != "" && len(path) <= maxPath
	}, func() *yaml.Node { return nil })
}

// loadNamed reads the file that a field names, and puts the field's line before any error.
func loadNamed[T any](n *yaml.Node, field, dir string, load func(path string) (*T, error)) (*T, error) {
	var path string
	if err := pathIn(dir, &path).Read(n, field); err != nil {
		return nil, err
	}
	loaded, err := load(path)
	if err != nil {
		return nil, yamlfile.Refuse(n, "%v", err)
	}
	return loaded, nil
}

// namedFiles returns the values in a scenario that are paths of other files.
func namedFiles(root *yaml.Node) []*yaml.Node {
	var paths []*yaml.Node
	for _, field := range []string{clusterFileKey, engineFileKey} {
		if n := yamlfile.Child(root, field); n != nil {
			paths = append(paths, n)
		}
	}
	list := yamlfile.Child(root, "steps")
	if list == nil {
		return paths
	}
	for _, item := range list.Content {
		// An item is a group with steps of its own, or a step with its settings.
		paths = append(paths, namedFiles(item)...)
		pairs, _ := yamlfile.Pairs(item, "")
		for _, step := range pairs {
			if n := yamlfile.Child(step.Value, "file"); n != nil {
				paths = append(paths, yamlfile.ItemsOf(n)...)
			} else if strings.EqualFold(step.Key.Value, "apply") && step.Value.Kind == yaml.ScalarNode {
				paths = append(paths, step.Value)
			}
		}
	}
	return paths
}

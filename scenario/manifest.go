package scenario

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// Manifest is a user's own Cluster, less all that a server has added.
type Manifest struct {
	// Definition and Topology are as it has them, and may be empty.
	Definition, Topology string
	Components           []Component
	Cluster              *unstructured.Unstructured
	// Companions are the objects beside it that it may refer to, such as Secrets.
	Companions []*unstructured.Unstructured
	// Notes say what was left out, added or changed.
	Notes []string
}

// Component is what a manifest asks for one component or, if Shards is set, one sharding.
type Component struct {
	Name, Definition, ServiceVersion string
	Replicas, Shards                 int
	// CPU and Memory are its limits. Storage is the size of the volume that Volume names.
	CPU, Memory, Storage resource.Quantity
	Volume, StorageClass string
	TLS                  bool
}

// ManifestReader finds an operator's Cluster among the objects of a file.
type ManifestReader func([]*unstructured.Unstructured) (*Manifest, error)

// LoadManifest reads a file that holds a user's own Cluster.
func LoadManifest(path string, read ManifestReader) (*Manifest, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster file: %w", err)
	}
	manifest, err := parseManifest(data, read)
	if err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	return manifest, nil
}

func parseManifest(data []byte, read ManifestReader) (*Manifest, error) {
	all, err := yamlfile.Documents(data)
	if err != nil {
		return nil, err
	}
	roots := make([]*yaml.Node, len(all))
	for i, doc := range all {
		roots[i] = doc.Content[0]
	}
	return manifestOf(roots, read)
}

// manifestOf reads a manifest from the top nodes of its documents, whose aliases are resolved.
func manifestOf(roots []*yaml.Node, read ManifestReader) (*Manifest, error) {
	nodes := expandLists(roots)
	objects := make([]*unstructured.Unstructured, len(nodes))
	for i, n := range nodes {
		var err error
		if objects[i], err = objectOf(n); err != nil {
			return nil, err
		}
	}
	manifest, err := read(objects)
	return manifest, yamlfile.Locate(nodes, err)
}

// expandLists puts the items of each list in its place, since "kubectl get -o yaml" prints one.
func expandLists(roots []*yaml.Node) (objects []*yaml.Node) {
	for _, root := range roots {
		if items := yamlfile.Child(root, "items"); items != nil && items.Kind == yaml.SequenceNode {
			objects = append(objects, items.Content...)
		} else {
			objects = append(objects, root)
		}
	}
	return objects
}

// objectOf reads a document as its author meant it. Its errors quote no value of a Secret.
func objectOf(n *yaml.Node) (*unstructured.Unstructured, error) {
	if n.Kind != yaml.MappingNode {
		return nil, yamlfile.Refuse(n, "this is not a Kubernetes object; remove any text around the YAML")
	}
	if yamlfile.Child(n, "API Version") != nil {
		return nil, yamlfile.Refuse(n, yamlfile.Described)
	}
	n, err := yamlfile.Conform(n)
	if err != nil {
		return nil, err
	}
	if err := checkExponents(n, false); err != nil {
		return nil, err
	}
	item := &unstructured.Unstructured{}
	text, err := yaml.Marshal(n)
	if err != nil || kubeyaml.UnmarshalStrict(text, &item.Object) != nil {
		return nil, yamlfile.Refuse(n, `this document has a key twice, or one that is not text; is a "---" missing between two objects?`)
	}
	return item, nil
}

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d\d`)

// checkExponents refuses a size such as 1e-99999999, which Kubernetes' parser takes hours to round.
func checkExponents(n *yaml.Node, inResources bool) error {
	if inResources && n.Kind == yaml.ScalarNode && hugeExponent.MatchString(n.Value) {
		return yamlfile.Refuse(n, "%s is not a size such as 500m or 1Gi", yamlfile.Describe(n))
	}
	for i, child := range n.Content {
		isValue := n.Kind == yaml.MappingNode && i%2 == 1
		sizes := isValue && (n.Content[i-1].Value == "limits" || n.Content[i-1].Value == "requests")
		if err := checkExponents(child, sizes || inResources && (isValue || n.Kind == yaml.SequenceNode)); err != nil {
			return err
		}
	}
	return nil
}

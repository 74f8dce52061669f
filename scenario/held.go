package scenario

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// The fields in which a scenario holds its manifest and its engine.
const (
	clusterKey     = "cluster"
	clusterFileKey = "clusterFile"
	engineKey      = "engine"
	engineFileKey  = "engineFile"
)

const maxPath = 4096

// EngineFile is an engine that a file describes. It is not registered, and goes with its scenario.
type EngineFile struct {
	Engine engines.Engine
	// Text is the file's content, without its comments.
	Text string
}

// LoadEngineFile reads an engine file.
func LoadEngineFile(path string) (*EngineFile, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the engine file: %w", err)
	}
	engine, err := engines.Parse(path, data)
	if err != nil {
		return nil, err
	}
	root, err := yamlfile.Document(data)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(bare(root))
	return &EngineFile{engine, string(text)}, err
}

func inlineEngine(n *yaml.Node) (*EngineFile, error) {
	text, err := yaml.Marshal(bare(n))
	if err != nil {
		return nil, err
	}
	engine, err := engines.Parse(engineKey, text)
	return &EngineFile{engine, string(text)}, err
}

// bare copies a node without its comments and anchors, so that it can be written inside another file.
func bare(n *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	switch {
	case yamlfile.IsNull(n):
		copied.Value = "null"
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		copied.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, bare(child))
	}
	return copied
}

// valueOf returns the value of a mapping's field, in any letter case, or nil. It leaves mistakes
// to whoever reads the whole mapping.
func valueOf(n *yaml.Node, field string) *yaml.Node {
	pairs, _ := yamlfile.Pairs(n, "")
	for _, p := range pairs {
		if strings.EqualFold(p.Key.Value, field) {
			return p.Value
		}
	}
	return nil
}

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

// readHeld reads a scenario's manifest and engine file. They come before all other fields, because
// they decide what those may name. It returns the catalog for the other fields.
func readHeld(root *yaml.Node, s *Scenario, c Catalog, dir string) (_ Catalog, err error) {
	if _, err := yamlfile.Pairs(root, "the scenario"); err != nil {
		return c, err
	}
	if s.Manifest, err = readHeldManifest(root, c.ReadManifest, dir); err != nil {
		return c, err
	}
	if s.EngineFile, err = readHeldEngine(root, dir); err != nil {
		return c, err
	}
	at := root
	if named := valueOf(root, engineKey); named != nil && named.Kind == yaml.ScalarNode && !yamlfile.IsNull(named) {
		at, s.Engine = named, strings.ToLower(named.Value)
	}
	var engine engines.Engine
	if c.Bind != nil {
		if engine, err = c.Bind(s); err != nil {
			return c, yamlfile.Refuse(at, "%v", err)
		}
	} else if s.EngineFile != nil {
		engine = s.EngineFile.Engine
	}
	if !s.holdsEngine() {
		return c, nil
	}
	if s.Engine != "" && s.Engine != engine.Name {
		return c, yamlfile.Refuse(at, "the scenario is for %s, and its manifest or engine file for %s", s.Engine, engine.Name)
	}
	info := EngineInfo{Name: engine.Name}
	for _, t := range engine.Topologies {
		topology := TopologyInfo{Name: t.Name}
		for _, component := range t.Components {
			topology.Components = append(topology.Components, component.Name)
		}
		info.Topologies = append(info.Topologies, topology)
	}
	s.Engine, c.Engines = engine.Name, []EngineInfo{info}
	return c, nil
}

// holdsEngine reports whether a manifest or an engine file says what the scenario runs on.
func (s *Scenario) holdsEngine() bool { return s.Manifest != nil || s.EngineFile != nil }

func readHeldManifest(root *yaml.Node, read ManifestReader, dir string) (*Manifest, error) {
	inline, file := valueOf(root, clusterKey), valueOf(root, clusterFileKey)
	switch {
	case inline == nil && file == nil:
		return nil, nil
	case inline != nil && file != nil:
		return nil, yamlfile.Refuse(file, "give %s or %s, not both", clusterKey, clusterFileKey)
	case read == nil:
		return nil, yamlfile.Refuse(root, "a scenario cannot hold a manifest here")
	case file != nil:
		return loadNamed(file, clusterFileKey, dir, func(path string) (*Manifest, error) { return LoadManifest(path, read) })
	case inline.Kind == yaml.ScalarNode:
		// The text is not quoted, as it may be a pasted manifest with a Secret.
		return nil, yamlfile.Refuse(inline, "%s must be a Kubernetes object or a list of them, not text; %s takes a path", clusterKey, clusterFileKey)
	}
	return manifestOf(yamlfile.ItemsOf(inline), read)
}

func readHeldEngine(root *yaml.Node, dir string) (*EngineFile, error) {
	inline, file := valueOf(root, engineKey), valueOf(root, engineFileKey)
	described := inline != nil && inline.Kind == yaml.MappingNode
	switch {
	case described && file != nil:
		return nil, yamlfile.Refuse(file, "describe the engine under %s or in %s, not in both", engineKey, engineFileKey)
	case file != nil:
		return loadNamed(file, engineFileKey, dir, LoadEngineFile)
	case !described:
		return nil, nil
	}
	engine, err := inlineEngine(inline)
	if err != nil {
		return nil, yamlfile.Refuse(inline, "%v", err)
	}
	return engine, nil
}

// engineField is the engine's name, or all that an engine file would say.
func engineField(s *Scenario, c Catalog) yamlfile.Field {
	const help = "The database to test: its name, or the content of an engine file."
	name := yamlfile.Choice(&s.Engine, c.engines)
	if !s.holdsEngine() {
		return yamlfile.Required(engineKey, help, name)
	}
	v := name
	v.Read = func(n *yaml.Node, field string) error {
		if n.Kind == yaml.MappingNode {
			return nil
		}
		return name.Read(n, field)
	}
	v.Write = func() *yaml.Node {
		if s.EngineFile != nil {
			if root, _ := yamlfile.Document([]byte(s.EngineFile.Text)); root != nil {
				return root
			}
		}
		return name.Write()
	}
	return yamlfile.Optional(engineKey, help, v)
}

// heldFields are those that readHeld has already read. Both files are written inline, so that a
// saved scenario needs no other file.
func heldFields(s *Scenario) []yamlfile.Field {
	field := func(name, help string, write func() *yaml.Node, types ...string) yamlfile.Field {
		return yamlfile.Optional(name, help, yamlfile.Value{
			Read:   func(*yaml.Node, string) error { return nil },
			Write:  write,
			Schema: func(yamlfile.Definitions) *yamlfile.Schema { return &yamlfile.Schema{Type: types} },
		})
	}
	never := func() *yaml.Node { return nil }
	manifest := func() *yaml.Node {
		if s.Manifest == nil {
			return nil
		}
		return objectsNode(s.Manifest.WithoutSecrets().objects())
	}
	return []yamlfile.Field{
		field(engineFileKey, "An engine file, relative to this file.", never, "string"),
		field(clusterFileKey, "A file with the Cluster to test, relative to this file.", never, "string"),
		field(clusterKey, "The Cluster to test, or a list of it and the objects that it refers to.", manifest, "object", "array"),
	}
}

// namedFiles returns the values in a scenario that are paths of other files.
func namedFiles(root *yaml.Node) []*yaml.Node {
	var paths []*yaml.Node
	for _, field := range []string{clusterFileKey, engineFileKey} {
		if n := valueOf(root, field); n != nil {
			paths = append(paths, n)
		}
	}
	list := valueOf(root, "steps")
	if list == nil {
		return paths
	}
	for _, item := range list.Content {
		// An item is a group with steps of its own, or a step with its settings.
		paths = append(paths, namedFiles(item)...)
		pairs, _ := yamlfile.Pairs(item, "")
		for _, step := range pairs {
			if n := valueOf(step.Value, "file"); n != nil {
				paths = append(paths, yamlfile.ItemsOf(n)...)
			} else if strings.EqualFold(step.Key.Value, "apply") && step.Value.Kind == yaml.ScalarNode {
				paths = append(paths, step.Value)
			}
		}
	}
	return paths
}

package scenario

import (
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
	if named := yamlfile.Child(root, engineKey); named != nil && named.Kind == yaml.ScalarNode && !yamlfile.IsNull(named) {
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
	inline, file := yamlfile.Child(root, clusterKey), yamlfile.Child(root, clusterFileKey)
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
	inline, file := yamlfile.Child(root, engineKey), yamlfile.Child(root, engineFileKey)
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

package scenario

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// FileName is the scenario in the folder of a share or a finding.
const FileName = "scenario.yaml"

// Load reads the scenario file at path.
func Load(path string, c Catalog) (Scenario, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return Scenario{}, fmt.Errorf("reading the scenario: %w", err)
	}
	return Parse(path, data, c)
}

// LoadSaved is Load for a file that Save wrote, and that may have come from anywhere. It reads no
// other file.
func LoadSaved(path string, c Catalog) (Scenario, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return Scenario{}, fmt.Errorf("reading the scenario: %w", err)
	}
	if root, _ := yamlfile.Document(data); root != nil {
		if paths := namedFiles(root); len(paths) > 0 {
			return Scenario{}, yamlfile.InFile(path, yamlfile.Refuse(paths[0], "a saved scenario may not name another file"))
		}
	}
	return Parse(path, data, c)
}

// Parse reads a scenario file's content. The file's name starts each error and, without its
// folder and extension, is the default Scenario.Name. That name is safe to use as a folder's.
// Paths in the content are relative to the file's folder.
func Parse(name string, data []byte, c Catalog) (Scenario, error) {
	root, err := yamlfile.Document(data)
	if err == nil && root == nil {
		err = errors.New("the file is empty; a scenario needs an engine and steps")
	}
	var s Scenario
	if err == nil {
		c, err = readHeld(root, &s, c, filepath.Dir(name))
	}
	if err == nil {
		err = yamlfile.ReadFields(root, "the scenario", scenarioFields(&s, c, filepath.Dir(name)))
	}
	if err != nil {
		return Scenario{}, yamlfile.InFile(name, err)
	}
	base := strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
	s.Name = cmp.Or(CanonicalName(s.Name), CanonicalName(fmt.Sprintf("%.*s", maxName, base)), "scenario")
	return s, nil
}

// Marshal returns a file that parses back to s, and needs no other file. It leaves out the secrets
// of a manifest: see Manifest.WithoutSecrets.
func Marshal(s Scenario) ([]byte, error) {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(yamlfile.WriteFields(scenarioFields(&s, Catalog{}, ""), 0)), encoder.Close()); err != nil {
		return nil, fmt.Errorf("writing scenario %s: %w", s.Name, err)
	}
	return file.Bytes(), nil
}

// Save writes a scenario file, and makes its folder if need be.
func Save(path string, s Scenario) error {
	data, err := Marshal(s)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// Schema returns the JSON Schema of scenario files, for editors. Parse refuses more: see
// docs/scenarios.md.
func Schema(c Catalog) []byte {
	d := yamlfile.Definitions{}
	// The root is that of a scenario with an engine of its own, whose names the schema cannot know.
	root := d.Object(scenarioFields(&Scenario{EngineFile: &EngineFile{}}, c, ""))
	d[engineKey] = &yamlfile.Schema{Type: []string{"string", "object"}}
	d["topology"], d["component"] = &yamlfile.Schema{Type: []string{"string"}}, &yamlfile.Schema{Type: []string{"string"}}
	byName := fieldSchema(engineKey, &yamlfile.Schema{Type: []string{"string"}})
	byName.PropertyNames = &yamlfile.Schema{Not: &yamlfile.Schema{Pattern: yamlfile.AnyCase(clusterKey, clusterFileKey, engineFileKey)}}
	root.If, root.Then = byName, catalogNames(d, c)
	return d.File("Shakedown scenario", root)
}

// catalogNames requires an engine of the catalog, with the catalog's topologies and components.
func catalogNames(d yamlfile.Definitions, c Catalog) *yamlfile.Schema {
	const stepList = "stepsOfKnownComponents"
	list := &yamlfile.Schema{Ref: "#/definitions/" + stepList}
	item := fieldSchema("steps", list)
	item.PatternProperties[".*"] = fieldSchema("component", yamlfile.OneOf(c.components("", "")))
	d[stepList] = &yamlfile.Schema{Items: item}

	names := fieldSchema("steps", list)
	names.PatternProperties[yamlfile.AnyCase(engineKey)] = yamlfile.OneOf(c.engines())
	names.Not = &yamlfile.Schema{PropertyNames: &yamlfile.Schema{Not: &yamlfile.Schema{Pattern: yamlfile.AnyCase(engineKey)}}}
	for _, engine := range c.engines() {
		names.AllOf = append(names.AllOf, &yamlfile.Schema{
			If:   fieldSchema(engineKey, &yamlfile.Schema{Pattern: yamlfile.AnyCase(engine)}),
			Then: fieldSchema("topology", yamlfile.OneOf(c.topologies(engine))),
		})
	}
	return names
}

// fieldSchema constrains one field of a mapping, in any letter case.
func fieldSchema(field string, value *yamlfile.Schema) *yamlfile.Schema {
	return &yamlfile.Schema{PatternProperties: map[string]*yamlfile.Schema{yamlfile.AnyCase(field): value}}
}

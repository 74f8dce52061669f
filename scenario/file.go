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

// Parse reads a scenario file's content. The file's name starts each error and, without its
// folder and extension, is the default Scenario.Name. That name is safe to use as a folder's.
func Parse(name string, data []byte, c Catalog) (Scenario, error) {
	root, err := yamlfile.Document(data)
	if err == nil && root == nil {
		err = errors.New("the file is empty; a scenario needs an engine and steps")
	}
	var s Scenario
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

// Marshal returns a file that parses back to s.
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
	root := d.Object(scenarioFields(&Scenario{}, c, ""))
	for _, engine := range c.engines() {
		root.AllOf = append(root.AllOf, &yamlfile.Schema{
			If:   &yamlfile.Schema{PatternProperties: map[string]*yamlfile.Schema{yamlfile.AnyCase("engine"): {Pattern: yamlfile.AnyCase(engine)}}},
			Then: &yamlfile.Schema{PatternProperties: map[string]*yamlfile.Schema{yamlfile.AnyCase("topology"): yamlfile.OneOf(c.topologies(engine))}},
		})
	}
	return d.File("Shakedown scenario", root)
}

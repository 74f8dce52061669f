package scenario

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// Every stands for all engines, or for all topologies of an engine.
const Every = "all"

// maxListed bounds each list of a matrix, since their lengths multiply.
const maxListed = 50

// MatrixRow stands for every combination of its lists. An empty list takes the default.
type MatrixRow struct {
	// Line is where the row starts in its file.
	Line                                         int
	Operators                                    []string
	Engines, Topologies, ServiceVersions, Suites []string
	// Scenarios are files or folders. These paths start from the working directory, and not from
	// the matrix file as they do in it.
	Scenarios, ClusterFiles, EngineFiles []string
	Shapes                               []Shape
	TLS                                  bool
}

// LoadMatrix reads a matrix file, whose rows may name the given suites.
func LoadMatrix(path string, c Catalog, suites []string) ([]MatrixRow, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the matrix: %w", err)
	}
	rows, err := parseMatrix(data, c, suites, filepath.Dir(path))
	if err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	return rows, nil
}

func parseMatrix(data []byte, c Catalog, suites []string, dir string) ([]MatrixRow, error) {
	root, err := yamlfile.Document(data)
	if err != nil {
		return nil, err
	}
	if root == nil || len(yamlfile.ItemsOf(root)) == 0 {
		return nil, errors.New(`the file is empty; a matrix needs a row such as "- engine: etcd"`)
	}
	var rows []MatrixRow
	for _, n := range yamlfile.ItemsOf(root) {
		row := MatrixRow{Line: n.Line}
		hasFiles := yamlfile.Child(n, clusterFileKey) != nil || yamlfile.Child(n, engineFileKey) != nil || yamlfile.Child(n, "scenario") != nil
		if err := yamlfile.ReadFields(n, "a row of the matrix", matrixFields(&row, c, suites, dir, hasFiles)); err != nil {
			return nil, err
		}
		if !hasFiles && len(row.Engines) == 0 {
			return nil, yamlfile.Refuse(n, `a row of the matrix lacks the field "engine"; it may give scenario, clusterFile or engineFile instead`)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// matrixFields leaves the engines and topologies of a row with files to whoever reads those files.
func matrixFields(row *MatrixRow, c Catalog, suites []string, dir string, hasFiles bool) []yamlfile.Field {
	nameOf := func(names func() []string) func(*string) yamlfile.Value {
		return func(to *string) yamlfile.Value {
			if hasFiles {
				return yamlfile.Formed(to, yamlfile.ObjectForm)
			}
			return yamlfile.Choice(to, names)
		}
	}
	path := func(to *string) yamlfile.Value { return pathIn(dir, to) }
	topologies := func() []string {
		var names []string
		for _, engine := range row.Engines {
			if engine == Every {
				engine = ""
			}
			names = appendNew(names, c.topologies(engine)...)
		}
		return append(names, Every)
	}
	return []yamlfile.Field{
		yamlfile.Optional("operator", "", oneOrMore(&row.Operators, func(to *string) yamlfile.Value { return yamlfile.Choice(to, engines.Operators) })),
		yamlfile.Optional(engineKey, "", oneOrMore(&row.Engines, nameOf(yamlfile.Fixed(append(c.engines(), Every)...)))),
		yamlfile.Optional("topology", "", oneOrMore(&row.Topologies, nameOf(topologies))),
		yamlfile.Optional("serviceVersion", "", oneOrMore(&row.ServiceVersions, func(to *string) yamlfile.Value { return yamlfile.Formed(to, yamlfile.VersionForm) })),
		yamlfile.Optional("suite", "", oneOrMore(&row.Suites, func(to *string) yamlfile.Value { return yamlfile.Choice(to, yamlfile.Fixed(suites...)) })),
		yamlfile.Optional("scenario", "", oneOrMore(&row.Scenarios, path)),
		yamlfile.Optional(clusterFileKey, "", oneOrMore(&row.ClusterFiles, path)),
		yamlfile.Optional(engineFileKey, "", oneOrMore(&row.EngineFiles, path)),
		yamlfile.Optional("shape", "", oneOrMore(&row.Shapes, func(to *Shape) yamlfile.Value { return yamlfile.Mapping(shapeFields(to)) })),
		tlsField(&row.TLS),
	}
}

// oneOrMore reads a value, or a list of them. It is never written, and has no schema.
func oneOrMore[T comparable](to *[]T, item func(*T) yamlfile.Value) yamlfile.Value {
	return yamlfile.Value{Read: func(n *yaml.Node, name string) error {
		items := yamlfile.ItemsOf(n)
		if len(items) == 0 || len(items) > maxListed {
			return yamlfile.Refuse(n, "%s must list from 1 to %d values, not %d", name, maxListed, len(items))
		}
		for _, n := range items {
			var one T
			if err := item(&one).Read(n, name); err != nil {
				return err
			}
			if !slices.Contains(*to, one) {
				*to = append(*to, one)
			}
		}
		return nil
	}}
}

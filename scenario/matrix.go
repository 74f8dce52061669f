package scenario

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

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
	Engines, Topologies, ServiceVersions, Suites []string
}

// LoadMatrix reads a matrix file, whose rows may name the given suites.
func LoadMatrix(path string, c Catalog, suites []string) ([]MatrixRow, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the matrix: %w", err)
	}
	rows, err := parseMatrix(data, c, suites)
	if err != nil {
		return nil, yamlfile.InFile(path, err)
	}
	return rows, nil
}

func parseMatrix(data []byte, c Catalog, suites []string) ([]MatrixRow, error) {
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
		if err := yamlfile.ReadFields(n, "a row of the matrix", matrixFields(&row, c, suites)); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func matrixFields(row *MatrixRow, c Catalog, suites []string) []yamlfile.Field {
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
		yamlfile.Required("engine", "", oneOrMore(&row.Engines, func(to *string) yamlfile.Value {
			return yamlfile.Choice(to, yamlfile.Fixed(append(c.engines(), Every)...))
		})),
		yamlfile.Optional("topology", "", oneOrMore(&row.Topologies, func(to *string) yamlfile.Value { return yamlfile.Choice(to, topologies) })),
		yamlfile.Optional("serviceVersion", "", oneOrMore(&row.ServiceVersions, func(to *string) yamlfile.Value { return yamlfile.Formed(to, yamlfile.VersionForm) })),
		yamlfile.Optional("suite", "", oneOrMore(&row.Suites, func(to *string) yamlfile.Value { return yamlfile.Choice(to, yamlfile.Fixed(suites...)) })),
	}
}

// oneOrMore reads a value, or a list of them. It is never written, and has no schema.
func oneOrMore(to *[]string, item func(*string) yamlfile.Value) yamlfile.Value {
	return yamlfile.Value{Read: func(n *yaml.Node, name string) error {
		items := yamlfile.ItemsOf(n)
		if len(items) == 0 || len(items) > maxListed {
			return yamlfile.Refuse(n, "%s must list from 1 to %d values, not %d", name, maxListed, len(items))
		}
		for _, n := range items {
			var one string
			if err := item(&one).Read(n, name); err != nil {
				return err
			}
			*to = appendNew(*to, one)
		}
		return nil
	}}
}

package scenario

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/history"
)

// KnownFailures is a list of steps that are expected to fail. The zero value is an empty list.
type KnownFailures struct {
	entries []knownEntry
	catalog Catalog
}

// knownEntry matches a step. An empty name matches any.
type knownEntry struct {
	step, engine, topology, suite, scenario string
	known                                   history.Known
}

// LoadKnown reads a file of known failures.
func LoadKnown(path string, c Catalog) (KnownFailures, error) {
	data, err := readLimited(path)
	if err != nil {
		return KnownFailures{}, fmt.Errorf("reading the known failures: %w", err)
	}
	entries, err := parseKnown(data, c)
	if err != nil {
		return KnownFailures{}, inFile(path, err)
	}
	return KnownFailures{entries, c}, nil
}

func parseKnown(data []byte, c Catalog) ([]knownEntry, error) {
	root, err := document(data)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.SequenceNode {
		return nil, refuse(root, "known failures must be a list, each starting with a dash, not %s", describe(root))
	}
	entries := make([]knownEntry, len(root.Content))
	for i, n := range root.Content {
		e := &entries[i]
		fields := append(knownFields(&e.known),
			required("step", "", choice(&e.step, c.steps)),
			optional("engine", "", choice(&e.engine, c.engines)),
			optional("topology", "", choice(&e.topology, func() []string { return c.topologies(e.engine) })),
			optional("suite", "", formed(&e.suite, objectForm)),
			optional("scenario", "", text(&e.scenario, maxName)),
		)
		if err := readFields(n, "a known failure", fields); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Apply marks each step of s with the first entry that matches it, unless it is marked already.
func (k KnownFailures) Apply(suite string, s *Scenario) {
	topology := s.Topology
	if all := k.catalog.topologies(s.Engine); topology == "" && len(all) > 0 {
		topology = all[0]
	}
	matches := func(want, have string) bool { return want == "" || CanonicalName(want) == CanonicalName(have) }
	// A suite's list of steps may be shared between engines.
	s.Steps = slices.Clone(s.Steps)
	for _, e := range k.entries {
		if !matches(e.engine, s.Engine) || !matches(e.topology, topology) || !matches(e.suite, suite) || !matches(e.scenario, s.Name) {
			continue
		}
		for i := range s.Steps {
			if step := &s.Steps[i]; step.Name == e.step && step.Known == nil {
				step.Known = &e.known
			}
		}
	}
}

package scenario

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// KnownFailures is a list of failures that are expected. The zero value is an empty list.
type KnownFailures struct {
	// Warnings describe the entries, and the names in them, that can match nothing.
	Warnings []string
	entries  []knownEntry
	catalog  Catalog
}

// knownEntry is a known failure with the scenarios that it is for. An empty name matches any.
type knownEntry struct {
	engine, topology, suite, scenario string
	known                             history.Known
}

// LoadKnown reads a file of known failures. suites lists all that an entry may name, as SUITE and
// as SUITE/SCENARIO.
func LoadKnown(path string, c Catalog, suites []string) (KnownFailures, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return KnownFailures{}, fmt.Errorf("reading the known failures: %w", err)
	}
	return ParseKnown(path, data, c, suites)
}

// ParseKnown reads the content of a file of known failures. The file's name starts each message.
func ParseKnown(name string, data []byte, c Catalog, suites []string) (KnownFailures, error) {
	k := KnownFailures{catalog: c}
	root, err := yamlfile.Document(data)
	if err == nil && root != nil {
		err = eachKnown(root, func(n *yaml.Node) error {
			var d doubts
			entry, err := readEntry(n, c, suites, &d)
			for _, warning := range d.warnings {
				k.Warnings = append(k.Warnings, yamlfile.InFile(name, warning).Error())
			}
			if d.hopeless {
				k.Warnings = append(k.Warnings, yamlfile.InFile(name, yamlfile.Refuse(n, "this known failure can match nothing, and is left out")).Error())
			} else {
				k.entries = append(k.entries, entry)
			}
			return err
		})
	}
	if err != nil {
		return KnownFailures{}, yamlfile.InFile(name, err)
	}
	return k, nil
}

func eachKnown(list *yaml.Node, read func(*yaml.Node) error) error {
	if list.Kind != yaml.SequenceNode {
		return yamlfile.Refuse(list, "known failures must be a list, each starting with a dash, not %s", yamlfile.Describe(list))
	}
	for _, n := range list.Content {
		if err := read(n); err != nil {
			return err
		}
	}
	return nil
}

func readEntry(n *yaml.Node, c Catalog, suites []string, d *doubts) (e knownEntry, err error) {
	var suiteNames []string
	for _, selector := range suites {
		suite, _, _ := strings.Cut(selector, "/")
		suiteNames = appendNew(suiteNames, suite)
	}
	if err := readKnown(n, &e.known, append(entryFields(&e.known, c, d),
		yamlfile.Optional("engine", "", d.fatal(yamlfile.Choice(&e.engine, c.engines))),
		yamlfile.Optional("topology", "", d.fatal(yamlfile.Choice(&e.topology, func() []string { return c.topologies(e.engine) }))),
		yamlfile.Optional("suite", "", d.fatal(yamlfile.Choice(&e.suite, yamlfile.Fixed(suiteNames...)))),
		yamlfile.Optional("scenario", "", yamlfile.Text(&e.scenario, maxName)),
	)); err != nil {
		return e, err
	}
	// A suite that lists no scenarios takes their names from the user's files, or has none.
	named := slices.ContainsFunc(suites, func(selector string) bool { return strings.HasPrefix(selector, e.suite+"/") })
	if named && e.scenario != "" && !slices.Contains(suites, e.suite+"/"+CanonicalName(e.scenario)) {
		d.giveUp(yamlfile.Refuse(n, "suite %s has no scenario %q", e.suite, e.scenario))
	}
	if slices.Equal(e.known.Checks, []string{string(checks.Inconclusive)}) {
		d.giveUp(yamlfile.Refuse(n, "a step that is only %s is never a known failure", checks.Inconclusive))
	}
	return e, nil
}

// readKnown reads an entry of a list into k, and refuses one that would excuse every failure.
func readKnown(n *yaml.Node, k *history.Known, fields []yamlfile.Field) error {
	if err := yamlfile.ReadFields(n, "a known failure", fields); err != nil {
		return err
	}
	given, _ := yamlfile.Pairs(n, "")
	narrows := func(p yamlfile.Pair) bool {
		return yamlfile.IndexFold([]string{"step", "checks"}, p.Key.Value) >= 0 && (p.Value.Kind == yaml.ScalarNode || len(p.Value.Content) > 0)
	}
	if k.Message == "" && !slices.ContainsFunc(given, narrows) {
		return yamlfile.Refuse(n, `a known failure needs "step", "checks" or "message", or it would excuse every failure`)
	}
	return nil
}

// For returns the entries that are for a scenario of a suite. Their charts and operator versions
// are matched later, by Fitting, once the Kubernetes cluster has been seen.
func (k KnownFailures) For(suite string, s Scenario) []history.Known {
	topology := s.Topology
	if all := k.catalog.topologies(s.Engine); topology == "" && len(all) > 0 {
		topology = all[0]
	}
	matches := func(want, have string) bool { return want == "" || CanonicalName(want) == CanonicalName(have) }
	var found []history.Known
	for _, e := range k.entries {
		if matches(e.engine, s.Engine) && matches(e.topology, topology) && matches(e.suite, suite) && matches(e.scenario, s.Name) {
			found = append(found, e.known)
		}
	}
	return found
}

// doubts collects the unknown names in an entry. A list serves many runs and releases, so such a
// name is a warning there. With nil doubts, as in a scenario file, it is a mistake.
type doubts struct {
	warnings []error
	// hopeless is set if the entry can match nothing.
	hopeless bool
}

func (d *doubts) giveUp(why error) { d.warnings, d.hopeless = append(d.warnings, why), true }

// tolerates reports whether a choice's error is only an unknown name, and notes it if so.
func (d *doubts) tolerates(n *yaml.Node, err error) bool {
	if d == nil || n.Kind != yaml.ScalarNode || yamlfile.IsNull(n) {
		return false
	}
	d.warnings = append(d.warnings, err)
	return true
}

// fatal wraps a choice in which an unknown name leaves the entry with nothing to match.
func (d *doubts) fatal(v yamlfile.Value) yamlfile.Value {
	read := v.Read
	v.Read = func(n *yaml.Node, name string) error {
		err := read(n, name)
		if err != nil && d.tolerates(n, err) {
			d.hopeless = true
			return nil
		}
		return err
	}
	return v
}

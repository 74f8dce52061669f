package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/suites"
)

// entry is one item of a list. Its fields are its JSON, and rows gives its lines of text.
type entry interface{ rows() [][]string }

// listing is one table of the list command.
type listing struct {
	name    string
	entries func() ([]entry, error)
}

var listings = []listing{
	{"engines", engineEntries}, {"suites", suiteEntries},
	{"steps", func() ([]entry, error) { return stepEntries(false), nil }},
	{"faults", func() ([]entry, error) { return stepEntries(true), nil }},
	{"defects", defectEntries}, {"checks", checkEntries},
}

var listFormats = []string{"text", "json"}

func listCommand() *cobra.Command {
	var names []string
	for _, l := range listings {
		names = append(names, l.name)
	}
	var format string
	var s selection
	cmd := &cobra.Command{
		Use:       "list [" + strings.Join(names, "|") + "]",
		Short:     "Show the engines, suites, steps, faults, defects and checks",
		ValidArgs: names,
		Args:      cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(listFormats, strings.ToLower(format)) {
				return safetext.Unknown("format", format, listFormats)
			}
			chosen := listings
			if len(args) == 1 {
				i := slices.Index(names, strings.ToLower(args[0]))
				if i < 0 {
					return safetext.Unknown("list", args[0], names)
				}
				chosen = listings[i : i+1]
			}
			if len(s.suites)+len(s.engines)+len(s.topologies) > 0 {
				if len(s.suites) == 0 || chosen[0].name != "steps" {
					return errors.New(`--suite, --engine and --topology are for the steps of a suite, as in "list steps --suite faults --engine etcd"`)
				}
				found, err := scenarioEntries(&s)
				if err != nil {
					return err
				}
				chosen = []listing{{"scenarios", func() ([]entry, error) { return found, nil }}}
			}
			return broken(printLists(cmd.OutOrStdout(), chosen, strings.EqualFold(format, "json")))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&format, "format", "text", "text or json")
	flags.StringSliceVar(&s.suites, "suite", nil, "show the steps of these suites, in the order in which they run")
	flags.StringSliceVar(&s.engines, "engine", nil, "with --suite, only for these engines (default all)")
	flags.StringSliceVar(&s.topologies, "topology", nil, "with --suite, for these topologies, or all (default: each engine's first)")
	return cmd
}

func printLists(out io.Writer, chosen []listing, asJSON bool) error {
	lists := map[string][]entry{}
	for _, l := range chosen {
		entries, err := l.entries()
		if err != nil {
			return err
		}
		lists[l.name] = entries
	}
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(lists)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, l := range chosen {
		_, _ = fmt.Fprintf(table, "%s:\n", l.name)
		for _, row := range rowsOf(lists[l.name]) {
			_, _ = fmt.Fprintf(table, "  %s\n", strings.Join(row, "\t"))
		}
	}
	return table.Flush()
}

func rowsOf(entries []entry) [][]string {
	var rows [][]string
	for _, e := range entries {
		rows = append(rows, e.rows()...)
	}
	return rows
}

type engineEntry struct {
	Name       string          `json:"name"`
	Topologies []topologyEntry `json:"topologies"`
}

type topologyEntry struct {
	Name       string   `json:"name"`
	Components []string `json:"components"`
}

func (e engineEntry) rows() (rows [][]string) {
	for _, topology := range e.Topologies {
		rows = append(rows, []string{e.Name, "topology " + topology.Name, "components " + strings.Join(topology.Components, ", ")})
	}
	return rows
}

func engineEntries() (entries []entry, _ error) {
	for _, engine := range steps.Catalog().Engines {
		e := engineEntry{Name: engine.Name}
		for _, topology := range engine.Topologies {
			e.Topologies = append(e.Topologies, topologyEntry{topology.Name, topology.Components})
		}
		entries = append(entries, e)
	}
	return entries, nil
}

type suiteEntry struct {
	Name      string          `json:"name"`
	Summary   string          `json:"summary"`
	Scenarios []namedScenario `json:"scenarios"`
}

type namedScenario struct {
	Name    string   `json:"name"`
	Engines []string `json:"engines"`
}

func (e suiteEntry) rows() [][]string {
	rows := [][]string{{e.Name, e.Summary}}
	for _, one := range e.Scenarios {
		rows = append(rows, []string{e.Name + "/" + one.Name, "For " + strings.Join(one.Engines, ", ")})
	}
	return rows
}

func suiteEntries() (entries []entry, _ error) {
	for _, suite := range suites.All() {
		e := suiteEntry{suite.Name, suite.Summary, []namedScenario{}}
		for _, engine := range engines.All() {
			scenarios, err := suite.Scenarios(engine, nil)
			if err != nil {
				return nil, err
			}
			for _, one := range scenarios {
				if i := slices.IndexFunc(e.Scenarios, func(s namedScenario) bool { return s.Name == one.Name }); i >= 0 {
					e.Scenarios[i].Engines = append(e.Scenarios[i].Engines, one.Engine)
				} else if one.Name != "" {
					e.Scenarios = append(e.Scenarios, namedScenario{one.Name, []string{one.Engine}})
				}
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

type stepEntry struct {
	Name    string   `json:"name"`
	Summary string   `json:"summary"`
	Params  []string `json:"params"`
}

func (e stepEntry) rows() [][]string {
	if len(e.Params) > 0 {
		e.Summary += " (" + strings.Join(e.Params, ", ") + ")"
	}
	return [][]string{{e.Name, e.Summary}}
}

func stepEntries(faults bool) (entries []entry) {
	for _, step := range steps.Catalog().Steps {
		if slices.Contains(steps.Faults(), step.Name) == faults {
			entries = append(entries, stepEntry{step.Name, step.Summary, append([]string{}, step.Params...)})
		}
	}
	return entries
}

type defectEntry struct {
	Name    string `json:"name"`
	Step    string `json:"step"`
	Summary string `json:"summary"`
}

func (e defectEntry) rows() [][]string { return [][]string{{e.Name, "fails " + e.Step, e.Summary}} }

func defectEntries() (entries []entry, _ error) {
	for _, defect := range lab.Defects() {
		entries = append(entries, defectEntry{defect.Name, defect.Step, defect.Summary})
	}
	return entries, nil
}

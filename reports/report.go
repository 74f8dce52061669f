// Package reports shows the result of a run: as the matrix, JSON, JUnit and a web page.
//
// Everything it writes is a pure function of the run's folder, so judging again gives the
// same files.
package reports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
)

const reportName = "report.json"

// Report is the content of report.json. docs/reports.md describes its fields.
type Report struct {
	Version int    `json:"version"`
	Seed    int64  `json:"seed"`
	Source  string `json:"source"`
	// Operator is as in the Manifest.
	Operator        string `json:"operator,omitempty"`
	OperatorVersion string `json:"operatorVersion"`
	// PreviousVersion is the operator's before an upgrade.
	PreviousVersion string    `json:"previousVersion,omitempty"`
	Harness         string    `json:"harness,omitempty"`
	Started         time.Time `json:"started,omitzero"`
	Defect          string    `json:"defect,omitempty"`
	Charts          []Chart   `json:"charts,omitempty"`
	StandIns        []StandIn `json:"standIns,omitempty"`
	Problem         string    `json:"problem,omitempty"`
	Runs            []Run     `json:"runs"`

	// dir is the run's folder, where the timelines' histories are.
	dir string
}

// Run is the result of one share.
type Run struct {
	// ID is unique in a report, and the same in every report of the same matrix.
	ID string `json:"id"`
	// Operator is empty for KubeBlocks.
	Operator string `json:"operator,omitempty"`
	Engine   string `json:"engine"`
	Topology string `json:"topology"`
	Suite    string `json:"suite"`
	Scenario string `json:"scenario,omitempty"`
	// Description is the scenario's own, with the links that it gives.
	Description    string `json:"description,omitempty"`
	Title          string `json:"title,omitempty"`
	TestType       int    `json:"testType,omitempty"`
	ServiceVersion string `json:"serviceVersion,omitempty"`
	Replicas       int    `json:"replicas,omitempty"`
	// Unverified is set if nothing was written to the database or read from it.
	Unverified bool `json:"unverified,omitempty"`
	// Notes say how what was tested differs from what a reader may assume.
	Notes []string `json:"notes,omitempty"`
	// History is relative to the run's folder, and empty if the share left none.
	History string   `json:"history,omitempty"`
	Command []string `json:"command,omitempty"`
	Steps   []Step   `json:"steps"`
}

// Step is a row of the matrix.
type Step struct {
	// ID is the name, with a number from the second step of that name in a run.
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	Operation   string        `json:"operation"`
	Params      Params        `json:"params"`
	Description string        `json:"description"`
	Status      checks.Status `json:"status"`
	Reason      string        `json:"reason"`
	Proof       string        `json:"proof"`
	// Undecided is set on a failed row that says nothing about the database or the operator.
	Undecided  bool `json:"undecided,omitempty"`
	Unprepared bool `json:"unprepared,omitempty"`
	// KnownFailure is the link of a step that is expected to fail. Fixed is set if it passed,
	// unless the failure is Intermittent.
	KnownFailure string `json:"knownFailure,omitempty"`
	Intermittent bool   `json:"intermittent,omitempty"`
	Fixed        bool   `json:"fixed,omitempty"`

	Started         time.Time `json:"started,omitzero"`
	Seconds         float64   `json:"seconds"`
	HarnessSeconds  float64   `json:"harnessSeconds"`
	OutageSeconds   float64   `json:"outageSeconds"`
	PrimaryMoved    bool      `json:"primaryMoved"`
	ElectionSeconds float64   `json:"electionSeconds"`
	LabelSeconds    float64   `json:"labelSeconds"`
	ServiceSeconds  float64   `json:"serviceSeconds"`
	Latency         Latency   `json:"latency"`
	Writes          Writes    `json:"writes"`
	Findings        []Finding `json:"findings"`
	// Checked lists the evidence that the step was judged on, with the checks that were in force.
	Checked []checks.Checked `json:"checked,omitempty"`
	// Changes is how an upgrade changed the cluster's objects.
	Changes []history.Change `json:"changes,omitempty"`
	// Evidence is the folder of saved objects and logs, relative to the run's.
	Evidence string `json:"evidence,omitempty"`
}

// isSpec reports whether the row is a Ginkgo spec. Its time includes that of the steps that it ran.
func (s Step) isSpec() bool { return s.Operation == history.SpecOperation }

// Latency describes a step's acknowledged writes.
type Latency struct {
	P50Seconds float64 `json:"p50Seconds"`
	P99Seconds float64 `json:"p99Seconds"`
	MaxSeconds float64 `json:"maxSeconds"`
}

// Writes counts a step's writes by outcome, and the writes that it lost.
type Writes struct {
	Acked   int `json:"acked"`
	Failed  int `json:"failed"`
	Unknown int `json:"unknown"`
	Lost    int `json:"lost"`
}

// Finding is one thing that a check found.
type Finding struct {
	Check    checks.Check    `json:"check"`
	Severity checks.Severity `json:"severity"`
	Message  string          `json:"message"`
	At       time.Time       `json:"at,omitzero"`
	// KnownFailure is the link of the known failure that explains it, if one does.
	KnownFailure string `json:"knownFailure,omitempty"`
	// Cause is the line that explains it best.
	Cause *checks.Cause `json:"cause,omitempty"`
}

func (f Finding) judged() checks.Finding {
	return checks.Finding{Check: f.Check, Message: f.Message, Cause: f.Cause}
}

// Headline returns the start of the message, in at most 120 characters.
func (f Finding) Headline() string { return f.judged().Headline() }

// Details returns the rest of the message as a list.
func (f Finding) Details() []string { return f.judged().Details() }

// String gives the finding as a row's reason quotes it.
func (f Finding) String() string { return f.judged().String() }

// MarshalJSON adds the headline and the details to the fields.
func (f Finding) MarshalJSON() ([]byte, error) {
	type fields Finding
	return indented(struct {
		fields
		Headline string   `json:"headline,omitempty"`
		Details  []string `json:"details,omitempty"`
	}{fields(f), f.Headline(), f.Details()})
}

// Params is a JSON object that keeps its order, which is the matrix's.
type Params []history.Param

// MarshalJSON implements json.Marshaler.
func (p Params) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(p))
	for i, param := range p {
		// Every string can be encoded.
		key, _ := json.Marshal(param.Key)
		value, _ := json.Marshal(param.Value)
		members[i] = fmt.Appendf(nil, "%s:%s", key, value)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Params) UnmarshalJSON(data []byte) error {
	*p = nil
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open == nil {
		return err
	} else if open != json.Delim('{') {
		return errors.New("params is not an object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		param := history.Param{Key: fmt.Sprint(key)}
		if err := decoder.Decode(&param.Value); err != nil {
			return err
		}
		*p = append(*p, param)
	}
	return nil
}

// Read loads a report.json, or the one in a run's folder, without judging anything.
func Read(path string) (*Report, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		path = filepath.Join(path, reportName)
	}
	r := &Report{dir: filepath.Dir(path)}
	if err := readVersioned(path, r); err != nil {
		return nil, err
	}
	if len(r.Runs) == 0 {
		return nil, fmt.Errorf("%s is damaged: it has no runs", path)
	}
	for _, run := range r.Runs {
		for _, step := range run.Steps {
			if !slices.Contains([]checks.Status{checks.Passed, checks.Failed, checks.Skipped}, step.Status) {
				return nil, fmt.Errorf("%s is damaged: step %q has the status %q", path, step.Name, step.Status)
			}
		}
	}
	r.identify()
	return r, nil
}

// identify gives every run and step its ID. A version is part of a run's only where it has to
// be, so that runs before and after an upgrade can be compared.
func (r *Report) identify() {
	plain := func(run Run) string {
		names := []string{run.Operator, run.Engine, run.Topology, run.Suite, run.Scenario}
		return cmp.Or(strings.Join(slices.DeleteFunc(names, func(s string) bool { return s == "" }), "/"), harnessStep)
	}
	runs := numbering{}
	for i := range r.Runs {
		run := &r.Runs[i]
		id := plain(*run)
		if run.ServiceVersion != "" && slices.ContainsFunc(r.Runs, func(other Run) bool {
			return plain(other) == id && other.ServiceVersion != run.ServiceVersion
		}) {
			id += "@" + run.ServiceVersion
		}
		run.ID = runs.next(id)
		steps := numbering{}
		for j := range run.Steps {
			run.Steps[j].ID = steps.next(run.Steps[j].Name)
		}
	}
}

type numbering map[string]int

func (n numbering) next(name string) string {
	if n[name]++; n[name] > 1 {
		return fmt.Sprintf("%s (%d)", name, n[name])
	}
	return name
}

// Write puts the report's files in dir.
func (r *Report) Write(dir string) error {
	files := []struct {
		name    string
		content func() ([]byte, error)
	}{
		{reportName, func() ([]byte, error) { return indented(r) }},
		{"junit.xml", r.junit},
		{"matrix.txt", func() ([]byte, error) { return []byte(r.matrix(false)), nil }},
		{"report.html", r.html},
	}
	var failures []error
	for _, file := range files {
		data, err := file.content()
		if err == nil {
			err = replaceFile(filepath.Join(dir, file.name), data)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("writing %s: %w", file.name, err))
		}
	}
	return errors.Join(failures...)
}

// ExitCode is 1 if a step failed, else 3 if a verdict could not be reached, else 0.
func (r *Report) ExitCode() int {
	code := 0
	for _, run := range r.Runs {
		for _, step := range run.Steps {
			if step.Status != checks.Failed {
				continue
			}
			if !step.Undecided {
				return 1
			}
			code = 3
		}
	}
	return code
}

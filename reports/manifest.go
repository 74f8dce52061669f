package reports

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const manifestName = "run.json"

// Manifest describes a run and lists its shares. It is written before they start, so that a
// share that leaves nothing behind is still missed.
type Manifest struct {
	Version int    `json:"version"`
	Seed    int64  `json:"seed"`
	Source  string `json:"source"`
	// Operator is as --operator names it, and empty for KubeBlocks alone.
	// A run with several lists them and their versions, with ", " between.
	Operator        string `json:"operator,omitempty"`
	OperatorVersion string `json:"operatorVersion"`
	// PreviousVersion is the operator's before an upgrade.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// Harness is Shakedown's own version.
	Harness string    `json:"harness,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Defect  string    `json:"defect,omitempty"`
	Charts  []Chart   `json:"charts,omitempty"`
	// StandIns are the images that the lab supplied in place of published ones.
	StandIns []StandIn `json:"standIns,omitempty"`
	Shares   []Share   `json:"shares"`
	// Problem says why the harness or its cluster broke outside any step.
	Problem string `json:"problem,omitempty"`
}

// Chart is a Helm chart that the run installed.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest,omitempty"`
}

// StandIn is an image that the lab built from packages, and ran under a published image's name.
type StandIn struct {
	Image string `json:"image"`
	// Holds says what is in it, and Untested what of the published image a run with it leaves out.
	Holds    string `json:"holds"`
	Untested string `json:"untested"`
}

// Share is one suite or scenario on one engine and topology.
type Share struct {
	// Dir holds its history and evidence. It is relative to the run's folder.
	Dir string `json:"dir"`
	// Operator is empty for KubeBlocks.
	Operator string `json:"operator,omitempty"`
	Engine   string `json:"engine"`
	Topology string `json:"topology"`
	Suite    string `json:"suite"`
	Scenario string `json:"scenario,omitempty"`
	// Command repeats this share.
	Command []string `json:"command,omitempty"`
	// FromSaved is set if Command reads the scenario that is saved in Dir. It then has to be run
	// in the run's folder.
	FromSaved bool `json:"fromSaved,omitempty"`
	// Problem says why it broke outside any step, as when its process crashed.
	Problem string `json:"problem,omitempty"`
}

// RepeatCommand returns Command with the present path of the saved scenario. A merge changes that path.
func (s Share) RepeatCommand() []string {
	command := slices.Clone(s.Command)
	if i := slices.Index(command, "--scenario") + 1; s.FromSaved && i > 0 && i < len(command) {
		command[i] = path.Join(filepath.ToSlash(s.Dir), path.Base(command[i]))
	}
	return command
}

// WriteManifest replaces the manifest in the run's folder, which it makes if need be.
func WriteManifest(dir string, m Manifest) error {
	m.Version, m.Shares = formatVersion, slices.Clone(m.Shares)
	for i, share := range m.Shares {
		m.Shares[i].Command = share.RepeatCommand()
	}
	data, err := indented(m)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, manifestName), data)
}

// ReadManifest reads the manifest in a run's folder.
func ReadManifest(dir string) (Manifest, error) {
	var m Manifest
	file := filepath.Join(dir, manifestName)
	if err := readVersioned(file, &m); err != nil {
		return Manifest{}, err
	}
	for _, share := range m.Shares {
		if !filepath.IsLocal(share.Dir) {
			return Manifest{}, fmt.Errorf("%s is damaged: the share %q is not inside the run's folder", file, share.Dir)
		}
	}
	return m, nil
}

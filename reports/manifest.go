package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// formatVersion is what this release writes in run.json and report.json. It reads every
// version up to this one.
const formatVersion = 1

const manifestName = "run.json"

// Manifest describes a run and lists its shares. It is written before they start, so that a
// share that leaves nothing behind is still missed.
type Manifest struct {
	Version         int    `json:"version"`
	Seed            int64  `json:"seed"`
	Source          string `json:"source"`
	OperatorVersion string `json:"operatorVersion"`
	// PreviousVersion is the operator's before an upgrade.
	PreviousVersion string `json:"previousVersion,omitempty"`
	// Harness is Shakedown's own version.
	Harness string    `json:"harness,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Defect  string    `json:"defect,omitempty"`
	Charts  []Chart   `json:"charts,omitempty"`
	Shares  []Share   `json:"shares"`
	// Problem says why the harness or its cluster broke outside any step.
	Problem string `json:"problem,omitempty"`
}

// Chart is a Helm chart that the run installed.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest,omitempty"`
}

// Share is one suite or scenario on one engine and topology.
type Share struct {
	// Dir holds its history and evidence. It is relative to the run's folder.
	Dir      string `json:"dir"`
	Engine   string `json:"engine"`
	Topology string `json:"topology"`
	Suite    string `json:"suite"`
	Scenario string `json:"scenario,omitempty"`
	// Command repeats this share.
	Command []string `json:"command,omitempty"`
	// Problem says why it broke outside any step, as when its process crashed.
	Problem string `json:"problem,omitempty"`
}

// WriteManifest replaces the manifest in the run's folder, which it makes if need be.
func WriteManifest(dir string, m Manifest) error {
	m.Version = formatVersion
	data, err := indented(m)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, manifestName), data)
}

// ReadManifest reads the manifest in a run's folder.
func ReadManifest(dir string) (Manifest, error) {
	var m Manifest
	path := filepath.Join(dir, manifestName)
	if err := readVersioned(path, &m); err != nil {
		return Manifest{}, err
	}
	for _, share := range m.Shares {
		if !filepath.IsLocal(share.Dir) {
			return Manifest{}, fmt.Errorf("%s is damaged: the share %q is not inside the run's folder", path, share.Dir)
		}
	}
	return m, nil
}

// readVersioned looks at the version first, since a newer file need not fit our types.
func readVersioned(path string, into any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is not a run's folder: %w", filepath.Dir(path), err)
	} else if err != nil {
		return err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var head struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", path, err)
	case head.Version < 1:
		return fmt.Errorf("%s is damaged: it has no version", path)
	case head.Version > formatVersion:
		return fmt.Errorf("%s has version %d, and this release reads up to version %d: use a newer Shakedown", path, head.Version, formatVersion)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func indented(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return data.Bytes(), err
}

// replaceFile leaves either the old content or the new, whenever the process dies.
func replaceFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// formatVersion is what this release writes in run.json and report.json. It reads every
// version up to this one.
const formatVersion = 1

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
	return atomicwriter.WriteFile(path, data, 0o644)
}

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// makeRunFolder never lets one run write over another.
func makeRunFolder(dir string) (string, error) {
	if dir == "" {
		if err := os.MkdirAll("out", 0o755); err != nil {
			return "", err
		}
		dir, err := os.MkdirTemp("out", time.Now().UTC().Format("20060102-150405-"))
		if err != nil {
			return "", err
		}
		return dir, os.Chmod(dir, 0o755)
	}
	if err := checkRunFolder(dir); err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

// checkRunFolder refuses a folder that holds a run, and a path that cannot be a folder.
func checkRunFolder(dir string) error {
	if dir == "" {
		return nil
	}
	switch _, err := os.Stat(filepath.Join(dir, "run.json")); {
	case err == nil:
		return fmt.Errorf("%s already holds a run; choose another folder, or remove it", dir)
	case !os.IsNotExist(err):
		return err
	}
	return nil
}

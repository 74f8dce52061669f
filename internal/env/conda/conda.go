// Package conda installs packages from conda-forge, with micromamba.
package conda

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/command"
)

// Install installs packages in the folder prefix under dir. The arguments are the packages, as
// NAME=VERSION, and any more options for micromamba.
func Install(ctx context.Context, dir, prefix string, args ...string) error {
	downloads := filepath.Join(dir, "mamba")
	options := []string{"create", "--yes", "--quiet", "--root-prefix", downloads, "--prefix", filepath.Join(dir, prefix), "--override-channels", "--channel", "conda-forge"}
	install := exec.CommandContext(ctx, "micromamba", append(options, args...)...)
	install.Dir = dir
	return errors.Join(command.Run(install), os.RemoveAll(downloads))
}

// Set is some packages of one version, which are installed once for both tests and images. The
// values of the lab's chart name the version too.
type Set struct {
	Name, Version string
	Packages      []string
}

// Entry is the set's place in the cache.
func (s Set) Entry() cache.Entry {
	return cache.Entry{Name: s.Name + "-packages", Inputs: append([]string{s.Version}, s.Packages...)}
}

// Build returns the folder that holds the set's bin and lib.
func (s Set) Build(ctx context.Context) (string, error) {
	var pinned []string
	for _, name := range s.Packages {
		pinned = append(pinned, name+"="+s.Version)
	}
	dir, err := s.Entry().Build(ctx, func(dir string) error { return Install(ctx, dir, "env", pinned...) })
	return filepath.Join(dir, "env"), err
}

// Package gotool builds other projects' programs from pinned Go modules.
//
// Each set of programs has a small module of its own in modules/, so that its dependencies
// stay apart from ours. They are kept as NAME.mod and NAME.sum because neither go:embed nor a
// module's zip takes a folder that holds a go.mod.
package gotool

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/command"
)

//go:embed modules
var modules embed.FS

// Module is a pinned set of programs.
type Module struct {
	name     string
	mod, sum []byte
	// own is nil unless the module has source files of ours.
	own fs.FS
}

// Open returns the module with the given name, such as "etcd".
func Open(name string) (Module, error) {
	mod, err := modules.ReadFile("modules/" + name + ".mod")
	if err != nil {
		return Module{}, fmt.Errorf("no pinned module %s: %w", name, err)
	}
	sum, err := modules.ReadFile("modules/" + name + ".sum")
	return Module{name: name, mod: mod, sum: sum}, err
}

// With returns the module with source files of our own, which become its folder src.
func (m Module) With(own fs.FS) Module {
	m.own = own
	return m
}

// Entry is the module's place in the cache.
func (m Module) Entry() cache.Entry {
	inputs := []string{string(m.mod), string(m.sum)}
	if m.own != nil {
		// Files that cannot be read fail the build.
		digest, _ := cache.Digest(m.own)
		inputs = append(inputs, digest)
	}
	return cache.Entry{Name: m.name, Inputs: inputs}
}

// Build returns a folder that holds the module's programs, linked statically. Each is named
// after its package, so etcd itself is "server".
func (m Module) Build(ctx context.Context) (string, error) {
	return m.Entry().Build(ctx, func(dir string) error {
		if err := m.write(dir); err != nil {
			return err
		}
		// The linker drops the debugging data, so the compiler need not make it.
		return command.Run(goIn(ctx, dir, "build", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", "./", "tool"))
	})
}

// Source returns the folder, in Go's module cache, of a module that this one requires.
func (m Module) Source(ctx context.Context, path string) (string, error) {
	dir, err := cache.Entry{Name: m.name + "-module", Inputs: m.Entry().Inputs}.Build(ctx, m.write)
	if err != nil {
		return "", err
	}
	if err := command.Run(goIn(ctx, dir, "mod", "download", path)); err != nil {
		return "", err
	}
	return command.Output(goIn(ctx, dir, "list", "-m", "-f", "{{.Dir}}", path))
}

func (m Module) write(dir string) error {
	if m.own != nil {
		if err := os.CopyFS(filepath.Join(dir, "src"), m.own); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), m.mod, 0o644),
		os.WriteFile(filepath.Join(dir, "go.sum"), m.sum, 0o644))
}

func goIn(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false", "GOOS=", "GOARCH=")
	return cmd
}

//go:build servers

package testserver

import (
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/env/conda"
)

// CondaProgram returns the path of a program in a set of packages, which it installs if need be.
func CondaProgram(t testing.TB, set conda.Set, name string) string {
	t.Helper()
	prefix, err := set.Build(t.Context())
	must(t, err)
	return filepath.Join(prefix, "bin", name)
}

package scenario_test

import (
	"testing"

	"github.com/shakedown/shakedown/scenario"
)

// macOS may store an accent as a character of its own.
func TestANameKeepsADecomposedAccent(t *testing.T) {
	if got, want := scenario.CanonicalName("Re\u0301plica test"), "r\u00e9plica-test"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

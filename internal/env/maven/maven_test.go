package maven

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyThePinnedJarIsKept(t *testing.T) {
	set := Set{"one", fmt.Sprintf("org.example:one:1.0 %x\n", sha256.Sum256([]byte("right\n")))}
	for script, want := range map[string]string{
		`echo right >"${6#*=}/one-1.0.jar"`: "",
		`echo wrong >"${6#*=}/one-1.0.jar"`: "is pinned",
		"echo no such artifact; exit 1":     "no such artifact",
		"exit 0":                            "one-1.0.jar",
	} {
		bin := t.TempDir()
		t.Setenv("PATH", bin)
		t.Setenv("SHAKEDOWN_HOME", t.TempDir())
		if err := os.WriteFile(filepath.Join(bin, "mvn"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		_, err := set.Build(t.Context())
		if works := want == ""; (err == nil) != works || set.Entry().Built() != works || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

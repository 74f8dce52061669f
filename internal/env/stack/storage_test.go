package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/progress"
)

func TestARootlessEngineDoesWithoutOurStorage(t *testing.T) {
	for _, c := range []struct {
		name     string
		runtime  cluster.Runtime
		info     string
		rootless bool
	}{
		{"Docker", cluster.Docker, `{"SecurityOptions": ["name=seccomp,profile=builtin", "name=cgroupns"]}`, false},
		{"rootless Docker", cluster.Docker, `{"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}`, true},
		{"Podman", cluster.Podman, `{"host": {"security": {"rootless": false}}}`, false},
		{"rootless Podman", cluster.Podman, `{"host": {"security": {"rootless": true}}}`, true},
		{"rootless Podman named docker", cluster.Docker, `{"host": {"security": {"rootless": true}}}`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			isolate(t)
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			must(t, os.WriteFile(filepath.Join(dir, string(c.runtime)), fmt.Appendf(nil, "#!/bin/sh\necho warning >&2\necho '%s'\n", c.info), 0o755))
			plan, err := Options{Source: Published}.Plan(t.Context(), Needs{})
			must(t, err)
			if found := plan.Diagnose(t.Context(), nil, false)[1]; (found.Level == Limited) != c.rootless || found.Level == Missing {
				t.Errorf("doctor says %+v", found)
			}

			installing := errors.New("something is being installed")
			api := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
			api.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, installing })
			stack := &Stack{Client: &kube.Client{Interface: fake.NewSimpleClientset(), Dynamic: api}, kind: &cluster.Kind{Runtime: c.runtime}}
			var said strings.Builder
			err = plan.provideStorage(t.Context(), progress.New(&said, time.Now(), ""), stack)
			if c.rootless && (err != nil || !strings.Contains(said.String(), "is rootless")) || !c.rootless && !errors.Is(err, installing) {
				t.Errorf("it said %q, and returned %v", &said, err)
			}
		})
	}
}

package lab

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/kube"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func render(t *testing.T, dir string) []*unstructured.Unstructured {
	chart, err := loader.Load(dir)
	must(t, err)
	scope, err := util.ToRenderValues(chart, nil, common.ReleaseOptions{Name: "lab", Namespace: "system"}, nil)
	must(t, err)
	texts, err := engine.Render(chart, scope)
	must(t, err)
	objects, err := kube.Decode(strings.NewReader(strings.Join(slices.Collect(maps.Values(texts)), "\n---\n")))
	must(t, err)
	return objects
}

func TestEachExampleEngineFitsItsAddon(t *testing.T) {
	t.Setenv("SHAKEDOWN_HOME", t.TempDir())
	paths, _ := filepath.Glob("../../../examples/engines/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range paths {
		example, err := engines.Load(path)
		must(t, err)
		if example.Name == "mariadb" {
			continue // It describes the official addon, for which the lab has no stand-in.
		}
		dir, err := AddonChart(t.Context(), example.Addon, "1.0.2")
		must(t, err)
		objects := render(t, dir)
		for _, c := range example.Topologies[0].Components {
			fitting := slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool {
				return o.GetKind() != "ComponentDefinition" || !regexp.MustCompile(c.Definition).MatchString(o.GetName())
			})
			if len(fitting) != 1 {
				t.Errorf("%s: %d definitions fit the component %s", path, len(fitting), c.Name)
			}
			_, err := os.Stat(filepath.Join(dir, "scripts", c.Container+".sh"))
			must(t, err)
		}
	}
}

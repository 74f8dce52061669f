package kubeblocks

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/operator"
)

var update = flag.Bool("update", false, "write the generated files")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestGeneratedFiles pins what we send to each line. Only 1.0 runs in the lab, so check a change
// to another line's file against that line's CRDs, with strict validation.
func TestGeneratedFiles(t *testing.T) {
	for _, line := range []Line{Line08, Line09, Line10, Line11} {
		path, want := fmt.Sprintf("testdata/%s.yaml", line), spoken(t, line)
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		got, err := os.ReadFile(path)
		if diff := cmp.Diff(string(got), string(want)); err != nil || diff != "" {
			t.Errorf("%s is missing or out of date: run \"make generate\"\n%s", path, diff)
		}
	}
}

func spoken(t *testing.T, line Line) []byte {
	text := fmt.Appendf(nil, "# What Shakedown sends to KubeBlocks %s. Written by \"make generate\".\n", line)
	add := func(title string, manifest object, err error) {
		if errors.Is(err, operator.ErrUnsupported) {
			text = fmt.Appendf(text, "---\n# %s: %v\n", title, err)
			return
		}
		must(t, err)
		// The copy panics on a type that an unstructured object may not hold.
		document, err := yaml.Marshal(runtime.DeepCopyJSON(manifest))
		must(t, err)
		text = fmt.Appendf(text, "---\n# %s\n%s", title, document)
	}

	cluster := Cluster{Line: line, Namespace: "ns", Name: "db1"}
	limits := Limits{CPU: resource.MustParse("500m"), Memory: resource.MustParse("256Mi")}
	kv := Component{
		Name: "kv", Replicas: 3, Limits: limits, Volume: operator.DataVolume, Storage: resource.MustParse("1Gi"),
		Definition: Definition{Name: "kv-7", ServiceVersion: "7.2.4", ComponentVersion: "kv-7.2.4", Parent: "kv", Entry: "kv"},
	}
	secure, monitor, shards := kv, kv, kv
	secure.TLS, secure.StorageClass = true, "fast"
	monitor.Name, monitor.Definition.Name, monitor.Definition.Entry, monitor.Storage = "monitor", "monitor-7", "monitor", resource.Quantity{}
	shards.Name, shards.Shards, shards.Replicas = "shard", 3, 2
	add("a cluster with a role Service and TLS", cluster.manifest(Spec{
		Policy: operator.Delete, Components: []Component{secure}, RoleService: &operator.RoleService{Name: "client", Component: "kv", Role: "leader", Port: 2379},
	}), nil)
	add("a cluster with a topology", cluster.manifest(Spec{Definition: "kv", Topology: "replication", Policy: operator.WipeOut, Components: []Component{kv, monitor}}), nil)
	add("a sharded cluster", cluster.manifest(Spec{Definition: "kv", Topology: "cluster", Policy: operator.DoNotTerminate, Components: []Component{shards}}), nil)

	pod := Pod{Pod: &corev1.Pod{ObjectMeta: meta("db1-kv-0")}, Part: "kv", Group: "kv"}
	inShard := Pod{Pod: &corev1.Pod{ObjectMeta: meta("db1-shard-abc-0")}, Part: "shard", Group: "shard-abc"}
	for _, c := range []struct {
		title   string
		request operator.Operation
	}{
		{"stop", operator.Stop{}},
		{"stop now", operator.Stop{Force: true}},
		{"start", operator.Start{}},
		{"restart", operator.Restart{Components: []string{"kv", "monitor"}}},
		{"switchover", operator.Switchover{From: pod, To: "db1-kv-1"}},
		{"switchover with no candidate", operator.Switchover{From: pod, To: ""}},
		{"switchover in a shard", operator.Switchover{From: inShard, To: "db1-shard-abc-1"}},
		{"scale out", operator.Scale{Component: "kv", From: 3, To: 5}},
		{"scale in", operator.Scale{Component: "kv", From: 3, To: 2}},
		{"offline", operator.Offline{Component: "kv", Pod: "db1-kv-1"}},
		{"online", operator.Online{Component: "kv", Pod: "db1-kv-1"}},
		{"reshard", operator.Reshard{Component: "shard", Shards: 4}},
		{"resize", operator.Resize{Component: "kv", Limits: limits}},
		{"expand", operator.Expand{Component: "kv", Volume: operator.DataVolume, Size: resource.MustParse("2Gi")}},
		{"upgrade", operator.Upgrade{Components: []Component{kv, monitor}}},
		{"reconfigure", operator.Reconfigure{Component: "kv", Setting: operator.Setting{Template: "kv-config", File: "kv.conf", Name: "maxclients", Value: "500"}}},
		{"expose", operator.Expose{Component: "kv", Role: "leader", Port: 2379, Enable: true}},
		{"stop exposing, with no role", operator.Expose{Component: "kv", Role: "", Port: 2379, Enable: false}},
		{"rebuild", operator.Rebuild{Pod: pod}},
		{"backup", operator.Backup{Name: "db1-backup", Way: operator.BackupWay{Policy: "db1-kv-backup-policy", Method: "datafile"}}},
		{"restore", operator.Restore{Backup: "db1-backup"}},
	} {
		_, manifest, err := cluster.requestManifest(c.request, phaseGrace)
		add(c.title, manifest, err)
	}
	return text
}

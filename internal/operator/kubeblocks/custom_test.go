package kubeblocks

import (
	"fmt"
	"testing"

	"github.com/shakedown/shakedown/internal/operator"
)

func TestTheSizesThatARequestLeadsTo(t *testing.T) {
	before, err := Cluster{}.declaration(parse(t, `
kind: Cluster
spec:
  componentSpecs: [{name: kv, replicas: 3, offlineInstances: [db1-kv-1], resources: {limits: {cpu: "1"}}}]
  shardings: [{name: shard, shards: 3, template: {replicas: 2}}]`))
	if kv := before.Components["kv"]; err != nil || kv.Limits.CPU.String() != "1" || len(before.Offline) != 1 || before.Stopped {
		t.Fatalf("%+v, %v", before, err)
	}
	const scaling = `{"type": "HorizontalScaling", "horizontalScaling": [{"componentName": `
	for spec, want := range map[string]string{
		scaling + `"kv", "scaleOut": {"replicaChanges": 2}}]}`:                     "plain: 5 replicas, 3 shards, stopped false",
		scaling + `"kv", "scaleIn": {"replicaChanges": 2}}]}`:                      "plain: 1 replicas, 3 shards, stopped false",
		scaling + `"shard", "shards": 4}]}`:                                        "plain: 3 replicas, 4 shards, stopped false",
		scaling + `"kv", "scaleIn": {"onlineInstancesToOffline": ["db1-kv-0"]}}]}`: "",
		`{"type": "Stop"}`: "plain: 3 replicas, 3 shards, stopped true",
		`{"type": "Stop", "stop": [{"componentName": "kv"}]}`: "",
		`{"type": "Restart"}`: "",
	} {
		var got string
		if after, plain := new(Watch).Foresee(operator.Request{Spec: []byte(spec)}, before); plain {
			got = fmt.Sprintf("plain: %d replicas, %d shards, stopped %v", after.Components["kv"].Replicas, after.Components["shard"].Shards, after.Stopped)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestAPastedRequestGoesToOurCluster(t *testing.T) {
	_, manifest, err := Cluster{Name: "db1"}.requestManifest(operator.Request{Spec: []byte(`{"type": "Stop", "clusterName": "theirs", "clusterRef": "theirs"}`)}, phaseGrace)
	if spec := child(manifest, "spec"); err != nil || spec["clusterName"] != "db1" || spec["clusterRef"] != nil || spec["type"] != "Stop" {
		t.Errorf("%v, %v", spec, err)
	}
}

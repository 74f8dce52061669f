package cloudnativepg

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/operator"
)

const usersCluster = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: shop}
spec:
  instances: 3
  imageName: example.com/postgresql:16.4-bookworm
  storage: {size: 5Gi}
  postgresql: {parameters: {work_mem: 8MB}, synchronous: {method: any, number: 1, failoverQuorum: true}}
  backup: {barmanObjectStore: {destinationPath: "s3://production"}}
  bootstrap: {recovery: {source: production}}
  externalClusters: [{name: production}]
`

func TestACopyOfAUsersClusterStandsAlone(t *testing.T) {
	m, err := ReadManifest(parse(t, usersCluster))
	if err != nil {
		t.Fatal(err)
	}
	o := Operator{Images: []string{"lab:15.9", "lab:15.17"}}.Connect(nil)
	resolved, err := o.Resolve(t.Context(), operator.Wish{
		Manifest: m, Components: []operator.Component{operator.AskedBy(m, part)}, HasImage: func(string) bool { return false },
	})
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(o.Cluster("run", "db1").(cluster).manifest(resolved.Spec))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{`"work_mem":"8MB"`: true, `"size":"5Gi"`: true, `"lab:15.17"`: true, "production": false, "shop": false, "smartShutdown": false} {
		if strings.Contains(string(data), text) != want {
			t.Errorf("has %s: want %t in %s", text, want, data)
		}
	}
	if notes := strings.Join(resolved.Notes, "\n"); !strings.Contains(notes, "backup is dropped") || !strings.Contains(notes, "in place of the manifest's example.com") {
		t.Errorf("the notes do not say what differs: %s", notes)
	}
	if delay := resolved.Spec.Components[0].Definition.Delay; delay != 3*time.Minute {
		t.Errorf("the budgets allow %s for a smart shutdown", delay)
	}
}

func TestAManifestGetsThePromiseThatItsSettingsEarn(t *testing.T) {
	for edit, want := range map[string]string{
		"failoverQuorum: true": strictTopology, "failoverQuorum: false": "replication", "failoverQuorum: true, dataDurability: preferred": "replication",
	} {
		if m, err := ReadManifest(parse(t, usersCluster, "failoverQuorum: true", edit)); err != nil || m.Topology != want {
			t.Errorf("%s: got %+v, %v", edit, m, err)
		}
	}
	if _, err := ReadManifest(parse(t, usersCluster, "size: 5Gi", "")); err == nil || !strings.Contains(err.Error(), "storage.size") {
		t.Errorf("a Cluster with no size: %v", err)
	}
}

package kubeblocks

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/scenario"
)

const pasted = `
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: prod, uid: s1}, stringData: {password: x}}
---
{apiVersion: v1, kind: Secret, metadata: {name: made, labels: {app.kubernetes.io/managed-by: kubeblocks}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: admin}}
---
apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata:
  name: orders
  namespace: prod
  uid: c1
  resourceVersion: "42"
  generation: 7
  creationTimestamp: null
  finalizers: [cluster.kubeblocks.io/finalizer]
  labels: {team: shop, clusterdefinition.kubeblocks.io/name: kafka}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", kubeblocks.io/ops-request: "[]"}
spec:
  clusterDef: ""
  terminationPolicy: DoNotTerminate
  services:
  componentSpecs:
    - name: broker
      componentDef: kafka-broker
      serviceVersion:
      replicas: 3
      stop: true
      env: [{name: EMPTY, value: ""}]
      resources: {limits: {cpu: 0.5, memory: 1Gi}, requests: {cpu: 0.5}}
      volumes: [{name: scratch, emptyDir: {}}]
      systemAccounts: [{name: admin, secretRef: {name: login, namespace: prod}}]
      schedulingPolicy:
        nodeSelector: {dedicated: ""}
        topologySpreadConstraints: [{labelSelector: {matchLabels: {app.kubernetes.io/instance: orders}}}]
      volumeClaimTemplates:
        - {name: audit, spec: {storageClassName: "", resources: {requests: {storage: 1Gi}}}, status: {}}
        - {name: data, spec: {storageClassName: gp3, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 20Gi}}}}
    - {name: exporter, componentDef: kafka-exporter, resources: {}}
status: {phase: Stopped}
`

// specOf is a manifest with its definitions chosen, and nothing else changed.
func specOf(m *scenario.Manifest) Spec {
	spec := Spec{Definition: m.Definition, Topology: m.Topology, Policy: operator.Delete, Base: m}
	for i, c := range m.Components {
		spec.Components = append(spec.Components, operator.AskedBy(m, c.Name))
		spec.Components[i].Definition = Definition{Name: c.Definition + "-1.0.0", ServiceVersion: "3.3.2"}
	}
	return spec
}

func TestAPastedManifestBecomesARunningCopy(t *testing.T) {
	m, err := NewManifest(parseAll(t, pasted))
	must(t, err)
	if len(m.Companions) != 1 || m.Companions[0].GetName() != "login" || m.Companions[0].GetUID() != "" {
		t.Errorf("the companions are %v", m.Companions)
	}
	if want := []string{"the manifest's ClusterRoleBinding admin is not applied"}; !slices.Equal(m.Notes, want) {
		t.Errorf("the notes are %q", m.Notes)
	}
	if checkLine(m, Line11) != nil || checkLine(m, Line09) == nil {
		t.Errorf("1.1 says %v, and 0.9 says %v", checkLine(m, Line11), checkLine(m, Line09))
	}
	want := parse(t, `
apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata: {name: db1, namespace: ns, labels: {team: shop}, annotations: {}}
spec:
  terminationPolicy: Delete
  componentSpecs:
    - name: broker
      componentDef: kafka-broker-1.0.0
      serviceVersion: 3.3.2
      replicas: 3
      env: [{name: EMPTY, value: ""}]
      resources: {limits: {cpu: 0.5, memory: 1Gi}, requests: {cpu: 0.5}}
      volumes: [{name: scratch, emptyDir: {}}]
      systemAccounts: [{name: admin, secretRef: {name: login, namespace: ns}}]
      schedulingPolicy:
        nodeSelector: {dedicated: ""}
        topologySpreadConstraints: [{labelSelector: {matchLabels: {app.kubernetes.io/instance: db1}}}]
      volumeClaimTemplates:
        - {name: audit, spec: {resources: {requests: {storage: 1Gi}}}}
        - {name: data, spec: {storageClassName: gp3, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 20Gi}}}}
    - {name: exporter, componentDef: kafka-exporter-1.0.0, serviceVersion: 3.3.2, replicas: 1, resources: {}}
`)
	// An earlier copy must leave no trace in a later one.
	Cluster{Namespace: "other", Name: "db0"}.manifest(specOf(m))
	if diff := cmp.Diff(want.Object, Cluster{Namespace: "ns", Name: "db1"}.manifest(specOf(m))); diff != "" {
		t.Error(diff)
	}
}

func TestASpecOverridesItsManifest(t *testing.T) {
	m, err := NewManifest(parseAll(t, pasted))
	must(t, err)
	for class, want := range map[string]any{"local": "local", "": nil} {
		spec := specOf(m)
		broker := &spec.Components[0]
		broker.StorageClass, broker.Limits.Memory = class, resource.MustParse("2Gi")
		body := entry(child(Cluster{Name: "db1"}.manifest(spec), "spec"), "componentSpecs", "broker")
		for _, template := range entries(body, "volumeClaimTemplates") {
			if got := child(template, "spec")["storageClassName"]; got != want {
				t.Errorf("volume %s has the class %#v, want %#v", template["name"], got, want)
			}
		}
		if diff := cmp.Diff(object{"cpu": "500m", "memory": "2Gi"}, child(body, "resources")["limits"]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAShardingOfAManifestKeepsItsTemplate(t *testing.T) {
	const head = "apiVersion: apps.kubeblocks.io/v1alpha1\nkind: Cluster\nmetadata: {name: db1, labels: {}, annotations: {}}\n"
	m, err := NewManifest(parseAll(t, head+"spec: {shardingSpecs: [{name: shard, shards: 3, template: {name: kv, componentDef: kv, replicas: 2, stop: true}}]}"))
	must(t, err)
	want := parse(t, head+`spec:
  terminationPolicy: Delete
  shardingSpecs: [{name: shard, shards: 3, template: {name: kv, componentDef: kv-1.0.0, serviceVersion: 3.3.2, replicas: 2}}]`)
	if diff := cmp.Diff(want.Object, Cluster{Line: Line09, Name: "db1"}.manifest(specOf(m))); diff != "" {
		t.Error(diff)
	}
}

func TestManifestsThatAreRefused(t *testing.T) {
	const head = "---\napiVersion: apps.kubeblocks.io/v1\nkind: Cluster\nmetadata: {name: other}\n"
	for text, want := range map[string]string{
		pasted + head: "2 Clusters (orders, other)",
		"apiVersion: postgresql.cnpg.io/v1\nkind: Cluster": "no document of kind Cluster",
		head + "spec:": "lists no componentSpecs",
		head + "spec: {componentSpecs: [{componentDef: a}]}":                                "has no name",
		head + "spec: {componentSpecs: [{name: a}]}":                                        "has no componentDef",
		head + "spec: {clusterDef: d, componentSpecs: [{name: a}], shardings: [{name: a}]}": "two components are named a",
		head + "spec: {clusterDef: d, componentSpecs: [{name: a, replicas: many}]}":         "read Cluster other",
	} {
		if _, err := NewManifest(parseAll(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

package kubeblocks

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const legacyHead = "apiVersion: apps.kubeblocks.io/v1alpha1\nkind: Cluster\n"

func TestAnOldManifestIsConvertedOnlyForANewOperator(t *testing.T) {
	m, err := NewManifest(parseAll(t, legacyHead+`
metadata: {name: cache, annotations: {kubeblocks.io/extra-env: "{}"}}
spec:
  clusterDefinitionRef: redis
  clusterVersionRef: redis-7.0.6
  affinity: {podAntiAffinity: Preferred, topologyKeys: [zone], tenancy: SharedNode}
  tolerations: [{key: data, operator: Exists}]
  storage: {size: "0"}
  services: [{name: all, shardingSelector: shard}]
  componentSpecs:
    - {name: redis, componentDefRef: redis, monitor: false, enabledLogs: [running], switchPolicy: {type: Noop}, classDefRef: {class: small}}
    - name: watch
      componentDefRef: redis-sentinel
      affinity: {podAntiAffinity: Required, topologyKeys: [host], nodeLabels: {disk: ssd}, tenancy: DedicatedNode}
      tolerations: []
      podUpdatePolicy: Recreate
  shardingSpecs:
    - {name: shard, shards: 3, template: {name: redis, componentDef: redis-cluster, componentDefRef: redis, affinity: {podAntiAffinity: Required}}}
`))
	must(t, err)
	notes := []string{
		"the manifest's clusterVersionRef redis-7.0.6 is read as the service version 7.0.6",
		"the manifest is v1alpha1, so on KubeBlocks 1.0 and later it is converted to v1; changed: affinity to schedulingPolicy, " +
			"componentDefRef to componentDef, monitor to disableExporter, shardingSelector to componentSelector, shardingSpecs to shardings, " +
			"tolerations to schedulingPolicy; dropped: classDefRef, clusterDefinitionRef, clusterVersionRef, componentDefRef, enabledLogs, " +
			"kubeblocks.io/extra-env, podUpdatePolicy, storage, switchPolicy, tenancy",
	}
	if diff := cmp.Diff(notes, m.Notes); diff != "" {
		t.Error(diff)
	}
	want := parse(t, `
apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata: {name: db1, labels: {}, annotations: {apps.kubeblocks.io/shard-pod-anti-affinity: shard}}
spec:
  terminationPolicy: Delete
  services: [{name: all, componentSelector: shard}]
  componentSpecs:
    - name: redis
      componentDef: redis-1.0.0
      serviceVersion: 3.3.2
      replicas: 1
      disableExporter: true
      schedulingPolicy:
        tolerations: [{key: data, operator: Exists}]
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  topologyKey: zone
                  labelSelector: {matchLabels: {app.kubernetes.io/instance: db1, apps.kubeblocks.io/component-name: redis}}
    - name: watch
      componentDef: redis-sentinel-1.0.0
      serviceVersion: 3.3.2
      replicas: 1
      schedulingPolicy:
        tolerations: []
        nodeSelector: {disk: ssd}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: host
                labelSelector: {matchLabels: {app.kubernetes.io/instance: db1, apps.kubeblocks.io/component-name: watch}}
  shardings:
    - name: shard
      shards: 3
      template:
        name: redis
        componentDef: redis-cluster-1.0.0
        serviceVersion: 3.3.2
        replicas: 1
        schedulingPolicy: {tolerations: [{key: data, operator: Exists}]}
`)
	if diff := cmp.Diff(want.Object, Cluster{Line: Line10, Name: "db1"}.manifest(specOf(m))); diff != "" {
		t.Error(diff)
	}
	for _, line := range []Line{Line08, Line09, Line10, Line11} {
		must(t, checkLine(m, line))
		spec := child(Cluster{Line: line, Name: "db1"}.manifest(specOf(m)), "spec")
		if kept := entry(spec, "componentSpecs", "redis")["switchPolicy"] != nil; kept != line.legacy() {
			t.Errorf("line %s gets %v", line, spec)
		}
	}
}

func TestAnOldManifestGetsATopologyThatHasItsComponents(t *testing.T) {
	for spec, want := range map[string][4]string{
		"clusterDefinitionRef: etcd, clusterVersionRef: etcd-v3.5.6, componentSpecs: [{name: a, componentDefRef: etcd}]":          {"", "", "etcd", "3.5.6"},
		"clusterDefinitionRef: etcd, clusterVersionRef: etcd-v3.5.6, componentSpecs: [{name: etcd, serviceVersion: 3.6.1}]":       {"etcd", "", "", "3.6.1"},
		"clusterDefinitionRef: redis, componentSpecs: [{name: redis}, {name: redis-sentinel}]":                                    {"redis", "replication"},
		"clusterDefinitionRef: redis, componentSpecs: [{name: redis}, {name: redis-sentinel}, {name: redis-twemproxy}]":           {"redis", "replication-twemproxy"},
		"clusterDefinitionRef: redis, topology: standalone, componentSpecs: [{name: redis, componentDef: redis-7}]":               {"redis", "standalone", "redis-7"},
		"clusterDefinitionRef: postgresql, topology: standalone, componentSpecs: [{name: postgresql}]":                            {"postgresql", "replication"},
		"clusterDefinitionRef: my-sql, clusterVersionRef: ac-mysql-8.0.30-1, componentSpecs: [{name: sql, componentDefRef: sql}]": {"my-sql", "", "^(my-sql|sql)-", "8.0.30"},
	} {
		m, err := NewManifest(parseAll(t, legacyHead+"spec: {"+spec+"}"))
		must(t, err)
		if got := [4]string{m.Definition, m.Topology, m.Components[0].Definition, m.Components[0].ServiceVersion}; got != want {
			t.Errorf("%s:\n got %q\nwant %q", spec, got, want)
		}
	}
}

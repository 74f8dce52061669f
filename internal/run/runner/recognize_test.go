package runner

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/scenario"
)

func manifestOf(t *testing.T, spec string) *scenario.Manifest {
	t.Helper()
	var cluster unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("apiVersion: apps.kubeblocks.io/v1\nkind: Cluster\nspec: {"+spec+"}"), &cluster.Object); err != nil {
		t.Fatal(err)
	}
	m, err := kubeblocks.NewManifest([]*unstructured.Unstructured{&cluster})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// outline is the engine, the topology and its components.
func outline(engine engines.Engine) string {
	var words []string
	for _, topology := range engine.Topologies {
		words = append(words, engine.Name, topology.Name)
		for _, component := range topology.Components {
			words = append(words, component.Name)
		}
	}
	return strings.Join(words, " ")
}

func TestKnownDatabasesAreRecognized(t *testing.T) {
	for _, c := range []struct{ spec, want, service string }{
		{"componentSpecs: [{name: store, componentDef: etcd-3-1.0.2, replicas: 3}]", "etcd cluster store", "store/client"},
		{"componentSpecs: [{name: etcd, componentDef: etcd}]", "etcd cluster etcd", "etcd/client"},
		{"clusterDef: redis, topology: standalone, componentSpecs: [{name: redis}]", "redis standalone redis", "redis/redis-redis"},
		{"componentSpecs: [{name: cache, componentDef: redis-7}]", "redis standalone cache", "cache/cache-redis"},
		{"clusterDef: redis, componentSpecs: [{name: redis, replicas: 2}, {name: redis-sentinel}]", "redis replication redis redis-sentinel", "redis/redis-redis"},
		{
			"componentSpecs: [{name: watch, componentDef: redis-sentinel-7}, {name: cache, componentDef: ^redis-7, replicas: 2}]",
			"redis replication cache watch", "cache/cache-redis",
		},
		{
			"clusterDef: redis, componentSpecs: [{name: redis-twemproxy}, {name: redis}, {name: redis-sentinel}]",
			"redis replication-twemproxy redis redis-sentinel redis-twemproxy", "redis-twemproxy/redis-twemproxy-twemproxy",
		},
		{
			"componentSpecs: [{name: a, componentDef: redis-7}, {name: b, componentDef: redis-sentinel}, {name: c, componentDef: redis-twemproxy-0.5}]",
			"redis replication-twemproxy a b c", "c/c-twemproxy",
		},
		{"clusterDef: redis, topology: cluster, shardings: [{name: shard, shards: 3, template: {name: redis, replicas: 2}}]", "redis-cluster cluster shard", "shard/"},
		{"shardings: [{name: slice, shards: 3, template: {name: redis, componentDef: redis-cluster-7}}]", "redis-cluster cluster slice", "slice/"},
		// These two are spelled as in 0.9.
		{"shardingSpecs: [{name: shard, shards: 3, template: {componentDef: redis-cluster-7}}]", "redis-cluster cluster shard", "shard/"},
		{
			"clusterDefinitionRef: redis, componentSpecs: [{name: a, componentDefRef: redis, replicas: 2}, {name: b, componentDefRef: redis-sentinel}]",
			"redis replication a b", "a/a-redis",
		},
	} {
		engine := Recognize(manifestOf(t, c.spec), "")
		topology := engine.Topologies[0]
		service := topology.Service.Component + "/" + topology.Service.Name
		if outline(engine) != c.want || service != c.service || topology.Driver == "" || topology.Promise.Unverified {
			t.Errorf("%s:\n got %s at %s with the driver %q\nwant %s at %s", c.spec, outline(engine), service, topology.Driver, c.want, c.service)
		}
	}
}

func TestATopologysStepsFollowItsRenamedComponents(t *testing.T) {
	got := Recognize(manifestOf(t, "componentSpecs: [{name: cache, componentDef: redis-7}, {name: watch, componentDef: redis-sentinel-7}]"), "").Topologies[0]
	want := []engines.Step{{Name: "forced-failover"}, {Name: "sentinel-scale-out"}, {Name: "delete-pod", Component: "watch"}, {Name: "sigkill", Component: "watch"}}
	if all := slices.Concat(got.Steps, got.Faults); !reflect.DeepEqual(all, want) {
		t.Errorf("got %+v", all)
	}
}

func TestOtherDatabasesAreUnverified(t *testing.T) {
	const kafka = "componentSpecs: [{name: broker, componentDef: kafka-broker-1.0.2}, {name: exporter, componentDef: kafka-exporter}]"
	for _, c := range []struct{ spec, addon, want string }{
		{kafka, "", "kafka custom broker exporter"},
		{kafka, "my-kafka", "my-kafka custom broker exporter"},
		{"clusterDef: pulsar, topology: basic, componentSpecs: [{name: broker}, {name: etcd}]", "", "pulsar basic broker etcd"},
		{"clusterDef: milvus, componentSpecs: [{name: etcd}]", "", "milvus custom etcd"},
		{"componentSpecs: [{name: redis, componentDef: redis-7, replicas: 2}]", "", "redis custom redis"},
		{"shardings: [{name: shard, shards: 2, template: {componentDef: etcd}}]", "", "etcd custom shard"},
	} {
		engine := Recognize(manifestOf(t, c.spec), c.addon)
		topology := engine.Topologies[0]
		if outline(engine) != c.want || engine.Addon != engine.Name || !topology.Promise.Unverified || topology.Driver != "" {
			t.Errorf("%s:\n got %+v\nwant %s", c.spec, engine, c.want)
		}
	}
	got := fmt.Sprint(Recognize(manifestOf(t, kafka), "").Topologies[0].Steps)
	if got != "[{switchover exporter } {delete-pod exporter } {scale-out exporter } {scale-in exporter }]" {
		t.Errorf("the other components get %s", got)
	}
}

package engines

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// podsOf makes a topology's default cluster, in which each group's pod 0 is its primary.
func podsOf(t Topology, struck []string, peers, api bool) []Pod {
	var pods []Pod
	for _, c := range t.Components {
		for shard := range max(1, c.Shards) {
			group := c.Name
			if c.Shards > 0 {
				group += fmt.Sprint(shard)
			}
			for i := range c.Replicas {
				name := fmt.Sprint(group, "-", i)
				hit := slices.Contains(struck, name)
				pods = append(pods, Pod{Name: name, Part: c.Name, Group: group, Primary: c.Data && i == 0, LosesPeers: hit && peers, LosesAPI: hit && api})
			}
		}
	}
	return pods
}

func TestWhatEachTopologyPromises(t *testing.T) {
	failover := func(pod string) Outlook { return Outlook{Deposed: []string{pod}, Pause: true} }
	down := Outlook{Pause: true, Downtime: true}
	for _, c := range []struct {
		engine, topology, struck, from string
		want                           Outlook
	}{
		{"etcd", "", "etcd-1", "both", Outlook{}},
		{"etcd", "", "etcd-0", "peers", failover("etcd-0")},
		{"etcd", "", "etcd-0", "api", Outlook{}},
		{"etcd", "", "etcd-1 etcd-2", "both", Outlook{Downtime: true}},
		{"etcd", "", "etcd-0 etcd-1", "both", down},
		{"redis", "standalone", "redis-0", "both", down},
		{"redis", "", "redis-1 redis-sentinel-0 redis-sentinel-1", "both", Outlook{}},
		{"redis", "", "redis-0 redis-sentinel-0", "both", failover("redis-0")},
		{"redis", "", "redis-0 redis-sentinel-0 redis-sentinel-1", "both", down},
		{"redis", "replication-twemproxy", "redis-twemproxy-0", "both", Outlook{Pause: true}},
		{"redis", "replication-twemproxy", "redis-twemproxy-0 redis-twemproxy-1 redis-twemproxy-2", "both", down},
		{"redis-cluster", "", "shard1-0 shard2-1", "both", failover("shard1-0")},
		{"redis-cluster", "", "shard1-0 shard1-1", "both", down},
		{"redis-cluster", "", "shard1-0 shard2-0", "both", down},
		{"mysql", "", "mysql-1", "both", Outlook{}},
		{"mongodb", "", "mongodb-1", "both", Outlook{Pause: true}},
		{"mongodb", "", "mongodb-1", "api", Outlook{}},
		{"kafka", "", "kafka-combine-0", "both", failover("kafka-combine-0")},
		{"kafka", "", "kafka-combine-1", "both", Outlook{Pause: true}},
		{"kafka", "", "kafka-combine-0", "api", Outlook{}},
		{"kafka", "", "kafka-combine-1 kafka-combine-2", "both", down},
		{"kafka", "separated", "kafka-broker-0", "peers", failover("kafka-broker-0")},
		{"kafka", "separated", "kafka-controller-0", "both", Outlook{Pause: true}},
		{"kafka", "separated", "kafka-broker-0 kafka-controller-0", "both", down},
		{"pulsar", "", "broker-0", "peers", failover("broker-0")},
		{"pulsar", "", "broker-0", "api", Outlook{}},
		{"pulsar", "", "broker-1", "both", Outlook{Pause: true}},
		{"pulsar", "", "broker-0 broker-1", "both", down},
		{"pulsar", "", "bookies-0", "both", Outlook{Pause: true}},
		{"pulsar", "", "bookies-0 bookies-2", "both", down},
		{"pulsar", "", "zookeeper-0", "both", down},
		{"postgresql", "", "postgresql-1", "both", Outlook{}},
		{"postgresql", "", "postgresql-0", "peers", Outlook{}},
		{"postgresql", "", "postgresql-0", "api", failover("postgresql-0")},
		{"postgresql", "replication-strict", "postgresql-1", "api", down},
		{"postgresql", "replication-strict", "postgresql-0", "peers", Outlook{Downtime: true}},
		{"postgresql", "replication-strict", "postgresql-0", "both", Outlook{Deposed: []string{"postgresql-0"}, Pause: true, Downtime: true}},
		{"cloudnative-pg/postgresql", "", "postgresql-0", "api", Outlook{}},
		{"cloudnative-pg/postgresql", "", "postgresql-0", "peers", Outlook{}},
		{"cloudnative-pg/postgresql", "", "postgresql-0", "both", failover("postgresql-0")},
		{"cloudnative-pg/postgresql", "replication-strict", "postgresql-0", "both", failover("postgresql-0")},
		{"cloudnative-pg/postgresql", "replication-strict", "postgresql-0 postgresql-1", "both", down},
	} {
		operator, engine := path.Split(c.engine)
		_, topology, err := FindUnder(strings.TrimSuffix(operator, "/"), engine, c.topology)
		if err != nil {
			t.Fatal(err)
		}
		got := topology.Expect(podsOf(topology, strings.Fields(c.struck), c.from != "api", c.from != "peers"))
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s %s without %s (from %s): -want +got\n%s", c.engine, c.topology, c.struck, c.from, diff)
		}
	}
}

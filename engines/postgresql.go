package engines

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

// strictSetup has Patroni refuse to commit without a synchronous standby. The official addon has
// no setting for that, so it is asked through Patroni's own API.
const strictSetup = `curl -fsS -o /dev/null -X PATCH -d '{"synchronous_mode": true, "synchronous_mode_strict": true}' 127.0.0.1:8008/config &&
{ curl -fsS 127.0.0.1:8008/cluster | grep -q sync_standby || { echo "there is no synchronous standby" >&2; false; }; }`

func postgreSQL() Engine {
	async := Topology{
		Name: "replication", Driver: "postgresql", Transfers: true,
		Promise:  history.Promise{ReplicationLag: asyncLag, Fencing: true},
		Survival: Survival{Writers: 1, Arbiter: APIServer},
		// Patroni's leader key lives for 30 s.
		Failover: 30 * time.Second,
		Components: []Component{{
			Part:       history.Part{Name: "postgresql", Data: true, Probed: true, PrimaryLabel: "primary", ReplicaLabel: "secondary"},
			Definition: `^postgresql-`, Container: "postgresql", Port: 5432, Account: "postgres",
			Replicas: 2, CPU: "1", Memory: "512Mi", Storage: "2Gi",
		}},
		Service: Service{Name: "postgresql-postgresql", Component: "postgresql", Port: 5432},
		// The official addon derives max_connections from the memory limit, and allows few at ours.
		Connections: 25,
		Backup:      "pg-basebackup",
		Tuning: Tuning{
			Template: "postgresql-configuration", File: "postgresql.conf",
			Dynamic: Parameter{"work_mem", "9MB"}, Static: Parameter{"shared_buffers", "56MB"},
		},
		Steps:  []Step{{Name: "forced-failover"}},
		Faults: []Step{{Name: "io-attr-override"}},
	}
	strict := async
	strict.Name, strict.Base, strict.Setup = "replication-strict", async.Name, strictSetup
	strict.Promise, strict.Survival.Writers = history.Promise{Fencing: true}, 2
	return Engine{
		Name: "postgresql", Title: "Postgresql", TestType: 2, Addon: "postgresql", ClusterDefinition: "postgresql",
		Topologies: []Topology{async, strict},
		Bindings:   map[string][]Topology{CloudNativePG: underCloudNativePG(async)},
	}
}

// underCloudNativePG returns the same shapes with that operator's names, timers and promises.
func underCloudNativePG(async Topology) []Topology {
	data := async.Components[0]
	data.Container, data.Account, data.ReplicaLabel = "postgres", "superuser", "replica"
	async.Components, async.Service.Name = []Component{data}, "rw"
	// A silent primary is replaced once three probes, 10 s apart, have failed, the operator has waited
	// 30 s for its status, and its lease of 15 s has run out.
	async.Failover, async.Survival.Arbiter = 75*time.Second, TheOperator
	async.Started, async.Skips = "SELECT pg_postmaster_start_time()", map[string]string{}
	for why, steps := range map[string][]string{
		"CloudNativePG has no policies for a deletion":                    {"update-policy", "delete-protected"},
		"CloudNativePG takes no requests":                                 {"request", "cancel-request", "no-change-request", "missing-pod-request", "switchover-from-replica"},
		"CloudNativePG has no addons":                                     {"upgrade-addon", "upgrade-definition"},
		"CloudNativePG chooses which pods leave or are updated":           {"instance-offline", "instance-online", "partial-update"},
		"a backup under CloudNativePG needs a plugin or volume snapshots": {"backup", "restore", "delete-restoring"},
	} {
		for _, step := range steps {
			async.Skips[step] = why
		}
	}
	async.Backup, async.Tuning.Template, async.Tuning.File = "", "", ""

	// With three members, one synchronous standby and a quorum for failover, no commit is lost.
	strict := async
	data.Replicas = 3
	strict.Name, strict.Components = "replication-strict", []Component{data}
	strict.Promise, strict.Survival.Writers = history.Promise{Fencing: true}, 2
	return []Topology{async, strict}
}

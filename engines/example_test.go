package engines_test

import (
	"fmt"
	"time"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
)

func ExampleRegister() {
	// A real program does this in an init function.
	engines.Register(engines.Engine{
		Name: "my-store", Title: "My Store", Addon: "my-store",
		Topologies: []engines.Topology{{
			Name: "cluster",
			// This database speaks etcd's protocol. For another one, see dbclient.Register.
			Driver:  "etcd",
			Promise: history.Promise{Fencing: true},
			// Its members elect a new primary within five seconds.
			Survival: engines.Survival{Arbiter: engines.Members},
			Failover: 5 * time.Second,
			Components: []engines.Component{{
				Part:       history.Part{Name: "store", Data: true, Probed: true, PrimaryLabel: "leader", ReplicaLabel: "follower"},
				Definition: `^my-store-`, Container: "store", Port: 2379,
				Replicas: 3, CPU: "1", Memory: "512Mi", Storage: "1Gi",
			}},
			Service:     engines.Service{Name: "client", Component: "store", Port: 2379, Role: "leader"},
			Connections: 100,
		}},
	})

	for _, engine := range engines.All() {
		fmt.Println(engine.Name, engine.Topologies[0].Name)
	}
	// Output:
	// etcd cluster
	// redis replication
	// redis-cluster cluster
	// postgresql replication
	// kafka combined
	// pulsar pulsar-basic-cluster
	// mysql mgr
	// mongodb replicaset
	// my-store cluster
}

package engines

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

func mongoDB() Engine {
	return Engine{
		Name: "mongodb", Title: "Mongodb", TestType: 6, Addon: "mongodb", ClusterDefinition: "mongodb",
		Topologies: []Topology{{
			Name: "replicaset", Driver: "mongodb",
			// This holds at the concerns that the driver asks for: majority writes and linearizable reads.
			Promise:  history.Promise{Fencing: true, Linearizable: true},
			Survival: Survival{Arbiter: Members, Chained: true},
			// A secondary stands for election after 10 s and up to 15% more.
			Failover: 12 * time.Second,
			Components: []Component{{
				Part:       history.Part{Name: "mongodb", Data: true, Probed: true, PrimaryLabel: "primary", ReplicaLabel: "secondary"},
				Definition: `^mongodb-`, Container: "mongodb", Port: 27017, Account: "root",
				// By default the oplog grows to 990 MB, and the journal takes 300 MB.
				Replicas: 3, CPU: "1", Memory: "768Mi", Storage: "2Gi",
			}},
			Service:     Service{Name: "mongodb-mongodb", Component: "mongodb", Port: 27017},
			Connections: 200,
		}},
	}
}

package engines

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

func pulsar() Engine {
	// The driver asks brokers and bookies at their HTTP ports.
	brokers := Component{
		Part:       history.Part{Name: "broker", Data: true, Probed: true},
		Definition: `^pulsar-broker-`, Container: "broker", Port: 8080,
		Replicas: 2, CPU: "2", Memory: "1Gi",
	}
	bookies := Component{
		Part:       history.Part{Name: "bookies", Probed: true},
		Definition: `^pulsar-bookkeeper-`, Container: "bookies", Port: 8000, Store: true,
		Replicas: 3, CPU: "1", Memory: "768Mi", Storage: "1Gi", Volume: "journal", OtherVolume: "ledgers",
	}
	zookeeper := Component{
		Part:       history.Part{Name: "zookeeper"},
		Definition: `^pulsar-zookeeper-`, Container: "zookeeper", Port: 2181, Controller: true, Fixed: true,
		Replicas: 1, CPU: "1", Memory: "512Mi", Storage: "1Gi",
	}
	return Engine{
		Name: "pulsar", Title: "Pulsar", TestType: 8, Addon: "pulsar", ClusterDefinition: "pulsar",
		Topologies: []Topology{{
			Name: "pulsar-basic-cluster", Driver: "pulsar", Partitions: 3, NoVersion: true,
			// A broker that is cut off goes on calling itself the owner, so there is no promise of
			// Fencing. If it acknowledged a record too, that would show as a lost one.
			Promise: history.Promise{},
			// Each entry goes to two bookies.
			Survival: Survival{Writers: 1, Stores: 2, Arbiter: MetadataStore},
			// A dead broker owns its partitions until its session in ZooKeeper ends, and a broker
			// waits as long for a silent bookie. Both take 30 s. Ledgers are recovered after that.
			Failover: 35 * time.Second,
			// Six Java processes may start at once on two cores, and wait for their old sessions to end.
			Startup: 90 * time.Second,
			// Each record is synced twice, and every read-back fetches all of them one by one.
			MaxRate:    60,
			Components: []Component{brokers, bookies, zookeeper}, Connections: 200,
			// The addon's brokers name this Service as their cluster's address, at both ports.
			Service: Service{Name: "broker-bootstrap", Component: brokers.Name, Port: 80, Declared: true, OtherPort: 6650},
			Steps:   []Step{{Name: "scale-out", Component: brokers.Name}, {Name: "scale-in", Component: brokers.Name}},
			Faults: []Step{
				{Name: "forced-failover"}, {Name: "pod-kill", Component: bookies.Name}, {Name: "pod-failure", Component: bookies.Name},
				{Name: "pod-kill", Component: zookeeper.Name},
			},
		}},
	}
}

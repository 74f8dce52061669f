package engines

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

func kafka() Engine {
	brokers := Component{
		Part:       history.Part{Name: "kafka-broker", Data: true, Probed: true},
		Definition: `^kafka-broker-`, Container: "kafka", Port: 9092,
		Replicas: 3, CPU: "1", Memory: "768Mi", Storage: "1Gi", OtherVolume: "metadata",
	}
	// The addon lists the voters by name when it makes a pod, so their number cannot change.
	controllers := Component{
		Part:       history.Part{Name: "kafka-controller"},
		Definition: `^kafka-controller-`, Container: "kafka", Port: 9093, Controller: true, Fixed: true,
		Replicas: 1, CPU: "1", Memory: "768Mi", Storage: "1Gi", Volume: "metadata",
	}
	both := brokers
	both.Name, both.Definition, both.Controller, both.Fixed = "kafka-combine", `^kafka-combine-`, true, true

	topology := func(name string, components ...Component) Topology {
		return Topology{
			Name: name, Driver: "kafka", Partitions: 3, NoVersion: true, Promise: history.Promise{Fencing: true},
			// The topic has three replicas of each partition, and a record needs two of them.
			Survival: Survival{Writers: 2, Copies: 3, Arbiter: Controllers},
			// A broker's session lasts 9 s. If it was the controller too, an election comes first.
			Failover: 15 * time.Second,
			// One broker takes 20 to 40 s on two shared cores, and several may start at once.
			Startup:    time.Minute,
			Components: components, Service: Service{Component: components[0].Name, Port: 9092}, Connections: 200,
			Faults: []Step{{Name: "pod-kill", Target: "controller"}, {Name: "pod-failure", Target: "controller"}, {Name: "forced-failover"}},
		}
	}
	return Engine{
		Name: "kafka", Title: "Kafka", TestType: 7, Addon: "kafka", ClusterDefinition: "kafka",
		Topologies: []Topology{topology("combined", both), topology("separated", brokers, controllers)},
	}
}

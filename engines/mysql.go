package engines

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

func mySQL() Engine {
	data := Component{
		Part:       history.Part{Name: "mysql", Data: true, Probed: true, PrimaryLabel: "primary", ReplicaLabel: "secondary"},
		Definition: `^mysql-mgr-`, Container: "mysql", Port: 3306, Account: "root",
		Replicas: 3, CPU: "1", Memory: "768Mi", Storage: "2Gi",
	}
	group := Topology{
		Name: "mgr", Driver: "mysql", Transfers: true,
		Promise:  history.Promise{Fencing: true},
		Survival: Survival{Arbiter: Members},
		// The others suspect a member after 5 s of silence, and expel it 5 s later.
		Failover:    10 * time.Second,
		Components:  []Component{data},
		Service:     Service{Name: "mysql", Component: "mysql", Port: 3306},
		Connections: 50,
	}
	// It loses nothing until a probe shows that it has fallen back to asynchronous replication.
	semisync := group
	data.Definition, data.Replicas = `^mysql-(\d|lab-)`, 2
	semisync.Name, semisync.Components, semisync.Promise = "semisync", []Component{data}, history.Promise{}
	// The official addon's lease lasts 15 s. A commit waits for a replica until the server falls back.
	semisync.Survival, semisync.Failover = Survival{Writers: 2, Arbiter: APIServer}, 15*time.Second
	return Engine{
		Name: "mysql", Title: "Mysql", TestType: 21, Addon: "mysql", ClusterDefinition: "mysql",
		Topologies: []Topology{group, semisync},
	}
}

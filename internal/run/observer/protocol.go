// Package observer is the program that runs dbclient inside the cluster, and its client.
//
// They speak HTTP through a tunnel that may break or silently stall at any time. So events go
// to a spool file, which the client follows by byte offset; calls are numbered, which makes it
// safe to repeat one; and every response carries empty lines while it has nothing to say.
package observer

import (
	"time"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/history"
)

// Port is where the observer listens in its pod.
const Port = 7070

// The observer passes these to and from dbclient unchanged.
type (
	// Target is a cluster to watch.
	Target = dbclient.Target
	// Access is the way into one of its parts.
	Access = dbclient.Access
	// TLS holds PEM data.
	TLS = dbclient.TLS
	// Member is one of its servers.
	Member = dbclient.Member
	// Stress is the result of holding many connections.
	Stress = dbclient.Stress
)

const (
	pathEvents   = "/events"
	pathClock    = "/clock"
	pathWatch    = "/watch"
	pathHalt     = "/halt"
	pathMembers  = "/members"
	pathReadBack = "/read-back"
	pathStress   = "/stress"
	pathDirect   = "/direct"
	pathSetting  = "/setting"
	pathQuery    = "/query"
	pathBench    = "/bench"
	pathReach    = "/reach"

	// instanceHeader identifies one run of the observer, in responses and in the requests of a
	// client that has met it.
	instanceHeader = "Shakedown-Instance"

	heartbeat = time.Second

	// queryTimeout bounds a query, connecting included, and maxAnswerBytes its answer.
	queryTimeout   = 30 * time.Second
	maxAnswerBytes = 64 << 10
)

// request holds the arguments of any call.
type request struct {
	// Serial grows with each call, and is the same when one is repeated.
	Serial      history.Time
	Target      Target        `json:",omitzero"`
	Members     []Member      `json:",omitzero"`
	From        uint64        `json:",omitzero"`
	Connections int           `json:",omitzero"`
	Wait        time.Duration `json:",omitzero"`
	Name        string        `json:",omitzero"`
	Statement   string        `json:",omitzero"`
	Count       int           `json:",omitzero"`
	Addresses   []string      `json:",omitzero"`
}

// reply holds the results of any call.
type reply struct {
	Error string `json:",omitzero"`
	// Spooled is the size of the spool when the call ended.
	Spooled  int64             `json:",omitzero"`
	Now      history.Time      `json:",omitzero"`
	Issued   uint64            `json:",omitzero"`
	Stress   Stress            `json:",omitzero"`
	Answer   Answer            `json:",omitzero"`
	Problems map[string]string `json:",omitzero"`
}

// Answer is the database's Value for a setting or a query, or the Problem that it had in giving one.
type Answer struct{ Value, Problem string }

// Package driver defines what Shakedown needs from the client of a database.
//
// To add a database, implement [Driver] and [Conn], pass the driver to dbclient.Register, and
// check it with package drivertest. The other interfaces are optional. Shakedown uses each one
// that a driver implements:
//
//   - A Driver may also be a [Router], a [Discoverer], a [Linearizer], a [Banker] or a [TopicCreator].
//   - A Conn may also be a [Querier], an [Inspector], a [Counter], a [Placer] or a [Log].
//
// Every call makes one attempt on one connection, and returns when its context ends. A driver
// must not retry or reconnect, because that would hide outages and repeat writes; see [Once].
// The caller sets the timeouts, and closes a connection after any error in a workload.
package driver

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/history"
)

// Driver connects to the servers of one cluster. It may be called concurrently.
type Driver interface {
	// Dial returns once a new connection is established and logged in.
	Dial(ctx context.Context, to Endpoint) (Conn, error)
}

// Writer is a connection that stores keys. Only one goroutine uses it at a time.
type Writer interface {
	// Put stores a value. An error means an unknown outcome unless it is marked by Refuse.
	Put(ctx context.Context, key, value string) error
	// Close closes the connection without waiting for the server.
	Close()
}

// Conn is one connection to one server.
type Conn interface {
	Writer
	// Ping makes a harmless request.
	Ping(ctx context.Context) error
	// Has reports whether this server's own copy holds a key.
	Has(ctx context.Context, key string) (bool, error)
	// Scan reports the entries of this server's own copy under keys.Prefix, in any order and
	// perhaps repeatedly. It may leave out what sorts from keys.Key(0) up to keys.Key(from).
	Scan(ctx context.Context, keys history.Keys, from uint64, each func(history.Entry)) error
	// Probe asks the server for its role and its view of the cluster. Self is the member that the
	// caller expects at this address. It is an error if the server turns out to be another one.
	Probe(ctx context.Context, self Member, all Members) (history.Probe, error)
}

// Router is a Driver whose clients have to send each key to the server that owns it.
type Router interface {
	// Route learns the owners from seed. The members may change while the Writer is in use.
	Route(ctx context.Context, seed Endpoint, members func() Members) (Writer, error)
}

// Discoverer is a Driver that can learn of other servers from the one at an address.
type Discoverer interface {
	// Discover returns the Address, Host and Group of servers that together hold all the data.
	Discover(ctx context.Context, seed Endpoint) (Members, error)
}

// Placer is a Conn to a server that owns only some keys.
type Placer interface {
	// Place returns a key that starts with stem and belongs to this server's group.
	Place(ctx context.Context, stem string) (string, error)
}

// Counter is a Conn to a server that counts its connections.
type Counter interface {
	// Connections returns how many clients are connected to the server now.
	Connections(ctx context.Context) (int, error)
}

// Inspector is a Conn to a server that says how it is set up.
type Inspector interface {
	// Setting returns the value that a parameter now has or, with no name, the server's version.
	Setting(ctx context.Context, name string) (string, error)
}

// Querier is a Writer that runs a statement in the database's own language.
type Querier interface {
	// Query returns the answer as lines of text.
	Query(ctx context.Context, statement string) ([]string, error)
}

// Linearizer is a Driver for a database that promises linearizable registers.
type Linearizer interface {
	// DialRegisters is like Dial, for the linearizability workload.
	DialRegisters(ctx context.Context, to Endpoint) (Registers, error)
}

// Registers is a connection for the linearizability workload. An absent register holds 0.
type Registers interface {
	// Load returns the value of a register.
	Load(ctx context.Context, key string) (int64, error)
	// Store sets a register. Its errors mean the same as those of Writer.Put.
	Store(ctx context.Context, key string, value int64) error
	// Swap sets a register only if it holds old, in one atomic operation.
	Swap(ctx context.Context, key string, old, value int64) (swapped bool, err error)
	Close()
}

// Banker is a Driver for a database with transactions.
type Banker interface {
	// DialBank is like Dial, for the transfer workload.
	DialBank(ctx context.Context, to Endpoint) (Bank, error)
}

// Bank is a connection for the transfer workload. A ledger is a named set of accounts.
type Bank interface {
	// Open creates the accounts of a ledger, all or none, unless they exist.
	Open(ctx context.Context, ledger string, accounts int, balance int64) error
	// Transfer moves an amount in one transaction of more than one statement.
	Transfer(ctx context.Context, ledger string, from, to int, amount int64) error
	// Audit counts and sums the accounts in one snapshot of this server's own copy.
	Audit(ctx context.Context, ledger string) (accounts int, total int64, err error)
	Close()
}

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refuse marks an error as proof that the request took no effect and never will.
func Refuse(err error) error { return refusal{err} }

// Outcome classifies the result of a write: acknowledged if err is nil, failed if Refuse marked
// it, and otherwise unknown.
func Outcome(err error) history.Outcome {
	switch {
	case err == nil:
		return history.Acked
	case errors.As(err, new(refusal)):
		return history.Failed
	default:
		return history.Unknown
	}
}

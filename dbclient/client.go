// Package dbclient writes to a database without pause, asks its members for their own view and
// reads every replica back. It reports what it sees as history events and judges nothing.
//
// Importing it silences the process-wide logs of gRPC and go-redis, which would repeat the errors
// that it records.
package dbclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/internal/command"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/safetext"
)

const (
	attemptTimeout = 2 * time.Second
	// errorPause keeps a client from spinning while the database is away.
	errorPause   = 100 * time.Millisecond
	maxValueSize = 1 << 20
)

// Target is a database cluster, and what to do to it.
type Target struct {
	// Driver is one of Drivers.
	Driver string
	// Address is the host:port that applications use. It need not resolve or answer yet.
	Address string
	Keys    history.Keys
	// Rate is how many writes Run makes in a second, over all its connections.
	Rate int
	Seed int64
	// Registers and Transfers add the linearizability and the transfer workload to Run.
	Registers, Transfers bool
	// Access holds the way into each part, and into any shard that has its own. Entry names the one that applies to Address.
	Access map[string]Access
	Entry  string
	// Database and Table say where the keys go, if not in the driver's default place.
	Database, Table string
	// Partitions and Brokers apply to a log, whose topic is named after Keys.Prefix. Zero means three
	// partitions, and as many brokers as are up when the topic is created.
	Partitions, Brokers int
	// Sentinel is set if Address is a Redis sentinel, which is then asked for the primary.
	Sentinel Sentinel
	// Commands and Exec are what driver.CommandDriver runs, and its way into the members' pods.
	// Commands.Rate is a limit on Rate.
	Commands *driver.Commands
	Exec     driver.Exec `json:"-"`
}

// Sentinel holds the Master name that a Redis sentinel monitors, and its own Password.
type Sentinel = driver.Sentinel

// Member is one server of a cluster: its Pod and UID, its Part and Group, its own Address
// (IP and port) and Host (DNS name), and whether it holds Data or only monitors those that do.
type Member = driver.Member

// Client works on one cluster. Its methods may be called concurrently.
type Client struct {
	target  Target
	driver  driver.Driver
	tempo   tempo
	ways    map[string]way
	batches batches
	secrets safetext.Redactor
	// topic is nil unless the database is a log.
	topic *topic

	// The counters of what must never be used twice.
	issued, registerKeys, registerValues atomic.Uint64
	// funded is set once the accounts of the transfer workload are known to exist.
	funded atomic.Bool

	members        atomic.Pointer[driver.Members]
	membersChanged chan struct{}
}

// New checks a target without connecting to it. The client passes its events to record, one
// call at a time.
func New(target Target, record func(...history.Event)) (*Client, error) {
	chosen, err := openDriver(target.Driver)
	if err != nil {
		return nil, err
	}
	c := &Client{
		target: target, driver: chosen, tempo: usualTempo, ways: map[string]way{},
		batches: batches{record: record}, membersChanged: make(chan struct{}, 1),
	}
	c.members.Store(&driver.Members{})
	if commands, ok := chosen.(*command.Driver); ok {
		if err := commands.Bind(target.Commands, target.Exec, c.roster); err != nil {
			return nil, err
		}
		c.tempo, c.target.Rate = commandTempo, min(target.Rate, target.Commands.Rate)
	}
	if _, ok := chosen.(driver.TopicCreator); ok {
		c.topic = newTopic(target.Keys, cmp.Or(target.Partitions, defaultPartitions))
	}
	c.secrets.Add(target.Sentinel.Password)
	for part, access := range target.Access {
		way, err := access.parse()
		if err != nil {
			return nil, fmt.Errorf("TLS settings of %s: %w", part, err)
		}
		c.ways[part] = way
		c.secrets.Add(access.Password)
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Client) validate() error {
	t := c.target
	_, _, addressErr := net.SplitHostPort(t.Address)
	_, linearizer := c.driver.(driver.Linearizer)
	_, banker := c.driver.(driver.Banker)
	switch {
	case addressErr != nil:
		return addressErr
	case strings.HasPrefix(c.asideKey(""), t.Keys.Prefix):
		return errors.New("the key prefix needs a character other than an underscore")
	case t.Keys.ValueSize < 1 || t.Keys.ValueSize > maxValueSize:
		return fmt.Errorf("the value size must be from 1 to %d bytes, not %d", maxValueSize, t.Keys.ValueSize)
	case t.Rate < 0:
		return fmt.Errorf("the rate %d is negative", t.Rate)
	case t.Partitions < 0 || t.Partitions > maxPartitions:
		return fmt.Errorf("a topic may have up to %d partitions, not %d", maxPartitions, t.Partitions)
	case t.Registers && !linearizer:
		return fmt.Errorf("the %s driver has no register workload", t.Driver)
	case t.Transfers && !banker:
		return fmt.Errorf("the %s driver has no transfer workload", t.Driver)
	}
	return nil
}

// asideKey returns a key that belongs to this cluster but lies outside the prefix.
func (c *Client) asideKey(name string) string { return "_" + c.target.Keys.Prefix + name }

// Resume takes over the members and numbering of a stopped client, if it had the same keys.
func (c *Client) Resume(earlier *Client) {
	if earlier.target.Keys != c.target.Keys {
		return
	}
	c.issued.Store(earlier.issued.Load())
	c.registerKeys.Store(earlier.registerKeys.Load())
	c.registerValues.Store(earlier.registerValues.Load())
	c.funded.Store(earlier.funded.Load())
	if c.topic != nil && earlier.topic != nil {
		c.topic = earlier.topic
	}
	c.SetMembers(earlier.roster())
}

// SetMembers replaces the list of servers to probe and to read back.
func (c *Client) SetMembers(members []Member) {
	all := driver.Members(slices.Clone(members))
	c.members.Store(&all)
	select {
	case c.membersChanged <- struct{}{}:
	default:
	}
}

func (c *Client) roster() driver.Members { return *c.members.Load() }

// Run writes, probes and runs the target's other workloads until ctx ends. It returns when
// the attempts then in flight have been recorded.
func (c *Client) Run(ctx context.Context) {
	c.batches.during(func() {
		var tasks sync.WaitGroup
		tasks.Go(func() {
			c.writeKept(ctx, Load{Writers: c.tempo.keptWriters, Rate: max(c.target.Rate-c.tempo.freshRate, 1)})
		})
		tasks.Go(func() { c.writeFresh(ctx) })
		tasks.Go(func() { c.probeAll(ctx) })
		if c.topic != nil {
			tasks.Go(func() {
				c.awaitTopic(ctx)
				c.consume(ctx)
			})
		}
		if c.target.Registers {
			tasks.Go(func() { c.exerciseRegisters(ctx) })
		}
		if c.target.Transfers {
			tasks.Go(func() { c.transfer(ctx) })
		}
		tasks.Wait()
	})
}

package driver

import (
	"context"
	"errors"

	"github.com/shakedown/shakedown/history"
)

// TopicCreator is a Driver for a database that keeps a log: a topic of partitions, to which
// records are appended. Endpoint.Topic names the topic.
//
// It also has to be a [Router]. The Writer that Route returns is a [Log] that goes to each
// partition's leader, and each Conn is a Log that stays on its own server. A probe lists the
// topic's partitions, and none if the server does not know the topic. If the brokers keep no
// copies themselves, a partition lists no replicas, and every Conn goes to its leader.
type TopicCreator interface {
	// CreateTopic creates the topic, with the settings under which the database promises to lose
	// nothing. It succeeds if the topic exists. Brokers is how many the cluster is meant to have,
	// or 0 for as many as it has now. No other call may create the topic.
	CreateTopic(ctx context.Context, seed Endpoint, partitions, brokers int) error
}

// Log is a Writer that appends records to a topic and reads them.
type Log interface {
	// Append adds one record and returns its offset. Its errors mean the same as those of Writer.Put.
	Append(ctx context.Context, partition int, key, value string) (offset uint64, err error)
	// Read returns some committed records from an offset on, in order, and the offset to go on
	// from. It waits for a moment if there are none. If the partition no longer has that offset,
	// next is its first one, or the end of what it has lost.
	Read(ctx context.Context, partition int, from uint64) (records []Record, next uint64, err error)
}

// ErrPartitionLost is in the error of an Append to a partition that can never be read again.
var ErrPartitionLost = errors.New("the partition is lost")

// Record is one entry of a partition. Offsets grow within a partition, and stay below 1<<62. They
// may have gaps, so a position of several numbers can be packed into one.
type Record struct {
	Offset     uint64
	Key, Value string
}

// NoKeys gives a connection to a log the methods of Conn that work on keys. They all fail.
type NoKeys struct{}

var errNoKeys = Refuse(errors.New("a log has no keys to store or look up"))

// Put implements Writer.
func (NoKeys) Put(context.Context, string, string) error { return errNoKeys }

// Has implements Conn.
func (NoKeys) Has(context.Context, string) (bool, error) { return false, errNoKeys }

// Scan implements Conn.
func (NoKeys) Scan(context.Context, history.Keys, uint64, func(history.Entry)) error {
	return errNoKeys
}

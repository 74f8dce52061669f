package pulsar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// libraryTimeout ends a call of the library that its caller has given up on.
const libraryTimeout = 5 * time.Second

var (
	// refusals are the errors that the library gives before it sends. It passes on none of a
	// broker's errors about a record, and mostly just closes the connection.
	refusals = []error{pulsar.ErrMessageTooLarge, pulsar.ErrMetaTooLarge, pulsar.ErrSendQueueIsFull, pulsar.ErrMemoryBufferIsFull}

	errProducerClosed = errors.New("the broker has closed the producer or its connection")
)

// open looks up a partition's owner, and opens a producer or a reader there with a client of its own.
func open[T any](ctx context.Context, c *conn, partition int, create func(pulsar.Client) (T, error)) (pulsar.Client, T, error) {
	var none T
	var owner struct{ BrokerURL string }
	if err := c.call(ctx, request{path: "/lookup/v2/topic/persistent/" + c.namespace() + "/" + topicName + suffix(partition)}, &owner); err != nil {
		return nil, none, fmt.Errorf("looking up partition %d: %w", partition, err)
	}
	client, err := pulsar.NewClient(pulsar.ClientOptions{
		URL: owner.BrokerURL, ConnectionTimeout: libraryTimeout, OperationTimeout: libraryTimeout, ConnectionMaxIdleTime: -1,
		Logger: log.DefaultNopLogger(), MetricsRegisterer: prometheus.NewRegistry(),
	})
	if err != nil {
		return nil, none, err
	}
	// The library takes no context here.
	var opened T
	done := make(chan error, 1)
	go func() {
		var err error
		opened, err = create(client)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return client, opened, nil
		}
		go client.Close()
		return nil, none, err
	case <-ctx.Done():
		go func() {
			<-done
			client.Close()
		}()
		return nil, none, ctx.Err()
	}
}

type producer struct {
	pulsar.Producer
	client pulsar.Client
	// connected ends when the producer has lost its broker.
	connected context.Context
}

func (c *conn) producer(ctx context.Context, partition int) (*producer, error) {
	if p := c.producers[partition]; p != nil {
		return p, context.Cause(p.connected)
	}
	connected, disconnect := context.WithCancelCause(context.Background())
	client, opened, err := open(ctx, c, partition, func(client pulsar.Client) (pulsar.Producer, error) {
		return client.CreateProducer(pulsar.ProducerOptions{
			Topic: c.partitionName(partition), DisableBatching: true, SendTimeout: -1,
			// After a reconnection, the library would send the records in flight again.
			MaxReconnectToBroker: new(uint(0)),
			// It asks for a policy when it has lost its broker, and gives no other sign of that.
			BackOffPolicyFunc: func() backoff.Policy {
				disconnect(errProducerClosed)
				return backoff.NewDefaultBackoff()
			},
		})
	})
	if err != nil {
		disconnect(err)
		// A broker has to read the end of the open ledger before it serves any of the partition.
		if c.cluster.abandoned(func(f fragment) bool { return f.log == c.logPrefix()+suffix(partition) && f.last == endless }) {
			err = fmt.Errorf("%w, as the bookies of its open ledger are gone: %w", driver.ErrPartitionLost, err)
		}
		return nil, err
	}
	c.producers[partition] = &producer{Producer: opened, client: client, connected: connected}
	return c.producers[partition], nil
}

func (c *conn) Append(ctx context.Context, partition int, key, value string) (uint64, error) {
	p, err := c.producer(ctx, partition)
	if err != nil {
		return 0, driver.Refuse(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.connected, cancel)()
	id, err := p.Send(ctx, &pulsar.ProducerMessage{Key: key, Payload: []byte(value)})
	switch {
	case err == nil:
		return offsetOf(id.LedgerID(), id.EntryID())
	case slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }):
		return 0, driver.Refuse(err)
	case p.connected.Err() != nil:
		return 0, errProducerClosed
	}
	return 0, err
}

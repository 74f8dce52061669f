package kafka

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	// headStart is how long one address of the seed has, before the next is tried beside it.
	headStart = 100 * time.Millisecond
	// leaderLife is how long a leader outranks one of a lower epoch. Epochs start again if a
	// cluster loses its metadata.
	leaderLife = 3 * time.Second
)

// leaders holds the newest that any broker has said about each partition. Like Kafka's own
// clients, it goes by the leader's epoch, as a broker that is cut off keeps its old view.
type leaders struct {
	mu    sync.Mutex
	known map[int]leader
}

type leader struct {
	// address is empty if the partition has no leader.
	address string
	epoch   int32
	at      time.Time
}

func (l *leaders) learn(metadata *kmsg.MetadataResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil {
		l.known = map[int]leader{}
	}
	for _, p := range metadata.Topics[0].Partitions {
		now := leader{epoch: p.LeaderEpoch, at: time.Now()}
		for _, broker := range metadata.Brokers {
			if broker.NodeID == p.Leader {
				now.address = addressOf(broker)
			}
		}
		if before := l.known[int(p.Partition)]; now.epoch >= before.epoch || time.Since(before.at) > leaderLife {
			l.known[int(p.Partition)] = now
		}
	}
}

func (l *leaders) address(partition int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known[partition].address
}

// bootstrap returns the first broker behind the seed's name that gives its metadata. The name of
// a headless Service also leads to brokers that are down, which a client passes over.
func (c *cluster) bootstrap(ctx context.Context, seed driver.Endpoint) (*conn, *kmsg.MetadataResponse, error) {
	host, port, _ := net.SplitHostPort(seed.Address)
	hosts, err := new(net.Resolver).LookupHost(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	type answer struct {
		conn     *conn
		metadata *kmsg.MetadataResponse
		err      error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, done := make(chan answer), make(chan struct{})
	defer close(done)
	for turn, i := range rand.Perm(len(hosts)) {
		go func() {
			select {
			case <-time.After(time.Duration(turn) * headStart):
			case <-done:
				return
			}
			var a answer
			to := seed
			to.Address = net.JoinHostPort(hosts[i], port)
			if a.conn, a.err = c.dial(ctx, to); a.err == nil {
				if a.metadata, a.err = a.conn.metadata(ctx); a.err != nil {
					a.conn.Close()
				}
			}
			select {
			case answers <- a:
			case <-done:
				if a.err == nil {
					a.conn.Close()
				}
			}
		}()
	}
	for range hosts {
		a := <-answers
		if err = a.err; err == nil {
			return a.conn, a.metadata, nil
		}
	}
	return nil, nil, err
}

// router sends each request to the partition's leader, at the address that the leader advertises.
type router struct {
	driver.NoKeys
	cluster *cluster
	seed    driver.Endpoint
	conns   map[string]*conn
}

func (c *cluster) Route(ctx context.Context, seed driver.Endpoint, _ func() driver.Members) (driver.Writer, error) {
	first, metadata, err := c.bootstrap(ctx, seed)
	if err != nil {
		return nil, err
	}
	first.Close()
	if len(metadata.Topics[0].Partitions) == 0 {
		return nil, fmt.Errorf("the broker does not know the topic %s", seed.Topic)
	}
	return &router{cluster: c, seed: seed, conns: map[string]*conn{}}, nil
}

func (r *router) leader(ctx context.Context, partition int) (*conn, error) {
	address := r.cluster.leaders.address(partition)
	if address == "" {
		return nil, fmt.Errorf("partition %d has no leader", partition)
	}
	if r.conns[address] == nil {
		conn, err := r.cluster.dial(ctx, r.seed.At(address))
		if err != nil {
			return nil, err
		}
		r.conns[address] = conn
	}
	return r.conns[address], nil
}

func (r *router) Append(ctx context.Context, partition int, key, value string) (uint64, error) {
	conn, err := r.leader(ctx, partition)
	if err != nil {
		return 0, driver.Refuse(err)
	}
	return conn.Append(ctx, partition, key, value)
}

func (r *router) Read(ctx context.Context, partition int, from uint64) ([]driver.Record, uint64, error) {
	conn, err := r.leader(ctx, partition)
	if err != nil {
		return nil, from, err
	}
	return conn.Read(ctx, partition, from)
}

func (r *router) Close() {
	for _, conn := range r.conns {
		conn.Close()
	}
}

package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	// The active controller is asked for every controllerPeriod.
	controllerPeriod  = 500 * time.Millisecond
	controllerTimeout = 2 * time.Second
)

// metadata returns this broker's own view of the brokers and the topic. It never creates the topic.
func (c *conn) metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	request := kmsg.MetadataRequest{Version: metadataVersion, Topics: []kmsg.MetadataRequestTopic{{Topic: &c.to.Topic}}}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(reply.Topics) != 1 {
		return nil, errIncomplete
	}
	if err := kerr.ErrorForCode(reply.Topics[0].ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, err
	}
	c.cluster.leaders.learn(reply)
	return reply, nil
}

func addressOf(broker kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

func (c *conn) Probe(ctx context.Context, _ driver.Member, all driver.Members) (history.Probe, error) {
	metadata, err := c.metadata(ctx)
	if err != nil {
		return history.Probe{}, err
	}
	probe := history.Probe{Role: history.Broker}
	if metadata.ClusterID != nil {
		probe.Realm = *metadata.ClusterID
	}
	for _, broker := range metadata.Brokers {
		if member, found := all.Find(addressOf(broker)); found {
			c.cluster.pods.Store(broker.NodeID, member.Pod)
		} else {
			c.cluster.pods.LoadOrStore(broker.NodeID, addressOf(broker))
		}
		probe.Peers = append(probe.Peers, c.cluster.names(broker.NodeID)...)
	}
	slices.Sort(probe.Peers)
	for _, p := range metadata.Topics[0].Partitions {
		partition := history.Partition{
			ID: int(p.Partition), Epoch: uint64(max(0, p.LeaderEpoch)), Replicas: c.cluster.names(p.Replicas...), InSync: c.cluster.names(p.ISR...),
		}
		if slices.Sort(partition.InSync); p.Leader >= 0 {
			partition.Leader = c.cluster.names(p.Leader)[0]
		}
		probe.Partitions = append(probe.Partitions, partition)
	}
	slices.SortFunc(probe.Partitions, func(a, b history.Partition) int { return a.ID - b.ID })
	probe.Controller = c.cluster.activeController(c.to)
	return probe, nil
}

func (c *cluster) names(ids ...int32) []string {
	var names []string
	for _, id := range ids {
		if pod, known := c.pods.Load(id); known {
			names = append(names, pod.(string))
		} else {
			names = append(names, fmt.Sprint("node-", id))
		}
	}
	return names
}

type controller struct {
	id int32
	at time.Time
}

// activeController returns an answer that has just come, once, and asks a broker again in the background. A broker
// passes the question on to the controller, so during an election it would hold up the probe.
// The controller that a broker's metadata names is only a random broker.
func (c *cluster) activeController(via driver.Endpoint) string {
	last, now := c.askedAt.Load(), int64(history.Now())
	if time.Duration(now-last) >= controllerPeriod && c.askedAt.CompareAndSwap(last, now) {
		go c.askController(via)
	}
	if known := c.controller.Swap(nil); known != nil && time.Since(known.at) < controllerPeriod {
		return c.names(known.id)[0]
	}
	return ""
}

func (c *cluster) askController(via driver.Endpoint) {
	ctx, cancel := context.WithTimeout(context.Background(), controllerTimeout)
	defer cancel()
	conn, err := c.dial(ctx, via)
	if err != nil {
		return
	}
	defer conn.Close()
	request := kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
	reply, err := request.RequestWith(ctx, conn)
	if err != nil || len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return
	}
	if quorum := reply.Topics[0].Partitions[0]; quorum.ErrorCode == 0 && quorum.LeaderID >= 0 {
		c.controller.Store(&controller{id: quorum.LeaderID, at: time.Now()})
	}
}

// Discover returns the brokers that are up.
func (c *cluster) Discover(ctx context.Context, seed driver.Endpoint) (driver.Members, error) {
	conn, metadata, err := c.bootstrap(ctx, seed)
	if err != nil {
		return nil, err
	}
	conn.Close()
	var members driver.Members
	for _, broker := range metadata.Brokers {
		members = append(members, driver.Member{Address: addressOf(broker), Host: broker.Host})
	}
	return members, nil
}

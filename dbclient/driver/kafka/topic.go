package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// An acknowledged record is on at least inSyncReplicas of its partition's replicas.
const (
	replicas       = 3
	inSyncReplicas = 2
)

// CreateTopic leaves unclean.leader.election.enable to the cluster. It is off by default, and a
// cluster that turns it on should be seen to lose records.
func (c *cluster) CreateTopic(ctx context.Context, seed driver.Endpoint, partitions, brokers int) error {
	conn, metadata, err := c.bootstrap(ctx, seed)
	if err != nil {
		return err
	}
	defer conn.Close()
	if brokers == 0 {
		brokers = len(metadata.Brokers)
	}
	// Kafka would place replicas on a broker that is not serving yet, and give it no partition to lead.
	if len(metadata.Brokers) < brokers {
		return fmt.Errorf("only %d of %d brokers are up", len(metadata.Brokers), brokers)
	}
	request := kmsg.NewCreateTopicsRequest()
	request.Version = createTopicsVersion
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: seed.Topic, NumPartitions: int32(partitions), ReplicationFactor: int16(min(brokers, replicas)),
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "min.insync.replicas", Value: new(strconv.Itoa(min(brokers, inSyncReplicas)))},
			{Name: "cleanup.policy", Value: new("delete")},
			{Name: "retention.ms", Value: new("-1")},
			{Name: "retention.bytes", Value: new("-1")},
		},
	}}
	reply, err := request.RequestWith(ctx, conn)
	if err != nil {
		return err
	}
	if len(reply.Topics) != 1 {
		return errIncomplete
	}
	if err := kerr.ErrorForCode(reply.Topics[0].ErrorCode); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

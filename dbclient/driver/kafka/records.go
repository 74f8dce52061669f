package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	allReplicas = -1
	// replicationWait is how long a leader waits for its followers. The caller gives up sooner.
	replicationWait = 5 * time.Second
	fetchWait       = 100 * time.Millisecond
	fetchBytes      = 1 << 20
	// anyReplica, as the sender of a request for offsets, lets a follower answer it.
	anyReplica = -2
	earliest   = -2
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	decompressor = kgo.DefaultDecompressor()

	// refusals are the answers that a broker gives before it appends. NotLeaderForPartition is not
	// among them: a leader that is deposed while it waits for its followers says that too
	// (KAFKA-13574). Neither is UnknownTopicOrPartition, which follows if it loses the replica.
	refusals = []error{
		kerr.NotEnoughReplicas, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord,
		kerr.InvalidRequiredAcks, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed,
	}
)

func (c *conn) Append(ctx context.Context, partition int, key, value string) (uint64, error) {
	request := kmsg.ProduceRequest{
		Version: produceVersion, Acks: allReplicas, TimeoutMillis: int32(replicationWait.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: c.to.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: batchOf(key, value)}},
		}},
	}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return 0, err
	}
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return 0, errIncomplete
	}
	result := reply.Topics[0].Partitions[0]
	if err = kerr.ErrorForCode(result.ErrorCode); slices.Contains(refusals, err) {
		err = driver.Refuse(err)
	}
	return uint64(result.BaseOffset), err
}

// batchOf encodes one record as a batch. It has no producer id, so the broker removes no duplicate.
func batchOf(key, value string) []byte {
	// The length counts what follows its own field, and the checksum covers what follows its own.
	const lengthEnd, checksumEnd = 12, 21
	record := kmsg.Record{Key: []byte(key), Value: []byte(value)}
	// A length of zero takes one byte.
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthEnd-4:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[checksumEnd-4:], crc32.Checksum(data[checksumEnd:], castagnoli))
	return data
}

// Read reads this broker's own copy, up to what it knows to be committed. A follower serves that too.
func (c *conn) Read(ctx context.Context, partition int, from uint64) ([]driver.Record, uint64, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = int32(partition), int64(from), fetchBytes
	request := kmsg.NewFetchRequest()
	request.Version, request.ReplicaID, request.MinBytes, request.MaxWaitMillis = fetchVersion, -1, 1, int32(fetchWait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.to.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, from, err
	}
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return nil, from, errors.Join(kerr.ErrorForCode(reply.ErrorCode), errIncomplete)
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: int64(from), Topic: c.to.Topic, Partition: int32(partition)}
	fetched, next := kgo.ProcessFetchPartition(options, &reply.Topics[0].Partitions[0], decompressor, nil)
	if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
		first, err := c.firstOffset(ctx, partition)
		return nil, first, err
	}
	records := make([]driver.Record, len(fetched.Records))
	for i, r := range fetched.Records {
		records[i] = driver.Record{Offset: uint64(r.Offset), Key: string(r.Key), Value: string(r.Value)}
	}
	return records, uint64(next), fetched.Err
}

func (c *conn) firstOffset(ctx context.Context, partition int) (uint64, error) {
	request := kmsg.ListOffsetsRequest{
		Version: listOffsetsVersion, ReplicaID: anyReplica,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: c.to.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: int32(partition), CurrentLeaderEpoch: -1, Timestamp: earliest}},
		}},
	}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return 0, err
	}
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return 0, errIncomplete
	}
	result := reply.Topics[0].Partitions[0]
	return uint64(max(0, result.Offset)), kerr.ErrorForCode(result.ErrorCode)
}

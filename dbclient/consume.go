package dbclient

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// consumePause lets a few records gather, so that the brokers answer fewer requests.
const consumePause = 50 * time.Millisecond

// consume reads every partition of the topic from its start, as an application would, until ctx ends.
func (c *Client) consume(ctx context.Context) {
	var consumers sync.WaitGroup
	for partition := range int(c.topic.partitions) {
		consumers.Go(func() {
			link := linkTo(c.service(), c.dialWriter)
			defer link.close()
			var from uint64
			pace(ctx, consumePause, func() error {
				records, next, err := readPage(ctx, link, attemptTimeout, partition, from)
				var batch history.Reads
				if err == nil {
					from, batch = next, c.sortRecords(partition, records)
				} else if ctx.Err() == nil {
					batch.Error = c.describe(err)
				}
				for _, record := range batch.Records {
					c.topic.isNew(record)
				}
				c.batches.endRead(batch)
				return err
			})
		})
	}
	consumers.Wait()
}

// readPage makes one request for a partition's records.
func readPage(ctx context.Context, link *link[driver.Writer], timeout time.Duration, partition int, from uint64) (records []driver.Record, next uint64, err error) {
	err = link.try(ctx, timeout, func(ctx context.Context, conn driver.Writer) error {
		log, err := asLog(conn)
		if err == nil {
			records, next, err = log.Read(ctx, partition, from)
		}
		return err
	})
	return records, next, err
}

// sortRecords parts the intact records from the odd ones, and leaves out the markers.
func (c *Client) sortRecords(partition int, records []driver.Record) (batch history.Reads) {
	keys, aside := c.target.Keys, c.asideKey("")
	for _, r := range records {
		if n, ours := keys.Number(r.Key); ours && r.Value == keys.Value(n) {
			batch.Records = append(batch.Records, history.Record{Position: history.Position{Partition: partition, Offset: r.Offset}, Number: n})
		} else if !strings.HasPrefix(r.Key, aside) {
			batch.Odd = append(batch.Odd, history.Entry{Key: clip(r.Key, len(keys.Prefix)+maxOddBytes), Value: clip(r.Value, maxOddBytes)})
		}
	}
	return batch
}

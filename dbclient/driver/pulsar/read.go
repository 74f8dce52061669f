package pulsar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	// An offset is a ledger's id followed by nine digits for the entry. Each new ledger has a higher id.
	ledgerSize = 1_000_000_000
	maxLedgers = 1 << 62 / ledgerSize

	// A page holds what arrives within pageTime of its first record. After patience with no
	// record, the broker is asked why.
	pageTime = 50 * time.Millisecond
	patience = 500 * time.Millisecond
)

// absences are in a broker's answer if no bookie of an entry has it, or its ledger is unknown.
var absences = []string{"No such ledger", "No such entry", "Message id not found"}

func offsetOf(ledger, entry int64) (uint64, error) {
	if ledger < 0 || ledger >= maxLedgers || entry < 0 || entry >= ledgerSize {
		return 0, fmt.Errorf("entry %d of ledger %d does not fit into an offset", entry, ledger)
	}
	return uint64(ledger*ledgerSize + entry), nil
}

func positionOf(offset uint64) (ledger, entry int64) {
	return int64(offset / ledgerSize), int64(offset % ledgerSize)
}

type reader struct {
	pulsar.Reader
	client pulsar.Client
	next   uint64
}

// reader returns one that goes on from an offset.
func (c *conn) reader(ctx context.Context, partition int, from uint64) (*reader, error) {
	if r := c.readers[partition]; r != nil {
		if r.next == from {
			return r, nil
		}
		delete(c.readers, partition)
		go r.client.Close()
	}
	start := pulsar.EarliestMessageID()
	if ledger, entry := positionOf(from); from > 0 {
		start = pulsar.NewMessageID(ledger, entry, -1, int32(partition))
	}
	client, opened, err := open(ctx, c, partition, func(client pulsar.Client) (pulsar.Reader, error) {
		return client.CreateReader(pulsar.ReaderOptions{Topic: c.partitionName(partition), StartMessageID: start, StartMessageIDInclusive: true})
	})
	if err != nil {
		return nil, err
	}
	c.readers[partition] = &reader{Reader: opened, client: client, next: from}
	return c.readers[partition], nil
}

// page waits for a first record for so long. The library cannot be kept from reconnecting a reader,
// which may then repeat its last record.
func (r *reader) page(ctx context.Context, wait time.Duration) (records []driver.Record, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(wait, cancel)
	defer timer.Stop()
	for ctx.Err() == nil {
		message, err := r.Next(ctx)
		if err != nil && ctx.Err() != nil {
			break
		} else if err != nil {
			return nil, err
		}
		offset, err := offsetOf(message.ID().LedgerID(), message.ID().EntryID())
		if err != nil {
			return nil, err
		}
		if offset < r.next {
			continue
		}
		if len(records) == 0 {
			timer.Reset(pageTime)
		}
		records, r.next = append(records, driver.Record{Offset: offset, Key: message.Key(), Value: string(message.Payload())}), offset+1
	}
	return records, nil
}

// Read goes through the partition's owner. A broker that cannot get an entry from the bookies
// keeps trying and tells its reader nothing, so a silence has to be looked into. Read passes over
// the entries that are lost for certain.
func (c *conn) Read(ctx context.Context, partition int, from uint64) ([]driver.Record, uint64, error) {
	r, err := c.reader(ctx, partition, from)
	if err != nil {
		return nil, from, err
	}
	if records, err := r.page(ctx, patience); err != nil || len(records) > 0 {
		return records, r.next, err
	}
	first, end, err := c.unread(ctx, partition, from)
	if err != nil || first == end {
		return nil, from, err
	}
	problem := c.fetch(ctx, partition, first)
	if c.lost(first, problem) {
		return nil, c.endOfLoss(ctx, partition, first, end), nil
	}
	if records, err := r.page(ctx, driver.PageTimeout); err != nil || len(records) > 0 {
		return records, r.next, err
	}
	return nil, from, errors.Join(fmt.Errorf("the broker does not deliver offset %d of partition %d", first, partition), problem)
}

// unread returns the next offsets that the owner has confirmed, as far as they are in one ledger.
func (c *conn) unread(ctx context.Context, partition int, from uint64) (first, end uint64, err error) {
	var stats struct {
		LastConfirmedEntry string
		Ledgers            []struct{ LedgerID, Entries uint64 }
	}
	if err := c.call(ctx, request{path: c.partitionPath(partition) + "/internalStats"}, &stats); err != nil {
		return 0, 0, err
	}
	var lastLedger, lastEntry int64
	if _, err := fmt.Sscanf(stats.LastConfirmedEntry, "%d:%d", &lastLedger, &lastEntry); err != nil {
		return 0, 0, fmt.Errorf("the last confirmed entry is %q: %w", stats.LastConfirmedEntry, err)
	}
	for _, ledger := range stats.Ledgers {
		// The open ledger has no count yet.
		if ledger.LedgerID == uint64(lastLedger) {
			ledger.Entries = uint64(lastEntry + 1)
		}
		start := ledger.LedgerID * ledgerSize
		if first, end = max(from, start), start+ledger.Entries; first < end {
			return first, end, nil
		}
	}
	return from, from, nil
}

// fetch has the owner read one entry, and returns why it cannot.
func (c *conn) fetch(ctx context.Context, partition int, offset uint64) error {
	ledger, entry := positionOf(offset)
	return c.call(ctx, request{path: fmt.Sprintf("%s/ledger/%d/entry/%d", c.partitionPath(partition), ledger, entry)}, nil)
}

// lost reports whether an entry that a broker could not fetch is gone, and not just out of reach.
func (c *conn) lost(offset uint64, problem error) bool {
	rejected, ok := errors.AsType[*rejection](problem)
	ledger, entry := positionOf(offset)
	return ok && (slices.ContainsFunc(absences, func(text string) bool { return strings.Contains(rejected.Reason, text) }) ||
		c.cluster.abandoned(func(f fragment) bool { return f.ledger == ledger && f.first <= entry && entry <= f.last }))
}

// endOfLoss searches, between a lost entry and the end of its ledger, for where entries exist again.
func (c *conn) endOfLoss(ctx context.Context, partition int, lost, end uint64) uint64 {
	for lost+1 < end && ctx.Err() == nil {
		if middle := lost + (end-lost)/2; c.lost(middle, c.fetch(ctx, partition, middle)) {
			lost = middle
		} else {
			end = middle
		}
	}
	// If time ran out, the next call goes on from what is known by now.
	return lost + 1
}

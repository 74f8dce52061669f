package dbclient

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	defaultPartitions = 3
	maxPartitions     = 64
	// Attempts go to the partitions in turn, but each partition takes its numbers from blocks of
	// its own. What a partition holds is then a few spans, and not every third number.
	blockSize = 1000
)

// topic is what a client knows of a log. It outlives the client; see Resume.
type topic struct {
	name       string
	partitions uint64
	// created is never reset, so a topic that has vanished stays away and shows as lost data.
	created atomic.Bool
	// problem is why it has not been created yet.
	problem atomic.Pointer[error]

	mu sync.Mutex
	// recorded holds the number, plus one, that the history first had at each position.
	recorded map[history.Position]*[pageSize]uint64
}

const pageSize = 64

var notInTopicNames = regexp.MustCompile(`[^a-zA-Z0-9-]+`)

func newTopic(keys history.Keys, partitions int) *topic {
	return &topic{
		name: strings.Trim(notInTopicNames.ReplaceAllString(keys.Prefix, "-"), "-"), partitions: uint64(partitions),
		recorded: map[history.Position]*[pageSize]uint64{},
	}
}

// assign returns the number and the partition of the attempt that has so many before it.
func (t *topic) assign(attempt uint64) (number uint64, partition int) {
	p, turn := attempt%t.partitions, attempt/t.partitions
	return (turn/blockSize*t.partitions+p)*blockSize + turn%blockSize, int(p)
}

// issued returns a bound on the numbers of so many attempts, and the numbers below it that they have not used.
func (t *topic) issued(attempts uint64) (bound uint64, unissued []history.Span) {
	round := t.partitions * blockSize
	bound = (attempts + round - 1) / round * round
	for p := range t.partitions {
		next, _ := t.assign(attempts + (p+t.partitions-attempts%t.partitions)%t.partitions)
		if next < bound {
			unissued = append(unissued, history.Span{next, (next/blockSize + 1) * blockSize})
		}
	}
	return bound, unissued
}

// isNew reports whether the history lacks a record at its position. The caller has to record it then.
func (t *topic) isNew(r history.Record) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := history.Position{Partition: r.Partition, Offset: r.Offset / pageSize}
	if t.recorded[key] == nil {
		t.recorded[key] = new([pageSize]uint64)
	}
	slot := &t.recorded[key][r.Offset%pageSize]
	if *slot == 0 {
		*slot = r.Number + 1
		return true
	}
	return *slot != r.Number+1
}

// missing says why the topic has not been created, or returns nil if it has.
func (t *topic) missing() error {
	if t.created.Load() {
		return nil
	}
	if problem := t.problem.Load(); problem != nil {
		return fmt.Errorf("the topic has not been created: %w", *problem)
	}
	return errors.New("the topic has not been created yet")
}

// createTopic makes one attempt, unless there is nothing to create.
func (c *Client) createTopic(ctx context.Context) bool {
	t := c.topic
	if t == nil || t.created.Load() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patientTimeout)
	defer cancel()
	if err := c.driver.(driver.TopicCreator).CreateTopic(ctx, c.service(), int(t.partitions), c.target.Brokers); err != nil {
		t.problem.Store(&err)
		return false
	}
	// Brokers learn of a new topic at different times. The first writes should not fail for that.
	link := linkTo(c.service(), c.route).patient()
	defer link.close()
	for p := 0; p < int(t.partitions) && ctx.Err() == nil; {
		if _, _, err := readPage(ctx, link, attemptTimeout, p, 0); err == nil {
			p++
		} else {
			sleep(ctx, errorPause)
		}
	}
	t.created.Store(true)
	return true
}

// awaitTopic tries to create the topic until that succeeds or ctx ends.
func (c *Client) awaitTopic(ctx context.Context) {
	for !c.createTopic(ctx) && sleep(ctx, 5*errorPause) {
	}
}

func asLog(conn driver.Writer) (driver.Log, error) {
	if log, ok := conn.(driver.Log); ok {
		return log, nil
	}
	return nil, driver.Refuse(errors.New("the driver creates a topic, but its connection is no Log"))
}

// appendRecord makes one attempt to append a record.
func appendRecord(ctx context.Context, link *link[driver.Writer], partition int, key, value string) (offset uint64, err error) {
	err = link.try(ctx, attemptTimeout, func(ctx context.Context, conn driver.Writer) error {
		log, err := asLog(conn)
		if err == nil {
			offset, err = log.Append(ctx, partition, key, value)
		}
		return err
	})
	return offset, err
}

package dbclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// account is what one broker said of the topic, or why it said nothing.
type account struct {
	member     Member
	partitions []history.Partition
	err        error
}

// readLog reads every replica of every partition by itself, from the start.
func (c *Client) readLog(ctx context.Context, deadline time.Time) []history.Copy {
	knows := func(a account) bool { return len(a.partitions) > 0 }
	accounts := c.askBrokers(ctx)
	for !slices.ContainsFunc(accounts, knows) && time.Now().Before(deadline) && sleep(ctx, errorPause) {
		accounts = c.askBrokers(ctx)
	}
	copies := make([][]history.Copy, c.topic.partitions)
	var tasks sync.WaitGroup
	for partition := range copies {
		tasks.Go(func() { copies[partition] = c.readPartition(ctx, partition, accounts, deadline) })
	}
	tasks.Wait()
	return slices.Concat(copies...)
}

func (c *Client) askBrokers(ctx context.Context) []account {
	var accounts []account
	for _, member := range c.roster() {
		if member.Data {
			accounts = append(accounts, account{member: member})
		}
	}
	var tasks sync.WaitGroup
	for i := range accounts {
		tasks.Go(func() {
			a := &accounts[i]
			link := linkTo(c.direct(a.member), c.driver.Dial).patient()
			defer link.close()
			a.err = link.try(ctx, patientTimeout, func(ctx context.Context, conn driver.Conn) error {
				view, err := conn.Probe(ctx, a.member, c.roster())
				a.partitions = view.Partitions
				return err
			})
		})
	}
	tasks.Wait()
	return accounts
}

func (c *Client) readPartition(ctx context.Context, partition int, accounts []account, deadline time.Time) []history.Copy {
	group := history.PartitionName(partition)
	var replicas []string
	var silence error
	var leader string
	for _, a := range accounts {
		if i := slices.IndexFunc(a.partitions, func(p history.Partition) bool { return p.ID == partition }); i >= 0 {
			replicas = append(replicas, a.partitions[i].Replicas...)
			if leader == "" || a.partitions[i].Leader == a.member.Pod {
				leader = a.member.Pod
			}
		}
		silence = cmp.Or(silence, a.err)
	}
	if len(replicas) == 0 && leader != "" {
		// The brokers keep no copies. There is one to read, and any broker leads to it.
		replicas = []string{leader}
	}
	var copies []history.Copy
	if len(replicas) == 0 {
		// If every broker says that there is no such partition, it is gone, and all copies are empty.
		for _, a := range accounts {
			replica := history.Copy{Pod: a.member.Pod, Group: group}
			if silence != nil {
				replica.Error = "no broker that answers knows " + group + ": " + c.describe(cmp.Or(a.err, silence))
			}
			copies = append(copies, replica)
		}
		return copies
	}

	marker, markerErr := c.appendMarker(ctx, partition, deadline)
	if errors.Is(markerErr, driver.ErrPartitionLost) {
		return []history.Copy{{Pod: leader, Group: group}}
	}
	replicas = slices.Compact(slices.Sorted(slices.Values(replicas)))
	copies = make([]history.Copy, len(replicas))
	var tasks sync.WaitGroup
	for i, pod := range replicas {
		tasks.Go(func() {
			replica, err := history.Copy{Pod: pod, Group: group}, markerErr
			if k := slices.IndexFunc(accounts, func(a account) bool { return a.member.Pod == pod }); k < 0 {
				err = errors.New("it keeps a replica of " + group + ", and is not among the brokers")
			} else if err == nil {
				err = c.readReplica(ctx, accounts[k].member, partition, marker, deadline, &replica)
			}
			if copies[i] = replica; err != nil {
				copies[i].Error = c.describe(err)
			}
		})
	}
	tasks.Wait()
	return copies
}

// appendMarker uses a new key for each attempt, since one with an unknown outcome may have reached
// only a leader that has been deposed since.
func (c *Client) appendMarker(ctx context.Context, partition int, deadline time.Time) (key string, err error) {
	link := linkTo(c.service(), c.route).patient()
	defer link.close()
	for {
		key = c.asideKey(fmt.Sprint("marker-", history.Now()))
		if _, err = appendRecord(ctx, link, partition, key, "marker"); err == nil {
			return key, nil
		}
		if time.Now().After(deadline) || !sleep(ctx, errorPause) {
			if errors.Is(err, driver.ErrPartitionLost) {
				return "", err
			}
			return "", fmt.Errorf("%s did not take the marker: %s", history.PartitionName(partition), c.describe(err))
		}
	}
}

// readReplica reads one broker's copy of a partition up to the marker. It records the positions
// that the history lacks.
func (c *Client) readReplica(ctx context.Context, member Member, partition int, marker string, deadline time.Time, replica *history.Copy) error {
	link := linkTo(c.direct(member), c.dialMember).patient()
	defer link.close()
	tally := newTally(c.target.Keys, 0)
	// A follower learns only with its next fetch that the marker is committed.
	if least := time.Now().Add(attemptTimeout); deadline.Before(least) {
		deadline = least
	}
	for from, silences := uint64(0), 0; ; {
		records, next, err := readPage(ctx, link, driver.PageTimeout, partition, from)
		if err != nil {
			if silences++; silences >= maxSilences && time.Now().After(deadline) || !sleep(ctx, errorPause) {
				return err
			}
			continue
		}
		end := slices.IndexFunc(records, func(r driver.Record) bool { return r.Key == marker })
		if end >= 0 {
			records = records[:end]
		}
		batch := c.sortRecords(partition, records)
		for _, entry := range batch.Odd {
			tally.addOdd(entry)
		}
		for _, record := range batch.Records {
			tally.addIntact(record.Number)
		}
		if news := slices.DeleteFunc(batch.Records, func(r history.Record) bool { return !c.topic.isNew(r) }); len(news) > 0 {
			c.batches.emit(history.Event{At: history.Now(), Reads: &history.Reads{Pod: member.Pod, Records: news}})
		}
		if end >= 0 || next <= from && time.Now().After(deadline) {
			replica.Behind = end < 0
			tally.fill(replica)
			return nil
		}
		from, silences = next, 0
	}
}

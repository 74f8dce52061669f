// What the consumer of a log has read must never vanish, and must have been written. This file
// hands those records to the checks "lost-write" and "wrong-data".

package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// addReads takes a batch of records from the consumer or from a read-back.
func addReads(v *view, batch *history.Reads, at history.Time) {
	c, s := v.cluster, v.step
	if batch.Pod != "" {
		for _, r := range batch.Records {
			place(v, r, batch.Pod, at)
		}
		return
	}
	for _, r := range batch.Records {
		place(v, r, "the consumer", at)
		c.log(r.Partition).consumedAt = at
		// An acknowledged record has to be there anyway.
		if !c.ledger.acked.has(r.Number) {
			c.consumed[r.Number] = cmp.Or(c.consumed[r.Number], at)
		}
	}
	for _, entry := range batch.Odd {
		s.recordFaults.misread.note(at, func() string { return fmt.Sprintf("key %q had the value %q", clip(entry.Key), clip(entry.Value)) })
	}
	if s.samples.consumed += len(batch.Records); batch.Error != "" {
		s.samples.consumerError = batch.Error
	}
}

// takeConsumed makes the records that were consumed before a read-back due in it, and returns them.
func (c *comparison) takeConsumed() (taken spans) {
	for _, n := range slices.Sorted(maps.Keys(c.cluster.consumed)) {
		if c.cluster.consumed[n] < c.corrected(c.Start) {
			taken.add(n)
			delete(c.cluster.consumed, n)
		}
	}
	c.ledger.seen = c.ledger.seen.union(taken)
	return taken
}

// idlePartitions says which partitions have not been seen to take and to serve a record since a time.
func idlePartitions(v *view, since history.Time) []string {
	var texts []string
	for id := range v.cluster.Partitions {
		switch l, name := v.cluster.log(id), history.PartitionName(id); {
		case l.ackedAt < since:
			texts = append(texts, name+" has acknowledged no record since the step took effect")
		case l.consumedAt < since:
			texts = append(texts, "the consumer has read nothing from "+name+" since the step took effect"+because(v.step.samples.consumerError))
		}
	}
	return texts
}

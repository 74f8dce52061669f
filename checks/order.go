// In a log, the check "wrong-data" also finds a record that has a lower offset than one that was
// acknowledged before its own attempt began.

package checks

import (
	"fmt"
	"slices"
	"sort"

	"github.com/shakedown/shakedown/history"
)

// recentAcks is how many of a partition's acknowledgements are kept at least. An attempt is compared
// with all earlier ones, unless more than this many were acknowledged while it was in flight.
const recentAcks = 1 << 15

// ack is an acknowledged attempt, on the observer's clock.
type ack struct {
	start, end history.Time
	own        appended
	// highest has the highest offset among this one and all that ended before it.
	highest appended
}

type appended struct{ number, offset uint64 }

// partitionLog is what has been written to and consumed from one partition.
type partitionLog struct {
	// acks is sorted by their ends.
	acks []ack
	// ackedAt and consumedAt are when an attempt was last acknowledged, and a record last consumed.
	ackedAt, consumedAt history.Time
	// page is the entry of positions.first that was last used. The next record is nearly always in it.
	page    *[pageSize]uint64
	pageKey history.Position
}

func (c *cluster) log(partition int) *partitionLog {
	for len(c.logs) <= partition {
		c.logs = append(c.logs, &partitionLog{})
	}
	return c.logs[partition]
}

// addAppended takes an attempt that was acknowledged with a position.
func addAppended(v *view, w history.Write, at history.Time) {
	place(v, history.Record{Position: w.Position, Number: w.Number}, "an acknowledgement", at)
	l := v.cluster.log(w.Partition)
	if l.ackedAt = at; len(l.acks) == 2*recentAcks {
		l.acks = slices.Delete(l.acks, 0, recentAcks)
	}
	own := appended{w.Number, w.Offset}
	now := ack{start: w.Start, end: w.Start.Add(w.Latency), own: own, highest: own}
	reordered := func(earlier, later appended) {
		v.step.recordFaults.reordered.note(at, func() string {
			return fmt.Sprintf("%s got %s, though %s had been acknowledged at offset %d before it was sent", v.cluster.Keys.Key(later.number),
				describePosition(history.Position{Partition: w.Partition, Offset: later.offset}), v.cluster.Keys.Key(earlier.number), earlier.offset)
		})
	}
	// The batches of different writers overlap in time, so a few that ended later may be here already.
	i, overtaken := len(l.acks), false
	for ; i > 0 && l.acks[i-1].end > now.end; i-- {
		later := &l.acks[i-1]
		if later.start > now.end && later.own.offset < own.offset && !overtaken {
			overtaken = true
			reordered(own, later.own)
		}
		if later.highest.offset < own.offset {
			later.highest = own
		}
	}
	if i > 0 && l.acks[i-1].highest.offset > own.offset {
		now.highest = l.acks[i-1].highest
		if k := sort.Search(i, func(k int) bool { return l.acks[k].end >= now.start }); k > 0 && l.acks[k-1].highest.offset > own.offset {
			reordered(l.acks[k-1].highest, own)
		}
	}
	l.acks = slices.Insert(l.acks, i, now)
}

package checks

import (
	"cmp"
	"math"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// writer is the availability that one kind of client has seen.
type writer struct {
	name string
	// ackStart and ackEnd are the latest start and end of an acknowledged write.
	ackStart, ackEnd history.Time
	// failingSince is when the first of the latest run of unacknowledged attempts started. It is
	// zero if the latest was acknowledged.
	failingSince, failedAt history.Time
	// silentUntil is the end of the observer's latest silence, which is no outage.
	silentUntil history.Time
	lastError   string
	streak      streak
}

func (v *view) addWrites(batch *history.Writes, at history.Time) {
	c, s := v.cluster, v.step
	v.advanceTo(at)
	w := &c.kept
	if batch.Fresh {
		w = &c.fresh
	}
	for _, attempt := range batch.Attempts {
		if c.ledger.record(attempt) {
			s.failedButStored.add(attempt.Number)
		}
		switch attempt.Outcome {
		case history.Acked:
			c.acked++
			s.counts.Acked++
			s.latency.add(attempt.Latency)
		case history.Failed:
			s.counts.Failed++
		case history.Unknown:
			s.counts.Unknown++
		}
		if attempt.Placed {
			addAppended(v, attempt, at)
		}
		if batch.Direct != "" {
			addDirect(v, batch.Direct, attempt)
		}
	}
	if batch.Direct == "" {
		w.lastError = cmp.Or(batch.Error, w.lastError)
		noteReport(v, w.name, at)
		trackOutage(v, w, batch.Attempts)
	}
	s.partial = longer(s.partial, w.partial(s.from))
}

// pageSize is small, so that scattered numbers in a damaged file cannot claim much memory.
const pageSize = 64

// ledger holds the outcome of every write to one cluster, and what the read-backs have found.
type ledger struct {
	acked, failed, unknown spans
	// tooLate holds the writes that another cluster took after the backup that this one is made from.
	tooLate spans
	// ended holds when each attempt ended, on the observer's clock.
	ended map[uint64]*[pageSize]history.Time

	// What read-backs have found: stored was on some replica, seen was on a primary or on all of
	// a group, replicated was on all of a group of several, and uneven was on only some of a group
	// at the latest read-back.
	stored, seen, replicated, uneven spans

	// What has been reported, and is not reported again. unlisted counts the odd entries that a
	// copy had beyond those that it named.
	reported spans
	oddKeys  map[string]bool
	unlisted uint64

	// Since the last full comparison: the steps that ended, the first number that they all
	// still compared, and the demotions by which they could lose writes.
	steps     []string
	unchecked uint64
	demotions []demotion
}

func newLedger() ledger {
	return ledger{ended: map[uint64]*[pageSize]history.Time{}, oddKeys: map[string]bool{}}
}

// record takes an attempt's outcome. It reports whether that is a failure of a write that a
// read-back has already found.
func (l *ledger) record(w history.Write) bool {
	page := l.ended[w.Number/pageSize]
	if page == nil {
		page = new([pageSize]history.Time)
		l.ended[w.Number/pageSize] = page
	}
	page[w.Number%pageSize] = w.Start.Add(w.Latency)
	switch w.Outcome {
	case history.Acked:
		l.acked.add(w.Number)
	case history.Unknown:
		l.unknown.add(w.Number)
	case history.Failed:
		l.failed.add(w.Number)
		if l.stored.has(w.Number) && !l.reported.has(w.Number) {
			l.reported.add(w.Number)
			return true
		}
	}
	return false
}

// endOf returns when an attempt ended, or zero if it is still in flight.
func (l *ledger) endOf(n uint64) history.Time {
	if page := l.ended[n/pageSize]; page != nil {
		return page[n%pageSize]
	}
	return 0
}

// due selects the numbers that a read-back had to find.
func (l *ledger) due(numbers spans, start history.Time) spans {
	var acked spans
	for n := range numbers.intersect(l.acked).all() {
		if l.endOf(n) < start {
			acked.add(n)
		}
	}
	return acked.union(numbers.intersect(l.seen))
}

// firstReport returns the numbers that have not been reported, and marks them as reported.
func (l *ledger) firstReport(numbers spans) spans {
	numbers = numbers.minus(l.reported)
	l.reported = l.reported.union(numbers)
	return numbers
}

// backup is what was known of the writes when a backup was taken.
type backup struct {
	// start is on the observer's clock. seen is what had been read back by then.
	start history.Time
	seen  spans
	// issued is how many writes had been started when the backup's step ended.
	issued uint64
}

func (v *view) startBackup(name string, at history.Time) {
	b := &backup{start: at.Add(-v.clock.Offset - v.clock.Error), seen: slices.Clone(v.cluster.ledger.seen), issued: math.MaxUint64}
	v.cluster.backups[name], v.step.backup = b, b
}

// restored returns the ledger of a cluster that is made from a backup. That cluster must have what was
// acknowledged before the backup began. It may have what was written while the backup ran, and no more.
func (l *ledger) restored(b *backup) ledger {
	r := newLedger()
	r.ended, r.failed, r.reported, r.seen = l.ended, l.failed, l.reported, b.seen
	for n := range l.acked.all() {
		if l.endOf(n) < b.start {
			r.acked.add(n)
		}
	}
	r.unknown = l.acked.union(l.unknown).minus(r.acked)
	r.tooLate = r.unknown.intersect(atLeast(b.issued))
	// A failover in the new cluster may not lose these.
	r.replicated = r.acked.union(r.seen)
	return r
}

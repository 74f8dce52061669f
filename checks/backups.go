package checks

import (
	"math"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// backup is what was known of the writes when a backup was taken.
type backup struct {
	// start is on the observer's clock. seen is what had been read back by then.
	start history.Time
	seen  spans
	// issued is how many writes had been started when the backup's step ended.
	issued uint64
}

func (j *Judge) startBackup(name string, at history.Time) {
	b := &backup{start: at.Add(-j.clock.Offset - j.clock.Error), seen: slices.Clone(j.cluster.ledger.seen), issued: math.MaxUint64}
	j.cluster.backups[name], j.step.backup = b, b
}

// restored returns the ledger of a cluster that is made from a backup. It is owed what was
// acknowledged before the backup began. It may have what was written while that ran, and no more.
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
	// No failover in the new cluster excuses the loss of these.
	r.replicated = r.acked.union(r.seen)
	return r
}

package dbclient

import (
	"cmp"
	"sync"
	"time"

	"github.com/shakedown/shakedown/history"
)

const flushInterval = 100 * time.Millisecond

// batches collects finished attempts between flushes.
type batches struct {
	// recording is held from taking a batch until it is recorded, which keeps events in order.
	recording sync.Mutex
	record    func(...history.Event)

	mu          sync.Mutex
	kept, fresh history.Writes
	ops         []history.RegisterOp
	transfers   history.Transfers
	reads       history.Reads
}

// endWrite reads the clock under the lock, so a flush has every write that ended before it.
func (b *batches) endWrite(write history.Write, fresh bool, problem string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch := &b.kept
	if fresh {
		batch = &b.fresh
	}
	write.Latency = history.Now().Sub(write.Start)
	batch.Attempts = append(batch.Attempts, write)
	if problem != "" {
		batch.Error = problem
	}
}

// endDirect records a write to one member at once. There are few of those.
func (b *batches) endDirect(write history.Write, pod, problem string) {
	b.recording.Lock()
	defer b.recording.Unlock()
	now := history.Now()
	write.Latency = now.Sub(write.Start)
	b.record(history.Event{At: now, Writes: &history.Writes{Direct: pod, Attempts: history.Attempts{write}, Error: problem}})
}

func (b *batches) endOp(op history.RegisterOp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	op.End = history.Now()
	b.ops = append(b.ops, op)
}

func (b *batches) endTransfer(problem string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if problem == "" {
		b.transfers.Committed++
	} else {
		b.transfers.Error = problem
	}
}

// endRead takes what the consumer has read.
func (b *batches) endRead(batch history.Reads) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reads.Records = append(b.reads.Records, batch.Records...)
	b.reads.Odd = append(b.reads.Odd, batch.Odd[:min(len(batch.Odd), maxOdd-len(b.reads.Odd))]...)
	b.reads.Error = cmp.Or(batch.Error, b.reads.Error)
}

// flush records what has been collected, and then the given events.
func (b *batches) flush(then ...history.Event) {
	b.recording.Lock()
	defer b.recording.Unlock()
	b.mu.Lock()
	now, kept, fresh, ops, transfers, reads := history.Now(), b.kept, b.fresh, b.ops, b.transfers, b.reads
	b.kept = history.Writes{Attempts: make(history.Attempts, 0, len(kept.Attempts)*5/4)}
	b.fresh, b.ops, b.transfers, b.reads = history.Writes{}, nil, history.Transfers{}, history.Reads{}
	b.mu.Unlock()

	var events []history.Event
	if len(kept.Attempts) > 0 {
		events = append(events, history.Event{At: now, Writes: &kept})
	}
	if len(fresh.Attempts) > 0 {
		fresh.Fresh = true
		events = append(events, history.Event{At: now, Writes: &fresh})
	}
	if len(ops) > 0 {
		events = append(events, history.Event{At: now, Registers: &history.Registers{Ops: ops}})
	}
	if transfers != (history.Transfers{}) {
		events = append(events, history.Event{At: now, Transfers: &transfers})
	}
	if len(reads.Records)+len(reads.Odd) > 0 || reads.Error != "" {
		events = append(events, history.Event{At: now, Reads: &reads})
	}
	if events = append(events, then...); len(events) > 0 {
		b.record(events...)
	}
}

// emit records an event without waiting for the next flush.
func (b *batches) emit(event history.Event) {
	b.recording.Lock()
	defer b.recording.Unlock()
	b.record(event)
}

// during flushes regularly while work runs, and once more after it.
func (b *batches) during(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			b.flush()
		case <-done:
			b.flush()
			return
		}
	}
}

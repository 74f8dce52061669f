package timeline

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

// Bucket sums up the writes that ended in one interval.
type Bucket struct {
	Acked, Failed, Unknown int
	// Slowest is the longest latency of an acknowledged write.
	Slowest time.Duration
}

// Traffic is the writes of a run, in equal intervals from its start.
type Traffic struct {
	Interval time.Duration
	Buckets  []Bucket
}

// add doubles the interval whenever the run outgrows limit buckets.
func (t *Traffic) add(since time.Duration, w history.Write, limit int) {
	since = max(since, 0)
	for since/t.Interval >= time.Duration(limit) {
		t.halve()
	}
	i := int(since / t.Interval)
	for len(t.Buckets) <= i {
		t.Buckets = append(t.Buckets, Bucket{})
	}
	switch b := &t.Buckets[i]; w.Outcome {
	case history.Acked:
		b.Acked++
		b.Slowest = max(b.Slowest, w.Latency)
	case history.Failed:
		b.Failed++
	case history.Unknown:
		b.Unknown++
	}
}

func (t *Traffic) halve() {
	halved := make([]Bucket, (len(t.Buckets)+1)/2)
	for i, b := range t.Buckets {
		h := &halved[i/2]
		*h = Bucket{h.Acked + b.Acked, h.Failed + b.Failed, h.Unknown + b.Unknown, max(h.Slowest, b.Slowest)}
	}
	t.Interval, t.Buckets = 2*t.Interval, halved
}

package checks

import (
	"math/bits"
	"time"
)

// histogramBits makes buckets about 3% wide.
const histogramBits = 5

// histogram counts durations in buckets whose width grows with their value.
type histogram struct {
	buckets [64 << histogramBits]int
	count   int
	max     time.Duration
}

func (h *histogram) add(d time.Duration) {
	shift := max(0, bits.Len64(uint64(d))-histogramBits-1)
	h.buckets[shift<<histogramBits+int(d>>shift)]++
	h.count++
	h.max = max(h.max, d)
}

// percentile returns the upper edge of the bucket that holds the given percentile.
func (h *histogram) percentile(percent int) time.Duration {
	rank := (h.count*percent + 99) / 100
	for i, count := range h.buckets {
		if rank -= count; rank <= 0 {
			shift := max(0, i>>histogramBits-1)
			return min(time.Duration(i-shift<<histogramBits+1)<<shift-1, h.max)
		}
	}
	return h.max
}

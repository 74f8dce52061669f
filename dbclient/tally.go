package dbclient

import (
	"maps"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

const (
	maxOdd      = 100
	maxOddBytes = 128
)

// tally sums up the entries of one copy, which may come in any order and more than once.
type tally struct {
	keys history.Keys
	from uint64
	// intact has one bit for each number, in words indexed by number/64.
	intact   map[uint64]uint64
	odd      []history.Entry
	oddCount int
}

func newTally(keys history.Keys, from uint64) *tally {
	return &tally{keys: keys, from: from, intact: map[uint64]uint64{}}
}

func (t *tally) add(entry history.Entry) {
	n, ours := t.keys.Number(entry.Key)
	switch {
	case ours && n < t.from:
	case ours && !entry.Duplicate && entry.Value == t.keys.Value(n):
		t.addIntact(n)
	default:
		t.addOdd(entry)
	}
}

func (t *tally) addIntact(n uint64) { t.intact[n/64] |= 1 << (n % 64) }

func (t *tally) addOdd(entry history.Entry) {
	entry.Key = clip(entry.Key, len(t.keys.Prefix)+maxOddBytes)
	entry.Value = clip(entry.Value, maxOddBytes)
	if slices.Contains(t.odd, entry) {
		return
	}
	if t.oddCount++; len(t.odd) < maxOdd {
		t.odd = append(t.odd, entry)
	}
}

func (t *tally) fill(replica *history.Copy) {
	for _, word := range slices.Sorted(maps.Keys(t.intact)) {
		for n, bits := word*64, t.intact[word]; bits != 0; n, bits = n+1, bits>>1 {
			if bits&1 == 0 {
				continue
			}
			if last := len(replica.Intact) - 1; last >= 0 && replica.Intact[last][1] == n {
				replica.Intact[last][1]++
			} else {
				replica.Intact = append(replica.Intact, history.Span{n, n + 1})
			}
		}
	}
	slices.SortStableFunc(t.odd, func(a, b history.Entry) int { return strings.Compare(a.Key, b.Key) })
	replica.Odd, replica.OddCount = t.odd, t.oddCount
}

package checks

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/shakedown/shakedown/history"
)

// spans is a set of write numbers, as sorted spans that do not overlap. Its cost follows the
// number of gaps, not of writes. Only add changes a set; the other methods return a new one.
type spans []history.Span

// atLeast is the set of all numbers from n.
func atLeast(n uint64) spans { return spans{{n, math.MaxUint64}} }

// add is fast for numbers that arrive almost in order.
func (s *spans) add(n uint64) {
	set := *s
	if last := len(set) - 1; last >= 0 && set[last][1] == n {
		set[last][1]++
		return
	}
	i := set.search(n)
	joinsNext, joinsLast := i < len(set) && set[i][0] == n+1, i > 0 && set[i-1][1] == n
	switch {
	case i < len(set) && set[i][0] <= n:
	case joinsLast && joinsNext:
		set[i-1][1] = set[i][1]
		*s = slices.Delete(set, i, i+1)
	case joinsLast:
		set[i-1][1]++
	case joinsNext:
		set[i][0]--
	default:
		*s = slices.Insert(set, i, history.Span{n, n + 1})
	}
}

// search returns the index of the first span that ends after n. That is usually one of the last few.
func (s spans) search(n uint64) int {
	from := max(0, len(s)-16)
	if from > 0 && s[from-1][1] > n {
		from = 0
	}
	return from + sort.Search(len(s)-from, func(i int) bool { return s[from+i][1] > n })
}

func (s spans) has(n uint64) bool {
	i := s.search(n)
	return i < len(s) && s[i][0] <= n
}

func (s spans) count() uint64 {
	var total uint64
	for _, span := range s {
		total += span[1] - span[0]
	}
	return total
}

func (s spans) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, span := range s {
			for n := span[0]; n < span[1]; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// extend appends a span that starts no earlier than the last one.
func (s spans) extend(from, to uint64) spans {
	switch last := len(s) - 1; {
	case from >= to:
	case last >= 0 && from <= s[last][1]:
		s[last][1] = max(s[last][1], to)
	default:
		s = append(s, history.Span{from, to})
	}
	return s
}

func (s spans) union(o spans) spans {
	var out spans
	for len(s) > 0 || len(o) > 0 {
		if len(s) == 0 || len(o) > 0 && o[0][0] < s[0][0] {
			s, o = o, s
		}
		out, s = out.extend(s[0][0], s[0][1]), s[1:]
	}
	return out
}

func (s spans) intersect(o spans) spans { return s.minus(s.minus(o)) }

func (s spans) minus(o spans) spans {
	var out spans
	for _, span := range s {
		from := span[0]
		for ; len(o) > 0 && o[0][0] < span[1]; o = o[1:] {
			out, from = out.extend(from, o[0][0]), max(from, o[0][1])
			if from > span[1] {
				break
			}
		}
		out = out.extend(from, span[1])
	}
	return out
}

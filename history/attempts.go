package history

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// MarshalJSON writes the attempts as one string, because they are most of a history. Each is
// an outcome letter and three integers: number, start and latency. Number and start are the
// differences from the attempt before. One that has a position ends with @, its partition and the
// difference from the offset before.
func (a Attempts) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 24*len(a)+32), '"')
	var last Write
	var offset uint64
	for _, w := range a {
		if !w.Outcome.valid() {
			return nil, fmt.Errorf("write %d has no valid outcome", w.Number)
		}
		out = append(out, byte(w.Outcome))
		out = append(strconv.AppendInt(out, int64(w.Number-last.Number), 10), ',')
		out = append(strconv.AppendInt(out, int64(w.Start-last.Start), 10), ',')
		out = strconv.AppendInt(out, int64(w.Latency), 10)
		if last = w; w.Placed {
			out = append(strconv.AppendInt(append(out, '@'), int64(w.Partition), 10), ',')
			out, offset = strconv.AppendInt(out, int64(w.Offset-offset), 10), w.Offset
		}
	}
	return append(out, '"'), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (a *Attempts) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if len(data) < 2 || data[0] != '"' || data[len(data)-1] != '"' {
		return errors.New("attempts are not a string")
	}
	data = data[1 : len(data)-1]
	var list Attempts
	if len(data) > 0 {
		// An attempt has two commas, and a position has one more.
		list = make(Attempts, 0, max(0, bytes.Count(data, []byte(","))-bytes.Count(data, []byte("@")))/2)
	}
	var last Write
	var offset uint64
	for len(data) > 0 {
		outcome := Outcome(data[0])
		var fields [3]int64
		ok := outcome.valid()
		for i := 0; ok && i < len(fields); i++ {
			if ok = len(data) > 0 && (i == 0 || data[0] == ','); ok {
				fields[i], data, ok = cutInteger(data[1:])
			}
		}
		var at Position
		placed := ok && len(data) > 0 && data[0] == '@'
		if placed {
			at, data, ok = cutPosition(data[1:])
			at.Offset += offset
			offset = at.Offset
		}
		if !ok {
			return fmt.Errorf("attempt %d of the batch is malformed", len(list)+1)
		}
		last = Write{
			Number:   last.Number + uint64(fields[0]),
			Start:    last.Start + Time(fields[1]),
			Latency:  time.Duration(fields[2]),
			Outcome:  outcome,
			Placed:   placed,
			Position: at,
		}
		list = append(list, last)
	}
	*a = list
	return nil
}

func (o Outcome) valid() bool { return o == Acked || o == Failed || o == Unknown }

// cutInteger parses a leading decimal integer without the allocation that strconv would need.
func cutInteger(data []byte) (value int64, rest []byte, ok bool) {
	negative := len(data) > 0 && data[0] == '-'
	if negative {
		data = data[1:]
	}
	var magnitude uint64
	digits := 0
	for ; digits < len(data) && data[digits]-'0' <= 9; digits++ {
		magnitude = magnitude*10 + uint64(data[digits]-'0')
	}
	// Nineteen digits cannot overflow the magnitude.
	ok = digits > 0 && digits <= 19
	if negative {
		return -int64(magnitude), data[digits:], ok && magnitude <= -math.MinInt64
	}
	return int64(magnitude), data[digits:], ok && magnitude <= math.MaxInt64
}

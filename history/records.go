package history

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// Position is the place of a record in a log. A log is a topic whose partitions each keep their
// records in the order of their offsets. Offsets need not be consecutive.
type Position struct {
	Partition int
	Offset    uint64
}

// PartitionName returns the name under which a partition is a group of replicas.
func PartitionName(partition int) string { return "partition " + strconv.Itoa(partition) }

// Partition is what one broker says of one partition. A broker that is no known pod appears
// under its address or its id.
type Partition struct {
	ID int `json:"id"`
	// Leader is empty if there is none. Epoch grows with each new leader, if the engine counts them.
	Leader string `json:"leader,omitempty"`
	Epoch  uint64 `json:"epoch,omitempty"`
	// Replicas lists the brokers that keep it, the preferred leader first. InSync lists those
	// that have all of it, sorted. Both are empty if stores keep it, and any broker may lead it.
	Replicas []string `json:"replicas,omitempty"`
	InSync   []string `json:"inSync,omitempty"`
}

// Record says that the write with a number was read at a position, with its right value.
type Record struct {
	Position
	Number uint64
}

// Records is a list of records.
type Records []Record

// Reads is a batch of records that were read from a log.
type Reads struct {
	// Pod is set if a read-back found them in that pod's copy. Such a batch leaves out the records
	// that an earlier batch has at the same position. Without a Pod, the consumer read them.
	Pod     string  `json:"pod,omitempty"`
	Records Records `json:"records,omitempty"`
	// Odd holds the first records that the consumer read with a wrong key or value.
	Odd []Entry `json:"odd,omitempty"`
	// Error is the consumer's latest error.
	Error string `json:"error,omitempty"`
}

// MarshalJSON writes the records as one string, in runs of consecutive offsets. A run starts
// with a semicolon, its partition and its first offset. Each number follows after a comma, as the
// difference from the one before.
func (r Records) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 3*len(r)+64), '"')
	var last Record
	for i, record := range r {
		if i == 0 || record.Position != (Position{last.Partition, last.Offset + 1}) {
			out = append(strconv.AppendInt(append(out, ';'), int64(record.Partition), 10), ',')
			out = strconv.AppendUint(out, record.Offset, 10)
		}
		out = strconv.AppendInt(append(out, ','), int64(record.Number-last.Number), 10)
		last = record
	}
	return append(out, '"'), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Records) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if len(data) < 2 || data[0] != '"' || data[len(data)-1] != '"' {
		return errors.New("records are not a string")
	}
	data = data[1 : len(data)-1]
	list := make(Records, 0, bytes.Count(data, []byte(",")))
	var next Record
	for len(data) > 0 {
		ok := len(list) > 0
		if data[0] == ';' {
			next.Position, data, ok = cutPosition(data[1:])
		}
		var difference int64
		if ok = ok && len(data) > 0 && data[0] == ','; ok {
			difference, data, ok = cutInteger(data[1:])
		}
		if !ok {
			return fmt.Errorf("record %d of the batch is malformed", len(list)+1)
		}
		next.Number += uint64(difference)
		list = append(list, next)
		next.Offset++
	}
	*r = list
	return nil
}

// cutPosition parses two leading integers that have a comma between them.
func cutPosition(data []byte) (at Position, rest []byte, ok bool) {
	partition, data, ok := cutInteger(data)
	if !ok || len(data) == 0 || data[0] != ',' {
		return at, nil, false
	}
	offset, data, ok := cutInteger(data[1:])
	return Position{int(partition), uint64(offset)}, data, ok
}

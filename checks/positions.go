// In a log, the check "wrong-data" also finds an offset that has had two values, and a record that
// has been at two offsets. Acknowledgements, the consumer and the read-backs all count as witnesses.

package checks

import (
	"cmp"
	"fmt"

	"github.com/shakedown/shakedown/history"
)

// positions holds where each record of a log has been.
type positions struct {
	// first holds the first number, plus one, that was at each position. A key has the offset
	// divided by pageSize. rivals holds the records that came to a position later.
	first  map[history.Position]*[pageSize]uint64
	rivals map[history.Record]bool
	placed spans
}

// recordFault gathers the cases of one kind of damage to a log, in one step.
type recordFault struct {
	at    history.Time
	count int
	texts []string
}

// recordFaults are the kinds of damage that a step has seen.
type recordFaults struct{ overwritten, doubled, reordered, misread recordFault }

// note counts a case. Only the first few are described.
func (f *recordFault) note(at history.Time, describe func() string) {
	if f.at, f.count = cmp.Or(f.at, at), f.count+1; len(f.texts) < examples {
		f.texts = append(f.texts, describe())
	}
}

func describePosition(p history.Position) string {
	return fmt.Sprintf("offset %d of %s", p.Offset, history.PartitionName(p.Partition))
}

// place takes note that a witness has a record at a position.
func place(v *view, r history.Record, witness string, at history.Time) {
	all, faults, keys := &v.cluster.positions, &v.step.recordFaults, v.cluster.Keys
	l := v.cluster.log(r.Partition)
	if key := (history.Position{Partition: r.Partition, Offset: r.Offset / pageSize}); l.page == nil || l.pageKey != key {
		if l.page, l.pageKey = all.first[key], key; l.page == nil {
			l.page = new([pageSize]uint64)
			all.first[key] = l.page
		}
	}
	slot := &l.page[r.Offset%pageSize]
	if *slot == r.Number+1 || *slot != 0 && all.rivals[r] {
		return
	}
	if all.placed.has(r.Number) {
		faults.doubled.note(at, func() string {
			return fmt.Sprintf("%s was at %s, and %s has it at %s", keys.Key(r.Number), describePosition(all.find(r.Number)), witness, describePosition(r.Position))
		})
	}
	if all.placed.add(r.Number); *slot == 0 {
		*slot = r.Number + 1
		return
	}
	all.rivals[r] = true
	faults.overwritten.note(at, func() string {
		return fmt.Sprintf("%s held %s, and %s has %s there", describePosition(r.Position), keys.Key(*slot-1), witness, keys.Key(r.Number))
	})
}

// find returns the lowest position that a number has had. It is slow, and only for messages.
func (all *positions) find(number uint64) history.Position {
	var lowest *history.Position
	consider := func(p history.Position) {
		if lowest == nil || cmp.Or(cmp.Compare(p.Partition, lowest.Partition), cmp.Compare(p.Offset, lowest.Offset)) < 0 {
			lowest = &p
		}
	}
	for key, page := range all.first {
		for i := range page {
			if page[i] == number+1 {
				consider(history.Position{Partition: key.Partition, Offset: key.Offset*pageSize + uint64(i)})
			}
		}
	}
	for r := range all.rivals {
		if r.Number == number {
			consider(r.Position)
		}
	}
	return *lowest
}

// recordFindings reports the damage to a log that the step has seen.
func recordFindings(v *view) []Finding {
	var findings []Finding
	report := func(f recordFault, noun, what string) {
		if f.count > 0 {
			findings = append(findings, errorf(WrongData, f.at, "found %s %s; %s", plural(f.count, noun), what, some(f.texts, "; ")))
		}
	}
	faults := &v.step.recordFaults
	report(faults.overwritten, "offset", "with two values")
	report(faults.doubled, "record", "doubled or moved")
	report(faults.reordered, "record", "out of order")
	report(faults.misread, "record", "that the consumer should not have read")
	return findings
}

func (f *recordFaults) total() int {
	return f.overwritten.count + f.doubled.count + f.reordered.count + f.misread.count
}

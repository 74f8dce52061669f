// The check "not-linearizable" finds reads, writes and compare-and-swaps on one register that have
// no legal order. It runs only for an engine that promises such an order.

package checks

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/shakedown/shakedown/history"
)

const (
	// inFlight bounds how long before the latest recorded operation an unrecorded one can have
	// started: the workload's timeout, its batching, and a margin.
	inFlight = 4 * time.Second
	// keyRetention is how long a key is kept after its last operation is past that horizon.
	keyRetention = 5 * time.Second
	// The search on one key is limited by its steps, so that it gives up at the same point on
	// every machine. The time limit is a backstop.
	searchSteps = 2_000_000
	searchTime  = time.Minute
)

// registers is the record of the linearizability workload. Its times are the observer's.
type registers struct {
	keys map[int]*register
	// latest is the end of the latest recorded operation.
	latest history.Time
}

type register struct {
	ops         []history.RegisterOp
	first, last history.Time
	// checked means that another search would find nothing new. A retired key is not searched again.
	checked, retired bool
}

func addRegisters(v *view, ops []history.RegisterOp, at history.Time) {
	r := &v.cluster.registers
	noteReport(v, "register operations", at)
	for _, op := range ops {
		if op.Outcome == history.Acked {
			v.step.samples.registerOps++
		}
		r.latest = max(r.latest, op.End)
		key := cmp.Or(r.keys[op.Key], &register{first: op.Start})
		r.keys[op.Key] = key
		if !key.retired {
			key.ops, key.checked = append(key.ops, op), false
			key.first, key.last = min(key.first, op.Start), max(key.last, op.End)
		}
	}
}

// horizon is the time before which every operation that started has been recorded.
func (r *registers) horizon() history.Time { return r.latest.Add(-inFlight) }

// registerReport is the result of a search, and the keys that its findings are about.
type registerReport struct {
	findings []Finding
	keys     []int
	// illegal holds the operations on the first register that has no legal order.
	illegal []porcupine.Operation
}

// advance frees the keys that have been reported, or checked for the last time.
func (r *registers) advance(report registerReport) {
	for number, key := range r.keys {
		key.checked = key.last < r.horizon()
		if key.last < r.horizon().Add(-keyRetention) || slices.Contains(report.keys, number) {
			*key = register{retired: true}
		}
	}
}

// checkRegisters searches for a legal order on every key that has new operations. It changes nothing.
func checkRegisters(v *view) registerReport {
	r := &v.cluster.registers
	var report registerReport
	texts, since := map[porcupine.CheckResult][]string{}, map[porcupine.CheckResult]history.Time{}
	for _, number := range slices.Sorted(maps.Keys(r.keys)) {
		key := r.keys[number]
		if key.checked || key.retired {
			continue
		}
		ops := operations(key.ops, r.horizon())
		result := search(ops)
		if result == porcupine.Ok {
			continue
		}
		if result == porcupine.Illegal && report.illegal == nil {
			report.illegal = ops
		}
		first, last := v.corrected(key.first), v.corrected(key.last)
		text := fmt.Sprintf("register %d (%s from %s to %s", number, plural(len(key.ops), "operation"), clockTime(first), clockTime(last))
		if last < v.step.from {
			text += ", all before this step"
		} else if first < v.step.from {
			text += ", some before this step"
		}
		texts[result], since[result] = append(texts[result], text+")"), cmp.Or(since[result], first)
		report.keys = append(report.keys, number)
	}
	if keys := texts[porcupine.Illegal]; len(keys) > 0 {
		report.findings = append(report.findings, errorf(NotLinearizable, since[porcupine.Illegal],
			"no legal order explains %s", some(keys, ", ")))
	}
	if keys := texts[porcupine.Unknown]; len(keys) > 0 {
		report.findings = append(report.findings, errorf(Inconclusive, since[porcupine.Unknown],
			"the search for a legal order reached its limit on %s", some(keys, ", ")))
	}
	return report
}

// witnessed returns the values that were certainly in the register at some time.
func witnessed(ops []history.RegisterOp) map[int64]bool {
	values, swappedFrom := map[int64]bool{}, map[int64]int64{}
	for _, op := range ops {
		if op.Kind == history.Swap && op.Outcome == history.Unknown {
			swappedFrom[op.Value] = op.Old
		}
	}
	// An unknown swap whose value shows up has succeeded, and so has seen the value before it.
	witness := func(value int64) {
		for more := true; more && !values[value]; value, more = swappedFrom[value] {
			values[value] = true
		}
	}
	for _, op := range ops {
		switch {
		case op.Outcome != history.Acked:
		case op.Kind == history.Read:
			witness(op.Value)
		case op.Kind == history.Swap && op.Swapped:
			witness(op.Old)
		}
	}
	return values
}

// operations prepares one key's record for the search. Every simplification can hide a
// violation, but none can create one.
func operations(ops []history.RegisterOp, horizon history.Time) []porcupine.Operation {
	values := witnessed(ops)
	unexplained := maps.Clone(values)
	delete(unexplained, 0)
	// Writes that nobody saw are left out, but one of them may be why a later swap did not find
	// its value. From the first such write on, those swaps are left out too.
	doubt := horizon
	for _, op := range ops {
		if op.Kind != history.Read {
			delete(unexplained, op.Value)
			if op.Outcome == history.Unknown && !values[op.Value] {
				doubt = min(doubt, op.Start)
			}
		}
	}
	var out []porcupine.Operation
	for _, op := range ops {
		end := int64(op.End)
		switch {
		case op.Outcome == history.Unknown && op.Kind != history.Read && values[op.Value]:
			op.Swapped, end = true, math.MaxInt64
		case op.Outcome != history.Acked, op.Kind == history.Swap && !op.Swapped && op.End >= doubt:
			continue
		}
		out = append(out, porcupine.Operation{Input: op, Call: int64(op.Start), Return: end})
	}
	// A value with no recorded writer may come from a write that is still in flight.
	for _, value := range slices.Sorted(maps.Keys(unexplained)) {
		out = append(out, porcupine.Operation{
			Input: history.RegisterOp{Kind: history.Put, Value: value}, Call: int64(horizon), Return: math.MaxInt64,
		})
	}
	return out
}

func search(ops []porcupine.Operation) porcupine.CheckResult {
	var steps atomic.Int64
	result := porcupine.CheckOperationsTimeout(registerModel(&steps), ops, searchTime)
	if result == porcupine.Illegal && steps.Load() > searchSteps {
		return porcupine.Unknown
	}
	return result
}

// registerModel counts the steps of a search, and refuses all that come after the limit.
func registerModel(steps *atomic.Int64) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			if steps.Add(1) > searchSteps {
				return false, state
			}
			value, op := state.(int64), input.(history.RegisterOp)
			switch {
			case op.Kind == history.Read:
				return value == op.Value, state
			case op.Kind == history.Put:
				return true, op.Value
			case op.Swapped:
				return value == op.Old, op.Value
			}
			return value != op.Old, state
		},
		DescribeOperation: func(input, _ any) string {
			op := input.(history.RegisterOp)
			if op.Kind == history.Swap {
				return fmt.Sprintf("swap %d for %d: %t", op.Old, op.Value, op.Swapped)
			}
			return fmt.Sprintf("%s %d", op.Kind, op.Value)
		},
	}
}

// Picture returns Porcupine's web page about the first register in a row that had no legal order.
// It returns nil if there was none.
func (j *Judge) Picture(row int) ([]byte, error) {
	ops := slices.Clone(j.rows[row].illegal)
	if ops == nil {
		return nil, nil
	}
	// The history does not name the clients, so each operation takes the first lane that is free.
	slices.SortStableFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var busyUntil []int64
	for i, op := range ops {
		lane := slices.IndexFunc(busyUntil, func(end int64) bool { return end < op.Call })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		ops[i].ClientId, busyUntil[lane] = lane, op.Return
	}
	var steps atomic.Int64
	model := registerModel(&steps)
	_, info := porcupine.CheckOperationsVerbose(model, ops, searchTime)
	steps.Store(0)
	var page bytes.Buffer
	err := porcupine.Visualize(model, info, &page)
	return page.Bytes(), err
}

package history

import (
	"errors"
	"fmt"
	"time"
)

// Bounds on what a real run can record. They keep arithmetic on a damaged file from overflowing.
const (
	maxNumber     = 1_000_000_000_000
	maxPartitions = 1024
	maxOffset     = 1 << 62
	maxTime       = Time(1 << 62)
	maxDuration   = 10 * 365 * 24 * time.Hour
)

func newerError(version int) error {
	return fmt.Errorf("the history has version %d, and this release reads up to %d: use a newer Shakedown", version, LatestVersion)
}

// Validate reports why the event cannot belong to the history that run opened. A nil run
// means that this is the first event. The plan of run has to include the rows that earlier
// events added; see AddedRow.
func (e Event) Validate(run *Run) error {
	if run == nil {
		switch {
		case e.Run == nil:
			return errors.New("not a history: it does not start with a run event")
		case e.Run.Version > LatestVersion:
			return newerError(e.Run.Version)
		case e.Run.Version < 1:
			return errors.New("damaged: the run has no version")
		}
	}
	if err := e.damage(run); err != nil {
		return fmt.Errorf("damaged: %w", err)
	}
	return nil
}

func (e Event) damage(run *Run) error {
	switch kinds := e.kinds(); {
	case kinds != 1:
		return fmt.Errorf("an event must be of one known kind, and this is of %d", kinds)
	case !e.At.valid():
		return fmt.Errorf("impossible time %d", e.At)
	case e.Run != nil && run != nil:
		return errors.New("a second run event")
	case e.Begin != nil && (e.Begin.Row < 0 || e.Begin.Row >= len(run.Plan)):
		return fmt.Errorf("row %d is not in the plan, which has %d", e.Begin.Row, len(run.Plan))
	case e.Spec != nil && !e.Spec.Started.valid():
		return fmt.Errorf("a spec has the impossible start %d", e.Spec.Started)
	case e.Cluster != nil && (e.Cluster.Partitions < 0 || e.Cluster.Partitions > maxPartitions):
		return fmt.Errorf("a cluster has the impossible number of %d partitions", e.Cluster.Partitions)
	case e.Reads != nil:
		return e.Reads.damage()
	case e.Writes != nil:
		return e.Writes.damage()
	case e.Registers != nil:
		return e.Registers.damage()
	case e.ReadBack != nil:
		return e.ReadBack.damage()
	}
	return nil
}

func (e Event) kinds() int {
	count := 0
	for _, set := range [...]bool{
		e.Run != nil, e.Cluster != nil, e.Begin != nil, e.Acted != nil, e.Proof != nil, e.End != nil,
		e.Finish != nil, e.Clock != nil, e.Inventory != nil, e.Changes != nil, e.Pod != nil, e.Object != nil, e.Service != nil,
		e.Notice != nil, e.Log != nil, e.Writes != nil, e.Registers != nil, e.Probe != nil, e.ReadBack != nil,
		e.Trouble != nil, e.Transfers != nil, e.Row != nil, e.Spec != nil, e.Reads != nil,
	} {
		if set {
			count++
		}
	}
	return count
}

func (t Time) valid() bool { return t >= 0 && t < maxTime }

func (w *Writes) damage() error {
	for _, a := range w.Attempts {
		if a.Number >= maxNumber || !a.Start.valid() || a.Latency < 0 || a.Latency > maxDuration || !a.Outcome.valid() {
			return fmt.Errorf("write %d has an impossible number, time or outcome", a.Number)
		}
		if a.Placed && (a.Outcome != Acked || !a.possible()) {
			return fmt.Errorf("write %d has an impossible position", a.Number)
		}
	}
	return nil
}

func (p Position) possible() bool {
	return p.Partition >= 0 && p.Partition < maxPartitions && p.Offset < maxOffset
}

func (r *Reads) damage() error {
	for _, record := range r.Records {
		if record.Number >= maxNumber || !record.possible() {
			return fmt.Errorf("record %d has an impossible number or position", record.Number)
		}
	}
	return nil
}

func (r *Registers) damage() error {
	for _, op := range r.Ops {
		known := op.Kind == Read || op.Kind == Put || op.Kind == Swap
		if !known || !op.Outcome.valid() || !op.Start.valid() || !op.End.valid() || op.Outcome == Acked && op.End < op.Start {
			return fmt.Errorf("an operation on register %d has an impossible kind, time or outcome", op.Key)
		}
	}
	return nil
}

func (r *ReadBack) damage() error {
	if !r.Start.valid() || r.Issued > maxNumber || r.From > maxNumber {
		return errors.New("a read-back has an impossible start or range")
	}
	for _, c := range r.Copies {
		if err := spanDamage("the copy of "+c.Pod, c.Intact); err != nil {
			return err
		}
	}
	return spanDamage("the list of unissued numbers", r.Unissued)
}

func spanDamage(holder string, spans []Span) error {
	var end uint64
	for _, span := range spans {
		if span[0] < end || span[1] < span[0] || span[1] > maxNumber {
			return fmt.Errorf("%s has the span %v, which is out of order or out of range", holder, span)
		}
		end = span[1]
	}
	return nil
}

package fake

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/run/observer"
)

const (
	// In each period, the observer probes every member and writes once on each kind of connection.
	period = 100 * time.Millisecond
	// readTime is how long a read-back takes.
	readTime = 10 * time.Millisecond
)

// Observer implements runner.Observer on the clusters of a fake Operator.
type Observer struct {
	operator *Operator
	events   chan history.Event
	// The operator's lock guards these. target is nil while nothing is written.
	target *cluster
	issued uint64
	acked  []history.Span
}

// NewObserver returns an observer of the operator's clusters.
func (o *Operator) NewObserver() *Observer {
	return &Observer{operator: o, events: make(chan history.Event)}
}

func (o *Observer) locked(do func()) {
	o.operator.mu.Lock()
	defer o.operator.mu.Unlock()
	do()
}

// Follow passes on the events until ctx ends.
func (o *Observer) Follow(ctx context.Context, each func(history.Event) error) (err error) {
	for ticks := time.Tick(period); err == nil; {
		var events []history.Event
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-o.events:
			events = append(events, event)
		case <-ticks:
			o.locked(func() { events = o.observe() })
		}
		for _, event := range events {
			err = cmp.Or(err, each(event))
		}
	}
	return err
}

func (o *Observer) observe() (events []history.Event) {
	c, now := o.target, history.Now()
	if c == nil {
		return nil
	}
	for _, pod := range c.pods {
		events = append(events, history.Event{At: now, Probe: &history.Probe{Pod: pod.Name, UID: string(pod.UID), Role: c.role(pod.Name), Leader: c.primary}})
	}
	for _, fresh := range []bool{false, true} {
		write := history.Write{Number: o.issued, Start: now.Add(-time.Millisecond), Latency: time.Millisecond, Outcome: history.Failed}
		if o.issued++; len(c.pods) > 0 {
			write.Outcome = history.Acked
			if n := len(o.acked); n == 0 || o.acked[n-1][1] != write.Number {
				o.acked = append(o.acked, history.Span{write.Number, write.Number})
			}
			o.acked[len(o.acked)-1][1]++
		}
		events = append(events, history.Event{At: now, Writes: &history.Writes{Fresh: fresh, Attempts: history.Attempts{write}}})
	}
	return events
}

// Watch starts writing to the cluster whose Service the target names.
func (o *Observer) Watch(_ context.Context, target observer.Target) error {
	name, _, err := net.SplitHostPort(target.Address)
	c, _ := o.operator.Cluster("", name).(*cluster)
	o.locked(func() { o.target, o.issued, o.acked = c, 0, nil })
	return err
}

// Halt stops the writing.
func (o *Observer) Halt(context.Context) error {
	o.locked(func() { o.target = nil })
	return nil
}

// ReadBack finds every acknowledged write on every member, unless the cluster has lost one.
func (o *Observer) ReadBack(ctx context.Context, from uint64, _ time.Duration) (uint64, error) {
	readBack := history.ReadBack{Start: history.Now(), From: from}
	o.locked(func() {
		intact := slices.Clone(o.acked)
		if readBack.Issued = o.issued; o.target.lost {
			intact[0][0]++
		}
		for _, pod := range o.target.pods {
			readBack.Copies = append(readBack.Copies, history.Copy{Pod: pod.Name, Group: pod.Group, Intact: intact})
		}
	})
	select {
	case o.events <- history.Event{At: readBack.Start, ReadBack: &readBack}:
		time.Sleep(readTime)
	case <-ctx.Done():
	}
	return readBack.Issued, ctx.Err()
}

// Clock has no offset.
func (o *Observer) Clock(context.Context) (history.Clock, error) { return history.Clock{}, nil }

// SetMembers does nothing, since the observer sees the pods itself.
func (o *Observer) SetMembers(context.Context, []observer.Member) error { return nil }

// Stress has every connection answered.
func (o *Observer) Stress(_ context.Context, connections int, _ time.Duration) (observer.Stress, error) {
	return observer.Stress{Answered: connections, ServerSaw: connections}, nil
}

// Reach finds every port open.
func (o *Observer) Reach(context.Context, []string) (map[string]string, error) { return nil, nil }

// Setting answers with the version of the fake's one definition.
func (o *Observer) Setting(context.Context, observer.Member, string) (observer.Answer, error) {
	return observer.Answer{Value: "1.0.0"}, nil
}

// WriteDirect is not supported.
func (o *Observer) WriteDirect(context.Context, ...observer.Member) error {
	return errors.ErrUnsupported
}

// Bench is not supported.
func (o *Observer) Bench(context.Context, int, int, time.Duration) error {
	return errors.ErrUnsupported
}

// Query knows one statement, "echo TEXT".
func (o *Observer) Query(_ context.Context, statement string) (observer.Answer, error) {
	if text, ok := strings.CutPrefix(statement, "echo "); ok {
		return observer.Answer{Value: text}, nil
	}
	return observer.Answer{Problem: "syntax error"}, nil
}

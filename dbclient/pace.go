package dbclient

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/history"
)

// tempo is how much a client asks of the database, besides its target's rate.
type tempo struct {
	// The rates are writes in a second: on new connections, and to one member.
	keptWriters, freshRate, directRate int
	probeInterval, markerPoll          time.Duration
}

var (
	usualTempo = tempo{keptWriters: 4, freshRate: 5, directRate: 5, probeInterval: 250 * time.Millisecond, markerPoll: 10 * time.Millisecond}
	// commandTempo is slower, since each request starts a program within the database's own CPU limit.
	commandTempo = tempo{keptWriters: 2, freshRate: 2, directRate: 2, probeInterval: 500 * time.Millisecond, markerPoll: 100 * time.Millisecond}
)

// sleep reports whether ctx is still live after d.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}

// pace calls step at once and then on every beat, until ctx ends. Beats are counted from a
// fixed time, so callers with the same interval stay together. A missed beat is not made up.
func pace(ctx context.Context, interval time.Duration, step func() error) {
	// Timers fire late, which must not lower the rate.
	const slack = 20 * time.Millisecond
	due := time.Duration(history.Now())
	for wait := time.Duration(0); sleep(ctx, wait); {
		err := step()
		now := time.Duration(history.Now())
		due = max(due, now-slack).Truncate(interval) + interval
		if wait = due - now; err != nil {
			wait = max(wait, errorPause)
		}
	}
}

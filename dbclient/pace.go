package dbclient

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/history"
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

package stack

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

const turnPeriod = 250 * time.Millisecond

// TakeTurn waits until a share may use the cluster: beside others, or alone. It orders the runs
// of this machine only.
func (s *Stack) TakeTurn(ctx context.Context, alone bool, waiting func()) (done func() error, err error) {
	dir, err := s.claims()
	if err != nil {
		return nil, err
	}
	turn := flock.New(dir + ".turn")
	try, wait := turn.TryRLock, turn.TryRLockContext
	if alone {
		try, wait = turn.TryLock, turn.TryLockContext
	}
	free, err := try()
	if !free && err == nil {
		waiting()
		_, err = wait(ctx, turnPeriod)
	}
	return turn.Close, err
}

// KindRuntime returns the program that controls the nodes, or "" if they are not kind's on this machine.
func (s *Stack) KindRuntime() string {
	if s.kind == nil {
		return ""
	}
	return string(s.kind.Runtime)
}

// Own reports whether this is the cluster that Shakedown made.
func (s *Stack) Own() bool { return s.users != nil }

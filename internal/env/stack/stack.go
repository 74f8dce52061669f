package stack

import (
	"context"
	"time"

	"github.com/gofrs/flock"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/reports"
)

// Stack is a cluster that is ready for runs.
type Stack struct {
	Client *kube.Client
	Source string
	// Operators are those that the plan needed.
	Operators []Operator
	// Image is Shakedown's own, as the nodes can get it.
	Image string
	// Charts are those that this run installed or found unchanged, and Definitions the addons'.
	Charts      []reports.Chart
	Definitions []string
	// StandIns are the images that the lab supplied for the user's charts.
	StandIns []reports.StandIn

	// line is that of KubeBlocks, if the run uses it.
	line kubeblocks.Line
	// usersImages were given with --load-image. toolImages are stand-ins that serve backup jobs
	// but hold another server than their names say.
	usersImages, toolImages []string
	// releases holds a shared lock for each addon's release that the run uses on the local cluster.
	releases []*flock.Flock
	// operatorUsers is the lock that useOperator shares.
	operatorUsers *flock.Flock

	// kind is nil unless the nodes are kind's on this machine, and users unless they are the local cluster's.
	kind  *cluster.Kind
	users *flock.Flock
	// next is the target of an upgrade, and solitude the locks that are held for it.
	next     *supply
	solitude []func() error
}

// Open makes the stack ready. With keep, a local cluster outlives Close. A stack that comes
// with an error has to be closed too.
func (p *Plan) Open(ctx context.Context, log *progress.Log, keep bool) (*Stack, error) {
	record, unlock, err := lockLocal(ctx)
	if err != nil {
		return nil, err
	}
	var stack *Stack
	if p.existing() {
		stack, err = p.openExisting(ctx, log, record)
	} else {
		stack, err = p.openLocal(ctx, log, record, keep)
	}
	if err == nil && stack.next != nil && stack.Own() {
		// Another run would install its own versions.
		stack.solitude = append(stack.solitude, func() error { unlock(); return nil })
	} else {
		unlock()
	}
	return stack, err
}

// Close removes the local cluster if nobody else uses it and nobody asked to keep it. From one
// that stays, it removes the users' charts on the same terms.
func (s *Stack) Close(ctx context.Context, log *progress.Log) error {
	if s.operatorUsers != nil {
		_ = s.operatorUsers.Close()
	}
	if err := s.EndUpgrade(); err != nil || s.users == nil {
		return err
	}
	for _, lock := range append(s.releases, s.users) {
		if err := lock.Close(); err != nil {
			return err
		}
	}
	// Another run may hold the lock for the whole of an upgrade, so it is taken only to remove.
	if record, err := readLocal(); err != nil || record.stays() && len(record.idleCharts()) == 0 {
		return err
	}
	record, unlock, err := lockLocal(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if record.Source == "" {
		return nil
	}
	if record.stays() {
		return record.removeIdleCharts(ctx, log, s.Client)
	}
	log.Printf("removing the local cluster")
	return record.remove(ctx)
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

// useOperator notes, until Close, that this run depends on an operator as it is installed. To
// replace that, it first waits for the other runs of this machine that do. Runs open one at a time,
// so none can begin in between.
func (s *Stack) useOperator(ctx context.Context, log *progress.Log, name string, replace bool) error {
	if s.operatorUsers != nil {
		// An upgrade has had the operator to itself from its start.
		return nil
	}
	dir, err := s.claims()
	if err != nil {
		return err
	}
	users := flock.New(dir + "." + name)
	if replace && held(users) {
		log.Printf("waiting for other runs to end, since they use %s as it is installed", name)
		if _, err := users.TryLockContext(ctx, turnPeriod); err != nil {
			return err
		}
		if err := users.Unlock(); err != nil {
			return err
		}
	}
	s.operatorUsers = users
	return users.RLock()
}

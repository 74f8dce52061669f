package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
)

// stages installs each stage of an upgrade once, when every scenario that still runs has asked for one.
type stages struct {
	// pending says why a stage will not come, or returns "". install carries it out.
	pending func(runner.Stage) (whyNot string)
	install func(runner.Stage) (runner.Installed, error)

	mu      sync.Mutex
	running int
	waiting []*ticket
}

// ticket is one scenario's wait for a stage.
type ticket struct {
	stage  runner.Stage
	whyNot string
	// installed and err are set before done is closed.
	begun, done chan struct{}
	installed   runner.Installed
	err         error
}

// participant is one scenario's side of the stages.
type participant struct {
	*stages
	ticket *ticket
}

func (p *participant) Join(ctx context.Context, stage runner.Stage) (string, error) {
	p.ticket = &ticket{stage: stage, begun: make(chan struct{}), done: make(chan struct{})}
	queued := make(chan struct{})
	go p.change(func() {
		p.waiting = append(p.waiting, p.ticket)
		close(queued)
	})
	<-queued
	select {
	case <-p.ticket.begun:
		return p.ticket.whyNot, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *participant) Await(ctx context.Context) (runner.Installed, error) {
	if p.ticket == nil {
		return runner.Installed{}, errors.New("no stage was joined")
	}
	select {
	case <-p.ticket.done:
		return p.ticket.installed, p.ticket.err
	case <-ctx.Done():
		return runner.Installed{}, ctx.Err()
	}
}

// leave is for a scenario that has ended, even if it did so while it waited.
func (p *participant) leave() {
	p.change(func() {
		p.running--
		p.waiting = slices.DeleteFunc(p.waiting, func(t *ticket) bool { return t == p.ticket })
	})
}

// change applies a change, and goes on to the next stage if nobody is left to wait for. The
// operator's comes first.
func (s *stages) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if apply(); len(s.waiting) == 0 || len(s.waiting) < s.running {
		return
	}
	stage := runner.AddonStage
	if slices.ContainsFunc(s.waiting, func(t *ticket) bool { return t.stage == runner.OperatorStage }) {
		stage = runner.OperatorStage
	}
	whyNot := s.pending(stage)
	var joined []*ticket
	s.waiting = slices.DeleteFunc(s.waiting, func(t *ticket) bool {
		if t.stage == stage {
			t.whyNot, joined = whyNot, append(joined, t)
			close(t.begun)
		}
		return t.stage == stage
	})
	if whyNot != "" {
		return
	}
	installed, err := s.install(stage)
	for _, t := range joined {
		t.installed, t.err = installed, err
		close(t.done)
	}
}

// upgrade runs the jobs that have stages, all at once, and then installs whatever they have not
// asked for. An error means that the other jobs have nothing sound to run on.
func (r *Run) upgrade(ctx context.Context, jobs []int) error {
	var failed error
	shared := &stages{pending: r.whyNot, running: len(jobs), install: func(stage runner.Stage) (runner.Installed, error) {
		installed, err := r.install(ctx, stage)
		failed = cmp.Or(failed, err)
		return installed, err
	}}
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(func() {
			own := &participant{stages: shared}
			defer own.leave()
			r.Blame(job, r.runJob(ctx, job, own))
		})
	}
	group.Wait()
	if len(jobs) == len(r.Jobs) {
		return r.stack.EndUpgrade()
	}
	for _, stage := range []runner.Stage{runner.OperatorStage, runner.AddonStage} {
		if failed == nil && r.whyNot(stage) == "" {
			_, failed = r.install(ctx, stage)
		}
	}
	return errors.Join(failed, r.stack.EndUpgrade())
}

func (r *Run) whyNot(stage runner.Stage) string {
	switch operator, addons := r.stack.Pending(); {
	case stage == runner.OperatorStage && !operator:
		return "the run has no other operator to install"
	case stage == runner.AddonStage && !addons:
		return "the run has no other addon to install"
	}
	return ""
}

func (r *Run) install(ctx context.Context, stage runner.Stage) (_ runner.Installed, err error) {
	if stage == runner.OperatorStage {
		err = r.stack.UpgradeOperator(ctx, r.log)
	} else {
		err = r.stack.UpgradeAddons(ctx, r.log)
	}
	if err != nil {
		err = errors.New(safetext.Redact(err.Error()))
	}
	r.noteInstalled()
	return runner.Installed{Operator: r.stack.Operators[0].Connect(r.stack.Client), Definitions: r.stack.Definitions}, err
}

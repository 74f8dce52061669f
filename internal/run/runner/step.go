package runner

import (
	"context"
	"errors"
	"time"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/scenario"
)

// Step is one kind of operation or fault.
type Step struct {
	scenario.StepInfo
	// Operation is its name in the matrix. Row, if set, returns its parameters there.
	Operation string
	Row       func(*Runner, scenario.Params) []history.Param
	Fault     bool
	// Wide is set if it disturbs more than its own namespace.
	Wide bool
	// Alone is set if it cannot join a step that has not settled. Custom is set if users write its
	// content, which may rely on all that came before.
	Alone, Custom bool
	// Older is set if the cluster has to start on an older version than the newest.
	Older bool
	// Unfit, if set, says why the step makes no sense in a topology, or returns "".
	Unfit func(engines.Topology, scenario.Params) string
	// Needs names the step that has to run first, or returns "" if the cluster is ready for this
	// one. The model is nil if there is no cluster. If Needs is nil, the step wants a running cluster.
	Needs func(*Model, scenario.Params) string
	// Plan decides what to do. It changes the execution's DB to what the cluster should be
	// afterwards, which is undone if it fails. It returns a Skip if the step cannot run.
	Plan func(*Execution, scenario.Params) (Action, error)
}

// Need applies Needs.
func (s Step) Need(m *Model, params scenario.Params) string {
	if s.Needs == nil {
		return NeedRunning(m)
	}
	return s.Needs(m, params)
}

// WhyNot applies the topology's Skips, and Unfit.
func (s Step) WhyNot(topology engines.Topology, params scenario.Params) string {
	if why := topology.Skips[s.Name]; why != "" || s.Unfit == nil {
		return why
	}
	return s.Unfit(topology, params)
}

// Action is a planned step.
type Action struct {
	Allow history.Allow
	// Patience is added to the stall budget, where a healthy cluster can be silent for long.
	Patience time.Duration
	// Holds is the least time for which Act keeps a fault in place.
	Holds time.Duration
	// Ready, if set, comes before Act and changes nothing in the cluster. It may return a Skip.
	Ready func(context.Context) error
	Act   func(context.Context) (history.Acted, error)
	// Prove looks at the effect. It is called many times a second, once any request has ended as it
	// should. An empty event means that there is nothing to say yet.
	Prove func(context.Context) history.Event
	// Release is set if Act leaves a fault in place for later steps, and ends that fault.
	Release func(context.Context) (history.Acted, error)
	// Undo, if set, ends a fault however the step ends. It may be called when there is nothing to end.
	Undo func(context.Context) error
}

// Skip is the error of a step that cannot run.
type Skip history.Skip

func (s Skip) Error() string { return s.Reason }

// Absent is the error of a step whose target is not there. If the cluster is still busy with an
// earlier step, planning is tried again.
type Absent struct{ Cause error }

func (a Absent) Error() string { return a.Cause.Error() }
func (a Absent) Unwrap() error { return a.Cause }

// asSkip returns the skip that an error stands for, or nil.
func asSkip(err error) *history.Skip {
	if skipped, ok := errors.AsType[Skip](err); ok {
		return new(history.Skip(skipped))
	}
	if lack, ok := errors.AsType[operator.Lack](err); ok {
		return &history.Skip{Reason: string(lack)}
	}
	if errors.Is(err, chaos.ErrUnavailable) || errors.Is(err, operator.ErrUnsupported) || errors.Is(err, operator.ErrNoBackups) {
		return &history.Skip{Reason: err.Error(), Environment: true}
	}
	return nil
}

package runner_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator/fake"
	"github.com/shakedown/shakedown/internal/run/runner"
)

const together = "SKIPPED [a-z-]+: judged together with "

func TestStepsThatDoNotSettleAreJudgedTogether(t *testing.T) {
	const grow = "scale-out: {to: 3, settle: false}, "
	for _, c := range []struct {
		steps     string
		misbehave behaviours
		want      []string
	}{
		{grow + "delete-pod: {pod: 2}", nil, []string{passed, passed, passed, passed}},
		{grow + "scale-in: {to: 1}", nil, []string{passed, passed, passed, passed}},
		{grow + "stop", nil, []string{passed, passed, passed, passed}},
		{"stop: {settle: false}, start", nil, []string{passed, passed, passed, passed}},
		{grow + "connect", behaviours{"Scale": {fake.LoseData}}, []string{passed, together + "connect", "FAILED connect: lost-write.* together with scale-out", "SKIPPED"}},
		{grow + "connect", behaviours{"Scale": {fake.RestartPods}}, []string{passed, together, "FAILED connect: unexpected-restart", "SKIPPED"}},
		{"switchover: {settle: false}, connect", behaviours{"Switchover": {fake.Lie}}, []string{passed, together, "FAILED connect: no-effect: .*switchover: the primary is", "SKIPPED"}},
		// A step that cannot join leaves the earlier one to be judged by itself.
		{grow + "backup", behaviours{"Scale": {fake.Lie}}, []string{passed, "FAILED scale-out: no-effect", "SKIPPED", "SKIPPED"}},
		{grow + "delete-pod: {pod: 2}", behaviours{"Scale": {fake.Hang}}, []string{passed, "FAILED scale-out: stuck", "SKIPPED delete-pod: its cluster was given up", "SKIPPED"}},
		{grow + "shard-scale-out", nil, []string{passed, passed, "SKIPPED", passed}},
		{"query: {statement: drop, settle: false}, connect", nil, []string{passed, "FAILED query", passed, passed}},
		{"create: {settle: false}, delete", behaviours{"Create": {fake.Hang}, "Delete": {fake.Hang}}, []string{together + "delete", "FAILED delete: stuck"}},
		{"create: {settle: false}, delete", behaviours{"Create": {fake.Hang}}, []string{passed, passed}},
	} {
		t.Run(c.steps, func(t *testing.T) { withFile(t, c.steps, c.misbehave, func(r *rig) { r.run(c.want...) }) })
	}
}

func TestAFaultLastsOverItsSteps(t *testing.T) {
	withFile(t, "own: {over: 2}, scale-out, switchover, restart", nil, func(r *rig) {
		var during []string
		r.define(func(_ *runner.Execution, act *runner.Action) {
			act.Release = func(context.Context) (history.Acted, error) {
				during = r.operator.Asked()
				return history.Acted{What: "end the fault", Heals: true}, nil
			}
		})
		result := r.run(slices.Repeat([]string{passed}, 6)...)
		if got := strings.Join(during, ", "); got != "db1 Create, db1 Scale, db1 Switchover" {
			t.Errorf("the fault ended after %s", got)
		}
		if proof := result.Steps[3].Proof; !strings.HasPrefix(proof, "own: done; then scale-out: 2 pods became 3") {
			t.Error(proof)
		}
	})
}

func TestAnInterruptUndoesAFaultThatLasts(t *testing.T) {
	withFile(t, "own: {over: 1}, wait: 1h", nil, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		undone := false
		r.define(func(_ *runner.Execution, act *runner.Action) {
			act.Release = act.Act
			act.Undo = func(context.Context) error { undone = true; return nil }
		})
		if err := runner.Run(ctx, r.Config); err != nil || !undone {
			t.Errorf("the run ended with %v, and the fault was undone: %v", err, undone)
		}
		r.expect(passed, together, "UNDECIDED wait: .*interrupted", "SKIPPED")
	})
}

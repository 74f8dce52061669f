package runner

import (
	"context"
	"slices"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/scenario"
)

// These methods serve a Ginkgo spec, which chooses its steps as it goes.

// Append adds a step after all others, and runs up to it.
func (r *Runner) Append(ctx context.Context, planned scenario.Step) (checks.Verdict, error) {
	row, err := r.describeRow(planned)
	if err != nil {
		return checks.Verdict{}, err
	}
	planned.Name = row.Name
	r.rows, r.Scenario.Steps = append(r.rows, planned), append(slices.Clip(r.Scenario.Steps), planned)
	r.Record(history.Event{Row: &row})
	return r.RunUpTo(ctx, len(r.rows)-1), r.saveScenario()
}

// EndSpec adds the row of a spec that has ended, with evidence if it has failed. All steps must have run.
func (r *Runner) EndSpec(ctx context.Context, spec history.Spec) {
	r.settleEarlier(ctx)
	// An assertion quotes what it saw, which may be a password.
	spec.Failure = r.Redact(spec.Failure)
	if spec.Failure != "" && r.db != nil {
		spec.Evidence = r.evidenceFolder(len(r.rows), "spec")
		r.saveEvidence(ctx, spec.Evidence)
	}
	r.rows = append(r.rows, scenario.Step{})
	r.next = len(r.rows)
	r.Record(history.Event{Spec: &spec})
}

// Current returns the cluster under test, or nil if it has been deleted or given up.
func (r *Runner) Current() *Database { return r.db }

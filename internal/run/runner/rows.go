package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// createAttempts is how often a cluster is tried, if known failures keep it from being created.
	createAttempts = 3

	givenUp      = "its cluster was given up after a failure"
	notYetJudged = "it has acted, and is judged together with the next step"
)

// runRow prepares for a step, takes it, and tells the user how it went.
func (r *Runner) runRow(ctx context.Context, row int) {
	planned := r.rows[row]
	own, _ := r.Find(planned.Name)
	e := Execution{Runner: r, Row: row, step: own, asked: planned}
	if own.Alone || r.whyNot(e).Reason != "" || own.Need(r.model(), planned.Params) != "" {
		if r.settleEarlier(ctx); r.stopped != "" {
			return
		}
	}
	r.lost = r.lost && own.Name != "create"
	if r.prepare(ctx, e) {
		r.take(ctx, e)
	}
	if r.unsettled != nil {
		r.Log.Printf("%s: %s", own.Name, notYetJudged)
		return
	}
	r.endRow(row)
}

func (r *Runner) endRow(row int) {
	verdict := r.verdict(row)
	r.report(verdict)
	if verdict.Status == checks.Failed && r.FailFast && r.stopped == "" {
		r.stopped = verdict.Name + " failed, and --fail-fast skips the rest"
	}
}

// prepare takes the steps that have to come first, and reports whether the step itself can follow.
func (r *Runner) prepare(ctx context.Context, e Execution) bool {
	params := e.asked.Params
	if why := r.whyNot(e); why.Reason != "" {
		r.skip(e.Row, why)
		return false
	}
	for {
		need := e.step.Need(r.model(), params)
		if need == "" {
			return true
		}
		if why := r.pointless(e, need); why != "" {
			r.skip(e.Row, history.Skip{Reason: why})
			return false
		}
		first, _ := r.Find(need)
		asked := scenario.Step{Name: need, Params: scenario.Params{Component: params.Component, Method: params.Method}}
		if !r.take(ctx, Execution{Runner: r, Row: e.Row, step: first, asked: asked, preparing: true}) {
			return false
		}
	}
}

// whyNot says why a step cannot run, whatever state its cluster is in.
func (r *Runner) whyNot(e Execution) history.Skip {
	// A stopped cluster still starts when the time is up, so that its data is read back.
	closing := e.Row == 0 || e.step.Name == "delete" || e.step.Name == "start" && NeedRunning(r.model()) == "start"
	switch unfit := e.step.WhyNot(r.Topology, e.asked.Params); {
	case unfit != "":
		return history.Skip{Reason: unfit}
	case !r.Until.IsZero() && time.Now().After(r.Until) && !closing:
		return history.Skip{Reason: "the time was up"}
	case e.step.Custom && r.lost:
		return history.Skip{Reason: "it may rely on earlier steps, and " + givenUp}
	case e.step.Wide && !r.Disrupt:
		return history.Skip{Reason: "it disturbs the whole Kubernetes cluster, which takes --allow-disruption", Environment: true}
	}
	return history.Skip{}
}

// pointless says why it is no use to take the step that another needs first, or returns "".
func (r *Runner) pointless(e Execution, need string) string {
	if need == "create" && !r.failures[need] {
		closing := e.step.Name == "delete" && e.Row == len(r.rows)-1 && e.asked.Params == (scenario.Params{})
		if closing && len(r.failures) > 0 {
			return givenUp
		}
		// A new cluster may need yet another step first.
		need = e.step.Need(new(r.NewModel()), e.asked.Params)
	}
	if r.failures[need] {
		return "it needs " + need + ", which failed"
	}
	return ""
}

// take takes a step, and reports whether its row can go on.
func (r *Runner) take(ctx context.Context, e Execution) bool {
	for tried := 1; !e.attempt(ctx); tried++ {
		verdict := r.verdict(e.Row)
		if !verdict.Retry || tried == createAttempts || ctx.Err() != nil {
			return false
		}
		r.Log.Printf("trying again (%d of %d): %s", tried+1, createAttempts, verdict.Reason)
		delete(r.failures, e.step.Name)
		e.retry = true
	}
	return true
}

func (r *Runner) skip(row int, why history.Skip) {
	r.Record(history.Event{Begin: &history.Begin{Row: row}})
	r.Record(history.Event{End: &history.End{Skip: &why}})
}

func (r *Runner) report(verdict checks.Verdict) {
	status := strings.ToLower(string(verdict.Status))
	line := fmt.Sprintf("%s %s in %.1f s", verdict.Name, status, verdict.End.Sub(verdict.Start).Seconds())
	if verdict.Status != checks.Passed {
		r.Log.Printf("%s: %s", line, verdict.Reason)
		return
	}
	r.Log.Printf("%s, %d writes: %s", line, verdict.Figures.Acked, verdict.Proof)
	for _, finding := range verdict.Findings {
		r.Log.Printf("  %s: %s: %s", finding.Severity, finding.Check, finding.Message)
	}
}

func (r *Runner) interruption() string {
	if broke := context.Cause(r.life); broke != nil {
		// A panic's stack goes into the report once, as the scenario's problem.
		first, _, _ := strings.Cut(broke.Error(), "\n")
		return first
	}
	return "the run was interrupted"
}

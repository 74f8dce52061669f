package steps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

// This file has what the steps share whose content users write: query, exec, request, patch, apply,
// assert and wait. None of that content goes into a row's parameters, since it may hold a password.

// longestQuote bounds what a row quotes of a user's text or of an output.
const longestQuote = 200

// custom completes such a step. required lists the parameters of which it needs one.
func custom(step runner.Step, required ...string) runner.Step {
	step.Custom, step.Required, step.Params = true, required, slices.Concat(required, step.Params, []string{"allow"})
	plan := step.Plan
	step.Plan = func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
		params.Custom = cmp.Or(params.Custom, &scenario.Custom{})
		act, err := plan(r, params)
		allowed := params.Custom.Allow
		act.Allow = history.Allow{Election: slices.Contains(allowed, "election"), Downtime: slices.Contains(allowed, "downtime")}
		if slices.Contains(allowed, "restart") {
			act.Allow.Pods = operator.Names(r.DB.Pods())
		}
		act.Patience += r.StoragePatience()
		return act, err
	}
	return step
}

// anyState is the need of a step that takes its cluster as it is, also if that is stopped.
func anyState(m *runner.Model, _ scenario.Params) string {
	if m == nil {
		return "create"
	}
	return ""
}

// outright returns the action of a step whose result is known once it has acted. What it did is its proof.
func outright(do func(context.Context) (history.Acted, error)) runner.Action {
	var acted history.Acted
	return runner.Action{
		Act: func(ctx context.Context) (_ history.Acted, err error) {
			acted, err = do(ctx)
			return acted, err
		},
		Prove: func(context.Context) history.Event { return proved(true, "%s", acted.What) },
	}
}

// quote makes a user's text, or an output, fit for a row.
func quote(r *runner.Execution, text string) string {
	runes := []rune(strings.Join(strings.Fields(safetext.Redact(r.Redact(text))), " "))
	if len(runes) > longestQuote {
		return string(runes[:longestQuote]) + "…"
	}
	return string(runes)
}

// matches applies an expectation, which was checked when it was read. An empty one matches anything.
func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// refusal judges what was refused with a message, or with none accepted, against the error that is expected.
func refusal(r *runner.Execution, what, message string, expect scenario.Expect) history.Acted {
	acted := history.Acted{What: what}
	if message != "" {
		acted.What += " was refused: " + quote(r, message)
	}
	switch {
	case message == "" && expect.Error != "":
		acted.Unmet = what + " was accepted, and should have been refused"
	case message != "" && expect.Error == "":
		acted.Unmet = acted.What
	case !matches(expect.Error, message):
		acted.Unmet = acted.What + "; that does not match " + quote(r, expect.Error)
	}
	return acted
}

// rejection parts the answer of an API server that has rejected a user's object from other errors.
func rejection(err error) (message string, other error) {
	if operator.Refused(err) || errors.As(err, new(operator.Denial)) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "denied") {
		return patchedObject.ReplaceAllString(err.Error(), ""), nil
	}
	return "", err
}

// patchedObject matches the copy of a whole object that comes before the reason why a patch is invalid.
var patchedObject = regexp.MustCompile(`^.*Invalid value: "\{.*\}\\?n?": `)

// named fills the cluster's name into a user's JSON.
func named(r *runner.Execution, text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("${cluster}"), []byte(r.DB.Name))
}

func wait() runner.Step {
	return custom(runner.Step{
		StepInfo: info("wait", "Let time pass, while the writes go on"), Operation: "Wait", Needs: anyState,
		Row: func(_ *runner.Runner, p scenario.Params) []history.Param {
			return []history.Param{{Key: "Duration", Value: p.Duration.String()}}
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			act := outright(func(ctx context.Context) (history.Acted, error) {
				began := time.Now()
				r.Log.Status("waiting for " + params.Duration.String())
				return history.Acted{What: "waited for " + params.Duration.String()}, r.WatchUntil(ctx, func() bool { return time.Since(began) >= params.Duration })
			})
			act.Holds = params.Duration
			return act, nil
		},
	}, "duration")
}

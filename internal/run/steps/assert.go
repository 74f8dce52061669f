package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/assertion"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// valuesShown is how many values a false assertion quotes.
const valuesShown = 6

func assert() runner.Step {
	return custom(runner.Step{
		StepInfo: info("assert", "Wait until a CEL expression is true"), Operation: "Assert", Needs: anyState,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			api, unable := customAbility(r)
			compiled, err := assertion.Compile(params.Custom.That)
			return outright(func(ctx context.Context) (history.Acted, error) {
				return awaitTruth(ctx, r, api, compiled, quote(r, params.Custom.That))
			}), cmp.Or(unable, err)
		},
	}, "that")
}

// awaitTruth evaluates an assertion until it is true, or the converge budget has run out.
func awaitTruth(ctx context.Context, r *runner.Execution, api operator.Custom, a *assertion.Assertion, text string) (history.Acted, error) {
	var holds bool
	var seen []string
	var unread error
	began := time.Now()
	decided := Throttle(func(ctx context.Context) bool {
		var values map[string]any
		if values, unread = variables(ctx, r, api, a); unread == nil {
			holds, seen = a.Eval(values)
		}
		r.Log.Status("waiting for " + text)
		return holds || time.Since(began) > r.Budgets.Converge
	})
	err := r.WatchUntil(ctx, func() bool { return decided(ctx) })
	if r.Waited += time.Since(began); holds {
		return history.Acted{What: text + " is true"}, err
	}
	message := fmt.Sprintf("%s was not true within %.0f s", text, r.Budgets.Converge.Seconds())
	for _, value := range seen[:min(len(seen), valuesShown)] {
		message += "; " + quote(r, value)
	}
	return history.Acted{What: text + " is not true", Unmet: message}, cmp.Or(err, unread)
}

// variables reads those that an assertion uses. They are JSON, as CEL takes it.
func variables(ctx context.Context, r *runner.Execution, api operator.Custom, a *assertion.Assertion) (map[string]any, error) {
	var pods, members, objects []map[string]any
	for _, pod := range r.DB.Pods() {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod.Pod)
		if err != nil {
			return nil, err
		}
		pods = append(pods, fields)
		if view, ok := r.View(pod); ok {
			members = append(members, map[string]any{
				"pod": pod.Name, "component": pod.Part, "group": pod.Group, "label": pod.Role, "role": string(view.Role), "leader": view.Leader,
				"term": view.Term, "peers": view.Peers, "trouble": view.Trouble, "error": view.Error,
			})
		}
	}
	values := map[string]any{assertion.Pods: pods, assertion.Members: members}
	if a.Uses(assertion.Logs) {
		values[assertion.Logs] = api.Logs(ctx)
	}
	if a.Uses(assertion.OperatorLog) {
		if r.OperatorPods == nil {
			return nil, errors.New("the operator's log cannot be seen")
		}
		values[assertion.OperatorLog] = api.OperatorLog(ctx, r.OperatorPods)
	}
	if !a.Uses(assertion.Cluster) && !a.Uses(assertion.Objects) {
		return values, nil
	}
	all, err := objectsOf(ctx, r, api)
	for _, object := range all {
		if objects = append(objects, object.Object); object.GetKind() == history.KindCluster && object.GetName() == r.DB.Name {
			values[assertion.Cluster] = object.Object
		}
	}
	values[assertion.Objects] = objects
	return values, err
}

// objectsOf returns the cluster's objects and those that were applied, without the values of Secrets.
func objectsOf(ctx context.Context, r *runner.Execution, api operator.Custom) ([]unstructured.Unstructured, error) {
	all, err := api.Objects(ctx)
	for _, applied := range r.DB.Applied {
		same := func(o unstructured.Unstructured) bool {
			return o.GetKind() == applied.GetKind() && o.GetName() == applied.GetName()
		}
		if slices.ContainsFunc(all, same) {
			continue
		}
		switch live, failed := r.Client.Resource(applied).Get(ctx, applied.GetName(), metav1.GetOptions{}); {
		case failed == nil:
			all = append(all, *live)
		case !apierrors.IsNotFound(failed):
			err = failed
		}
	}
	for _, object := range all {
		if object.GetKind() == "Secret" {
			delete(object.Object, "data")
			object.SetAnnotations(nil)
		}
	}
	return all, err
}

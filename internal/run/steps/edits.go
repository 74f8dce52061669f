package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// These steps send users' own text to the API server.

func customAbility(r *runner.Execution) (operator.Custom, error) {
	return operator.Ability[operator.Custom](r.DB.Watch, "steps in its own API")
}

func request() runner.Step {
	return custom(runner.Step{
		StepInfo: info("request", "Submit any OpsRequest", "expect.phase", "expect.error"), Operation: "Request", Needs: anyState,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			api, err := customAbility(r)
			u := &userRequest{Execution: r, api: api, op: operator.Request{Spec: named(r, params.Custom.Spec)}, expect: params.Custom.Expect, old: r.DB.Pods()}
			return runner.Action{Act: u.submit, Prove: Throttle(u.prove)}, err
		},
	}, "spec")
}

// userRequest is a request whose effect on the cluster's size may be known only once it has ended.
type userRequest struct {
	*runner.Execution
	api    operator.Custom
	op     operator.Request
	expect scenario.Expect
	old    []operator.Pod
	acted  history.Acted
	// declared is what the model has followed so far. foreseen is set if its sizes come from the request.
	declared operator.Declaration
	foreseen bool
	proof    history.Event
}

func (u *userRequest) phase() string { return cmp.Or(u.expect.Phase, operator.Succeed) }

func (u *userRequest) submit(ctx context.Context) (_ history.Acted, err error) {
	if u.declared, err = u.api.Declared(ctx); err != nil {
		return history.Acted{}, err
	}
	submitted, err := u.DB.Apply(ctx, u.op)
	message, err := rejection(err)
	if u.acted = refusal(u.Execution, "the "+quote(u.Execution, submitted.What), message, u.expect); submitted.Request == "" {
		u.proof = proved(true, "%s", u.acted.What)
		return u.acted, err
	}
	u.acted.Request, u.acted.Ends = submitted.Request, []string{u.phase(), operator.Succeed, operator.Failed, operator.Cancelled, operator.Aborted}
	if after, plain := u.api.Foresee(u.op, u.declared); plain && u.phase() == operator.Succeed {
		follow(u.Execution, u.declared, after, u.old)
		u.declared, u.foreseen = after, true
	}
	return u.acted, nil
}

// prove is first called when the request has ended.
func (u *userRequest) prove(ctx context.Context) history.Event {
	if u.proof.Proof != nil {
		return u.proof
	}
	now, err := u.api.Declared(ctx)
	if err != nil {
		return proved(false, "the Cluster cannot be read: %v", err)
	}
	ended := u.DB.Watch.Object(history.KindRequest, u.acted.Request)
	if u.foreseen && ended.Succeeded {
		// The cluster has to have the size that was asked for, whatever the operator wrote into it.
		now = u.declared
	}
	follow(u.Execution, u.declared, now, u.old)
	u.proof = proved(true, "%s ended as %s", u.acted.What, ended.Phase)
	if ended.Phase != u.phase() && u.expect.Error == "" {
		unmet := strings.TrimSuffix(fmt.Sprintf("%s, not as %s: %s", u.proof.Proof.Text, u.phase(), quote(u.Execution, strings.Join(ended.Why, "; "))), ": ")
		u.Record(history.Event{Acted: &history.Acted{What: u.proof.Proof.Text, Unmet: unmet}})
	}
	return u.proof
}

// follow gives the model the changes from one declaration to the next, and allows what those have
// to disturb. old are the pods from before the step.
func follow(r *runner.Execution, from, to operator.Declaration, old []operator.Pod) {
	db, allow := r.DB, history.Allow{}
	for i := range db.Shape {
		p := &db.Shape[i]
		was, now := from.Components[p.Name], to.Components[p.Name]
		own := slices.DeleteFunc(slices.Clone(old), func(pod operator.Pod) bool { return pod.Part != p.Name })
		taken := slices.DeleteFunc(slices.Clone(own), func(pod operator.Pod) bool { return !slices.Contains(to.Offline, pod.Name) })
		if len(taken) > 0 {
			allow = runner.Union(allow, allowDisturbing(p, taken...))
		}
		if now.Replicas != was.Replicas {
			staying := slices.DeleteFunc(slices.Clone(own), func(pod operator.Pod) bool { return slices.Contains(to.Offline, pod.Name) })
			allow = runner.Union(allow, resize(db, p, now.Replicas, staying))
		}
		if now.Shards != was.Shards {
			p.Spec.Shards = now.Shards
			allow.Pods = append(allow.Pods, operator.Names(db.Leaving(operator.Reshard{Component: p.Name, Shards: now.Shards}, own))...)
		}
		if !now.Limits.Equal(was.Limits) {
			p.Spec.Limits = now.Limits
		}
		if now.Definition.ServiceVersion != was.Definition.ServiceVersion {
			p.Spec.Definition.Name, p.Spec.Definition.ServiceVersion = now.Definition.Name, now.Definition.ServiceVersion
		}
	}
	if to.Policy != from.Policy {
		db.Policy = to.Policy
	}
	if to.Stopped != from.Stopped {
		db.State = map[bool]history.State{true: history.Stopped, false: history.Running}[to.Stopped]
		allow = runner.Union(allow, history.Allow{Pods: operator.Names(old), Election: true, Downtime: true})
	}
	r.Redeclare(allow)
}

func patch() runner.Step {
	return custom(runner.Step{
		StepInfo: info("patch", "Patch the Cluster", "expect.error"), Operation: "Patch", Needs: anyState,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			api, err := customAbility(r)
			c := params.Custom
			op := operator.Patch{Body: named(r, slices.Concat(c.Merge, c.JSON)), JSONPatch: c.JSON != nil}
			return outright(func(ctx context.Context) (history.Acted, error) {
				old := r.DB.Pods()
				before, err := api.Declared(ctx)
				if err != nil {
					return history.Acted{}, err
				}
				patched, err := r.DB.Apply(ctx, op)
				message, err := rejection(err)
				acted := refusal(r, "the patch", message, c.Expect)
				if err != nil || message != "" {
					return acted, err
				}
				acted.What, acted.Generation = fmt.Sprintf("the patch left the Cluster at generation %d", patched.Generation), patched.Generation
				after, err := api.Declared(ctx)
				if err != nil {
					return acted, err
				}
				follow(r, before, after, old)
				return acted, awaitTakeUp(ctx, r, acted)
			}), err
		},
	}, "merge", "json")
}

// awaitTakeUp gives an operator that does not say which change it has seen the time to begin work on one.
func awaitTakeUp(ctx context.Context, r *runner.Execution, acted history.Acted) error {
	limit, began := r.Operator.Info().TakeUp, time.Now()
	if limit == 0 {
		return nil
	}
	r.Record(history.Event{Acted: &acted})
	_, err := r.Await(ctx, func() bool { return time.Since(began).Seconds() > limit.Seconds()*r.BudgetScale })
	return err
}

func apply() runner.Step {
	return custom(runner.Step{
		StepInfo: info("apply", "Create or update objects in the run's namespace", "expect.error"), Operation: "Apply", Needs: anyState,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			var objects []*unstructured.Unstructured
			err := json.Unmarshal(named(r, params.Custom.Objects), &objects)
			return outright(func(ctx context.Context) (history.Acted, error) {
				var names []string
				for _, object := range objects {
					name := object.GetKind() + " " + object.GetName()
					if message, err := applyOne(ctx, r, object); err != nil || message != "" {
						return refusal(r, name, message, params.Custom.Expect), err
					}
					names = append(names, name)
				}
				acted := refusal(r, quote(r, strings.Join(names, ", ")), "", params.Custom.Expect)
				acted.What = "applied " + acted.What
				return acted, nil
			}), err
		},
	}, "file", "objects")
}

// applyOne returns the API server's message, if that rejects the object.
func applyOne(ctx context.Context, r *runner.Execution, object *unstructured.Unstructured) (string, error) {
	// A copy of another cluster's object has these, and the server takes none of them.
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields", "ownerReferences"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	object.SetNamespace(r.Namespace)
	err := r.Client.Apply(ctx, object)
	message, other := rejection(err)
	switch {
	case err == nil:
		r.DB.Applied = append(slices.Clip(r.DB.Applied), object)
	case apierrors.IsNotFound(err):
		return "the API server has no such kind that belongs to a namespace", nil
	case strings.Contains(err.Error(), "failed to create typed patch object") && object.GetKind() != "Secret":
		// The server reports an unknown field as an error of its own.
		return err.Error(), nil
	case object.GetKind() == "Secret" && !apierrors.IsForbidden(err) && ctx.Err() == nil:
		return "the API server's message may quote a value, and is not shown", nil
	}
	return message, other
}

package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func query() runner.Step {
	return custom(runner.Step{
		StepInfo: info("query", "Run a statement through the Service", "expect.output", "expect.error"), Operation: "Query",
		Unfit: func(topology engines.Topology, params scenario.Params) string {
			if topology.Partitions > 0 {
				return "a log has no statements; use exec"
			}
			return needsClient(topology, params)
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			if r.DB.Service == "" {
				return runner.Action{}, runner.Absent{Cause: errors.New("the cluster has no members to ask")}
			}
			statement, expect := params.Custom.Statement, params.Custom.Expect
			return outright(func(ctx context.Context) (history.Acted, error) {
				began := time.Now()
				answer, err := r.Observer.Query(ctx, statement)
				r.Waited += time.Since(began)
				acted := refusal(r, "the statement "+quote(r, statement), answer.Problem, expect)
				if answer.Problem != "" {
					return acted, err
				}
				if acted.What += " gave " + cmp.Or(quote(r, answer.Value), "no output"); !matches(expect.Output, answer.Value) {
					acted.Unmet = acted.What + ", which does not match " + quote(r, expect.Output)
				}
				return acted, err
			}), nil
		},
	}, "statement")
}

func execute() runner.Step {
	return custom(runner.Step{
		StepInfo:  info("exec", "Run a command in a pod", "component", "shard", "target", "pod", "container", "expect.status", "expect.output"),
		Operation: "Exec",
		Row: withComponent(func(p scenario.Params) []history.Param {
			return []history.Param{{Key: "Target", Value: p.Target}, {Key: "Pod", Value: p.Pod}}
		}),
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			pods, err := targets(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			container := cmp.Or(params.Custom.Container, r.DB.Part(params.Component).Container)
			for _, pod := range pods {
				running := func(status corev1.ContainerStatus) bool {
					return status.Name == container && status.State.Running != nil
				}
				if !slices.ContainsFunc(kube.Statuses(pod.Pod), running) {
					return runner.Action{}, runner.Absent{Cause: fmt.Errorf("pod %s runs no container %s", pod.Name, container)}
				}
			}
			return outright(func(ctx context.Context) (history.Acted, error) {
				return runInPods(ctx, r, pods, container, params.Custom)
			}), nil
		},
	}, "command")
}

// runInPods runs a command in all the pods at once. It reports the first result that was not expected, if there is one.
func runInPods(ctx context.Context, r *runner.Execution, pods []operator.Pod, container string, c *scenario.Custom) (history.Acted, error) {
	// The command may stop a member, and nothing that follows from that may come before an action.
	r.Record(history.Event{Acted: &history.Acted{What: "run " + quote(r, c.Command[0]) + " in " + strings.Join(operator.Names(pods), ", ")}})
	began, results, done := time.Now(), make([]history.Acted, len(pods)), make(chan error, 1)
	go func() {
		done <- each(pods, func(i int, pod operator.Pod) (err error) {
			results[i], err = runInPod(ctx, r, kube.Container{Namespace: r.Namespace, Pod: pod.Name, Name: container}, c)
			return err
		})
	}()
	unobserved := r.WatchUntil(ctx, func() bool { return len(done) > 0 })
	err := cmp.Or(<-done, unobserved)
	r.Waited += time.Since(began)
	acted := results[max(0, slices.IndexFunc(results, func(result history.Acted) bool { return result.Unmet != "" }))]
	if len(pods) > 1 && acted.Unmet == "" {
		acted.What += fmt.Sprintf("; it also ran as expected in %d more", len(pods)-1)
	}
	return acted, err
}

func runInPod(ctx context.Context, r *runner.Execution, in kube.Container, c *scenario.Custom) (acted history.Acted, err error) {
	limited, cancel := context.WithTimeout(ctx, r.Budgets.Stall)
	defer cancel()
	output, status, err := r.Client.Run(limited, in, c.Command...)
	ran := fmt.Sprintf("in pod %s, the command %s", in.Pod, quote(r, strings.Join(c.Command, " ")))
	acted.What = fmt.Sprintf("%s ended with status %d and printed %s", ran, status, cmp.Or(quote(r, output), "nothing"))
	switch {
	case err != nil && ctx.Err() == nil && limited.Err() != nil:
		acted.What = fmt.Sprintf("%s did not end within the stall budget of %s", ran, r.Budgets.Stall)
		acted.Unmet, err = acted.What, nil
	case status != c.Expect.Status:
		acted.Unmet = fmt.Sprintf("%s; the status should be %d", acted.What, c.Expect.Status)
	case !matches(c.Expect.Output, output):
		acted.Unmet = acted.What + ", which does not match " + quote(r, c.Expect.Output)
	}
	return acted, err
}

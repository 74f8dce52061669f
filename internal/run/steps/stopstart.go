package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/observer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func stop() runner.Step {
	return runner.Step{
		StepInfo: info("stop", "Stop the cluster"), Operation: "Stop",
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			db, old := r.DB, r.DB.Pods()
			db.State = history.Stopped
			return runner.Action{
				Allow: history.Allow{Pods: operator.Names(old), Election: true, Downtime: true},
				Act:   applying(db, operator.Stop{}),
				Prove: func(context.Context) history.Event { return proveStopped(db, len(old)) },
			}, nil
		},
	}
}

func proveStopped(d *runner.Database, had int) history.Event {
	left := len(d.Pods())
	return proved(left == 0, "%d of %d pods are gone", max(0, had-left), had)
}

func start() runner.Step {
	return runner.Step{
		StepInfo: info("start", "Start the stopped cluster"), Operation: "Start",
		Needs: func(d *runner.Model, _ scenario.Params) string {
			switch runner.NeedRunning(d) {
			case "start":
				return ""
			case "":
				return "stop"
			}
			return "create"
		},
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			r.DB.State = history.Running
			return runner.Action{
				Allow: history.Allow{Election: true, Downtime: true}, Patience: r.StoragePatience(),
				Act: applying(r.DB, operator.Start{}), Prove: func(context.Context) history.Event { return proveReady(r.DB) },
			}, nil
		},
	}
}

func restart() runner.Step {
	return runner.Step{
		StepInfo: info("restart", "Restart the pods one by one", "component"), Operation: "Restart",
		Row: func(r *runner.Runner, p scenario.Params) []history.Param {
			if p.Component == "" {
				return nil
			}
			return componentRow(r, p)
		},
		Plan: func(r *runner.Execution, p scenario.Params) (runner.Action, error) {
			db := r.DB
			var parts []string
			for _, each := range db.Shape {
				if p.Component == "" || p.Component == each.Name {
					parts = append(parts, each.Name)
				}
			}
			old := db.Pods(parts...)
			act := runner.Action{
				Allow: allowDisturbing(db.Part(p.Component), old...), Patience: r.StoragePatience(),
				Act:   applying(db, operator.Restart{Components: parts}),
				Prove: func(context.Context) history.Event { return proveReplaced(db, old) },
			}
			if r.Topology.Started != "" {
				act.Ready, act.Prove = restartedInPlace(r, old)
			}
			return act, nil
		},
	}
}

// restartedInPlace proves a restart in which the primary may keep its pod, by the server's own start time.
func restartedInPlace(r *runner.Execution, old []operator.Pod) (before func(context.Context) error, prove func(context.Context) history.Event) {
	var started observer.Answer
	var primary string
	before = func(ctx context.Context) error {
		pods, err := groupOf(r, scenario.Params{})
		if err != nil {
			return err
		}
		primary = pods[0].Name
		if started, err = r.Observer.Query(ctx, r.Topology.Started); started.Problem != "" {
			err = runner.Absent{Cause: errors.New("the primary does not say when it started: " + started.Problem)}
		}
		return err
	}
	return before, Throttle(func(ctx context.Context) history.Event {
		others := slices.DeleteFunc(slices.Clone(old), func(pod operator.Pod) bool { return pod.Name == primary })
		if all := proveReplaced(r.DB, old); all.Proof.Holds || !proveReplaced(r.DB, others).Proof.Holds || r.Primaries()[old[0].Group] != primary {
			return all
		}
		now, err := r.Observer.Query(ctx, r.Topology.Started)
		if err != nil || now.Problem != "" || now.Value == started.Value {
			return proved(false, "the server in pod %s has not started again since %s", primary, started.Value)
		}
		return proved(true, "%d pods have new UIDs, and the server in pod %s started again at %s", len(others), primary, now.Value)
	})
}

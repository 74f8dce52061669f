package steps

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/run/observer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const (
	stressHold = 3 * time.Second
	// seenShare is how many of our connections the server must count: other clients come and go.
	seenShare = 0.9
	// A bench stops at benchWrites, so that every later read-back can still compare all keys.
	benchWriters, benchWrites, benchTime = 8, 20_000, 10 * time.Second
)

func connect() runner.Step {
	return runner.Step{
		StepInfo: info("connect", "Connect through the Service"), Operation: "Connect", Row: componentRow,
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			if r.Topology.Driver == "" {
				return connectToPorts(r)
			}
			return openConnections(r, 1, 0, func(result observer.Stress) history.Event {
				service := r.DB.Service
				if result.Answered == 0 {
					return proved(false, "a new connection to Service %s got no answer: %s", service, result.Error)
				}
				return proved(true, "a new connection to Service %s was answered", service)
			}), nil
		},
	}
}

func connectionStress() runner.Step {
	return runner.Step{
		StepInfo:  info("connection-stress", "Hold many connections open", "connections", "duration"),
		Operation: "Failover", Row: faultRow("Connection Stress"), Fault: true, Unfit: needsClient,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			count := cmp.Or(params.Connections, r.Topology.Connections)
			return openConnections(r, count, cmp.Or(params.Duration, stressHold), func(result observer.Stress) history.Event {
				return stressProof(count, result)
			}), nil
		},
	}
}

func stressProof(count int, result observer.Stress) history.Event {
	switch {
	case result.Answered < count:
		return proved(false, "only %d of %d connections were answered: %s", result.Answered, count, result.Error)
	case result.ServerSaw < 0:
		return proved(true, "%d connections were held and answered", count)
	}
	return proved(float64(result.ServerSaw) >= seenShare*float64(count),
		"%d connections were held and answered, and the server counted %d more than before", count, result.ServerSaw)
}

func openConnections(r *runner.Execution, count int, hold time.Duration, judge func(observer.Stress) history.Event) runner.Action {
	var result observer.Stress
	return runner.Action{
		Holds: hold,
		Act: func(ctx context.Context) (acted history.Acted, err error) {
			result, err = r.Observer.Stress(ctx, count, hold)
			return history.Acted{What: fmt.Sprintf("open %d connections for %s", count, hold)}, err
		},
		Prove: func(context.Context) history.Event { return judge(result) },
	}
}

func bench() runner.Step {
	return runner.Step{
		StepInfo: info("bench", "Write as fast as the cluster allows", "connections", "duration"), Operation: "Bench", Row: componentRow, Unfit: needsClient,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			writers := cmp.Or(params.Connections, benchWriters)
			var acked int
			var took time.Duration
			return runner.Action{
				Act: func(ctx context.Context) (history.Acted, error) {
					before, began := r.Status().Acked, time.Now()
					err := r.Observer.Bench(ctx, writers, benchWrites, cmp.Or(params.Duration, benchTime))
					acked, took = r.Status().Acked-before, time.Since(began)
					r.Waited += took
					return history.Acted{What: fmt.Sprintf("write with %d more clients", writers)}, err
				},
				Prove: func(context.Context) history.Event {
					rate := float64(acked) / took.Seconds()
					return proved(acked >= writers, "%d writes were acknowledged in %.1f s, %.0f a second, with %d more clients", acked, took.Seconds(), rate, writers)
				},
			}, nil
		},
	}
}

// needsDriver marks the steps that talk to the database.
func needsDriver(topology engines.Topology, _ scenario.Params) string {
	if topology.Driver == "" {
		return "Shakedown has no driver for this database"
	}
	return ""
}

// needsClient marks the steps that an engine file's commands cannot take.
func needsClient(topology engines.Topology, params scenario.Params) string {
	if topology.Commands != nil {
		return "it needs a driver, and this engine has only commands"
	}
	return needsDriver(topology, params)
}

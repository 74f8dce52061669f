package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// spareReplica returns the pod that a step names or else the first replica, unless the cluster cannot serve without it.
func spareReplica(r *runner.Execution, params scenario.Params) (operator.Pod, error) {
	pods, err := replicated(r, params)
	if err != nil {
		return operator.Pod{}, err
	}
	pod := pods[1]
	if params.Pod != "" {
		pod, err = byOrdinal(pods, params.Pod)
	}
	if err == nil && r.Topology.Driver != "" && outlookOf(r, []operator.Pod{pod}, everything).Downtime {
		err = skipf("the cluster cannot serve without %s", pod.Name)
	}
	return pod, err
}

func instanceOffline() runner.Step {
	return runner.Step{
		StepInfo: info("instance-offline", "Take a named replica offline", "component", "pod"), Operation: "HscaleOfflineInstances",
		Row: componentRow, Unfit: needsNamedReplicas,
		Needs: once("instance-online", func(d *runner.Model, p scenario.Params) bool { return d.Part(p.Component).Offline == "" }),
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part(params.Component)
			pod, err := spareReplica(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			p.Offline, p.Spec.Replicas = pod.Name, p.Spec.Replicas-1
			return runner.Action{
				Allow: history.Allow{Pods: []string{pod.Name}, Election: true}, Patience: r.StoragePatience(),
				Act: applying(db, operator.Offline{Component: p.Name, Pod: pod.Name}), Prove: proveResizedBy(db, p, pod.Name, false),
			}, nil
		},
	}
}

func instanceOnline() runner.Step {
	return runner.Step{
		StepInfo: info("instance-online", "Bring that replica back", "component"), Operation: "HscaleOnlineInstances",
		Row: componentRow, Unfit: needsNamedReplicas,
		Needs: once("instance-offline", func(d *runner.Model, p scenario.Params) bool { return d.Part(p.Component).Offline != "" }),
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part(params.Component)
			name, alone := p.Offline, p.Spec.Replicas == 1
			p.Offline, p.Spec.Replicas = "", p.Spec.Replicas+1
			return runner.Action{
				Allow: history.Allow{Election: alone}, Patience: r.StoragePatience(),
				Act: applying(db, operator.Online{Component: p.Name, Pod: name}), Prove: proveResizedBy(db, p, name, true),
			}, nil
		},
	}
}

// proveResizedBy proves that the pod that came or went is the named one.
func proveResizedBy(d *runner.Database, p *runner.Part, pod string, present bool) func(context.Context) history.Event {
	resized := proveResized(d, p, d.Pods(p.Name))
	return func(ctx context.Context) history.Event {
		if slices.Contains(operator.Names(d.Pods()), pod) != present {
			return proved(false, "pod %s is %s", pod, map[bool]string{true: "missing", false: "still there"}[present])
		}
		return resized(ctx)
	}
}

// A mark on the volume tells a new one from the old, whatever its claim is called.
const (
	markScript     = `: >"$1/.shakedown-mark"`
	findMarkScript = `cd "$1" && if [ -e .shakedown-mark ]; then echo found; fi`
)

func rebuildInstance() runner.Step {
	return runner.Step{
		StepInfo: info("rebuild-instance", "Give a replica an empty volume", "component", "shard", "pod", "inplace"), Operation: "RebuildInstance",
		Row: withComponent(func(p scenario.Params) []history.Param {
			return []history.Param{{Key: "Pod", Value: p.Pod}, {Key: "InPlace", Value: map[bool]string{true: "false"}[p.NotInPlace]}}
		}),
		Unfit: func(topology engines.Topology, params scenario.Params) string {
			if params.NotInPlace {
				return needsNamedReplicas(topology, params)
			}
			return needsReplicas(topology, params)
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db := r.DB
			pod, err := spareReplica(r, params)
			if err != nil {
				return runner.Action{}, err
			}
			if params.NotInPlace {
				return replacing(r, pod), nil
			}
			path := pod.DataPath(db.Part(pod.Part).Container)
			if path == "" {
				return runner.Action{}, skipf("%s has no volume", pod.Part)
			}
			return runner.Action{
				Allow: allowDeath(r, []operator.Pod{pod}), Patience: r.StoragePatience(),
				Act: func(ctx context.Context) (history.Acted, error) {
					if _, err := shell(ctx, r, pod, markScript, path); err != nil {
						return history.Acted{}, err
					}
					return db.Apply(ctx, operator.Rebuild{Pod: pod})
				},
				Prove: Throttle(func(ctx context.Context) history.Event {
					if replaced := proveReplaced(db, []operator.Pod{pod}); !replaced.Proof.Holds {
						return replaced
					}
					successor := pod
					if now := db.Watch.InPlaceOf(pod); now != nil {
						successor.Pod = now
					}
					found, err := shell(ctx, r, successor, findMarkScript, path)
					if found != "" {
						err = errors.New("it has its old volume")
					}
					if err != nil {
						return proved(false, "pod %s: %v", pod.Name, err)
					}
					return proved(true, "pod %s was replaced, and has a new volume", pod.Name)
				}),
			}, nil
		},
	}
}

// replacing rebuilds an instance as a new pod, which joins before the old one leaves.
func replacing(r *runner.Execution, pod operator.Pod) runner.Action {
	db, p := r.DB, r.DB.Part(pod.Part)
	replaced := proveResizedBy(db, p, pod.Name, false)
	return runner.Action{
		Allow: allowDisturbing(p, pod), Patience: r.StoragePatience(), Act: applying(db, operator.Rebuild{Pod: pod, Replace: true}),
		Prove: func(ctx context.Context) history.Event { return prefixed(pod.Name+" left, and ", replaced(ctx)) },
	}
}

package steps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// limitsScript prints the memory limit, the CPU quota and its period, on cgroup v2 or v1.
const limitsScript = `cd /sys/fs/cgroup && { cat memory.max cpu.max 2>/dev/null || cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us; }`

func verticalScaling() runner.Step {
	return runner.Step{
		StepInfo: info("vertical-scaling", "Change the CPU and memory", "component", "cpu", "memory", "requests"), Operation: "VerticalScaling", Row: componentRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part(params.Component)
			limits, err := resizedLimits(p, db.Pods(p.Name), params)
			if err != nil {
				return runner.Action{}, err
			}
			p.Spec.Limits = limits
			return runner.Action{
				Allow: allowDisturbing(p, db.Pods(p.Name)...), Patience: r.StoragePatience(),
				Act: applying(db, operator.Resize{Component: p.Name, Limits: limits}), Prove: proveLimits(r, p),
			}, nil
		},
	}
}

// resizedLimits returns a little more of each limit that the part has. If the file names any limit
// or request, only those change, and a request that has to follow its limit down.
func resizedLimits(p *runner.Part, pods []operator.Pod, params scenario.Params) (operator.Limits, error) {
	old := p.Spec.Limits
	limits := old
	if params.CPU+params.Memory+params.Requests.CPU+params.Requests.Memory == "" {
		if !old.CPU.IsZero() {
			limits.CPU = grown(old.CPU, "", "100m")
		}
		if !old.Memory.IsZero() {
			limits.Memory = grown(old.Memory, "", "128Mi")
		}
		if limits.Equal(old) {
			return limits, skipf("%s has no limits to raise", p.Name)
		}
		return limits, nil
	}
	if len(pods) > 0 {
		requests := requestsOf(p, pods[0])
		old.CPURequest, old.MemoryRequest = *requests.Cpu(), *requests.Memory()
	}
	limits.CPU, limits.Memory = grown(old.CPU, params.CPU, "0"), grown(old.Memory, params.Memory, "0")
	limits.CPURequest, limits.MemoryRequest = atMost(old.CPURequest, limits.CPU), atMost(old.MemoryRequest, limits.Memory)
	if limits = requesting(limits, params.Requests); limits.Equal(old) {
		return limits, skipf("%s has these resources already", p.Name)
	}
	return limits, nil
}

func atMost(request, limit resource.Quantity) resource.Quantity {
	if !limit.IsZero() && request.Cmp(limit) > 0 {
		return limit
	}
	return request
}

// requesting sets the requests that a file names. Kubernetes takes none above its limit, so such a limit rises with it.
func requesting(l operator.Limits, asked scenario.Requests) operator.Limits {
	l.CPURequest, l.MemoryRequest = grown(l.CPURequest, asked.CPU, "0"), grown(l.MemoryRequest, asked.Memory, "0")
	if !atMost(l.CPURequest, l.CPU).Equal(l.CPURequest) {
		l.CPU = l.CPURequest
	}
	if !atMost(l.MemoryRequest, l.Memory).Equal(l.MemoryRequest) {
		l.Memory = l.MemoryRequest
	}
	return l
}

// requestsOf returns the requests of a pod's main container.
func requestsOf(p *runner.Part, pod operator.Pod) corev1.ResourceList {
	for _, container := range pod.Spec.Containers {
		if container.Name == p.Container {
			return container.Resources.Requests
		}
	}
	return nil
}

// proveLimits proves that every pod of a part has the limits and the requests that it should.
func proveLimits(r *runner.Execution, p *runner.Part) func(context.Context) history.Event {
	limits := p.Spec.Limits
	return inEveryPod(r.DB, p, func(ctx context.Context, pod operator.Pod) error {
		for name, want := range (corev1.ResourceList{corev1.ResourceCPU: limits.CPURequest, corev1.ResourceMemory: limits.MemoryRequest}) {
			if got := requestsOf(p, pod)[name]; !want.IsZero() && !got.Equal(want) {
				return fmt.Errorf("it requests %s of %s, not %s", &got, name, &want)
			}
		}
		output, err := shell(ctx, r, pod, limitsScript)
		if err != nil {
			return err
		}
		return compareLimits(output, limits)
	}, func() string {
		effect := fmt.Sprintf("the cgroup allows %s CPU and %s", &limits.CPU, &limits.Memory)
		if !limits.CPURequest.IsZero() || !limits.MemoryRequest.IsZero() {
			effect += fmt.Sprintf(", and the requests are %s CPU and %s,", &limits.CPURequest, &limits.MemoryRequest)
		}
		return effect
	})
}

// partialUpdate lets one pod take up new limits, sees that no other follows, and then lets all.
func partialUpdate() runner.Step {
	return runner.Step{
		StepInfo: info("partial-update", "Hold a rolling update after one pod, then finish it", "component"), Operation: "Partial Update",
		Row: componentRow, Unfit: needsNamedReplicas,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part(params.Component)
			old, err := replicated(r, params)
			limits, unlimited := resizedLimits(p, old, params)
			if err := cmp.Or(err, unlimited); err != nil {
				return runner.Action{}, err
			}
			p.Spec.Limits = limits
			gone := func() []operator.Pod {
				return slices.DeleteFunc(slices.Clone(old), func(pod operator.Pod) bool {
					now := db.Watch.InPlaceOf(pod)
					return now != nil && now.UID == pod.UID && now.DeletionTimestamp == nil
				})
			}
			var updated []string
			resize := operator.Resize{Component: p.Name, Limits: limits}
			finished := proveLimits(r, p)
			return runner.Action{
				Allow: allowDisturbing(p, old...), Patience: r.StoragePatience(),
				Act: func(ctx context.Context) (acted history.Acted, err error) {
					acted.What = "change the limits of one pod"
					if _, err = db.Apply(ctx, operator.PartialResize{Resize: resize, Pods: 1}); err != nil {
						return acted, err
					}
					r.Record(history.Event{Acted: &acted})
					busy := time.Now()
					if _, err = r.Await(ctx, func() bool {
						if updated = operator.Names(gone()); len(updated) == 0 || !proveReplaced(db, gone()).Proof.Holds || !proveReady(db).Proof.Holds {
							busy = time.Now()
						}
						return len(updated) > 1 || time.Since(busy) > stillness
					}); err != nil {
						return acted, err
					}
					acted, err = db.Apply(ctx, operator.PartialResize{Resize: resize})
					acted.What = "let every pod follow"
					return acted, err
				},
				Prove: func(ctx context.Context) history.Event {
					if len(updated) != 1 {
						return proved(false, "with rollingUpdate.replicas at 1, it updated %d pods: %s", len(updated), strings.Join(updated, ", "))
					}
					return prefixed("only "+updated[0]+" was updated until the limit was lifted, and then ", finished(ctx))
				},
			}, nil
		},
	}
}

// compareLimits checks the output of limitsScript. The kernel rounds memory to pages. A node
// may be set to enforce no CPU quota at all, and then shows none.
func compareLimits(output string, want operator.Limits) error {
	fields := strings.Fields(output)
	if len(fields) != 3 {
		return fmt.Errorf("its cgroup shows %q", output)
	}
	memory, _ := strconv.ParseFloat(fields[0], 64)
	quota, _ := strconv.ParseFloat(fields[1], 64)
	period, _ := strconv.ParseFloat(fields[2], 64)
	if !want.Memory.IsZero() && math.Abs(memory-want.Memory.AsApproximateFloat64()) >= mebibyte {
		return fmt.Errorf("its cgroup's memory limit is %s bytes, not %s", fields[0], &want.Memory)
	}
	if quota > 0 && !want.CPU.IsZero() && math.Abs(quota/period-want.CPU.AsApproximateFloat64()) > 0.01 {
		return fmt.Errorf("its cgroup allows %.3g CPU, not %s", quota/period, &want.CPU)
	}
	return nil
}

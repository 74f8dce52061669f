package steps

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const (
	mebibyte = 1 << 20
	// usableShare is how much of a volume's growth its file system must show. The rest is its own.
	usableShare = 0.8
)

func volumeExpansion() runner.Step {
	return runner.Step{
		StepInfo: info("volume-expansion", "Grow the data volumes", "component", "storage"), Operation: "VolumeExpansion", Row: componentRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part(params.Component)
			var capacities []resource.Quantity
			for _, pod := range db.Pods(p.Name) {
				capacities = append(capacities, capacityOf(db, pod))
			}
			size, err := expandedSize(p, params.Storage, capacities)
			if err != nil {
				return runner.Action{}, err
			}
			p.Spec.Storage = size
			var before map[string]int64
			var from, to int64
			var capacity resource.Quantity
			return runner.Action{
				Patience: r.StoragePatience(),
				Act: func(ctx context.Context) (acted history.Acted, err error) {
					if before, err = fileSystemSizes(ctx, r, db.Pods(p.Name)); err != nil {
						return acted, err
					}
					return db.Apply(ctx, operator.Expand{Component: p.Name, Volume: p.Spec.Volume, Size: size})
				},
				Prove: inEveryPod(db, p, func(ctx context.Context, pod operator.Pod) (err error) {
					from = before[pod.Name]
					if to, err = fileSystemSize(ctx, r, pod); err != nil {
						return err
					}
					capacity = capacityOf(db, pod)
					return compareSizes(from, to, capacity, size)
				}, func() string {
					return fmt.Sprintf("the claim has %s and the file system grew from %d to %d MiB", &capacity, from/mebibyte, to/mebibyte)
				}),
			}, nil
		},
	}
}

// capacityOf returns what the claim of a pod's data volume has been given, or zero.
func capacityOf(d *runner.Database, pod operator.Pod) resource.Quantity {
	capacity, _ := resource.ParseQuantity(d.Watch.Object(operator.KindClaim, pod.DataClaim()).Progress)
	return capacity
}

// expandedSize returns the size that was asked for, or else a little more than the largest claim
// has. A driver may have given more than was requested, and the operator refuses to go below that.
func expandedSize(p *runner.Part, asked string, capacities []resource.Quantity) (resource.Quantity, error) {
	old := slices.MaxFunc(append(capacities, p.Spec.Storage), func(a, b resource.Quantity) int { return a.Cmp(b) })
	switch size := grown(old, asked, "1Gi"); {
	case p.Spec.Storage.IsZero():
		return size, skipf("%s has no volume", p.Name)
	case size.Cmp(old) <= 0:
		return size, runner.Skip{Reason: "the volumes already have " + old.String(), Environment: size.Cmp(p.Spec.Storage) > 0}
	case !p.Class.Expands:
		return size, runner.Skip{Reason: "storage class " + p.Class.Class + " does not allow volume expansion", Environment: true}
	default:
		return size, nil
	}
}

// compareSizes checks that a claim has the wanted capacity or more, and that its file system,
// of from bytes before and to bytes now, has grown to that capacity.
func compareSizes(from, to int64, capacity, want resource.Quantity) error {
	if to <= from || float64(to) < usableShare*float64(max(capacity.Value(), want.Value())) {
		return fmt.Errorf("its file system has %d MiB and had %d MiB, but the volume should have grown to %s, and its claim has %s", to/mebibyte, from/mebibyte, &want, &capacity)
	}
	if capacity.Cmp(want) < 0 {
		return fmt.Errorf("its claim has %s, not %s", &capacity, &want)
	}
	return nil
}

// fileSystemSizes asks all pods at once, and returns the sizes by their names.
func fileSystemSizes(ctx context.Context, r *runner.Execution, pods []operator.Pod) (map[string]int64, error) {
	var mu sync.Mutex
	var asks errgroup.Group
	sizes := map[string]int64{}
	for _, pod := range pods {
		asks.Go(func() error {
			size, err := fileSystemSize(ctx, r, pod)
			mu.Lock()
			defer mu.Unlock()
			sizes[pod.Name] = size
			return err
		})
	}
	return sizes, asks.Wait()
}

func fileSystemSize(ctx context.Context, r *runner.Execution, pod operator.Pod) (int64, error) {
	output, err := shell(ctx, r, pod, `df -Pk "$1"`, pod.DataPath(r.DB.Part(pod.Part).Container))
	if err != nil {
		return 0, err
	}
	return parseDF(output)
}

func parseDF(output string) (int64, error) {
	_, row, _ := strings.Cut(output, "\n")
	if fields := strings.Fields(row); len(fields) > 1 {
		if kibibytes, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
			return kibibytes << 10, nil
		}
	}
	return 0, fmt.Errorf("df printed %q", output)
}

// grown returns the quantity that was asked for, or else the present one plus a default step.
func grown(present resource.Quantity, asked, step string) resource.Quantity {
	if asked != "" {
		return runner.Quantity(asked)
	}
	sum := present.DeepCopy()
	sum.Add(runner.Quantity(step))
	return sum
}

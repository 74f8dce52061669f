package steps

import (
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func needsShards(topology engines.Topology, _ scenario.Params) string {
	if topology.Components[0].Shards == 0 {
		return "topology " + topology.Name + " has no shards"
	}
	return ""
}

func shardRow(r *runner.Runner, _ scenario.Params) []history.Param {
	return []history.Param{{Key: "ShardsName", Value: r.Blueprint.Part("").Name}}
}

func shardScaleOut() runner.Step {
	return runner.Step{
		StepInfo: info("shard-scale-out", "Add shards", "by", "to"), Operation: "HorizontalScaling Out", Row: shardRow, Unfit: needsShards,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			return reshard(r, params, 1)
		},
	}
}

func shardScaleIn() runner.Step {
	return runner.Step{
		StepInfo: info("shard-scale-in", "Remove shards", "by", "to"), Operation: "HorizontalScaling In", Row: shardRow, Unfit: needsShards,
		Needs: once("shard-scale-out", func(d *runner.Model, params scenario.Params) bool {
			p := d.Part("")
			return sized(params) || p.Spec.Shards > p.FewestShards
		}),
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			return reshard(r, params, -1)
		},
	}
}

// reshard moves data between shards, and no primary: no write may be lost, and none long delayed.
func reshard(r *runner.Execution, params scenario.Params, sign int) (runner.Action, error) {
	db, p := r.DB, r.DB.Part("")
	by, err := change(params, sign, p.Spec.Shards, "shards")
	if err != nil {
		return runner.Action{}, err
	}
	old := db.Pods(p.Name)
	p.Spec.Shards += by
	op := operator.Reshard{Component: p.Name, Shards: p.Spec.Shards}
	return runner.Action{
		Allow: history.Allow{Pods: operator.Names(db.Leaving(op, old))}, Patience: r.StoragePatience(),
		Act: applying(db, op), Prove: proveResized(db, p, old),
	}, nil
}

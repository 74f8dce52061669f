package steps

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// Upgrading reports whether a scenario has a stage of an upgrade.
func Upgrading(s scenario.Scenario) bool {
	return takes(s, string(runner.OperatorStage), string(runner.AddonStage))
}

func upgradeOperator() runner.Step {
	return runner.Step{
		StepInfo: info(string(runner.OperatorStage), "Upgrade the CRDs and the operator"), Operation: "Upgrade Operator",
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			return planUpgrade(r, runner.OperatorStage)
		},
	}
}

func upgradeAddon() runner.Step {
	return runner.Step{
		StepInfo: info(string(runner.AddonStage), "Upgrade the addon's chart"), Operation: "Upgrade Addon",
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			return planUpgrade(r, runner.AddonStage)
		},
	}
}

// planUpgrade allows no pod to go, unless the operator says that they do. It allows an election, since KubeBlocks runs the
// switchover action before it changes a pod, even in place.
func planUpgrade(r *runner.Execution, stage runner.Stage) (runner.Action, error) {
	if r.Upgrades == nil {
		return runner.Action{}, skipf("it needs --previous-version")
	}
	operators, err := operatorPods(r)
	if err != nil {
		return runner.Action{}, err
	}
	snapshots, err := operator.Ability[operator.Upgrades](r.DB.Watch, "upgrades")
	if err != nil {
		return runner.Action{}, err
	}
	db, aftermath := r.DB, &aftermath{Execution: r, snapshots: snapshots}
	allow := history.Allow{Operator: true, Election: true}
	if r.Operator.Info().UpgradeRestarts {
		allow = runner.Union(allow, allowDisturbing(db.Part(""), db.Pods()...))
	}
	return runner.Action{
		Allow: allow, Prove: Throttle(aftermath.prove),
		Ready: func(ctx context.Context) (err error) {
			if aftermath.before, err = snapshots.Snapshot(ctx); err != nil {
				return err
			}
			r.Log.Status("waiting for the other clusters")
			whyNot, err := r.Upgrades.Join(ctx, stage)
			if whyNot != "" {
				return runner.Skip{Reason: whyNot}
			}
			return err
		},
		Act: func(ctx context.Context) (acted history.Acted, err error) {
			from := versionAt(r, stage)
			if err := r.AwaitInstall(ctx); err != nil {
				return acted, err
			}
			aftermath.what = fmt.Sprintf("%s became %s", from, versionAt(r, stage))
			acted.What = "install the upgrade"
			r.Record(history.Event{Acted: &acted})
			if stage == runner.OperatorStage {
				// Only what the new operator does counts, so the old one must not see the nudge.
				if came, err := r.Await(ctx, func() bool { return operatorReplaced(r, operators) }); !came {
					return acted, err
				}
			}
			acted, err = db.Apply(ctx, operator.Nudge{})
			aftermath.generation = acted.Generation
			return history.Acted{What: "have the cluster reconciled", Generation: aftermath.generation}, err
		},
	}, nil
}

func versionAt(r *runner.Execution, stage runner.Stage) string {
	if stage == runner.OperatorStage {
		return r.Operator.Info().Name + " " + r.Operator.Info().Version
	}
	definition := r.Blueprint[0].Spec.Definition
	return "addon " + cmp.Or(definition.AddonVersion, definition.Name)
}

// aftermath proves that an upgraded operator manages a cluster, and has done with it.
type aftermath struct {
	*runner.Execution
	snapshots      operator.Upgrades
	what           string
	generation     int64
	before, latest operator.Snapshot
	// changedAt is when an object last changed, and changes what was last recorded.
	changedAt time.Time
	changes   []history.Change
}

func (a *aftermath) prove(ctx context.Context) history.Event {
	now, err := a.snapshots.Snapshot(ctx)
	if err != nil {
		return proved(false, "the objects cannot be read: %v", err)
	}
	if changes := now.Changes(a.before); !reflect.DeepEqual(changes, a.changes) {
		a.changes = changes
		a.Record(history.Event{Changes: &history.Changes{Objects: changes}})
	}
	rewritten, unmanaged := now.Rewritten(a.latest), now.Unmanaged()
	cluster := a.DB.Watch.Object(history.KindCluster, a.DB.Name)
	if a.latest = now; rewritten != "" || unmanaged != "" || cluster.Generation < a.generation || cluster.Reached == "" {
		a.changedAt = time.Now()
	}
	switch {
	case unmanaged != "":
		return proved(false, "%s", unmanaged)
	case rewritten != "":
		return proved(false, "%s keeps changing", rewritten)
	case time.Since(a.changedAt) < stillness:
		return proved(false, "the objects have not been still for %s", stillness)
	}
	return proved(true, "%s; every workload is owned and reconciled, and nothing changed for %s; %d objects differ", a.what, stillness, len(a.changes))
}

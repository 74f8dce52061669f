package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// repositoryLimit is how long a new BackupRepo may take to check itself.
	repositoryLimit = 2 * time.Minute
	// restorePatience allows for a restore job, which is told to end through a downward API file.
	// kubelet may rewrite that only at its next sync, a minute later with up to half as much jitter.
	restorePatience = 90 * time.Second
)

func backupRow(r *runner.Runner, p scenario.Params) []history.Param {
	return given(history.Param{Key: "BackupMethod", Value: cmp.Or(p.Method, r.Topology.Backup)}, history.Param{Key: "Stage", Value: p.Stage})
}

var needsBackup = once("backup", func(d *runner.Model, p scenario.Params) bool { return d.Backup != nil && d.Backup.Method == p.Method })

func takeBackup() runner.Step {
	return runner.Step{
		StepInfo: info("backup", "Back the cluster up", "method"), Operation: "Backup", Row: backupRow,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, name := r.DB, fmt.Sprintf("%s-backup-%d", r.DB.Name, r.Row+1)
			db.Backup = &runner.Backup{Name: name, Method: params.Method, Of: db.Clone()}
			var way operator.BackupWay
			return runner.Action{
				Patience: r.StoragePatience(),
				Ready: func(ctx context.Context) (err error) {
					way, err = findBackupWay(ctx, r, cmp.Or(params.Method, r.Topology.Backup))
					return err
				},
				Act: func(ctx context.Context) (history.Acted, error) {
					r.Record(history.Event{Acted: &history.Acted{What: "begin backup " + name, Backup: name}})
					return db.Apply(ctx, operator.Backup{Name: name, Way: way})
				},
				Prove: func(context.Context) history.Event {
					phase := db.Watch.Object(operator.KindBackup, name).Phase
					return proved(phase == operator.Completed, "backup %s, by method %s, is %s", name, way.Method, cmp.Or(phase, "missing"))
				},
			}, nil
		},
	}
}

// restore leaves the restored cluster as the one under test.
func restore() runner.Step {
	return runner.Step{
		StepInfo: info("restore", "Restore the latest backup as a new cluster", "method"), Operation: "Restore", Row: backupRow, Needs: needsBackup,
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			source, from := r.DB, r.DB.Backup
			db := &runner.Database{Instance: r.NewInstance(), Model: from.Of.Clone()}
			db.Keys, db.Beside = source.Keys, []*runner.Instance{source.Instance}
			r.DB, db.Backup = db, nil
			return runner.Action{
				Allow: history.Allow{Election: true, Downtime: true}, Patience: r.StoragePatience() + restorePatience,
				Act: func(ctx context.Context) (acted history.Acted, err error) {
					source.Watch.Stop()
					if err = r.Observer.Halt(ctx); err == nil && source.Service != "" {
						err = r.Observer.SetMembers(ctx, nil)
					}
					if err == nil {
						err = r.Observe(ctx, from.Name)
					}
					if err != nil {
						return acted, err
					}
					return db.Apply(ctx, operator.Restore{Backup: from.Name})
				},
				Prove: Throttle(func(ctx context.Context) history.Event {
					stages, pending, err := restoring(ctx, db.Instance)
					switch i := slices.IndexFunc(stages, unfinished); {
					case err != nil:
						return proved(false, "the restore cannot be read: %v", err)
					case i >= 0:
						return proved(false, "Restore %s is %s", stages[i].Name, cmp.Or(stages[i].Phase, "not started"))
					case pending:
						return proved(false, "the Cluster is still marked as being restored")
					}
					return prefixed(fmt.Sprintf("%s is restored from %s: ", db.Name, from.Name), proveReady(db))
				}),
			}, nil
		},
	}
}

func unfinished(stage operator.RestoreStage) bool { return stage.Phase != operator.Completed }

// deleteRestoring goes on writing to the source, which must not notice.
func deleteRestoring() runner.Step {
	return runner.Step{
		StepInfo:  info("delete-restoring", "Delete a cluster while it is being restored", "method", "stage"),
		Operation: "Delete Restore Cluster", Row: backupRow, Needs: needsBackup,
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, side := r.DB, r.NewInstance()
			inventory := history.Inventory{Policy: db.Backup.Of.Policy}
			return runner.Action{
				Patience: r.StoragePatience() + restorePatience, Prove: whatIsLeft(side, &inventory),
				Act: func(ctx context.Context) (acted history.Acted, err error) {
					if err := watchBeside(ctx, r, side); err != nil {
						return acted, err
					}
					db.Beside = append(db.Beside, side)
					if _, err := side.Apply(ctx, operator.Restore{Backup: db.Backup.Name}); err != nil {
						return acted, err
					}
					r.Record(history.Event{Acted: &history.Acted{What: "restore " + db.Backup.Name + " as " + side.Name}})
					stage, missed := awaitStage(ctx, r, side, params.Stage == "post-ready")
					if stage == "" && missed == nil {
						return history.Acted{What: "wait for the restore"}, nil
					}
					if err := cmp.Or(takeStock(ctx, side, &inventory), side.Delete(ctx)); err != nil {
						return acted, err
					}
					if missed != nil {
						// A skipped step must not leave the next one waiting for this cluster.
						_, err = poll(ctx, r, func(ctx context.Context) bool { return side.Remains(ctx) == nil })
					}
					return history.Acted{What: "delete cluster " + side.Name + " while Restore " + stage + " is pending"}, cmp.Or(err, missed)
				},
			}, nil
		},
	}
}

// awaitStage names a stage of a restore once that is under way. It returns nothing if the step has
// to be given up, and a skip if the restore ends without it.
func awaitStage(ctx context.Context, r *runner.Execution, side *runner.Instance, postReady bool) (name string, err error) {
	over, err := poll(ctx, r, func(ctx context.Context) bool {
		stages, pending, err := restoring(ctx, side)
		if i := slices.IndexFunc(stages, func(s operator.RestoreStage) bool { return s.PostReady == postReady && unfinished(s) }); i >= 0 {
			name = stages[i].Name
		}
		return name != "" || err == nil && !pending
	})
	if over && name == "" {
		err = skipf("the restore ended without being seen in that stage")
	}
	return name, err
}

func findBackupWay(ctx context.Context, r *runner.Execution, method string) (way operator.BackupWay, err error) {
	backups, impossible := operator.Ability[operator.Backups](r.DB.Cluster, "backups")
	if impossible != nil {
		return way, impossible
	}
	err = kube.Await(ctx, repositoryLimit, func(ctx context.Context) (err error) {
		if way, err = backups.FindBackupWay(ctx, r.DB.Part("").Name, method); errors.Is(err, operator.ErrNoBackups) {
			impossible, err = err, nil
		}
		return err
	})
	return way, cmp.Or(err, impossible)
}

func restoring(ctx context.Context, c *runner.Instance) (stages []operator.RestoreStage, pending bool, err error) {
	backups, err := operator.Ability[operator.Backups](c.Cluster, "backups")
	if err != nil {
		return nil, false, err
	}
	return backups.Restoring(ctx)
}

// watchBeside records another cluster's objects, but not its pods, which would be taken for members.
func watchBeside(ctx context.Context, r *runner.Execution, side *runner.Instance) error {
	watch, err := side.StartWatch(ctx, func(event history.Event) {
		if event.Object != nil || event.Notice != nil || event.Trouble != nil {
			r.Record(event)
		}
	})
	if err == nil {
		side.Watch = watch
	}
	return err
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/observer"
)

const valueSize = 64

// Database is one cluster under test: what it is, and what it should be.
type Database struct {
	*Instance
	Model
}

// Instance is the live side of a Database.
type Instance struct {
	operator.Cluster
	Name string
	Keys history.Keys
	// Watch is nil until the cluster is observed.
	Watch operator.Watch
	// Service is where the observer writes, once it does, and Members are those that it knows.
	Service string
	Members []observer.Member
	// ways names the parts and shards whose credentials the observer has.
	ways []string
	// Beside holds other clusters that the step under way needs, and that go when it ends.
	Beside []*Instance
	// issued is how many writes had been started at the latest read-back. partlyCompared is set if
	// that read-back left the older keys out.
	issued         uint64
	partlyCompared bool
	// busy is set if the step under way has joined an earlier one.
	busy bool
}

// Apply asks the operator for an operation, which may have to wait for an earlier one.
func (i *Instance) Apply(ctx context.Context, op operator.Operation) (history.Acted, error) {
	if i.busy {
		op = operator.Queued{Operation: op}
	}
	return i.Cluster.Apply(ctx, op)
}

// checkpoint returns a function that sets the model back to what it is now. d may be nil.
func (d *Database) checkpoint() (restore func()) {
	if d == nil {
		return func() {}
	}
	live, saved := d.Shape, d.Clone()
	return func() {
		// The actions of earlier steps point into the live shape.
		copy(live, saved.Shape)
		d.Model = saved
		d.Shape = live
	}
}

// NewInstance names a cluster that does not exist yet.
func (r *Runner) NewInstance() *Instance {
	r.made++
	name := fmt.Sprintf("db%d", r.made)
	return &Instance{Cluster: r.Operator.Cluster(r.Namespace, name), Name: name, Keys: history.Keys{Prefix: "shakedown:" + name + ":", ValueSize: valueSize}}
}

// NewModel returns the model of a cluster that has just been created.
func (r *Runner) NewModel() Model {
	return Model{Shape: r.Blueprint, State: history.Running, Policy: operator.Delete}.Clone()
}

// model is nil if there is no cluster.
func (r *Runner) model() *Model {
	if r.db == nil {
		return nil
	}
	return &r.db.Model
}

// Pods returns the present pods of the given parts or, with none, of all.
func (d *Database) Pods(parts ...string) []operator.Pod {
	return slices.DeleteFunc(d.Watch.Pods(), func(pod operator.Pod) bool { return len(parts) > 0 && !slices.Contains(parts, pod.Part) })
}

// Ended reports whether the request of an action, if it has one, has ended as it should.
func (d *Database) Ended(acted history.Acted) bool {
	request := d.Watch.Object(history.KindRequest, acted.Request)
	if acted.Ends != nil {
		return slices.Contains(acted.Ends, request.Phase)
	}
	return acted.Request == "" || request.Succeeded
}

// Observe starts the record of a cluster that is about to be made, from a backup if one is named.
func (r *Runner) Observe(ctx context.Context, backup string) (err error) {
	db := r.db
	record := history.Cluster{Name: db.Name, Namespace: r.Namespace, Keys: db.Keys, Service: r.entry(nil), Backup: backup, Partitions: r.Topology.Partitions}
	for _, p := range db.Shape {
		record.Parts = append(record.Parts, p.Part)
	}
	r.Record(history.Event{Cluster: &record})
	watch, err := db.StartWatch(ctx, r.Record)
	if err == nil {
		db.Watch = watch
		r.evidence, _ = watch.(operator.Evidence)
	}
	return err
}

// Submit observes and creates the cluster that the model describes.
func (r *Runner) Submit(ctx context.Context) (acted history.Acted, err error) {
	db, spec := r.db, r.spec
	spec.Policy, spec.Components = db.Policy, nil
	for _, p := range db.Shape {
		spec.Components = append(spec.Components, p.Spec)
	}
	if err := r.Observe(ctx, ""); err != nil {
		return acted, err
	}
	r.submitted = &spec
	if err = db.Create(ctx, spec); spec.Base != nil && operator.Refused(err) {
		// That is a verdict on the file, and not on the operator.
		err = errors.New("the API server refuses the cluster file: " + err.Error())
	}
	return history.Acted{What: "create cluster " + db.Name}, err
}

// Controller names the active controller of a log, by the brokers' account, or returns "".
func (r *Runner) Controller() string { return ask(r.recorder, (*checks.Judge).Controller) }

// Primaries names the primary of each group that has one, by the members' own account. With no
// driver to ask them, it goes by the role labels.
func (r *Runner) Primaries() map[string]string {
	if r.Topology.Driver != "" {
		return ask(r.recorder, (*checks.Judge).Primaries)
	}
	claims := map[string][]string{}
	for _, pod := range r.db.Pods() {
		if leader := r.db.Part(pod.Part).Spec.Definition.Leader; leader != "" && pod.Role == leader {
			claims[pod.Group] = append(claims[pod.Group], pod.Name)
		}
	}
	primaries := map[string]string{}
	for group, pods := range claims {
		if len(pods) == 1 {
			primaries[group] = pods[0]
		}
	}
	return primaries
}

// Package fake is an operator and a database in memory, for the tests of the runner. It can hang,
// lie and restart pods. It suits a topology of one component, and testing/synctest.
package fake

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// reaction is how long the operator takes to carry an operation out.
const reaction = time.Second

// Behaviour is how the operator treats one operation.
type Behaviour int

// The behaviours.
const (
	// Obey carries it out.
	Obey Behaviour = iota
	// Hang accepts it and never ends it.
	Hang
	// Lie reports success and does nothing.
	Lie
	// Fail reports a failure and does nothing.
	Fail
	// RestartPods carries it out, and replaces every pod too.
	RestartPods
	// LoseData carries it out, and loses the first write.
	LoseData
	// Refuse rejects it as the API server does an invalid object.
	Refuse
	// Unsupported says that the operator cannot do it.
	Unsupported
)

// Operator implements operator.Operator. Its zero value obeys.
type Operator struct {
	// Behaviours has those for the next operations of each kind, such as "Create", "Delete",
	// "Discard" or "Switchover". Each is used once.
	Behaviours map[string][]Behaviour
	// Version is what Info reports.
	Version string

	mu       sync.Mutex
	clusters []*cluster
	asked    []string
	uids     int
}

// Info implements operator.Operator.
func (o *Operator) Info() operator.Info {
	return operator.Info{Name: "Fake", Version: o.Version, Namespace: "operator"}
}

// Resolve implements operator.Operator.
func (o *Operator) Resolve(_ context.Context, wish operator.Wish) (operator.Resolution, error) {
	definition := operator.Definition{Name: "fake", ServiceVersion: "1.0.0", Chart: "db", AddonVersion: "1.0.2", Switchover: true, Leader: "primary"}
	spec := operator.Spec{Components: slices.Clone(wish.Components)}
	spec.Components[0].Definition = definition
	return operator.Resolution{Spec: spec, Versions: func(operator.Definition) []operator.Definition { return []operator.Definition{definition} }}, nil
}

// Cluster implements operator.Operator.
func (o *Operator) Cluster(namespace, name string) operator.Cluster {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.clusters, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return o.clusters[i]
	}
	o.clusters = append(o.clusters, &cluster{Operator: o, namespace: namespace, name: name, objects: map[history.Ref]history.Object{}})
	return o.clusters[len(o.clusters)-1]
}

// WatchPods implements operator.Operator. The operator's one pod never changes.
func (o *Operator) WatchPods(_ context.Context, record func(history.Event)) (operator.PodWatch, error) {
	record(history.Event{Pod: &history.Pod{Name: "operator", UID: "operator", Operator: true, Ready: true}})
	return &watch{cluster: &cluster{Operator: o}}, nil
}

// Asked lists the operations so far, each as its cluster's name and its kind, such as "db1 Create".
func (o *Operator) Asked() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.asked)
}

// DeletePod does what the operator would if someone deleted a pod: it makes a successor.
func (o *Operator) DeletePod(name string) {
	time.AfterFunc(reaction, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, c := range o.clusters {
			c.replace(name)
			c.publish()
		}
	})
}

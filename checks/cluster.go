package checks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// cluster is what is known of one database cluster, across steps.
type cluster struct {
	history.Cluster
	objects map[history.Ref]history.Object
	members map[string]member
	// groupOf holds the group of every pod that there has been.
	groupOf map[string]string

	// live is the latest that Kubernetes has shown. aligned is what it showed at lastObserved, the
	// time of the observer's latest event, and backlog holds the changes in between. Episodes are
	// timed on aligned, so that a late probe is compared with the labels of its own moment.
	live, aligned snapshot
	backlog       []change
	lastObserved  history.Time

	// primaries holds each group's latest clear primary, even if it has since been lost.
	primaries map[string]string
	// followed holds each group's latest primary that another member has named as such.
	followed map[string]string
	// lastReport holds when each source of the observer's events, such as a pod's probe, last gave one.
	lastReport map[string]history.Time
	// formed holds the groups that a step has begun with. Any other is still being set up.
	formed map[string]bool
	// slotsMoved is when a slot was last seen to change hands.
	slotsMoved history.Time

	falseConditions []falseCondition
	obstacles       []*obstacle
	// provisioning holds the claims that a provisioner has begun to work on.
	provisioning map[history.Ref]bool
	// deletions is keyed by the pod's UID.
	deletions map[string]deletion

	kept, fresh writer
	acked       int
	ledger      ledger
	registers   registers
	backups     map[string]*backup

	// These are for a log. consumed holds when the consumer read each record that had not been
	// acknowledged, until a read-back has looked for it.
	positions positions
	logs      []*partitionLog
	consumed  map[uint64]history.Time
	// controller is the latest that a broker has heard from, at controllerAt.
	controller   string
	controllerAt history.Time
}

func newCluster(spec history.Cluster) *cluster {
	return &cluster{
		Cluster:      spec,
		objects:      map[history.Ref]history.Object{},
		members:      map[string]member{},
		groupOf:      map[string]string{},
		primaries:    map[string]string{},
		followed:     map[string]string{},
		lastReport:   map[string]history.Time{},
		formed:       map[string]bool{},
		deletions:    map[string]deletion{},
		provisioning: map[history.Ref]bool{},
		kept:         writer{name: "writes on kept connections"},
		fresh:        writer{name: "writes on new connections"},
		ledger:       newLedger(),
		positions:    positions{first: map[history.Position]*[pageSize]uint64{}, rivals: map[history.Record]bool{}},
		consumed:     map[uint64]history.Time{},
		backups:      map[string]*backup{},
		registers:    registers{keys: map[int]*register{}},
	}
}

func (v *view) addCluster(spec history.Cluster) {
	source := v.cluster
	v.cluster = newCluster(spec)
	if b := source.backups[spec.Backup]; b != nil {
		v.cluster.ledger = source.ledger.restored(b)
	}
	v.step.forgetCluster()
	v.step.creates = spec.Backup == ""
}

func (c *cluster) part(name string) history.Part {
	for _, part := range c.Parts {
		if part.Name == name {
			return part
		}
	}
	return history.Part{Name: name}
}

func (c *cluster) writers() [2]*writer { return [2]*writer{&c.kept, &c.fresh} }

// writing reports whether the latest write of each writer was acknowledged.
func (c *cluster) writing() bool { return c.kept.failingSince == 0 && c.fresh.failingSince == 0 }

// presentObjects returns the objects that still exist, in a fixed order.
func (c *cluster) presentObjects() []history.Object {
	objects := slices.SortedFunc(maps.Values(c.objects), func(a, b history.Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.DeleteFunc(objects, func(o history.Object) bool { return o.Gone })
}

func (v *view) request(name string) history.Object {
	return v.cluster.objects[history.Ref{Kind: history.KindRequest, Name: name}]
}

// snapshot is the pods and Services at one moment, each sorted by name.
type snapshot struct {
	pods     []*history.Pod
	services []*history.Service
}

// change is a new state of either a pod or a Service.
type change struct {
	at      history.Time
	pod     *history.Pod
	service *history.Service
}

func (s *snapshot) pod(name string) *history.Pod {
	if i := slices.IndexFunc(s.pods, func(p *history.Pod) bool { return p.Name == name }); i >= 0 {
		return s.pods[i]
	}
	return nil
}

func (s *snapshot) apply(c change) {
	if c.pod != nil {
		s.pods = put(s.pods, c.pod, c.pod.Gone, func(a, b *history.Pod) int { return cmp.Compare(a.Name, b.Name) })
	} else {
		s.services = put(s.services, c.service, c.service.Gone, func(a, b *history.Service) int { return cmp.Compare(a.Name, b.Name) })
	}
}

// put adds, replaces or removes an item of a sorted list.
func put[T any](items []T, item T, gone bool, compare func(a, b T) int) []T {
	i, found := slices.BinarySearchFunc(items, item, compare)
	if found {
		items = slices.Delete(items, i, i+1)
	}
	if !gone {
		items = slices.Insert(items, i, item)
	}
	return items
}

func (v *view) record(c change) {
	v.cluster.live.apply(c)
	if !v.run.Promise.Unverified {
		v.cluster.backlog = append(v.cluster.backlog, c)
	}
}

func (v *view) addPod(pod history.Pod, at history.Time) {
	pods := &v.cluster.live
	if pod.Operator {
		pods = &v.operator
	}
	before := pods.pod(pod.Name)
	if pod.Gone && (before == nil || before.UID != pod.UID) {
		return
	}
	noteRestarts(v, before, &pod, at)
	noteKills(v, before, &pod, at)
	v.step.podMoved(&pod, at)
	if pod.Operator {
		pods.apply(change{pod: &pod})
		v.sawOperator = true
	} else {
		if v.cluster.groupOf[pod.Name] = pod.Group; !pod.Ready || pod.Deleting || before != nil && before.UID != pod.UID {
			delete(v.cluster.lastReport, probesOf(pod.Name))
		}
		v.cluster.notePodObstacle(&pod, at)
		v.record(change{at: at, pod: &pod})
	}
}

func (v *view) addObject(o history.Object, at history.Time) {
	// A finished request may be collected before its step ends.
	if before := v.cluster.objects[o.Ref]; o.Gone && (before.Succeeded || before.Failed) {
		o.Phase, o.Succeeded, o.Failed = before.Phase, before.Succeeded, before.Failed
	}
	v.cluster.objects[o.Ref] = o
	v.cluster.noteFalseConditions(o, at)
	noteNamespace(v, at, o.Why...)
	if !v.cluster.unprovisioned(o) {
		v.cluster.unblock(o.Ref)
		delete(v.cluster.provisioning, o.Ref)
	}
	v.step.noteProgress(at, o.Ref, o.Phase, o.Reached, o.Succeeded, o.Progress, o.Pending, o.Finalizers, o.Deleting, o.Gone)
}

func container(pod *history.Pod, name string) history.Container {
	if pod != nil {
		for _, c := range pod.Containers {
			if c.Name == name {
				return c
			}
		}
	}
	return history.Container{}
}

// finished reports whether a container is an init container that has succeeded.
func finished(c history.Container) bool {
	return c.Init && !c.Running && c.Waiting == "" && c.Exit != nil && c.Exit.Code == 0
}

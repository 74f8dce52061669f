// Package operator is what the runner and the steps know of a database operator. Each operator
// implements these interfaces in a package of its own, and only that package knows its objects.
package operator

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
)

// Operator is an operator that is installed on a Kubernetes cluster.
type Operator interface {
	Info() Info
	// Resolve chooses a definition for each component of a new cluster.
	Resolve(context.Context, Wish) (Resolution, error)
	// Cluster returns a handle on a database cluster, which need not exist yet.
	Cluster(namespace, name string) Cluster
	// WatchPods passes each new state of the operator's own pods to record.
	WatchPods(ctx context.Context, record func(history.Event)) (PodWatch, error)
}

// Info names an operator. Version and Namespace are empty if we may not read its Deployment.
type Info struct {
	Name, Version, Namespace string
	// TakeUp is set if it does not say which change it has seen. It has that long to begin work on one.
	TakeUp time.Duration
	// UpgradeRestarts is set if it is meant to replace every pod when it is upgraded.
	UpgradeRestarts bool
}

// Cluster is one database cluster. No method waits for the operator to act.
type Cluster interface {
	Endpoints
	Create(context.Context, Spec) error
	// Apply asks for an operation. The result names the request or the generation to wait for.
	Apply(context.Context, Operation) (history.Acted, error)
	// Leaving returns those of a component's pods that a Scale or a Reshard will remove, or a Switchover restart.
	Leaving(Operation, []Pod) []Pod
	// Delete deletes the cluster under its own policy. Discard removes all of it, whatever that says.
	Delete(context.Context) error
	Discard(context.Context) error
	// Inventory lists the cluster's own object, if it exists, and all that belong to it.
	Inventory(context.Context) ([]Object, error)
	// StartWatch passes each new state of the cluster's pods, Services and objects to record.
	StartWatch(ctx context.Context, record func(history.Event)) (Watch, error)
}

// Endpoints names a cluster's Services.
type Endpoints interface {
	// Endpoint is the Service that applications use.
	Endpoint(engines.Service) string
	// Headless lists the pods of a component or shard.
	Headless(group string) string
	// Exposed is the one that Expose adds for a component.
	Exposed(component string) string
}

// PodWatch follows some pods. Nothing is recorded after Stop returns.
type PodWatch interface {
	// Pods returns them as last seen, sorted by group. Pods of jobs are left out.
	Pods() []Pod
	Stop()
}

// Watch follows a cluster, and answers from memory.
type Watch interface {
	PodWatch
	// InPlaceOf returns the pod itself or its successor, or nil if neither exists.
	InPlaceOf(Pod) *corev1.Pod
	// Object returns the latest state of an object. It is zero for one that was never seen.
	Object(kind, name string) history.Object
	// Service returns a Service, or nil, and the ready pods behind it. Those of a headless one may be missing.
	Service(name string) (*corev1.Service, []string)
	// Services returns all of the cluster's Services.
	Services() []corev1.Service
	// Account and Certificates return a group's credentials, once they exist.
	Account(group, account string) (user, password string, ok bool)
	Certificates(group string, files TLSFiles) (ca, cert, key []byte, ok bool)
}

// Evidence is an optional ability of a Watch. In its methods, operator may be nil.
type Evidence interface {
	// Clues returns the log lines that are most likely to say why the cluster does not settle.
	Clues(ctx context.Context, operator PodWatch, since time.Time) []history.Log
	// Redact hides the values of the namespace's Secrets in a text.
	Redact(text string) string
	// SaveEvidence writes objects, events and logs to dir. SaveManifest adds the submitted cluster.
	SaveEvidence(ctx context.Context, dir string, operator PodWatch) error
	SaveManifest(dir string, spec Spec) error
}

// The files of evidence that a bug report quotes.
const (
	ManifestFile = "cluster.yaml"
	EventsFile   = "events.txt"
)

// Policies is an optional ability of a Cluster.
type Policies interface {
	// Confirm returns an error until a SetPolicy or a SetRetention has reached every object.
	Confirm(context.Context, Operation) error
}

// Backups is an optional ability of a Cluster.
type Backups interface {
	// FindBackupWay returns a way to back up a component. An empty method means any that makes a
	// file. An error other than ErrNoBackups may pass with time.
	FindBackupWay(ctx context.Context, component, method string) (BackupWay, error)
	// Restoring returns the stages of a restore, and whether the operator has more to do for it.
	Restoring(context.Context) (stages []RestoreStage, pending bool, err error)
}

// Custom is an optional ability of a Watch, for the steps that users write in the operator's own API.
type Custom interface {
	// Declared reads what the cluster's own object asks for now.
	Declared(context.Context) (Declaration, error)
	// Foresee returns the sizes and the state that a Request leads to, if it says them plainly.
	Foresee(Request, Declaration) (after Declaration, plain bool)
	// Objects returns the cluster's own object, if it exists, and all that belong to it.
	Objects(context.Context) ([]unstructured.Unstructured, error)
	// Logs returns the end of each container's log, by pod and container.
	Logs(context.Context) map[string]map[string]string
	// OperatorLog returns the operator's lines about the cluster. operator may be nil.
	OperatorLog(ctx context.Context, operator PodWatch) string
}

// Declaration is what a cluster's own object asks for.
type Declaration struct {
	// Components has the replicas, shards, limits, storage and definition of each, by its name.
	Components map[string]Component
	// Offline names the pods that have been taken out.
	Offline []string
	Stopped bool
	Policy  string
}

// Upgrades is an optional ability of a Watch, for the steps that upgrade the operator.
type Upgrades interface {
	Snapshot(context.Context) (Snapshot, error)
}

// Snapshot is a cluster's objects at one moment. In its methods, earlier may be nil.
type Snapshot interface {
	// Changes lists how each object differs from an earlier snapshot.
	Changes(earlier Snapshot) []history.Change
	// Rewritten names an object that was written to since an earlier snapshot, or returns "".
	Rewritten(earlier Snapshot) string
	// Unmanaged describes an object that has no owner or is not reconciled, or returns "".
	Unmanaged() string
}

// Ability returns an optional ability of a Cluster or a Watch. what names it in the error.
func Ability[T any](of any, what string) (T, error) {
	ability, ok := of.(T)
	if !ok {
		return ability, Lack("the operator has no " + what)
	}
	return ability, nil
}

// These errors make a step skipped.
var (
	ErrUnsupported = errors.New("the operator cannot do this")
	ErrNoBackups   = errors.New("no backup can be taken")
)

// Lack is the error of an operation that no version of the operator has. The step is skipped, even with --strict.
type Lack string

func (l Lack) Error() string { return string(l) }

// Denial is the error of a request that the operator's own webhook rejected.
type Denial struct{ Cause error }

func (d Denial) Error() string { return d.Cause.Error() }
func (d Denial) Unwrap() error { return d.Cause }

// Refused reports whether the API server understood a request and rejected it. That is a verdict
// on the operator's CRDs or webhooks, and not on the harness.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

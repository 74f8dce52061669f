package kubeblocks

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// object and array are the shapes of JSON, as the dynamic client wants them.
type (
	object = map[string]any
	array  = []any
)

// Cluster is a KubeBlocks Cluster, whether or not it exists.
type Cluster struct {
	Client          *kube.Client
	Line            Line
	Namespace, Name string
}

func (c Cluster) scope() watch.Scope {
	scope := watch.Scope{Client: c.Client, Namespace: c.Namespace, Name: c.Name, Kind: c.Line.of(clusters), Label: instanceLabel}
	for _, kind := range ownedKinds() {
		scope.Owned = append(scope.Owned, c.Line.of(kind))
	}
	return scope
}

func (c Cluster) api(kind schema.GroupVersionResource) dynamic.ResourceInterface {
	return c.scope().API(c.Line.of(kind))
}

func (c Cluster) create(ctx context.Context, kind schema.GroupVersionResource, manifest object) (*unstructured.Unstructured, error) {
	return c.scope().Create(ctx, c.Line.of(kind), manifest)
}

// Delete asks for the Cluster's deletion, and does not wait for it.
func (c Cluster) Delete(ctx context.Context) error {
	return c.scope().Remove(ctx, c.Line.of(clusters), c.Name)
}

// Discard asks for the deletion of the Cluster and its backups, whatever its policy was.
// DoNotTerminate would hold its namespace for ever.
func (c Cluster) Discard(ctx context.Context) error {
	_, err := c.SetPolicy(ctx, operator.WipeOut)
	if !apierrors.IsNotFound(err) {
		return cmp.Or(err, c.Delete(ctx))
	}
	// A job removes a backup, and none can start in a namespace that is being deleted.
	kept, err := c.owned(ctx, backups)
	for _, backup := range kept {
		err = cmp.Or(err, c.scope().Remove(ctx, c.Line.of(backups), backup.GetName()))
	}
	return err
}

func (c Cluster) owned(ctx context.Context, kind schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	return c.scope().List(ctx, c.Line.of(kind))
}

// ownedKinds lists what a termination policy decides about. Service accounts and roles are not
// among them: the operator shares those, and leaves them on purpose.
func ownedKinds() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{
		components, instanceSets, opsRequests, volumeClaims, backups, restores, backupPolicies,
		coreV1.WithResource("pods"), coreV1.WithResource("services"), coreV1.WithResource("configmaps"), coreV1.WithResource("secrets"),
	}
}

// Inventory implements operator.Cluster.
func (c Cluster) Inventory(ctx context.Context) ([]operator.Object, error) {
	all, err := c.scope().Objects(ctx)
	retained := c.Retained(all)
	var inventory []operator.Object
	for _, item := range all {
		inventory = append(inventory, operator.Object{
			Ref: watch.Ref(item), Finalizers: item.GetFinalizers(), Deleting: item.GetDeletionTimestamp() != nil,
			Doomed: Doomed(item, all), Retained: slices.Contains(retained, watch.Ref(item)),
		})
	}
	return inventory, err
}

// Doomed reports whether one of a cluster's objects is on its way out: it is being deleted, or
// the garbage collector will find that all its owners are gone. An owner of a kind that we do not
// list, such as a ComponentParameter, may well be there.
func Doomed(item unstructured.Unstructured, all []unstructured.Unstructured) bool {
	owners := item.GetOwnerReferences()
	unlisted := slices.ContainsFunc(owners, func(r metav1.OwnerReference) bool {
		return r.Kind != history.KindCluster && r.Kind != history.KindComponent && !isWorkload(r.Kind)
	})
	return item.GetDeletionTimestamp() != nil || len(owners) > 0 && !unlisted && !watch.OwnedAmong(item, all)
}

// Retained picks, from a cluster's objects, the claims that its spec asks to keep when it is deleted.
func (c Cluster) Retained(all []unstructured.Unstructured) []history.Ref {
	var parts map[string]object
	var claims []history.Ref
	for _, item := range all {
		labels := item.GetLabels()
		switch part := parts[cmp.Or(labels[shardingLabel], labels[componentLabel])]; {
		case item.GetKind() == history.KindCluster:
			parts = c.parts(&item)
		case item.GetKind() == operator.KindClaim && part != nil && child(part, retentionField)[operator.WhenDeleted] == operator.Retain:
			claims = append(claims, watch.Ref(item))
		}
	}
	return claims
}

func (c Cluster) serviceName(suffix string) string { return c.Name + "-" + suffix }

// Endpoint implements operator.Endpoints. In 0.8, the Service of an addon has only its component's name.
func (c Cluster) Endpoint(service engines.Service) string {
	if c.Line == Line08 && service.Role == "" {
		return c.serviceName(service.Component)
	}
	return c.serviceName(service.Name)
}

// Exposed returns the name of the Service that Expose adds for a component.
func (c Cluster) Exposed(component string) string { return c.serviceName(component + "-" + exposed) }

// Headless returns the name of the Service that lists the pods of a component or shard.
func (c Cluster) Headless(group string) string { return c.serviceName(group + "-headless") }

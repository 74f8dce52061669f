package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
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

func (c Cluster) api(kind schema.GroupVersionResource) dynamic.ResourceInterface {
	return c.Client.Dynamic.Resource(c.Line.of(kind)).Namespace(c.Namespace)
}

// create is strict, because the API server would otherwise drop a field of another API line in silence.
func (c Cluster) create(ctx context.Context, kind schema.GroupVersionResource, manifest object) (*unstructured.Unstructured, error) {
	return c.api(kind).Create(ctx, &unstructured.Unstructured{Object: manifest}, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
}

// Delete asks for the Cluster's deletion, and does not wait for it.
func (c Cluster) Delete(ctx context.Context) error {
	return ignoreAbsence(c.api(clusters).Delete(ctx, c.Name, metav1.DeleteOptions{}))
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
		err = cmp.Or(err, ignoreAbsence(c.api(backups).Delete(ctx, backup.GetName(), metav1.DeleteOptions{})))
	}
	return err
}

func ignoreAbsence(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c Cluster) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return c.api(clusters).Get(ctx, c.Name, metav1.GetOptions{})
}

// selector leaves out the pods of jobs, such as a backup's, which carry the cluster's labels too.
func (c Cluster) selector() string { return instanceLabel + "=" + c.Name + ",!" + jobLabel }

func (c Cluster) owned(ctx context.Context, kind schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	found, err := c.api(kind).List(ctx, metav1.ListOptions{LabelSelector: c.selector()})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	return found.Items, nil
}

// ownedKinds lists what a termination policy decides about. Service accounts and roles are not
// among them: the operator shares those, and leaves them on purpose.
func ownedKinds() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{
		components, instanceSets, opsRequests, volumeClaims, backups, restores, backupPolicies,
		coreV1.WithResource("pods"), coreV1.WithResource("services"), coreV1.WithResource("configmaps"), coreV1.WithResource("secrets"),
	}
}

// Objects returns the Cluster, if it exists, and all that belongs to it.
func (c Cluster) Objects(ctx context.Context) ([]unstructured.Unstructured, error) {
	var all []unstructured.Unstructured
	if cluster, err := c.get(ctx); err == nil {
		all = append(all, *cluster)
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, kind := range ownedKinds() {
		owned, err := c.owned(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, owned...)
	}
	return all, nil
}

// Inventory implements operator.Cluster.
func (c Cluster) Inventory(ctx context.Context) ([]operator.Object, error) {
	all, err := c.Objects(ctx)
	retained := c.Retained(all)
	var inventory []operator.Object
	for _, item := range all {
		inventory = append(inventory, operator.Object{
			Ref: Ref(item), Finalizers: item.GetFinalizers(), Deleting: item.GetDeletionTimestamp() != nil,
			Doomed: Doomed(item, all), Retained: slices.Contains(retained, Ref(item)),
		})
	}
	return inventory, err
}

// Ref names an object as a history does.
func Ref(item unstructured.Unstructured) history.Ref {
	return history.Ref{Kind: item.GetKind(), Name: item.GetName()}
}

// Doomed reports whether one of a cluster's objects is on its way out: it is being deleted, or
// the garbage collector will find that all its owners are gone. An owner of a kind that we do not
// list, such as a ComponentParameter, may well be there.
func Doomed(item unstructured.Unstructured, all []unstructured.Unstructured) bool {
	owners := item.GetOwnerReferences()
	unlisted := slices.ContainsFunc(owners, func(r metav1.OwnerReference) bool {
		return r.Kind != history.KindCluster && r.Kind != history.KindComponent && !isWorkload(r.Kind)
	})
	return item.GetDeletionTimestamp() != nil || len(owners) > 0 && !unlisted && !ownedAmong(item, all)
}

func ownedAmong(item unstructured.Unstructured, all []unstructured.Unstructured) bool {
	return slices.ContainsFunc(all, func(owner unstructured.Unstructured) bool {
		return slices.ContainsFunc(item.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner.GetUID() })
	})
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
			claims = append(claims, Ref(item))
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

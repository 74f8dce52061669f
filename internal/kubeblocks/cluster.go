package kubeblocks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/kube"
)

// dataVolume is the claim template that holds the data, in every addon that we know.
const dataVolume = "data"

// object and array are the shapes of JSON, as the dynamic client wants them.
type (
	object = map[string]any
	array  = []any
)

// Cluster is a KubeBlocks Cluster, whether or not it exists.
type Cluster struct {
	Client          *kube.Client
	Namespace, Name string
}

// Spec is what a new Cluster asks for.
type Spec struct {
	// Definition and Topology are empty for an addon that has no ClusterDefinition.
	Definition, Topology string
	Policy               string
	Components           []Component
	// RoleService, if set, is a Service that the addon does not make by itself.
	RoleService *RoleService
}

// Component is a component of a Cluster or, if Shards is set, a sharding.
type Component struct {
	Name       string
	Definition Definition
	Replicas   int
	Shards     int
	Limits     Limits
	// Storage is zero for a component with no volume.
	Storage      resource.Quantity
	StorageClass string
	TLS          bool
}

// Limits are the resource limits of a component's main container.
type Limits struct {
	CPU, Memory resource.Quantity
}

// RoleService selects the pods of a component that have a role.
type RoleService struct {
	Name, Component, Role string
	Port                  int
}

// resources requests little CPU, so that several clusters fit on a laptop.
func (l Limits) resources() object {
	request := resource.MustParse("50m")
	if l.CPU.Cmp(request) < 0 {
		request = l.CPU
	}
	return object{
		"limits":   object{"cpu": l.CPU.String(), "memory": l.Memory.String()},
		"requests": object{"cpu": request.String(), "memory": l.Memory.String()},
	}
}

func (c Cluster) manifest(spec Spec) object {
	body := object{"terminationPolicy": spec.Policy}
	if spec.Definition != "" {
		body["clusterDef"], body["topology"] = spec.Definition, spec.Topology
	}
	var plain, sharded array
	for _, component := range spec.Components {
		if component.Shards > 0 {
			sharded = append(sharded, object{"name": component.Name, "shards": int64(component.Shards), "template": component.manifest()})
		} else {
			plain = append(plain, component.manifest())
		}
	}
	if plain != nil {
		body["componentSpecs"] = plain
	}
	if sharded != nil {
		body["shardings"] = sharded
	}
	if service := spec.RoleService; service != nil {
		body["services"] = array{object{
			"name": service.Name, "serviceName": service.Name, "componentSelector": service.Component, "roleSelector": service.Role,
			"spec": object{"ports": array{object{"port": int64(service.Port), "targetPort": int64(service.Port)}}},
		}}
	}
	return object{"apiVersion": appsV1.String(), "kind": "Cluster", "metadata": object{"name": c.Name}, "spec": body}
}

func (c Component) manifest() object {
	body := object{
		"name": c.Name, "componentDef": c.Definition.Name, "serviceVersion": c.Definition.ServiceVersion,
		"replicas": int64(c.Replicas), "resources": c.Limits.resources(),
	}
	if c.TLS {
		body["tls"], body["issuer"] = true, object{"name": "KubeBlocks"}
	}
	if !c.Storage.IsZero() {
		body["volumeClaimTemplates"] = array{object{"name": dataVolume, "spec": object{
			"accessModes": array{"ReadWriteOnce"}, "storageClassName": c.StorageClass,
			"resources": object{"requests": object{"storage": c.Storage.String()}},
		}}}
	}
	return body
}

// Create submits the Cluster.
func (c Cluster) Create(ctx context.Context, spec Spec) error {
	_, err := c.create(ctx, clusters, c.manifest(spec))
	return err
}

// create is strict, because the API server would otherwise drop a field of another API line in silence.
func (c Cluster) create(ctx context.Context, kind schema.GroupVersionResource, manifest object) (*unstructured.Unstructured, error) {
	return c.Client.Dynamic.Resource(kind).Namespace(c.Namespace).
		Create(ctx, &unstructured.Unstructured{Object: manifest}, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
}

// SetPolicy changes the termination policy, and returns the Cluster's new generation.
func (c Cluster) SetPolicy(ctx context.Context, policy string) (int64, error) {
	patch := fmt.Appendf(nil, `{"spec": {"terminationPolicy": %q}}`, policy)
	changed, err := c.Client.Dynamic.Resource(clusters).Namespace(c.Namespace).Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	return changed.GetGeneration(), nil
}

// Policies reads back the termination policy of the Cluster and of each of its Components.
func (c Cluster) Policies(ctx context.Context) (map[string]string, error) {
	cluster, err := c.get(ctx)
	if err != nil {
		return nil, err
	}
	owned, err := c.owned(ctx, components)
	policies := map[string]string{}
	for _, item := range append(owned, *cluster) {
		policies[item.GetKind()+" "+item.GetName()], _, _ = unstructured.NestedString(item.Object, "spec", "terminationPolicy")
	}
	return policies, err
}

// Delete asks for the Cluster's deletion, and does not wait for it.
func (c Cluster) Delete(ctx context.Context) error {
	err := c.Client.Dynamic.Resource(clusters).Namespace(c.Namespace).Delete(ctx, c.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c Cluster) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return c.Client.Dynamic.Resource(clusters).Namespace(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
}

func (c Cluster) selector() string { return instanceLabel + "=" + c.Name }

func (c Cluster) owned(ctx context.Context, kind schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	found, err := c.Client.Dynamic.Resource(kind).Namespace(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: c.selector()})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	return found.Items, nil
}

// ownedKinds lists what deleting a Cluster should remove. Service accounts and roles are not
// among them: the operator shares those, and leaves them on purpose.
func ownedKinds() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{
		components, instanceSets, opsRequests, volumeClaims,
		coreV1.WithResource("pods"), coreV1.WithResource("services"), coreV1.WithResource("configmaps"), coreV1.WithResource("secrets"),
	}
}

// Objects returns the Cluster, if it exists, and all that deleting it should remove.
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

// ServiceName returns the full name of one of the cluster's Services, such as "redis-redis".
func (c Cluster) ServiceName(suffix string) string { return c.Name + "-" + suffix }

// Headless returns the name of the Service that lists the pods of a component or shard.
func (c Cluster) Headless(group string) string { return c.ServiceName(group + "-headless") }

// Host returns the name of a pod, as the operator's certificates have it whatever the cluster's domain.
func (c Cluster) Host(pod Pod) string {
	return fmt.Sprintf("%s.%s.%s.svc.cluster.local", pod.Name, c.Headless(pod.Group), c.Namespace)
}

// SetComponentFinalizer adds a finalizer to every Component in a namespace, or removes it.
// It exists for the lab's planted defect: no step ever touches a finalizer.
func SetComponentFinalizer(ctx context.Context, client *kube.Client, namespace, finalizer string, present bool) error {
	api := client.Dynamic.Resource(components).Namespace(namespace)
	found, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, item := range found.Items {
		finalizers := item.GetFinalizers()
		if slices.Contains(finalizers, finalizer) == present {
			continue
		}
		if present {
			item.SetFinalizers(append(finalizers, finalizer))
		} else {
			item.SetFinalizers(slices.DeleteFunc(finalizers, func(f string) bool { return f == finalizer }))
		}
		_, failed := api.Update(ctx, &item, metav1.UpdateOptions{})
		err = errors.Join(err, failed)
	}
	return err
}

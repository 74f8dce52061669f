package cloudnativepg

import (
	"cmp"
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const (
	clusterLabel = "cnpg.io/cluster"
	roleLabel    = "cnpg.io/instanceRole"
	primaryRole  = "primary"
	// hibernation is the name of an annotation, and of the condition that answers it.
	hibernation = "cnpg.io/hibernation"

	// part is the engine's name for the one component.
	part      = "postgresql"
	container = "postgres"
	port      = 5432

	strictTopology = "replication-strict"
	// defaultSmartShutdown is how many seconds a stopping server waits for its clients to leave.
	defaultSmartShutdown = 180
)

var (
	apiVersion  = schema.GroupVersion{Group: "postgresql.cnpg.io", Version: "v1"}
	clusterKind = apiVersion.WithResource("clusters")
	claimKind   = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	podKind     = corev1.SchemeGroupVersion.WithResource("pods")
	ownedKinds  = []schema.GroupVersionResource{
		podKind, claimKind, corev1.SchemeGroupVersion.WithResource("services"), corev1.SchemeGroupVersion.WithResource("secrets"),
		batchv1.SchemeGroupVersion.WithResource("jobs"), policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"),
	}
)

// object is the shape of JSON, as the dynamic client wants it.
type object = map[string]any

// clusterObject has the fields that we read from a Cluster.
type clusterObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     clusterSpec       `json:"spec"`
	Status   struct {
		Phase          string             `json:"phase"`
		PhaseReason    string             `json:"phaseReason"`
		Instances      int                `json:"instances"`
		ReadyInstances int                `json:"readyInstances"`
		CurrentPrimary string             `json:"currentPrimary"`
		TargetPrimary  string             `json:"targetPrimary"`
		ResizingPVC    []string           `json:"resizingPVC"`
		OperatorHash   string             `json:"cloudNativePGOperatorHash"`
		Conditions     []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type clusterSpec struct {
	Instances int                         `json:"instances"`
	ImageName string                      `json:"imageName"`
	Resources corev1.ResourceRequirements `json:"resources"`
	Storage   struct {
		Size         resource.Quantity                `json:"size"`
		StorageClass string                           `json:"storageClass"`
		Template     corev1.PersistentVolumeClaimSpec `json:"pvcTemplate"`
	} `json:"storage"`
	PostgreSQL struct {
		Synchronous struct {
			Number         int    `json:"number"`
			DataDurability string `json:"dataDurability"`
			FailoverQuorum bool   `json:"failoverQuorum"`
		} `json:"synchronous"`
	} `json:"postgresql"`
	SmartShutdownTimeout *int              `json:"smartShutdownTimeout"`
	FailoverDelay        int               `json:"failoverDelay"`
	InheritedMetadata    metav1.ObjectMeta `json:"inheritedMetadata"`
}

// delay is what the Cluster's own timers add to the loss or the restart of a primary.
func (s clusterSpec) delay() time.Duration {
	return time.Duration(ptr.Deref(s.SmartShutdownTimeout, defaultSmartShutdown)+s.FailoverDelay) * time.Second
}

// cluster is a Cluster, whether or not it exists.
type cluster struct{ watch.Scope }

func (c cluster) Create(ctx context.Context, spec operator.Spec) error {
	_, err := c.Scope.Create(ctx, clusterKind, c.manifest(spec))
	return err
}

func (c cluster) manifest(spec operator.Spec) object {
	wanted := spec.Components[0]
	// With the default timeout, our open sessions would hold up each pod's end for three minutes.
	metadata, body := object{}, object{"smartShutdownTimeout": int64(0)}
	var asked operator.Component
	if spec.Base != nil {
		own := runtime.DeepCopyJSON(spec.Base.Cluster.Object)
		metadata, body, asked = child(own, "metadata"), child(own, "spec"), operator.AskedBy(spec.Base, part)
	} else if spec.Topology == strictTopology {
		body["postgresql"] = object{"synchronous": object{"method": "any", "number": int64(1), "dataDurability": "required", "failoverQuorum": true}}
	}
	metadata["name"], metadata["namespace"] = c.Name, c.Namespace
	body["instances"], body["enableSuperuserAccess"] = int64(wanted.Replicas), true
	if images := wanted.Definition.Images; len(images) > 0 {
		body["imageName"] = images[0]
	}
	if !wanted.Limits.Equal(asked.Limits) {
		body["resources"] = wanted.Limits.Resources()
	}
	storage := child(body, "storage")
	storage["size"], storage["storageClass"] = wanted.Storage.String(), wanted.StorageClass
	if wal, ok := body["walStorage"].(object); ok && wanted.StorageClass != asked.StorageClass {
		wal["storageClass"] = wanted.StorageClass
	}
	return object{"apiVersion": apiVersion.String(), "kind": "Cluster", "metadata": metadata, "spec": body}
}

// child returns the object in a field, and makes it if it is missing.
func child(parent object, field string) object {
	if _, ok := parent[field].(object); !ok {
		parent[field] = object{}
	}
	return parent[field].(object)
}

// Delete leaves the rest to the garbage collector, since a Cluster has no finalizer and no policy.
func (c cluster) Delete(ctx context.Context) error  { return c.Remove(ctx, clusterKind, c.Name) }
func (c cluster) Discard(ctx context.Context) error { return c.Delete(ctx) }

func (c cluster) Inventory(ctx context.Context) ([]operator.Object, error) {
	all, err := c.Objects(ctx)
	var inventory []operator.Object
	for _, item := range all {
		deleting := item.GetDeletionTimestamp() != nil
		inventory = append(inventory, operator.Object{Ref: watch.Ref(item), Finalizers: item.GetFinalizers(), Deleting: deleting, Doomed: deleting})
	}
	return inventory, err
}

func (c cluster) Endpoint(service engines.Service) string {
	return c.Name + "-" + cmp.Or(service.Name, "rw")
}

// Headless returns the Service that leads to every pod, since there is no headless one.
func (c cluster) Headless(string) string { return c.Name + "-r" }
func (c cluster) Exposed(string) string  { return c.Name + "-exposed" }

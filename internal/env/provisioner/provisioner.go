// Package provisioner gives kind volumes whose size is enforced and can grow. It runs on
// every node, and keeps each volume in a file system of its own on a loop device.
package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
)

// The StorageClasses. A volume of SharedClass is a plain folder in SharedFolder, which has to
// be one and the same on every node.
const (
	Class        = "shakedown"
	SharedClass  = "shakedown-shared"
	SharedFolder = "/var/lib/shakedown-shared"
)

const (
	name = "shakedown.dev/loop"
	// A class with this parameter, a quantity, gives each volume the next multiple of it, as some clouds do.
	roundUpTo     = "roundUpTo"
	selectedNode  = "volume.kubernetes.io/selected-node"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	retryInterval = 5 * time.Second
)

// disks keeps the file systems of one node. Each call may be repeated.
type disks interface {
	// ensure makes, mounts and grows a volume as needed, and returns the folder for pods.
	ensure(ctx context.Context, volume string, size int64) (string, error)
	// share makes a folder in SharedFolder, and returns it.
	share(ctx context.Context, volume string) (string, error)
	remove(ctx context.Context, volume string) error
}

type provisioner struct {
	client  kubernetes.Interface
	node    string
	disks   disks
	claims  listers.PersistentVolumeClaimLister
	volumes listers.PersistentVolumeLister
	classes storagelisters.StorageClassLister
}

// Run serves the claims of one node until ctx ends. It needs a privileged pod with hostPID.
func Run(ctx context.Context, client kubernetes.Interface, node string) error {
	if _, err := onNode(ctx, "devices"); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	claims, volumes := factory.Core().V1().PersistentVolumeClaims(), factory.Core().V1().PersistentVolumes()
	classes := factory.Storage().V1().StorageClasses()
	changed := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for _, informer := range []cache.SharedIndexInformer{claims.Informer(), volumes.Informer(), classes.Informer()} {
		handler := cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, o any) { wake(o) }}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	p := provisioner{client, node, loopDisks{}, claims.Lister(), volumes.Lister(), classes.Lister()}
	for {
		if err := p.reconcile(ctx); err != nil {
			slog.Error("reconcile volumes", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(retryInterval):
		}
	}
}

func (p provisioner) reconcile(ctx context.Context) error {
	claims, err := p.claims.List(labels.Everything())
	if err != nil {
		return err
	}
	volumes, err := p.volumes.List(labels.Everything())
	for _, claim := range claims {
		switch class := claim.Spec.StorageClassName; {
		case class == nil || claim.DeletionTimestamp != nil:
		case *class != SharedClass && p.nodeOf(claim) == p.node:
			if own, missing := p.classes.Get(*class); missing == nil && own.Provisioner == name {
				err = errors.Join(err, p.provide(ctx, claim, own))
			}
		case *class == SharedClass && claim.Spec.VolumeName == "":
			err = errors.Join(err, p.provideShared(ctx, claim))
		}
	}
	for _, volume := range volumes {
		if volume.Annotations[provisionedBy] == name && volume.Annotations[selectedNode] == p.node &&
			volume.Status.Phase == corev1.VolumeReleased && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			err = errors.Join(err, p.release(ctx, volume.Name))
		}
	}
	return err
}

// nodeOf goes by a claim's volume if it has one, since a rebuild binds a new claim to an old volume.
func (p provisioner) nodeOf(claim *corev1.PersistentVolumeClaim) string {
	if volume, err := p.volumes.Get(claim.Spec.VolumeName); err == nil {
		return volume.Annotations[selectedNode]
	}
	return claim.Annotations[selectedNode]
}

// provideShared is a race between the nodes. The winner removes the volume in the end.
func (p provisioner) provideShared(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	volumeName := "pvc-" + string(claim.UID)
	path, err := p.disks.share(ctx, volumeName)
	if err != nil {
		return err
	}
	volume := p.newVolume(volumeName, path, claim.Spec.Resources.Requests, claim)
	volume.Spec.NodeAffinity = nil
	if _, err := p.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// granted returns the size that a class gives for a request.
func granted(class *storagev1.StorageClass, request *resource.Quantity) (*resource.Quantity, error) {
	text, rounds := class.Parameters[roundUpTo]
	if !rounds {
		return request, nil
	}
	unit, err := resource.ParseQuantity(text)
	if err != nil || unit.Sign() <= 0 {
		return nil, fmt.Errorf("storage class %s: %s is %q, not a size above zero", class.Name, roundUpTo, text)
	}
	return resource.NewQuantity((request.Value()+unit.Value()-1)/unit.Value()*unit.Value(), unit.Format), nil
}

// provide brings a claim's volume to the size that its class grants, and only then says so.
func (p provisioner) provide(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	size, err := granted(class, claim.Spec.Resources.Requests.Storage())
	if err != nil {
		return err
	}
	volumeName := cmp.Or(claim.Spec.VolumeName, "pvc-"+string(claim.UID))
	path, err := p.disks.ensure(ctx, volumeName, size.Value())
	if err != nil {
		return err
	}
	capacity := corev1.ResourceList{corev1.ResourceStorage: *size}
	volume, err := p.volumes.Get(volumeName)
	if err != nil {
		_, err = p.client.CoreV1().PersistentVolumes().Create(ctx, p.newVolume(volumeName, path, capacity, claim), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	if volume.Spec.Capacity.Storage().Cmp(*size) < 0 {
		volume = volume.DeepCopy()
		volume.Spec.Capacity = capacity
		if _, err := p.client.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if claim.Status.Phase == corev1.ClaimBound && claim.Status.Capacity.Storage().Cmp(*size) < 0 {
		claim = claim.DeepCopy()
		claim.Status.Capacity = capacity
		_, err = p.client.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	}
	return err
}

func (p provisioner) newVolume(volumeName, path string, capacity corev1.ResourceList, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{p.node}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName, Annotations: map[string]string{provisionedBy: name, selectedNode: p.node}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      capacity,
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              *claim.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			// The folder exists only while its file system is mounted, so after a node's restart
			// no pod starts on an empty one.
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectory)},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}

func (p provisioner) release(ctx context.Context, volume string) error {
	if err := p.disks.remove(ctx, volume); err != nil {
		return err
	}
	if err := p.client.CoreV1().PersistentVolumes().Delete(ctx, volume, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

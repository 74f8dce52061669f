package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/shakedown/shakedown/internal/kube"
)

const (
	// finalizerGrace is how long controllers get to finish a namespace's deletion by themselves.
	finalizerGrace = time.Minute
	freeLimit      = 3 * time.Minute
	freePeriod     = 2 * time.Second
)

// builtInFinalizer matches those of Kubernetes itself. They end once the others are gone, and
// without them a disk or a load balancer would be left behind.
var builtInFinalizer = regexp.MustCompile(`^(foregroundDeletion|orphan|([^/]+\.)?(kubernetes|k8s)\.io/.*)$`)

// errRefused marks a failure that another try would only repeat.
var errRefused = errors.New("the cluster refused")

// Removal names the finalizers that were taken off one object.
type Removal struct {
	Kind, Name string
	Finalizers []string
}

// FreeNamespace removes the finalizers that hold a run's namespace after its deletion, and waits
// until it is gone. A dry run only reports the finalizers that are there now.
func FreeNamespace(ctx context.Context, client *kube.Client, name string, dryRun bool, report func(Removal)) error {
	ctx, cancel := context.WithTimeout(ctx, freeLimit)
	defer cancel()
	var obstacle error
	for {
		namespace, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
		case !madeByRun(*namespace) || namespace.DeletionTimestamp == nil && !dryRun:
			return fmt.Errorf("namespace %s is not a run's namespace that is being deleted", name)
		case dryRun:
			return removeFinalizers(ctx, client, name, true, report)
		case time.Since(namespace.DeletionTimestamp.Time) >= finalizerGrace:
			err = errors.Join(removeFinalizers(ctx, client, name, false, report), remains(namespace))
		}
		if ctx.Err() == nil {
			obstacle = err
		}
		if errors.Is(err, errRefused) {
			cancel()
		}
		select {
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("namespace %s is still there", name), obstacle)
		case <-time.After(freePeriod):
		}
	}
}

// remains returns what Kubernetes says is keeping a namespace.
func remains(namespace *corev1.Namespace) (err error) {
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			err = errors.Join(err, errors.New(condition.Message))
		}
	}
	return err
}

// removeFinalizers goes once through every kind of object. It goes on after a kind that it cannot read.
func removeFinalizers(ctx context.Context, client *kube.Client, namespace string, dryRun bool, report func(Removal)) error {
	lists, undiscovered := discovery.ServerPreferredNamespacedResources(client.Discovery())
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch"}}, lists))
	failures := []error{undiscovered, err}
	remove := func(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
		// Until an object is deleted, its controller would only add the finalizer again.
		if object.GetDeletionTimestamp() == nil && !dryRun {
			return
		}
		kept, removed := []string{}, []string{}
		for _, finalizer := range object.GetFinalizers() {
			if builtInFinalizer.MatchString(finalizer) {
				kept = append(kept, finalizer)
			} else {
				removed = append(removed, finalizer)
			}
		}
		if len(removed) == 0 {
			return
		}
		// With the version, the patch fails if the object has changed since it was read.
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"finalizers": kept, "resourceVersion": object.GetResourceVersion()}})
		if err == nil && !dryRun {
			_, err = client.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w: %w", errRefused, err)
		}
		if err == nil {
			report(Removal{object.GetKind(), object.GetName(), removed})
		} else if !apierrors.IsNotFound(err) {
			failures = append(failures, fmt.Errorf("remove the finalizers of %s %s: %w", object.GetKind(), object.GetName(), err))
		}
	}
	var denied []string
	for resource := range resources {
		list, err := client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsForbidden(err):
			denied = append(denied, resource.Resource)
		case err != nil:
			failures = append(failures, fmt.Errorf("list %s: %w", resource.Resource, err))
		default:
			for i := range list.Items {
				remove(resource, &list.Items[i])
			}
		}
	}
	if slices.Sort(denied); len(denied) > 0 {
		failures = append(failures, fmt.Errorf("these credentials may not list %s", strings.Join(denied, ", ")))
	}
	namespaces := corev1.SchemeGroupVersion.WithResource("namespaces")
	if own, err := client.Dynamic.Resource(namespaces).Get(ctx, namespace, metav1.GetOptions{}); err == nil {
		remove(namespaces, own)
	}
	return errors.Join(failures...)
}

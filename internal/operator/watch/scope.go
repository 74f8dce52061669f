package watch

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

// jobLabel is on the pods of every job.
const jobLabel = "job-name"

// Scope says where the objects of one database cluster are.
type Scope struct {
	Client          *kube.Client
	Namespace, Name string
	// Kind is that of the cluster's own object. Those that belong to it are of the Owned kinds, and
	// have its name as the value of Label.
	Kind  schema.GroupVersionResource
	Owned []schema.GroupVersionResource
	Label string
}

// API returns the client for one kind in the cluster's namespace.
func (s Scope) API(kind schema.GroupVersionResource) dynamic.ResourceInterface {
	return s.Client.Dynamic.Resource(kind).Namespace(s.Namespace)
}

// selector leaves out the pods of jobs, such as a backup's, which carry the cluster's labels too.
func (s Scope) selector() string { return s.Label + "=" + s.Name + ",!" + jobLabel }

// Get reads the cluster's own object.
func (s Scope) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	return s.API(s.Kind).Get(ctx, s.Name, metav1.GetOptions{})
}

// Create is strict, because the API server would otherwise drop a field that it does not know in silence.
func (s Scope) Create(ctx context.Context, kind schema.GroupVersionResource, manifest map[string]any) (*unstructured.Unstructured, error) {
	return s.API(kind).Create(ctx, &unstructured.Unstructured{Object: manifest}, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
}

// Patch changes the cluster's own object, and returns its new generation. It is as strict as Create.
func (s Scope) Patch(ctx context.Context, op operator.Patch, subresources ...string) (int64, error) {
	kind := types.MergePatchType
	if op.JSONPatch {
		kind = types.JSONPatchType
	}
	changed, err := s.API(s.Kind).Patch(ctx, s.Name, kind, op.Body, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}, subresources...)
	if err != nil {
		return 0, err
	}
	return changed.GetGeneration(), nil
}

// Remove asks for an object's deletion, if it exists, and does not wait for that.
func (s Scope) Remove(ctx context.Context, kind schema.GroupVersionResource, name string) error {
	if err := s.API(kind).Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// List returns the objects of one kind that belong to the cluster.
func (s Scope) List(ctx context.Context, kind schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	found, err := s.API(kind).List(ctx, metav1.ListOptions{LabelSelector: s.selector()})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	return found.Items, nil
}

// Objects returns the cluster's own object, if it exists, and all that belong to it.
func (s Scope) Objects(ctx context.Context) ([]unstructured.Unstructured, error) {
	var all []unstructured.Unstructured
	if cluster, err := s.Get(ctx); err == nil {
		all = append(all, *cluster)
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, kind := range s.Owned {
		owned, err := s.List(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, owned...)
	}
	return all, nil
}

// Ref names an object as a history does.
func Ref(item unstructured.Unstructured) history.Ref {
	return history.Ref{Kind: item.GetKind(), Name: item.GetName()}
}

// OwnedAmong reports whether one of some objects is an owner of item.
func OwnedAmong(item unstructured.Unstructured, all []unstructured.Unstructured) bool {
	return slices.ContainsFunc(all, func(owner unstructured.Unstructured) bool {
		return slices.ContainsFunc(item.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner.GetUID() })
	})
}

// Decode fills one of our small types from an object of the API.
func Decode[T any](object *unstructured.Unstructured) (T, error) {
	var value T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value); err != nil {
		return value, fmt.Errorf("read %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return value, nil
}

package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// progressLimit bounds the wait for the next of a chart's definitions.
const progressLimit = time.Minute

func isDefinition(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{
		"ClusterDefinition", "ComponentDefinition", "ComponentVersion", "ShardingDefinition", "ClusterVersion", "ParametersDefinition", "ParamConfigRenderer",
	}, object.GetKind())
}

// DefinitionNames returns the names of the component and cluster definitions among a chart's objects.
func DefinitionNames(objects []*unstructured.Unstructured) []string {
	var names []string
	for _, object := range objects {
		if kind := object.GetKind(); kind == "ComponentDefinition" || kind == "ClusterDefinition" {
			names = append(names, object.GetName())
		}
	}
	return names
}

// AwaitDefinitions waits until the operator has accepted the definitions among a chart's objects.
// A large addon takes minutes, so the wait goes on for as long as more of them become available.
func AwaitDefinitions(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
	pending := slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return !isDefinition(object) })
	for len(pending) > 0 {
		before := len(pending)
		err := kube.Await(ctx, progressLimit, func(ctx context.Context) (first error) {
			pending = slices.DeleteFunc(pending, func(object *unstructured.Unstructured) bool {
				err := checkAvailable(ctx, client, object)
				first = cmp.Or(first, err)
				return err == nil
			})
			if len(pending) < before {
				return nil
			}
			return first
		})
		if err != nil {
			return fmt.Errorf("wait for the remaining definitions (%d): %w", len(pending), err)
		}
	}
	return nil
}

func checkAvailable(ctx context.Context, client *kube.Client, object *unstructured.Unstructured) error {
	live, err := client.Resource(object).Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Every kind of definition has the same status.
	definition, err := watch.Decode[definitionObject](live)
	if err != nil {
		return err
	}
	if status := definition.Status; status.Phase != "Available" || status.ObservedGeneration < live.GetGeneration() {
		return fmt.Errorf("%s %s is not available: %s", object.GetKind(), object.GetName(), cmp.Or(status.Message, "the operator has not looked at it"))
	}
	return nil
}

// Unseal lets an upgrade change the definitions among a chart's objects, which the operator
// otherwise holds immutable. It refuses while a cluster uses one, since that cluster would change.
func Unseal(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
	if err := Unused(ctx, client, objects); err != nil {
		return fmt.Errorf("the chart has changed: %w", err)
	}
	patch := []byte(`{"metadata": {"annotations": {"apps.kubeblocks.io/skip-immutable-check": "true"}}}`)
	for _, object := range objects {
		if object.GroupVersionKind().GroupVersion() == appsV1 {
			_, err := client.Resource(object).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			if ignoreAbsence(err) != nil {
				return err
			}
		}
	}
	return nil
}

// Unused returns an error that names a component which uses a definition among a chart's objects.
func Unused(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
	names := DefinitionNames(objects)
	users, err := list[componentObject](ctx, client, components, "")
	for _, user := range users {
		if slices.Contains(names, user.Spec.Definition) && user.Metadata.DeletionTimestamp == nil {
			return fmt.Errorf("component %s/%s still uses definition %s", user.Metadata.Namespace, user.Metadata.Name, user.Spec.Definition)
		}
	}
	return err
}

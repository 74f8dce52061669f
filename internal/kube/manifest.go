package kube

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

const fieldManager = "shakedown"

// Decode reads the objects in a stream of YAML documents, skipping empty ones.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(r)
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// Resource returns the client for an object whose resource is the plain plural of its kind.
func (c *Client) Resource(object *unstructured.Unstructured) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.Dynamic.Resource(plural).Namespace(object.GetNamespace())
}

// Apply creates or updates objects on the server's side.
func (c *Client) Apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
		if _, err := c.Resource(object).Apply(ctx, object.GetName(), object, options); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Has reports whether an object is known to exist with a spec that Apply would not change.
func (c *Client) Has(ctx context.Context, object *unstructured.Unstructured) bool {
	current, err := c.Resource(object).Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return false
	}
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}}
	applied, err := c.Resource(object).Apply(ctx, object.GetName(), object, options)
	return err == nil && applied.GetGeneration() == current.GetGeneration()
}

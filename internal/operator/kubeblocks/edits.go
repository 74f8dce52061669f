package kubeblocks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

const retentionField = "persistentVolumeClaimRetentionPolicy"

// SetPolicy changes the termination policy, and returns the Cluster's new generation.
func (c Cluster) SetPolicy(ctx context.Context, policy string) (int64, error) {
	return c.scope().Patch(ctx, operator.Patch{Body: fmt.Appendf(nil, `{"spec": {"terminationPolicy": %q}}`, policy)})
}

// nudge makes two changes that cancel out, which leaves a generation for the operator to take up.
func (c Cluster) nudge(ctx context.Context) (int64, error) {
	cluster, err := c.scope().Get(ctx)
	if err != nil {
		return 0, err
	}
	policy, other := textOf(child(cluster.Object, "spec"), "terminationPolicy"), operator.WipeOut
	if policy == other {
		other = operator.Delete
	}
	if _, err := c.SetPolicy(ctx, other); err != nil {
		return 0, err
	}
	return c.SetPolicy(ctx, policy)
}

// Confirm implements operator.Policies.
func (c Cluster) Confirm(ctx context.Context, op operator.Operation) error {
	switch op := op.(type) {
	case operator.SetPolicy:
		return c.confirmPolicy(ctx, op.Policy)
	case operator.SetRetention:
		workloads, err := c.owned(ctx, instanceSets)
		for _, item := range workloads {
			if child(child(item.Object, "spec"), retentionField)[op.When] != op.Policy {
				return fmt.Errorf("%s lacks the retention policy", item.GetName())
			}
		}
		return err
	}
	return fmt.Errorf("%T sets no policy", op)
}

func (c Cluster) confirmPolicy(ctx context.Context, want string) error {
	cluster, err := c.scope().Get(ctx)
	var owned []unstructured.Unstructured
	if err == nil && !c.Line.legacy() {
		owned, err = c.owned(ctx, components)
	}
	if err != nil {
		return fmt.Errorf("the policy cannot be read: %w", err)
	}
	for _, item := range slices.Insert(owned, 0, *cluster) {
		if policy, _, _ := unstructured.NestedString(item.Object, "spec", "terminationPolicy"); policy != want {
			return fmt.Errorf("%s %s has policy %s, not %s", item.GetKind(), item.GetName(), policy, want)
		}
	}
	return nil
}

// parts returns the spec of each component of a Cluster, and the template of each sharding, by name.
func (c Cluster) parts(cluster *unstructured.Unstructured) map[string]object {
	spec, parts := child(cluster.Object, "spec"), map[string]object{}
	for _, component := range entries(spec, "componentSpecs") {
		parts[fmt.Sprint(component["name"])] = component
	}
	for _, sharding := range entries(spec, c.Line.shardingsField()) {
		parts[fmt.Sprint(sharding["name"])] = child(sharding, "template")
	}
	return parts
}

// edit changes the named part or, with no name, every part. It returns the Cluster's new generation.
func (c Cluster) edit(ctx context.Context, name string, change func(object)) (generation int64, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		cluster, err := c.scope().Get(ctx)
		if err != nil {
			return err
		}
		for own, part := range c.parts(cluster) {
			if name == "" || own == name {
				change(part)
			}
		}
		if cluster, err = c.api(clusters).Update(ctx, cluster, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict}); err == nil {
			generation = cluster.GetGeneration()
		}
		return err
	})
	return generation, err
}

// SetRetention says what becomes of every part's volumes on one occasion.
func (c Cluster) SetRetention(ctx context.Context, when, policy string) error {
	if c.Line.legacy() {
		return c.Line.lacks("retention policy for volumes")
	}
	_, err := c.edit(ctx, "", func(part object) { child(part, retentionField)[when] = policy })
	return err
}

// LimitUpdate gives a part new limits, which only so many of its pods may take up. With zero, all may.
func (c Cluster) LimitUpdate(ctx context.Context, name string, limits Limits, pods int) (int64, error) {
	if c.Line.legacy() {
		return 0, c.Line.lacks("limit on the pods of a rolling update")
	}
	return c.edit(ctx, name, func(part object) {
		part["resources"] = limits.Resources()
		if part["instanceUpdateStrategy"] = (object{"type": "RollingUpdate"}); pods > 0 {
			child(part, "instanceUpdateStrategy")["rollingUpdate"] = object{"replicas": int64(pods)}
		}
	})
}

// InNamespace returns every Cluster in a namespace.
func InNamespace(ctx context.Context, client *kube.Client, line Line, namespace string) ([]Cluster, error) {
	found, err := list[metav1.PartialObjectMetadata](ctx, client, line.of(clusters), namespace)
	var all []Cluster
	for _, item := range found {
		all = append(all, Cluster{client, line, namespace, item.Name})
	}
	return all, err
}

// SetVariable gives every container of a Cluster a variable. It exists for the lab's planted defect.
func (c Cluster) SetVariable(ctx context.Context, name, value string) error {
	_, err := c.edit(ctx, "", func(part object) { entry(part, "env", name)["value"] = value })
	return err
}

// SetComponentFinalizer adds a finalizer to every Component in a namespace, or removes it.
// It exists for the lab's planted defect: no step ever touches a finalizer.
func SetComponentFinalizer(ctx context.Context, client *kube.Client, namespace, finalizer string, present bool) error {
	api := client.Dynamic.Resource(components).Namespace(namespace)
	found, err := api.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		// The cluster has only another operator.
		return nil
	} else if err != nil {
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

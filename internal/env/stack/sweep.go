package stack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shakedown/shakedown/internal/env/provisioner"
)

// runNamespace matches the names that NewNamespace gives. The label alone could have been
// copied to another namespace along with a manifest.
var runNamespace = regexp.MustCompile(`^shakedown-[a-z0-9]{6}$`)

// SweepPermissions lists what Sweep needs.
func SweepPermissions() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"list", "delete"}}}
}

// Swept is a namespace that Sweep deleted, or would have.
type Swept struct {
	Name    string
	Created time.Time
	// Terminating is set if its deletion had been asked for before.
	Terminating bool
}

// Sweep asks for the deletion of the namespaces that runs from any machine made before the
// given time, unless a run on this machine still uses them. It goes on after a namespace that it
// cannot delete.
func Sweep(ctx context.Context, client kubernetes.Interface, before time.Time, dryRun bool) ([]Swept, error) {
	namespaces := client.CoreV1().Namespaces()
	list, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: ownerLabel + "=" + owner})
	if err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	var swept []Swept
	var failures []error
	for _, namespace := range list.Items {
		if !madeByRun(namespace) || !namespace.CreationTimestamp.Time.Before(before) || claimed(namespace.Name) {
			continue
		}
		one := Swept{namespace.Name, namespace.CreationTimestamp.Time, namespace.DeletionTimestamp != nil}
		if !dryRun && !one.Terminating {
			// The UID keeps a newer namespace of the same name safe.
			err := namespaces.Delete(ctx, one.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(namespace.UID))})
			if err != nil && !apierrors.IsNotFound(err) {
				failures = append(failures, fmt.Errorf("delete namespace %s: %w", one.Name, err))
				continue
			}
		}
		swept = append(swept, one)
	}
	return swept, errors.Join(failures...)
}

func madeByRun(namespace corev1.Namespace) bool {
	return namespace.Labels[ownerLabel] == owner && runNamespace.MatchString(namespace.Name) && namespace.Name != provisioner.Namespace
}

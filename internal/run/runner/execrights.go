package runner

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	rbacv1 "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/shakedown/shakedown/internal/run/observer"
)

// observerAccount names the service account, the Role and the RoleBinding with which the observer
// runs an engine's commands. They exist only for such an engine.
const observerAccount = "shakedown-observer"

var applyOptions = metav1.ApplyOptions{FieldManager: "shakedown", Force: true}

func (r *Runner) createObserverAccount(ctx context.Context) error {
	if _, err := r.Client.CoreV1().ServiceAccounts(r.Namespace).Apply(ctx, corev1.ServiceAccount(observerAccount, r.Namespace), applyOptions); err != nil {
		return fmt.Errorf("create the observer's service account: %w", err)
	}
	// The API server lets us bind only a Role that exists.
	if err := r.allowExec(ctx, nil); err != nil {
		return err
	}
	binding := rbacv1.RoleBinding(observerAccount, r.Namespace).
		WithRoleRef(rbacv1.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("Role").WithName(observerAccount)).
		WithSubjects(rbacv1.Subject().WithKind("ServiceAccount").WithName(observerAccount).WithNamespace(r.Namespace))
	if _, err := r.Client.RbacV1().RoleBindings(r.Namespace).Apply(ctx, binding, applyOptions); err != nil {
		return fmt.Errorf("bind the observer's Role: %w", err)
	}
	return nil
}

// allowExec lets the observer run commands in the pods of these members, and in no others.
func (r *Runner) allowExec(ctx context.Context, members []observer.Member) error {
	role := rbacv1.Role(observerAccount, r.Namespace)
	// A rule that names no pod would allow all of them.
	for _, m := range members {
		role.WithRules(rbacv1.PolicyRule().WithAPIGroups("").WithResources("pods/exec").WithVerbs("create", "get").WithResourceNames(m.Pod))
	}
	if _, err := r.Client.RbacV1().Roles(r.Namespace).Apply(ctx, role, applyOptions); err != nil {
		return fmt.Errorf("let the observer run commands in the database's pods: %w", err)
	}
	return nil
}

package stack

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const (
	// rootlessLimits takes the name of the container engine.
	rootlessLimits = "%s is rootless and cannot mount loop devices, so volumes are of kind's own storage class: " +
		"volume-expansion, disk-full, disk-stall and the steps that need a backup are skipped"
	// provisionerAccount is the ServiceAccount in the provisioner's manifest.
	provisionerAccount = "provisioner"
)

// provideStorage installs our provisioner on a kind cluster that we may change, and KubeBlocks'
// backup repository on the local one. A rootless engine gets neither. The operator must be installed.
func (p *Plan) provideStorage(ctx context.Context, log *progress.Log, stack *Stack) error {
	if stack.kind == nil || p.existing() && !p.Consent {
		return nil
	}
	if err := cluster.AwaitDeployments(ctx, stack.Client, metav1.NamespaceSystem); err != nil {
		return err
	}
	switch rootless, err := stack.kind.Runtime.Rootless(ctx); {
	case err != nil:
		return err
	case rootless:
		log.Printf(rootlessLimits, stack.kind.Runtime)
		return nil
	}
	if err := p.letProvisionerPull(ctx, stack); err != nil {
		return err
	}
	if err := cluster.InstallStorage(ctx, stack.Client, stack.Image); err != nil || p.existing() || !slices.Contains(p.Operators, engines.KubeBlocks) {
		return err
	}
	return kubeblocks.ProvideRepository(ctx, stack.Client, provisioner.SharedClass)
}

// letProvisionerPull gives the pull secret to the provisioner, which runs from --image too.
func (p *Plan) letProvisionerPull(ctx context.Context, stack *Stack) error {
	if p.pullSecret == nil || p.Image == "" {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: provisioner.Namespace}}
	if _, err := stack.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("make namespace %s: %w", namespace.Name, err)
	}
	return p.sharePullSecret(ctx, stack.Client, namespace.Name, provisionerAccount)
}

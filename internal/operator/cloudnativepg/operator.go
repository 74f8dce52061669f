// Package cloudnativepg drives the CloudNativePG operator through its Kubernetes objects.
package cloudnativepg

import (
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

// Operator is an installed CloudNativePG.
type Operator struct {
	// Version and Namespace are empty if we may not read its Deployment.
	Version, Namespace string
	// Images are the PostgreSQL images to choose from. Each tag begins with the server's version.
	// With none, the operator's own default is used.
	Images []string
	// InPlaceUpdates is set if an upgrade of the operator swaps each pod's manager under the running server.
	InPlaceUpdates bool
}

// Connect returns the operator as the runner uses it.
func (o Operator) Connect(client *kube.Client) operator.Operator { return nil }

// Package kubeblocks speaks the operator's API. No other package knows its fields, labels or
// names. It uses the dynamic client and its own small types: none of the operator's code.
package kubeblocks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

// The operator's usual Helm release.
const (
	Namespace   = "kb-system"
	ReleaseName = "kubeblocks"
)

const (
	instanceLabel  = "app.kubernetes.io/instance"
	componentLabel = "apps.kubeblocks.io/component-name"
	shardingLabel  = "apps.kubeblocks.io/sharding-name"
	roleLabel      = "kubeblocks.io/role"
	operatorLabels = "app.kubernetes.io/name=kubeblocks,app.kubernetes.io/component=apps"
)

var (
	appsV1               = schema.GroupVersion{Group: "apps.kubeblocks.io", Version: "v1"}
	clusters             = appsV1.WithResource("clusters")
	components           = appsV1.WithResource("components")
	clusterDefinitions   = appsV1.WithResource("clusterdefinitions")
	componentDefinitions = appsV1.WithResource("componentdefinitions")
	componentVersions    = appsV1.WithResource("componentversions")
	instanceSets         = schema.GroupVersionResource{Group: "workloads.kubeblocks.io", Version: "v1", Resource: "instancesets"}
	opsRequests          = schema.GroupVersionResource{Group: "operations.kubeblocks.io", Version: "v1alpha1", Resource: "opsrequests"}
	dataProtection       = schema.GroupVersion{Group: "dataprotection.kubeblocks.io", Version: "v1alpha1"}
	backups              = dataProtection.WithResource("backups")
	restores             = dataProtection.WithResource("restores")
	backupPolicies       = dataProtection.WithResource("backuppolicies")
	backupRepos          = dataProtection.WithResource("backuprepos")
	coreV1               = schema.GroupVersion{Version: "v1"}
	volumeClaims         = coreV1.WithResource("persistentvolumeclaims")
)

// ErrNoOperator is returned for a cluster that has no KubeBlocks.
var ErrNoOperator = errors.New("KubeBlocks is not installed")

// Operator describes the KubeBlocks that a cluster runs.
type Operator struct {
	Line Line
	// These are empty if we may not read its Deployment. Release is also empty if Helm did not install it.
	Version, Namespace, Release string
}

// FindOperator returns the cluster's operator.
func FindOperator(ctx context.Context, client *kube.Client) (Operator, error) {
	line, err := detectLine(ctx, client)
	if err != nil {
		return Operator{}, err
	}
	list, err := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: operatorLabels})
	switch {
	case apierrors.IsForbidden(err):
		return Operator{Line: line}, nil
	case err != nil:
		return Operator{}, fmt.Errorf("look for KubeBlocks: %w", err)
	case len(list.Items) == 0:
		return Operator{}, fmt.Errorf("%w, though its CRDs are", ErrNoOperator)
	}
	// The image's tag is the truth: a chart from a checkout has a stale version in its labels.
	deployment := list.Items[0]
	image, _, _ := strings.Cut(deployment.Spec.Template.Spec.Containers[0].Image, "@")
	version := deployment.Labels["app.kubernetes.io/version"]
	if _, tag, ok := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":"); ok {
		version = tag
	}
	version = strings.TrimPrefix(version, "v")
	// CRDs are installed apart from the operator, and may be ahead of it.
	if own := lineOf(version); own < line && slices.Contains([]Line{Line08, Line09, Line10}, own) {
		line = own
	}
	return Operator{Line: line, Version: version, Namespace: deployment.Namespace, Release: deployment.Annotations["meta.helm.sh/release-name"]}, nil
}

// OperatorValues returns the Helm values that every installation of ours uses, as KEY=VALUE.
// A registry, if given, serves the operator's images and the databases'.
func OperatorValues(registry string) []string {
	// We install the addons that a run needs ourselves, at known versions.
	values := []string{"autoInstalledAddons=null"}
	if registry == "" {
		registry = "docker.io"
	} else {
		values = append(values, "registryConfig.defaultRegistry="+registry)
	}
	return append(values, "image.registry="+registry, "dataProtection.image.registry="+registry, "addonChartsImage.registry="+registry)
}

func list[T any](ctx context.Context, client *kube.Client, resource schema.GroupVersionResource, namespace string) ([]T, error) {
	objects, err := client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
	}
	values := make([]T, len(objects.Items))
	for i := range objects.Items {
		if values[i], err = watch.Decode[T](&objects.Items[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// connection is an Operator that can be spoken to.
type connection struct {
	Operator
	client *kube.Client
}

// KubeBlocks has every optional ability.
var (
	_ operator.Policies = Cluster{}
	_ operator.Backups  = Cluster{}
	_ operator.Custom   = (*Watch)(nil)
	_ operator.Evidence = (*Watch)(nil)
	_ operator.Upgrades = (*Watch)(nil)
)

// Connect returns the operator as the runner uses it.
func (o Operator) Connect(client *kube.Client) operator.Operator { return connection{o, client} }

func (o connection) Info() operator.Info {
	return operator.Info{Name: "KubeBlocks", Version: o.Version, Namespace: o.Namespace}
}

func (o connection) Cluster(namespace, name string) operator.Cluster {
	return Cluster{Client: o.client, Line: o.Line, Namespace: namespace, Name: name}
}

func ignoreAbsence(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

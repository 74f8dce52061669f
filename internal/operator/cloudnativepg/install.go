package cloudnativepg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shakedown/shakedown/internal/kube"
)

// InPlaceSetting is the setting of the operator that turns in-place updates on.
const InPlaceSetting = "ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES"

// These are the names in the release manifest. The Helm chart has the same label.
const (
	releaseNamespace  = "cnpg-system"
	releaseDeployment = "cnpg-controller-manager"
	releaseLabel      = "app.kubernetes.io/name=cloudnative-pg"
)

// ErrNoOperator is returned for a cluster that has no CloudNativePG.
var ErrNoOperator = errors.New("CloudNativePG is not installed")

// IsCluster reports whether an object is a Cluster of this operator.
func IsCluster(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Cluster" && object.GroupVersionKind().Group == apiVersion.Group
}

// Installation is the operator as a cluster has it.
type Installation struct {
	Operator
	// FromManifest is set if a release manifest installed it, so that another can replace it.
	FromManifest bool
}

// FindOperator returns the cluster's operator.
func FindOperator(ctx context.Context, client *kube.Client) (Installation, error) {
	switch err := client.Discovery().RESTClient().Get().AbsPath("/apis", apiVersion.String()).Do(ctx).Error(); {
	case apierrors.IsNotFound(err):
		return Installation{}, ErrNoOperator
	case err != nil:
		return Installation{}, fmt.Errorf("look for CloudNativePG: %w", err)
	}
	list, err := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: releaseLabel})
	if apierrors.IsForbidden(err) {
		return Installation{}, nil
	} else if err != nil {
		return Installation{}, fmt.Errorf("look for CloudNativePG: %w", err)
	}
	// The Deployment of a connection pooler may have the label too.
	at := slices.IndexFunc(list.Items, func(d appsv1.Deployment) bool { return slices.Contains(managerOf(&d).Args, "controller") })
	if at < 0 {
		return Installation{}, fmt.Errorf("%w, though its CRDs are", ErrNoOperator)
	}
	d := &list.Items[at]
	image, _, _ := strings.Cut(managerOf(d).Image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	value, err := readSetting(ctx, client, d, InPlaceSetting)
	if err != nil {
		return Installation{}, fmt.Errorf("read the settings of CloudNativePG: %w", err)
	}
	// The operator too takes a value that it cannot parse for false.
	inPlace, _ := strconv.ParseBool(value)
	return Installation{
		Operator{Version: strings.TrimPrefix(tag, "v"), Namespace: d.Namespace, InPlaceUpdates: inPlace},
		d.Namespace == releaseNamespace && d.Name == releaseDeployment && len(d.OwnerReferences) == 0 && d.Annotations["meta.helm.sh/release-name"] == "",
	}, nil
}

func managerOf(d *appsv1.Deployment) *corev1.Container {
	if len(d.Spec.Template.Spec.Containers) == 0 {
		return &corev1.Container{}
	}
	return &d.Spec.Template.Spec.Containers[0]
}

// readSetting looks where the operator does: its Secret overrides its ConfigMap, and that its environment.
func readSetting(ctx context.Context, client *kube.Client, d *appsv1.Deployment, key string) (value string, err error) {
	for _, variable := range managerOf(d).Env {
		if variable.Name == key {
			value = variable.Value
		}
	}
	named := map[string]string{}
	for _, arg := range managerOf(d).Args {
		flag, name, _ := strings.Cut(arg, "=")
		named[flag] = name
	}
	// What we may not read is taken to be absent.
	absent := func(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }
	if name := named["--config-map-name"]; name != "" {
		if found, err := client.CoreV1().ConfigMaps(d.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil && !absent(err) {
			return "", err
		} else if err == nil && found.Data[key] != "" {
			value = found.Data[key]
		}
	}
	if name := named["--secret-name"]; name != "" {
		if found, err := client.CoreV1().Secrets(d.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil && !absent(err) {
			return "", err
		} else if err == nil && len(found.Data[key]) > 0 {
			value = string(found.Data[key])
		}
	}
	return value, nil
}

// Release is the content of a release manifest.
type Release struct {
	Objects []*unstructured.Unstructured
	// Deployment is the operator's own, and is one of Objects.
	Deployment *unstructured.Unstructured
}

// Setup says how a release differs from its manifest.
type Setup struct {
	// Settings are the operator's, each as KEY=VALUE.
	Settings []string
	// Loaded has the nodes use the image that they have, where the manifest tells them always to pull.
	Loaded bool
	// NodeRole, if set, is the label and the taint of the nodes that the operator is to run on.
	NodeRole string
}

// NewRelease applies a setup to the objects of a manifest.
func NewRelease(objects []*unstructured.Unstructured, setup Setup) (*Release, error) {
	at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Deployment" && o.GetName() == releaseDeployment && o.GetNamespace() == releaseNamespace
	})
	if at < 0 {
		return nil, fmt.Errorf("it has no Deployment %s/%s", releaseNamespace, releaseDeployment)
	}
	var d appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[at].Object, &d); err != nil {
		return nil, err
	}
	manager := managerOf(&d)
	if pod := &d.Spec.Template.Spec; setup.NodeRole != "" {
		pod.NodeSelector = map[string]string{setup.NodeRole: ""}
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: setup.NodeRole, Operator: corev1.TolerationOpExists})
	}
	if setup.Loaded {
		manager.ImagePullPolicy = corev1.PullIfNotPresent
	}
	for _, setting := range setup.Settings {
		key, value, _ := strings.Cut(setting, "=")
		manager.Env = append(slices.DeleteFunc(manager.Env, func(v corev1.EnvVar) bool { return v.Name == key }), corev1.EnvVar{Name: key, Value: value})
	}
	pod, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&d.Spec.Template.Spec)
	if err != nil {
		return nil, err
	}
	return &Release{objects, objects[at]}, unstructured.SetNestedMap(objects[at].Object, pod, "spec", "template", "spec")
}

// AskWebhook has the API server admit a Cluster without storing it. That succeeds once the
// operator's webhooks answer, which can be seconds after its pod is ready.
func AskWebhook(ctx context.Context, client *kube.Client) error {
	probe := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion.String(), "kind": "Cluster",
		"metadata": map[string]any{"name": "shakedown-probe", "namespace": releaseNamespace},
		"spec":     map[string]any{"instances": int64(1), "storage": map[string]any{"size": "1Gi"}},
	}}
	_, err := client.Resource(probe).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// Permissions lists what a run on an existing cluster needs of this operator's API.
func Permissions() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{apiVersion.Group}, Resources: []string{"clusters"}, Verbs: strings.Fields("create get list watch patch update delete")},
		// A pod is rebuilt by an annotation.
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"patch"}},
		// A switchover is asked for in the status.
		{APIGroups: []string{apiVersion.Group}, Resources: []string{"clusters/status"}, Verbs: strings.Fields("get patch update")},
	}
}

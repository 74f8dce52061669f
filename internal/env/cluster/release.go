package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/kube"
)

const (
	inputsLabel = "shakedown.dev/inputs"
	// rolloutLimit allows for pulling images.
	rolloutLimit = 10 * time.Minute
	removalLimit = time.Minute
)

// Release is a chart with its values, to be installed under a name.
type Release struct {
	Name, Namespace string
	Chart           *Chart
	Values          Values
	NoHooks         bool
	// KeepValues makes an upgrade start from the values that the earlier release was given.
	KeepValues bool
	// BeforeUpgrade, if set, gets the objects of an earlier release that is about to be changed.
	BeforeUpgrade func(context.Context, []*unstructured.Unstructured) error
}

// Install installs or upgrades the release, unless it already has this chart and these values.
// It returns the release's objects, without waiting for them.
func (r Release) Install(ctx context.Context, client *kube.Client) ([]*unstructured.Unstructured, error) {
	installed, err := r.install(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("install chart %s as %s: %w", r.Chart.Name, r.Name, err)
	}
	return objectsOf(installed)
}

func (r Release) install(ctx context.Context, client *kube.Client) (*release.Release, error) {
	values, err := r.Values.merge()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{inputsLabel: fmt.Sprintf("%.16x", sha256.Sum256(append(encoded, r.Chart.Digest...)))}

	config, err := r.helm(client)
	if err != nil {
		return nil, err
	}
	// The official addons are refused by server-side apply, so Helm patches on its own side.
	current, err := stored(config.Releases.Last(r.Name))
	if errors.Is(err, driver.ErrReleaseNotFound) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.CreateNamespace, install.Labels = r.Name, r.Namespace, true, labels
		install.SkipCRDs, install.DisableHooks, install.ServerSideApply = true, r.NoHooks, false
		install.WaitStrategy, install.Timeout = helmkube.HookOnlyStrategy, rolloutLimit
		return stored(install.RunWithContext(ctx, r.Chart.chart, values))
	}
	if err != nil {
		return nil, err
	}
	if current.Info.Status == common.StatusDeployed && current.Labels[inputsLabel] == labels[inputsLabel] {
		return current, nil
	}
	if r.BeforeUpgrade != nil {
		old, err := objectsOf(current)
		if err != nil {
			return nil, err
		}
		if err := r.BeforeUpgrade(ctx, old); err != nil {
			return nil, err
		}
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.Labels, upgrade.ResetValues, upgrade.MaxHistory = r.Namespace, labels, !r.KeepValues, 3
	upgrade.ResetThenReuseValues = r.KeepValues
	upgrade.SkipCRDs, upgrade.DisableHooks, upgrade.ServerSideApply = true, r.NoHooks, "false"
	upgrade.WaitStrategy, upgrade.Timeout = helmkube.HookOnlyStrategy, rolloutLimit
	return stored(upgrade.RunWithContext(ctx, r.Name, r.Chart.chart, values))
}

func (r Release) helm(client *kube.Client) (*action.Configuration, error) {
	flags := genericclioptions.NewConfigFlags(true).WithDiscoveryQPS(100)
	flags.KubeConfig, flags.Context, flags.Namespace = &client.Address.Kubeconfig, &client.Address.Context, &r.Namespace
	flags.WrapConfigFn = func(*rest.Config) *rest.Config { return rest.CopyConfig(client.Config) }
	discovery, err := cache.Dir("helm", "discovery")
	if err != nil {
		return nil, err
	}
	flags.CacheDir = &discovery
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	return config, config.Init(flags, r.Namespace, "secret")
}

// Uninstall removes the release if it is there, with the objects that it asks Helm to keep, and
// waits until they are gone. It first gives them to allow, whose error stops it.
func (r Release) Uninstall(ctx context.Context, client *kube.Client, allow func([]*unstructured.Unstructured) error) error {
	config, err := r.helm(client)
	if err != nil {
		return err
	}
	current, err := stored(config.Releases.Last(r.Name))
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	objects, err := objectsOf(current)
	if err != nil {
		return err
	}
	if err := allow(objects); err != nil {
		return err
	}
	uninstall := action.NewUninstall(config)
	uninstall.WaitStrategy, uninstall.Timeout = helmkube.HookOnlyStrategy, rolloutLimit
	if _, err := uninstall.Run(r.Name); err != nil {
		return err
	}
	all, err := config.KubeClient.Build(strings.NewReader(current.Manifest), false)
	if err != nil {
		return err
	}
	if _, failures := config.KubeClient.Delete(all, metav1.DeletePropagationBackground); len(failures) > 0 {
		return errors.Join(failures...)
	}
	return kube.Await(ctx, removalLimit, func(context.Context) error {
		for _, object := range all {
			if err := object.Get(); !apierrors.IsNotFound(err) {
				return cmp.Or(err, fmt.Errorf("%s is still there", object.ObjectName()))
			}
		}
		return nil
	})
}

// stored gives the result of a call to Helm the type in which Helm stores releases.
func stored(result any, err error) (*release.Release, error) {
	found, ok := result.(*release.Release)
	if err == nil && !ok {
		err = errors.New("the release is in an unknown format")
	}
	return found, err
}

func objectsOf(installed *release.Release) ([]*unstructured.Unstructured, error) {
	return kube.Decode(strings.NewReader(installed.Manifest))
}

// AwaitDeployments waits until every Deployment in a namespace runs its latest template.
func AwaitDeployments(ctx context.Context, client *kube.Client, namespace string) error {
	return kube.Await(ctx, rolloutLimit, func(ctx context.Context) error {
		list, err := client.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, deployment := range list.Items {
			if !rolledOut(deployment) {
				return fmt.Errorf("deployment %s/%s is not ready%s", namespace, deployment.Name, holdup(ctx, client, namespace))
			}
		}
		return nil
	})
}

func rolledOut(d appsv1.Deployment) bool {
	want := *d.Spec.Replicas
	return d.Status.ObservedGeneration >= d.Generation && d.Status.Replicas == want &&
		d.Status.UpdatedReplicas == want && d.Status.AvailableReplicas == want
}

// holdup quotes the first reason why a pod in the namespace does not start.
func holdup(ctx context.Context, client *kube.Client, namespace string) string {
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	for _, pod := range pods.Items {
		if why := kube.Holdup(&pod); why != "" {
			return fmt.Sprintf(": pod %s: %s", pod.Name, why)
		}
	}
	return ""
}

// Installed is the latest revision of a Helm release.
type Installed struct {
	// Ours is set if Shakedown installed the release.
	Ours bool
	// Chart has no digest and no subcharts, because Helm does not store them.
	Chart *Chart
}

// FindRelease reads a release from the Secrets in which Helm keeps it. It returns nil if the
// release was never installed, or has been uninstalled.
func FindRelease(client *kube.Client, namespace, name string) (*Installed, error) {
	found, err := stored(storage.Init(driver.NewSecrets(client.CoreV1().Secrets(namespace))).Last(name))
	switch {
	case errors.Is(err, driver.ErrReleaseNotFound) || apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("look for the Helm release %s/%s: %w", namespace, name, err)
	case found.Info.Status == common.StatusUninstalled:
		return nil, nil
	}
	chart := &Chart{Name: found.Chart.Name(), Version: found.Chart.Metadata.Version, chart: found.Chart}
	return &Installed{Ours: found.Labels[inputsLabel] != "", Chart: chart}, nil
}

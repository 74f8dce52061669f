package lab

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/run/progress"
)

// Build is all that the lab needs for one release of an operator and its databases.
type Build struct {
	// Images are the archives of the operator's and the addons' images.
	Images []string
	// ControlImages are those of them that the control plane needs too.
	ControlImages []string
	// These folders are in Go's module cache.
	OperatorChart, OperatorCRDs, SnapshotCRDs string
	// OperatorManifest is a file there, for an operator that has no chart.
	OperatorManifest string
	// OperatorValues and AddonValues are the Helm values that suit our images, as KEY=VALUE.
	OperatorValues []string
	AddonValues    map[string][]string

	system, node, kubernetesImages string
}

// Prepare builds whatever the cache lacks, after saying what that is. With older, that includes
// each database's version before its newest.
func Prepare(ctx context.Context, log *progress.Log, version string, names []string, older bool) (*Build, error) {
	parts := []part{operatorImages(version), datasafedImage()}
	for _, name := range names {
		if addons[name] == nil {
			return nil, fmt.Errorf("the lab has no %s addon; it has: %s", name, strings.Join(Addons(), ", "))
		}
		addon := addons[name]()
		if parts = append(parts, addon.images); older && addon.older != nil {
			parts = append(parts, *addon.older)
		}
	}
	build, err := prepare(ctx, log, parts)
	if err != nil {
		return nil, err
	}
	operator := module("kubeblocks-" + version)
	source, err := operator.Source(ctx, "github.com/apecloud/kubeblocks")
	if err != nil {
		return nil, err
	}
	snapshots, err := operator.Source(ctx, "github.com/kubernetes-csi/external-snapshotter/client/v6")
	if err != nil {
		return nil, err
	}
	build.OperatorChart, build.OperatorCRDs = filepath.Join(source, "deploy/helm"), filepath.Join(source, "config/crd/bases")
	build.SnapshotCRDs, build.AddonValues = filepath.Join(snapshots, "config/crd"), map[string][]string{}
	build.OperatorValues = []string{
		"image.tag=" + version, "dataProtection.image.tag=" + version, "dataProtection.image.datasafed.tag=" + datasafedTag, "addonController.enabled=false",
	}
	for _, name := range names {
		if values := addons[name]().values; values != nil && err == nil {
			build.AddonValues[name], err = values(ctx)
		}
	}
	return build, err
}

// prepare builds Kubernetes, and the given parts, which hold images.
func prepare(ctx context.Context, log *progress.Log, images []part) (*Build, error) {
	parts := append([]part{baseSystem(), nodeImage(), kubernetesImages()}, images...)
	announce(log, parts)
	dirs, err := buildAll(ctx, parts)
	if err != nil {
		return nil, err
	}
	build := &Build{system: dirs[0], node: dirs[1], kubernetesImages: dirs[2]}
	for _, dir := range dirs[len(parts)-len(images):] {
		build.Images = append(build.Images, archives(dir)...)
	}
	return build, nil
}

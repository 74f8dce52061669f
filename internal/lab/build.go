package lab

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/progress"
)

// Build is all that the lab needs for one KubeBlocks release and a set of addons.
type Build struct {
	// Images are the archives of the operator's and the addons' images.
	Images []string
	// These folders are in Go's module cache.
	OperatorChart, OperatorCRDs, SnapshotCRDs string
	// OperatorValues are the Helm values that suit our images, as KEY=VALUE.
	OperatorValues []string
	// AddonCharts has the folder of each addon's chart.
	AddonCharts map[string]string

	system, node, kubernetesImages string
}

// Prepare builds whatever the cache lacks, after saying what that is.
func Prepare(ctx context.Context, log *progress.Log, version string, addons []string) (*Build, error) {
	parts := []part{baseSystem(), nodeImage(), kubernetesImages(), operatorImages(version)}
	const firstWorkload = 3
	charts := map[string]string{}
	for _, addon := range addons {
		images, ok := addonImages[addon]
		if !ok {
			return nil, fmt.Errorf("the lab has no %s addon", addon)
		}
		parts = append(parts, images())
		chart, err := addonChart(ctx, addon)
		if err != nil {
			return nil, err
		}
		charts[addon] = chart
	}
	announce(log, parts)
	dirs, err := buildAll(ctx, parts)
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
	build := &Build{
		OperatorChart: filepath.Join(source, "deploy/helm"),
		OperatorCRDs:  filepath.Join(source, "config/crd/bases"),
		SnapshotCRDs:  filepath.Join(snapshots, "config/crd"),
		// No step takes a backup, and without that controller the lab fits one node of two cores.
		OperatorValues: []string{"image.tag=" + version, "dataProtection.enabled=false", "addonController.enabled=false"},
		AddonCharts:    charts,
		system:         dirs[0], node: dirs[1], kubernetesImages: dirs[2],
	}
	for _, dir := range dirs[firstWorkload:] {
		build.Images = append(build.Images, archives(dir)...)
	}
	return build, nil
}

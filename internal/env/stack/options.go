// Package stack is the wiring. It gives a run a Kubernetes cluster with operators, addons and
// Shakedown's own image, and is the only package that knows whether the lab is in use.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/safetext"
)

// The sources of what is tested. Existing means a cluster that we did not make.
const (
	Published = "published"
	Lab       = "lab"
	Existing  = "existing"
)

// The defaults of Options.
const (
	// DefaultVersion is that of KubeBlocks.
	DefaultVersion       = "1.0.2"
	DefaultCloudNativePG = "1.30.2"
	DefaultRepository    = "https://apecloud.github.io/helm-charts"
	DefaultKindConfig    = "workers"
	// DefaultNodeImage has the Kubernetes line that the lab runs. Each release of kind lists the
	// images that were built for it. This one is from kind 0.33.0, and must change when kind does.
	DefaultNodeImage = "kindest/node:v1.34.11@sha256:44e222ee2132dab25ff87301682f89eb82c7880ea3a1bf543bfe9708fd08d67d"
)

// Options are the user's choices. Every one may be left empty.
type Options struct {
	// Existing names a cluster to use in place of the local one.
	Existing kube.Address
	// Consent allows cluster-wide installs on an existing cluster.
	Consent bool
	// MayUpgrade allows its operator to be replaced.
	MayUpgrade bool
	// PreviousVersion, if set, is installed first. All other options describe what it is upgraded to.
	PreviousVersion string

	// OperatorVersion is for the one operator of a run. Version is for KubeBlocks, in any run.
	OperatorVersion string
	// OperatorManifest is a file or an address that replaces the release manifest of CloudNativePG.
	OperatorManifest string

	Source                string
	KindConfig, NodeImage string
	Version, AddonVersion string
	Repository, Registry  string
	// OfficialTimers gives the lab's addons the timers of the official ones.
	OfficialTimers bool

	OperatorChart  string
	OperatorCRDs   []string
	SnapshotCRDs   []string
	OperatorValues cluster.Values
	AddonCharts    []string
	AddonValues    cluster.Values
	// LoadImages holds NAME=ARCHIVE.
	LoadImages []string

	// Image is Shakedown's own image, where it cannot be loaded into the nodes.
	Image string
	// Binary is a Linux build of Shakedown for that image.
	Binary string
	// Main is the main package that a test binary compiles for that image, if not Shakedown's own.
	Main string
	// PullSecret is the [NAMESPACE/]NAME of a Secret with which the nodes pull that image.
	PullSecret string

	// MinVolumeSize is a quantity. A volume that would be smaller is given this size.
	MinVolumeSize string
}

// Needs is what a run's scenarios ask of a stack.
type Needs struct {
	// Operators are named as in scenarios. None means KubeBlocks.
	Operators []string
	// Addons are those of KubeBlocks.
	Addons []string
	// OlderVersions is set if a database may run another version than its newest.
	OlderVersions bool
}

// Plan is a set of options that has been checked, with the local files that they name read in.
type Plan struct {
	Options
	Needs
	kindConfig    *v1alpha4.Cluster
	operatorChart *cluster.Chart
	addonCharts   map[string]*cluster.Chart
	// pullSecret is read from the cluster when the plan is opened.
	pullSecret *corev1.Secret
	// kept is the release of the operator that the cluster already has.
	kept operatorRelease
	// usersOperator is the KubeBlocks of an existing cluster, if that has one.
	usersOperator *kubeblocks.Operator
}

// Plan checks the options for a stack that meets the needs. It changes nothing.
func (o Options) Plan(ctx context.Context, needs Needs) (*Plan, error) {
	o.Version, o.PreviousVersion = strings.TrimPrefix(o.Version, "v"), strings.TrimPrefix(o.PreviousVersion, "v")
	o.OperatorVersion = strings.TrimPrefix(o.OperatorVersion, "v")
	if o.Source == "" && !o.existing() {
		o.Source = os.Getenv("SHAKEDOWN_SOURCE")
	}
	o.Source = strings.ToLower(o.Source)
	plan := &Plan{Options: o, Needs: needs, addonCharts: map[string]*cluster.Chart{}}
	if err := plan.settleOperators(); err != nil {
		return nil, err
	}
	if err := errors.Join(plan.check(), o.checkImages(), o.checkPullSecret(), o.OperatorValues.Check(), o.AddonValues.Check()); err != nil {
		return nil, err
	}
	return plan, plan.read(ctx)
}

func (o Options) existing() bool { return o.Existing != kube.Address{} }

func (p *Plan) check() error {
	for _, name := range p.Operators {
		if err := installers[name].check(p); err != nil {
			return err
		}
	}
	return p.Options.check()
}

func (o Options) check() error {
	if size, err := resource.ParseQuantity(o.MinVolumeSize); o.MinVolumeSize != "" && (err != nil || size.Sign() <= 0) {
		return fmt.Errorf("--min-volume-size %q is not a quantity such as 4Gi", o.MinVolumeSize)
	}
	switch {
	case o.Source != "" && o.Source != Published && o.Source != Lab:
		return safetext.Unknown("source", o.Source, []string{Published, Lab})
	case o.Source == Published && o.OfficialTimers:
		return errors.New("--official-timers applies to the lab's addons only")
	case !o.existing():
		return nil
	case o.KindConfig != "" || o.NodeImage != "":
		return errors.New("--kind-config and --node-image do not apply to an existing cluster")
	case o.PreviousVersion != "" && !o.MayUpgrade:
		return errors.New("--previous-version upgrades the operator, for every database that it runs: on an existing cluster, add --allow-upgrade")
	case !o.Consent && (slices.ContainsFunc(engines.Operators(), o.asksFor) && o.PreviousVersion == "" || o.asksForAddons()):
		return errors.New("these flags install things cluster-wide: on an existing cluster, add --allow-install")
	}
	_, err := kube.Connect(o.Existing)
	return err
}

// asksFor reports whether the user chose a build of an operator, and did not just take the one there is.
func (o Options) asksFor(operator string) bool {
	return o.OperatorVersion != "" || given(o.OperatorValues) || map[string]bool{
		engines.KubeBlocks:    o.Version != "" || o.OperatorChart != "" || o.Registry != "" || len(o.OperatorCRDs)+len(o.SnapshotCRDs) > 0,
		engines.CloudNativePG: o.OperatorManifest != "",
	}[operator]
}

func (o Options) asksForAddons() bool {
	return o.AddonVersion != "" || o.Repository != "" || len(o.AddonCharts)+len(o.LoadImages) > 0 || given(o.AddonValues)
}

func given(values cluster.Values) bool { return len(values.Files)+len(values.Set) > 0 }

func (o Options) checkImages() error {
	for _, entry := range o.LoadImages {
		image, archive, ok := strings.Cut(entry, "=")
		if !ok {
			return fmt.Errorf("--load-image %s: want NAME=ARCHIVE", entry)
		}
		_, badName := name.NewTag(image)
		_, badFile := os.Stat(archive)
		if err := errors.Join(badName, badFile); err != nil {
			return fmt.Errorf("--load-image: %w", err)
		}
	}
	if o.Binary != "" {
		if _, err := os.Stat(o.Binary); err != nil {
			return fmt.Errorf("--linux-binary: %w", err)
		}
	}
	return nil
}

func (p *Plan) read(ctx context.Context) (err error) {
	if p.kindConfig, err = cluster.KindConfig(cmp.Or(p.KindConfig, DefaultKindConfig)); err != nil {
		return fmt.Errorf("--kind-config: %w", err)
	}
	for i, node := range p.kindConfig.Nodes {
		p.kindConfig.Nodes[i].Image = cmp.Or(p.NodeImage, node.Image, DefaultNodeImage)
	}
	if p.OperatorChart != "" {
		if p.operatorChart, err = cluster.LoadChart(p.OperatorChart); err != nil {
			return err
		}
	}
	for _, path := range p.AddonCharts {
		chart, err := cluster.LoadChart(path)
		if err != nil {
			return err
		}
		// A fork may have another name. With one addon in the run, it can only mean that one.
		addon := chart.Name
		if len(p.Addons) == 1 && len(p.AddonCharts) == 1 {
			addon = p.Addons[0]
		}
		if !slices.Contains(p.Addons, addon) || p.addonCharts[addon] != nil {
			return fmt.Errorf("--addon-chart %s is named %s; give at most one chart for each of: %s", path, chart.Name, strings.Join(p.Addons, ", "))
		}
		p.addonCharts[addon] = chart
	}
	if p.OperatorManifest != "" && !strings.Contains(p.OperatorManifest, "://") {
		if _, err := p.readRelease(ctx, p.OperatorManifest); err != nil {
			return err
		}
	}
	local := slices.DeleteFunc(slices.Concat(p.OperatorCRDs, p.SnapshotCRDs), func(source string) bool { return strings.Contains(source, "://") })
	_, err = cluster.ReadCRDs(ctx, local...)
	return err
}

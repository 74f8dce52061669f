package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const (
	crdAddress      = "https://github.com/apecloud/kubeblocks/releases/download/v%s/kubeblocks_crds.yaml"
	snapshotAddress = "https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v8.2.0/client/config/crd/snapshot.storage.k8s.io_%s.yaml"
)

// kubeBlocks installs that operator and its addons with Helm.
type kubeBlocks struct{}

func (kubeBlocks) check(p *Plan) error {
	for _, version := range []string{p.Version, p.PreviousVersion} {
		if p.Source == Lab && version != "" && !slices.Contains(lab.Versions(), version) {
			return fmt.Errorf("the lab cannot build KubeBlocks %s; choose from: %s", version, strings.Join(lab.Versions(), ", "))
		}
	}
	return nil
}

func (kubeBlocks) find(ctx context.Context, stack *Stack) (Operator, error) {
	found, err := kubeblocks.FindOperator(ctx, stack.Client)
	stack.line = found.Line
	return Operator{engines.KubeBlocks, "KubeBlocks", found.Version, found.Connect}, err
}

func (kubeBlocks) gather(ctx context.Context, log *progress.Log, p *Plan, s *supply, keep bool) error {
	version := cmp.Or(p.Version, DefaultVersion)
	if p.Source == Lab {
		own := slices.DeleteFunc(slices.Clone(p.Addons), func(addon string) bool { return p.addonCharts[addon] != nil })
		build, err := lab.Prepare(ctx, log, version, own, p.OlderVersions)
		if err != nil {
			return err
		}
		s.addLab(build)
	}
	if !keep {
		if err := p.gatherOperator(ctx, s, version); err != nil {
			return err
		}
	}
	for _, name := range p.Addons {
		addonVersion, err := p.addonVersion(log, s, name, version)
		if err != nil {
			return err
		}
		release, err := p.gatherAddon(ctx, s.lab, name, addonVersion)
		if err != nil {
			return err
		}
		s.addons = append(s.addons, addon{release, name, p.addonCharts[name] != nil, p.OlderVersions})
	}
	return nil
}

func (p *Plan) gatherAddon(ctx context.Context, build *lab.Build, addon, version string) (release cluster.Release, err error) {
	release = cluster.Release{Name: "kb-addon-" + addon, Namespace: kubeblocks.Namespace, Chart: p.addonCharts[addon], Values: p.AddonValues}
	switch {
	case release.Chart != nil:
	case build != nil:
		// Each set of timers has its own release, so that runs with both can share a cluster.
		timers := "short"
		if p.OfficialTimers {
			timers = "official"
		}
		release.Name, release.Values.Defaults = "lab-"+addon+"-"+timers, append([]string{"timers=" + timers}, build.AddonValues[addon]...)
		var dir string
		if dir, err = lab.AddonChart(ctx, addon, version); err == nil {
			release.Chart, err = cluster.LoadChart(dir)
		}
	default:
		release.Chart, err = p.fetch(addon, version)
	}
	return release, err
}

func (p *Plan) gatherOperator(ctx context.Context, s *supply, version string) (err error) {
	s.operator = &cluster.Release{Name: kubeblocks.ReleaseName, Namespace: kubeblocks.Namespace, Chart: p.operatorChart, Values: p.OperatorValues}
	s.operator.Values.Defaults = kubeblocks.OperatorValues(p.Registry)
	crds := []string{fmt.Sprintf(crdAddress, version)}
	var snapshots []string
	for _, resource := range []string{"volumesnapshots", "volumesnapshotclasses", "volumesnapshotcontents"} {
		snapshots = append(snapshots, fmt.Sprintf(snapshotAddress, resource))
	}
	if s.lab != nil {
		crds, snapshots = []string{s.lab.OperatorCRDs}, []string{s.lab.SnapshotCRDs}
		// The hooks need programs that the lab's tools image does not have.
		s.operator.NoHooks = true
		s.operator.Values.Defaults = append(s.operator.Values.Defaults, s.lab.OperatorValues...)
	}
	switch {
	case s.operator.Chart != nil:
	case s.lab != nil:
		s.operator.Chart, err = cluster.LoadChart(s.lab.OperatorChart)
	default:
		s.operator.Chart, err = p.fetch("kubeblocks", version)
	}
	if err != nil {
		return err
	}
	if len(p.OperatorCRDs) > 0 {
		crds = p.OperatorCRDs
	}
	if len(p.SnapshotCRDs) > 0 {
		snapshots = p.SnapshotCRDs
	}
	s.crds, err = cluster.ReadCRDs(ctx, slices.Concat(crds, snapshots)...)
	return err
}

func (p *Plan) fetch(chart, version string) (*cluster.Chart, error) {
	return cluster.FetchChart(cmp.Or(p.Repository, DefaultRepository), chart, version)
}

func (kubeBlocks) allow(ctx context.Context, log *progress.Log, p *Plan, stack *Stack) (bool, error) {
	operator, err := kubeblocks.FindOperator(ctx, stack.Client)
	present, upgrading := err == nil, p.PreviousVersion != ""
	keep := present && !p.asksFor(engines.KubeBlocks)
	if upgrading {
		keep = present && operator.Version == p.PreviousVersion
	}
	switch {
	case !present && (!p.Consent || !errors.Is(err, kubeblocks.ErrNoOperator)):
		return false, err
	case present && upgrading && !keep:
		return false, fmt.Errorf("the cluster has KubeBlocks %s, not the previous version %s", cmp.Or(operator.Version, "of an unknown version"), p.PreviousVersion)
	case present && !keep && !p.MayUpgrade && (p.operatorChart != nil || cmp.Or(p.Version, DefaultVersion) != operator.Version):
		return false, fmt.Errorf("this would replace the cluster's KubeBlocks %s: add --allow-upgrade", operator.Version)
	case keep && !upgrading:
		p.Version = operator.Version
	case p.Source != Lab:
		stack.Source = Published
	}
	if !p.Consent {
		p.Addons = nil
	}
	if p.Addons, err = p.addonsToInstall(ctx, log, stack.Client, operator.Line); err != nil {
		return false, err
	}
	p.kept = operatorRelease{stack.Client, operator.Namespace, operator.Release}
	if present {
		p.usersOperator = &operator
	}
	return keep, nil
}

func (kubeBlocks) install(ctx context.Context, log *progress.Log, stack *Stack, s *supply) error {
	if s.operator == nil {
		return nil
	}
	log.Printf("installing KubeBlocks")
	if err := s.crds.Install(ctx, stack.Client); err != nil {
		return err
	}
	if _, err := stack.installRelease(ctx, *s.operator); err != nil {
		return err
	}
	return cluster.AwaitDeployments(ctx, stack.Client, s.operator.Namespace)
}

func (kubeBlocks) permissions() []rbacv1.PolicyRule { return kubeblocks.Permissions() }

func (kubeBlocks) diagnose(ctx context.Context, client *kube.Client, required []engines.Engine) []Diagnosis {
	operator, err := kubeblocks.FindOperator(ctx, client)
	if err != nil {
		return []Diagnosis{diagnose(Missing, "%v", err)}
	}
	installed := diagnose(OK, "KubeBlocks %s is installed, with API line %s", cmp.Or(operator.Version, "of some version"), operator.Line)
	return append([]Diagnosis{installed}, diagnoseAddons(ctx, client, operator, required)...)
}

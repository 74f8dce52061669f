package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// gatherAll gathers what is installed at first and, after a previous version, what follows it.
// keep is about the first.
func (p *Plan) gatherAll(ctx context.Context, log *progress.Log, keep map[string]bool) (*supply, error) {
	if p.PreviousVersion == "" {
		return p.gather(ctx, log, keep)
	}
	first, err := p.previous().gather(ctx, log, keep)
	if err != nil {
		return nil, err
	}
	if first.next, err = p.gather(ctx, log, nil); err != nil {
		return nil, err
	}
	if p.PreviousVersion == cmp.Or(p.Version, DefaultVersion) && p.operatorChart == nil && !slices.ContainsFunc(p.LoadImages, isOperatorImage) {
		first.next.operator = nil
	}
	if p.PreviousVersion == cmp.Or(p.OperatorVersion, DefaultCloudNativePG) && p.OperatorManifest == "" {
		first.next.manifest = nil
	}
	return first, nil
}

// previous is the plan of the release that an upgrade starts from.
func (p *Plan) previous() *Plan {
	before := *p
	before.Version, before.AddonVersion, before.operatorChart, before.OperatorCRDs = p.PreviousVersion, "", nil, nil
	before.OperatorVersion, before.OperatorManifest = p.PreviousVersion, ""
	// A user's chart is the target. It is also the start where nothing else can be.
	before.addonCharts = maps.Clone(p.addonCharts)
	maps.DeleteFunc(before.addonCharts, func(addon string, _ *cluster.Chart) bool {
		return p.Source != Lab || slices.Contains(lab.Addons(), addon)
	})
	return &before
}

// EndUpgrade lets other runs use the cluster again. It may be called more than once.
func (s *Stack) EndUpgrade() (err error) {
	for _, done := range s.solitude {
		err = errors.Join(err, done())
	}
	s.solitude = nil
	return err
}

// Pending reports what an upgrade has yet to change.
func (s *Stack) Pending() (operator, addons bool) {
	return s.next != nil && (s.next.operator != nil || s.next.manifest != nil), s.next != nil && len(s.next.addons) > 0
}

// UpgradeOperator installs the next release of the run's one operator, with its CRDs.
func (s *Stack) UpgradeOperator(ctx context.Context, log *progress.Log) error {
	next, name := *s.next, s.Operators[0].Name
	s.next.operator, s.next.manifest = nil, nil
	log.Printf("upgrading %s", s.Operators[0])
	if err := installers[name].install(ctx, log, s, &next); err != nil {
		return fmt.Errorf("upgrade the operator: %w", err)
	}
	return s.findOperators(ctx, []string{name})
}

// UpgradeAddons upgrades the addons' releases under the clusters that use them.
func (s *Stack) UpgradeAddons(ctx context.Context, log *progress.Log) error {
	addons := s.next.addons
	s.next.addons, s.Definitions = nil, nil
	return s.installAddons(ctx, log, addons)
}

// adopt aims a release at the operator that a user has installed, and keeps its values.
func (p *Plan) adopt(release *cluster.Release, operator kubeblocks.Operator) error {
	if release == nil {
		return nil
	}
	if operator.Release == "" {
		return errors.New("the cluster's operator cannot be upgraded: its Deployment cannot be read, or Helm did not install it")
	}
	release.Name, release.Namespace, release.KeepValues = operator.Release, operator.Namespace, true
	if p.Source != Lab && p.Registry == "" {
		release.Values.Defaults = nil
	}
	return nil
}

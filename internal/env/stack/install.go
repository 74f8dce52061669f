package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/reports"
)

// install has the cluster to itself if an upgrade follows. It gives that up if it fails.
func (p *Plan) install(ctx context.Context, log *progress.Log, stack *Stack, supply *supply) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, stack.EndUpgrade())
		}
	}()
	if stack.next = supply.next; stack.next != nil {
		// An upgrade leaves the addons alone if their charts stay the same.
		if slices.EqualFunc(supply.addons, stack.next.addons, func(a, b addon) bool { return a.Chart.Digest == b.Chart.Digest }) {
			stack.next.addons = nil
		}
		// This comes first, because a run that is between two scenarios would wait for our turn to end.
		if err := stack.useOperator(ctx, log, p.Operators[0], true); err != nil {
			return err
		}
		done, err := stack.TakeTurn(ctx, true, func() { log.Printf("waiting for other runs to end, since an upgrade runs alone") })
		if err != nil {
			return err
		}
		stack.solitude = append(stack.solitude, done)
	}
	if err := p.provideImages(ctx, log, stack, supply); err != nil {
		return err
	}
	for _, name := range p.Operators {
		if err := installers[name].install(ctx, log, stack, supply); err != nil {
			return err
		}
	}
	if err := stack.findOperators(ctx, p.Operators); err != nil {
		return err
	}
	if err := p.provideStorage(ctx, log, stack); err != nil {
		return err
	}
	for i := range supply.addons {
		supply.addons[i].BeforeUpgrade = func(ctx context.Context, old []*unstructured.Unstructured) error {
			return kubeblocks.Unseal(ctx, stack.Client, old)
		}
	}
	return stack.installAddons(ctx, log, supply.addons)
}

// provideImages loads ours, the lab's and the user's, those for after an upgrade included.
func (p *Plan) provideImages(ctx context.Context, log *progress.Log, stack *Stack, first *supply) error {
	if err := p.provideImage(ctx, log, stack); err != nil {
		return err
	}
	last := cmp.Or(first.next, first)
	if first.lab != nil {
		if err := stack.kind.LoadEverywhere(slices.Concat(first.controlImages, last.controlImages)...); err != nil {
			return err
		}
		if err := stack.kind.LoadWorkloads(slices.Concat(first.images, last.images)...); err != nil {
			return err
		}
	}
	operatorImages, err := p.loadImages(log, stack)
	if operatorImages != "" && last.operator != nil {
		// A rebuilt image under the old name takes effect only if the pods are replaced.
		for _, pods := range []string{"", "dataProtection."} {
			last.operator.Values.Defaults = append(last.operator.Values.Defaults, pods+"podAnnotations.shakedown-images="+operatorImages)
		}
	}
	return err
}

func (s *Stack) installAddons(ctx context.Context, log *progress.Log, addons []addon) error {
	for _, release := range addons {
		log.Printf("addon: %s %s, %s", release.Chart.Name, release.Chart.Version, release.Chart.Digest)
		objects, err := s.installRelease(ctx, release.Release)
		if err != nil {
			return err
		}
		if err := kubeblocks.AwaitDefinitions(ctx, s.Client, objects); err != nil {
			return err
		}
		names := kubeblocks.DefinitionNames(objects)
		if len(names) == 0 {
			return fmt.Errorf("chart %s has no ComponentDefinition", release.Chart.Name)
		}
		s.Definitions = append(s.Definitions, names...)
		if release.given && s.Source == Lab {
			if err := s.provideStandIns(ctx, log, release, objects); err != nil {
				return fmt.Errorf("stand-ins for chart %s: %w", release.Chart.Name, err)
			}
		}
	}
	return nil
}

func (s *Stack) installRelease(ctx context.Context, release cluster.Release) ([]*unstructured.Unstructured, error) {
	s.Charts = append(s.Charts, reports.Chart{Name: release.Chart.Name, Version: release.Chart.Version, Digest: release.Chart.Digest})
	return release.Install(ctx, s.Client)
}

// isOperatorImage reports whether a NAME=ARCHIVE is one of the operator's images.
func isOperatorImage(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.Contains(name, "kubeblocks")
}

// loadImages loads the user's archives, and returns the ids of those that are the operator's.
func (p *Plan) loadImages(log *progress.Log, stack *Stack) (operatorImages string, err error) {
	if len(p.LoadImages) == 0 {
		return "", nil
	}
	if stack.kind == nil {
		return "", errors.New("--load-image works only on a kind cluster on this machine")
	}
	for _, entry := range p.LoadImages {
		name, archive, _ := strings.Cut(entry, "=")
		id, err := image.ID(archive)
		if err != nil {
			return "", err
		}
		err = stack.kind.LoadMissing(name, id, func(renamed string) error {
			log.Printf("loading %s as %s", archive, name)
			return image.Rename(archive, renamed, name)
		})
		if err != nil {
			return "", err
		}
		stack.usersImages = append(stack.usersImages, image.FullName(name))
		if isOperatorImage(entry) {
			operatorImages += id
		}
	}
	return operatorImages, nil
}

package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/image"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/kubeblocks"
	"github.com/shakedown/shakedown/internal/progress"
	"github.com/shakedown/shakedown/reports"
)

// Stack is a cluster that is ready for runs.
type Stack struct {
	Client   *kube.Client
	Source   string
	Operator kubeblocks.Operator
	// Image is Shakedown's own, as the nodes can get it.
	Image string
	// Charts are those that this run installed or found unchanged, and Definitions the addons'.
	Charts      []reports.Chart
	Definitions []string

	// kind is nil unless the nodes are kind's on this machine, and users unless they are the local cluster's.
	kind  *cluster.Kind
	users *flock.Flock
}

// Open makes the stack ready. With keep, a local cluster outlives Close.
func (p *Plan) Open(ctx context.Context, log *progress.Log, keep bool) (*Stack, error) {
	record, unlock, err := lockLocal(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if p.existing() {
		return p.openExisting(ctx, log, record)
	}
	return p.openLocal(ctx, log, record, keep)
}

// Close removes the local cluster if nobody else uses it and nobody asked to keep it.
func (s *Stack) Close(ctx context.Context, log *progress.Log) error {
	if s.users == nil {
		return nil
	}
	record, unlock, err := lockLocal(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.users.Close(); err != nil || record.Kept || record.inUse() {
		return err
	}
	log.Printf("removing the local cluster")
	return record.remove(ctx)
}

func (p *Plan) install(ctx context.Context, log *progress.Log, stack *Stack, supply *supply) error {
	if err := p.provideImage(ctx, log, stack); err != nil {
		return err
	}
	if supply.lab != nil {
		if err := stack.kind.LoadWorkloads(supply.lab.Images...); err != nil {
			return err
		}
	}
	operatorImages, err := p.loadImages(log, stack)
	if err != nil {
		return err
	}
	client := stack.Client
	if release := supply.operator; release != nil {
		log.Printf("installing KubeBlocks")
		if operatorImages != "" {
			// A rebuilt image under the old name takes effect only if the pods are replaced.
			for _, pods := range []string{"", "dataProtection."} {
				release.Values.Defaults = append(release.Values.Defaults, pods+"podAnnotations.shakedown-images="+operatorImages)
			}
		}
		if err := supply.crds.Install(ctx, client); err != nil {
			return err
		}
		if _, err := stack.installRelease(ctx, *release); err != nil {
			return err
		}
	}
	if stack.kind != nil {
		if err := cluster.InstallStorage(ctx, client, stack.Image); err != nil {
			return err
		}
		if err := cluster.AwaitDeployments(ctx, client, metav1.NamespaceSystem); err != nil {
			return err
		}
	}
	if supply.operator != nil {
		if err := cluster.AwaitDeployments(ctx, client, kubeblocks.Namespace); err != nil {
			return err
		}
	}
	if stack.Operator, err = kubeblocks.FindOperator(ctx, client); err != nil {
		return err
	}
	return stack.installAddons(ctx, log, supply.addons)
}

func (s *Stack) installAddons(ctx context.Context, log *progress.Log, addons []cluster.Release) error {
	for _, release := range addons {
		log.Printf("addon: %s %s, %s", release.Chart.Name, release.Chart.Version, release.Chart.Digest)
		release.BeforeUpgrade = func(ctx context.Context, old []*unstructured.Unstructured) error {
			return kubeblocks.Unseal(ctx, s.Client, old)
		}
		objects, err := s.installRelease(ctx, release)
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
	dir, err := os.MkdirTemp("", "shakedown-images-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for _, entry := range p.LoadImages {
		name, archive, _ := strings.Cut(entry, "=")
		log.Printf("loading %s as %s", archive, name)
		renamed := filepath.Join(dir, "image.tar")
		id, err := image.Rename(archive, renamed, name)
		if err != nil {
			return "", err
		}
		if err := stack.kind.Load(renamed); err != nil {
			return "", err
		}
		if isOperatorImage(entry) {
			operatorImages += id
		}
	}
	return operatorImages, nil
}

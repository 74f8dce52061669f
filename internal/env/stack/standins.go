package stack

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// provideStandIns loads what the lab can build for the images that an installed chart names.
func (s *Stack) provideStandIns(ctx context.Context, log *progress.Log, release addon, objects []*unstructured.Unstructured) error {
	offers, err := kubeblocks.Offers(ctx, s.Client, s.line)
	if err != nil {
		return err
	}
	backups, err := kubeblocks.BackupImages(objects)
	if err != nil {
		return err
	}
	var wanted []lab.Wanted
	names := kubeblocks.DefinitionNames(objects)
	for _, offer := range append(offers, kubeblocks.Definition{Images: backups}) {
		for _, name := range offer.Images {
			if (offer.Name == "" || slices.Contains(names, offer.Name)) && !slices.Contains(s.usersImages, image.FullName(name)) {
				wanted = append(wanted, lab.Wanted{Image: name, Version: offer.ServiceVersion})
			}
		}
	}
	standIns := lab.StandInsFor(release.kind, wanted, release.olderVersions)
	if len(standIns) == 0 {
		return nil
	}
	archive, err := standIns.Build(ctx, log)
	if err != nil {
		return err
	}
	for _, standIn := range standIns {
		log.Printf("stand-in: %s holds %s", standIn.Image, standIn.Holds)
		s.StandIns = append(s.StandIns, standIn.StandIn)
		if standIn.OnlyTools {
			s.toolImages = append(s.toolImages, image.FullName(standIn.Image))
		}
	}
	return s.kind.LoadWorkloads(archive)
}

// NodeImages lists the full names of the images that databases can run, if the nodes can pull none.
func (s *Stack) NodeImages() ([]string, error) {
	if s.Source != Lab {
		return nil, nil
	}
	images, err := s.kind.Images()
	return slices.DeleteFunc(images, func(name string) bool { return slices.Contains(s.toolImages, name) }), err
}

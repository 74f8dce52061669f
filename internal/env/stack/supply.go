package stack

import (
	"context"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/operator/cloudnativepg"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// supply is all that will be installed. It is gathered first, so that a download or a build
// that fails does so before a cluster is made or changed.
type supply struct {
	// lab is nil for the published source. Any of its builds can start the cluster.
	lab *lab.Build
	// images are the archives of all the lab's builds, and controlImages those for the control plane too.
	images, controlImages []string
	// operator is KubeBlocks, and manifest CloudNativePG. Each is nil if the cluster keeps the one
	// that it has, or needs none.
	operator *cluster.Release
	manifest *cloudnativepg.Release
	crds     cluster.CRDs
	addons   []addon
	// next is what an upgrade installs over it.
	next *supply
}

// addon is the release of an addon's chart.
type addon struct {
	cluster.Release
	// kind is the addon's name among a run's Needs.
	kind string
	// given is set if the chart is the user's.
	given bool
	// olderVersions is that of the run's Needs.
	olderVersions bool
}

// gather leaves out the operators that keep names.
func (p *Plan) gather(ctx context.Context, log *progress.Log, keep map[string]bool) (*supply, error) {
	s := &supply{}
	for _, name := range p.Operators {
		if err := installers[name].gather(ctx, log, p, s, keep[name]); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *supply) addLab(build *lab.Build) {
	s.lab, s.images, s.controlImages = build, append(s.images, build.Images...), append(s.controlImages, build.ControlImages...)
}

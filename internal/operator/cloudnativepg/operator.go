// Package cloudnativepg speaks the API of the CloudNativePG operator. No other package knows its
// fields, labels or names.
package cloudnativepg

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const (
	// readinessPeriod is how often a pod is probed. A Service leads only to pods that are ready.
	readinessPeriod = 10 * time.Second
	// takeUp is how long the operator and the pods' managers get to begin work on a change.
	takeUp = 5 * time.Second
)

// Operator is an installed CloudNativePG.
type Operator struct {
	// Version and Namespace are empty if we may not read its Deployment.
	Version, Namespace string
	// Images are the PostgreSQL images to choose from. Each tag begins with the server's version.
	// With none, the operator's own default is used.
	Images []string
	// InPlaceUpdates is set if an upgrade of the operator swaps each pod's manager under the running server.
	InPlaceUpdates bool
}

// connection is an Operator that can be spoken to.
type connection struct {
	Operator
	client *kube.Client
}

// Connect returns the operator as the runner uses it.
func (o Operator) Connect(client *kube.Client) operator.Operator { return connection{o, client} }

func (o connection) Info() operator.Info {
	return operator.Info{Name: "CloudNativePG", Version: o.Version, Namespace: o.Namespace, TakeUp: takeUp, UpgradeRestarts: !o.InPlaceUpdates}
}

func (o connection) Cluster(namespace, name string) operator.Cluster {
	return cluster{watch.Scope{Client: o.client, Namespace: namespace, Name: name, Kind: clusterKind, Owned: ownedKinds, Label: clusterLabel}}
}

func (o connection) WatchPods(ctx context.Context, record func(history.Event)) (operator.PodWatch, error) {
	return watch.OperatorPods(ctx, o.client, o.Namespace, releaseLabel, record)
}

// tagVersion finds the server's version at the start of an image's tag.
var tagVersion = regexp.MustCompile(`:(\d+(?:\.\d+)?)[^/:]*(?:@.*)?$`)

func versionOf(image string) string {
	if found := tagVersion.FindStringSubmatch(image); found != nil {
		return found[1]
	}
	return ""
}

// Resolve chooses an image. The operator has no definitions, so an image stands for one.
func (o connection) Resolve(_ context.Context, wish operator.Wish) (operator.Resolution, error) {
	component, resolved := wish.Components[0], operator.Resolution{Versions: o.versions}
	base := operator.Definition{
		Name: "postgresql", ProbePeriod: readinessPeriod, Switchover: true, TLS: &operator.TLSFiles{CA: "ca.crt"},
		Container: container, Port: port, Leader: primaryRole,
	}
	var own string
	if wish.Manifest != nil {
		asked, err := watch.Decode[clusterObject](wish.Manifest.Cluster)
		if err != nil {
			return resolved, err
		}
		own, base.Delay = asked.Spec.ImageName, asked.Spec.delay()
		resolved.Notes = slices.Clone(wish.Manifest.Notes)
	}
	wanted := cmp.Or(wish.ServiceVersion, versionOf(own))
	fitting := slices.DeleteFunc(o.versions(base), func(d operator.Definition) bool {
		return wanted != "" && !strings.HasPrefix(d.ServiceVersion+".", wanted+".")
	})
	switch {
	case own != "" && wish.ServiceVersion == "" && wish.HasImage(own):
		component.Definition = withImage(base, own)
	case len(fitting) > 1 && wish.Older:
		component.Definition = fitting[len(fitting)-2]
	case len(fitting) > 0:
		component.Definition = fitting[len(fitting)-1]
	case wish.ServiceVersion != "" && len(o.Images) > 0:
		return resolved, fmt.Errorf("no image has the version %s; there are: %s", wish.ServiceVersion, strings.Join(o.Images, ", "))
	case wish.ServiceVersion != "":
		component.Definition = withImage(base, "ghcr.io/cloudnative-pg/postgresql:"+wish.ServiceVersion)
	case len(o.Images) > 0:
		component.Definition = o.versions(base)[len(o.Images)-1]
	default:
		component.Definition = base
	}
	if images := component.Definition.Images; own != "" && len(images) > 0 && images[0] != own {
		resolved.Notes = append(resolved.Notes, fmt.Sprintf("the cluster runs %s in place of the manifest's %s", images[0], own))
	}
	resolved.Spec = operator.Spec{Topology: wish.Topology.Name, Components: []operator.Component{component}, Base: wish.Manifest}
	return resolved, nil
}

func withImage(d operator.Definition, image string) operator.Definition {
	d.Images, d.ServiceVersion = []string{image}, versionOf(image)
	return d
}

// versions returns a definition with each of the images, from the lowest version to the highest.
func (o connection) versions(d operator.Definition) []operator.Definition {
	var all []operator.Definition
	for _, image := range o.Images {
		all = append(all, withImage(d, image))
	}
	slices.SortFunc(all, func(a, b operator.Definition) int {
		return semver.MustParse(cmp.Or(a.ServiceVersion, "0")).Compare(semver.MustParse(cmp.Or(b.ServiceVersion, "0")))
	})
	return all
}

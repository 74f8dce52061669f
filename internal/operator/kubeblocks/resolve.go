package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/operator"
)

// resolver chooses definitions for one wish, from all that the Kubernetes cluster offers.
type resolver struct {
	connection
	wish   operator.Wish
	offers []Definition
	// shape is empty if the addon has no ClusterDefinition.
	shape ClusterDefinition
	operator.Resolution
}

// Resolve implements operator.Operator.
func (o connection) Resolve(ctx context.Context, wish operator.Wish) (_ operator.Resolution, err error) {
	r := &resolver{connection: o, wish: wish}
	r.Versions, r.Spec.Base = r.versions, wish.Manifest
	if r.offers, err = Offers(ctx, o.client, o.Line); err == nil {
		err = r.chooseTopology(ctx)
	}
	if err != nil {
		return r.Resolution, err
	}
	for i, component := range wish.Components {
		if component.Definition, err = r.chooseDefinition(ctx, component, wish.Topology.Components[i].Definition, i == 0); err != nil {
			return r.Resolution, fmt.Errorf("component %s: %w", component.Name, err)
		}
		r.Spec.Components = append(r.Spec.Components, component)
	}
	if s := wish.Topology.Service; s.Role != "" {
		r.Spec.RoleService = &operator.RoleService{Name: s.Name, Component: s.Component, Role: s.Role, Port: s.Port}
	} else if s.Declared {
		r.Spec.RoleService = &operator.RoleService{Name: s.Name, Component: s.Component, Port: s.Port, OtherPort: s.OtherPort}
		for _, c := range wish.Topology.Components {
			if c.Name == s.Component {
				r.Spec.RoleService.TargetPort = c.Port
			}
		}
	}
	return r.Resolution, nil
}

func (r *resolver) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *resolver) chooseTopology(ctx context.Context) (err error) {
	name, topology := r.wish.Engine.ClusterDefinition, cmp.Or(r.wish.Topology.Base, r.wish.Topology.Name)
	if m := r.wish.Manifest; m != nil {
		if err := checkLine(m, r.Line); err != nil {
			return err
		}
		r.Notes, name, topology = slices.Clone(m.Notes), m.Definition, m.Topology
	}
	if name != "" {
		r.shape, err = ChooseClusterDefinition(ctx, r.client, r.Line, name, r.wish.Pinned)
		r.Spec.Definition, r.Spec.Topology = r.shape.Metadata.Name, r.shape.Topology(topology)
	}
	return err
}

// chooseDefinition takes the engine's pattern for the component's definitions, which may be empty.
func (r *resolver) chooseDefinition(ctx context.Context, c Component, enginePattern string, first bool) (Definition, error) {
	candidates, pattern, err := r.candidates(ctx, c, enginePattern)
	if err != nil {
		return Definition{}, err
	}
	version, ofManifest := r.wish.ServiceVersion, c.Definition.ServiceVersion
	chosen, err := r.choose(candidates, pattern, cmp.Or(version, ofManifest))
	if err != nil && (!first || version == "") {
		// A proxy has versions of its own, and a manifest may be older than the addon.
		chosen, err = r.choose(candidates, pattern, "")
		if err == nil && ofManifest != "" {
			r.notef("%s runs version %s, since %s is not to be had", c.Name, chosen.ServiceVersion, ofManifest)
		}
	}
	switch {
	case err != nil:
		return chosen, err
	case c.TLS && chosen.TLS == nil && r.wish.Topology.Driver != "":
		return chosen, fmt.Errorf("definition %s cannot use TLS", chosen.Name)
	case first && version+ofManifest == "" && r.wish.Older:
		versions := r.versions(chosen)
		chosen = versions[max(0, len(versions)-2)]
	}
	if warning := r.Mismatch(chosen); warning != "" {
		r.notef("%s", warning)
	}
	return chosen, nil
}

// candidates narrows the offers to those that the engine allows for a component, and returns the
// pattern by which a manifest narrows them further.
func (r *resolver) candidates(ctx context.Context, c Component, enginePattern string) ([]Definition, *regexp.Regexp, error) {
	own, asked := regexp.MustCompile(enginePattern), c.Definition.Name
	allowed := Matching(r.offers, own)
	switch {
	case asked == "" && enginePattern == "":
		name, err := r.shape.ComponentDef(ctx, r.client, r.Spec.Topology, c.Name)
		return allowed, Pattern(name), err
	case asked == "":
	case enginePattern == "" || len(Matching(allowed, Pattern(asked))) > 0:
		return allowed, Pattern(asked), nil
	default:
		r.notef("%s uses another definition than %s, which is not installed", c.Name, asked)
	}
	return allowed, own, nil
}

// missingImages lists the images of an offer that the nodes neither have nor can pull.
func (r *resolver) missingImages(offer Definition) []string {
	return slices.DeleteFunc(slices.Clone(offer.Images), r.wish.HasImage)
}

// versions returns the offers of a definition that can run, from the lowest version to the highest.
func (r *resolver) versions(of Definition) []Definition {
	return slices.DeleteFunc(Versions(r.offers, of), func(offer Definition) bool { return len(r.missingImages(offer)) > 0 })
}

// choose returns the best offer that can run. If none can, its error names the images that the
// nearest one lacks.
func (r *resolver) choose(offers []Definition, pattern *regexp.Regexp, version string) (Definition, error) {
	best, err := Choose(offers, pattern, r.wish.Pinned, version)
	if err != nil {
		return best, err
	}
	// Another addon's definitions are no substitute for those that the run installed.
	pinned := slices.Contains(r.wish.Pinned, best.Name)
	for allowed := 0; ; allowed++ {
		near := slices.DeleteFunc(slices.Clone(offers), func(offer Definition) bool {
			return len(r.missingImages(offer)) > allowed || pinned && !slices.Contains(r.wish.Pinned, offer.Name)
		})
		// This finds one at the latest when it allows as many as the best one lacks.
		chosen, err := Choose(near, pattern, nil, version)
		switch {
		case err != nil:
		case allowed == 0:
			return chosen, nil
		default:
			return chosen, fmt.Errorf("version %s of %s needs %s, which the lab does not have and cannot pull: give --load-image NAME=ARCHIVE for each",
				chosen.ServiceVersion, chosen.Name, strings.Join(r.missingImages(chosen), " and "))
		}
	}
}

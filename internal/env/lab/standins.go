package lab

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/reports"
)

// Wanted is an image that a chart names.
type Wanted struct {
	Image string
	// Version is the service version that it is named for. It is empty for a backup job's image.
	Version string
}

// StandIn is an image of ours, to be loaded under the name of one that the lab cannot pull.
type StandIn struct {
	reports.StandIn
	// OnlyTools is set if it holds another version of the database than the chart expects of that name.
	OnlyTools bool
	recipe    recipe
}

// StandIns are those for one chart.
type StandIns []StandIn

// StandInsFor returns the stand-ins that the lab has for the images of an addon's chart. They are
// found by the last part of a repository's name. Of the database, it takes the newest version that
// both it and the chart have or, with older, all such versions.
func StandInsFor(addon string, wanted []Wanted, older bool) StandIns {
	if catalog[addon] == nil {
		return nil
	}
	shelf := catalog[addon]()
	isServer := func(w Wanted) bool { return slices.Contains(shelf.repositories, repository(w.Image)) }
	versions := slices.DeleteFunc(slices.Clone(shelf.versions), func(version string) bool {
		return !slices.ContainsFunc(wanted, func(w Wanted) bool { return isServer(w) && w.Version == version })
	})
	if !older {
		versions = versions[:min(1, len(versions))]
	}
	found := map[string]StandIn{}
	for _, w := range wanted {
		recipe, ok := shelf.others[repository(w.Image)]
		onlyTools := false
		switch {
		case isServer(w) && slices.Contains(versions, w.Version):
			recipe = shelf.server(w.Version)
		case isServer(w) && w.Version == "" && len(versions) > 0:
			recipe, onlyTools = shelf.server(versions[0]), true
		case !ok:
			continue
		}
		if earlier, ok := found[image.FullName(w.Image)]; !ok || earlier.OnlyTools {
			found[image.FullName(w.Image)] = StandIn{reports.StandIn{Image: w.Image, Holds: recipe.holds, Untested: recipe.untested}, onlyTools, recipe}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b StandIn) int {
		return strings.Compare(image.FullName(a.Image), image.FullName(b.Image))
	})
}

// repository returns the last part of an image's repository. It is empty for an image that is
// named by its digest, which no other content can have.
func repository(image string) string {
	tag, err := name.NewTag(image)
	if err != nil {
		return ""
	}
	return path.Base(tag.RepositoryStr())
}

// Build returns one archive with all the images, after saying what it has to install for them.
func (s StandIns) Build(ctx context.Context, log *progress.Log) (string, error) {
	inputs := append(digest("standins"), imageRecipe)
	var needs []part
	for _, standIn := range s {
		inputs, needs = append(inputs, standIn.Image, standIn.Holds), append(needs, standIn.recipe.needs...)
	}
	all := newPart("stand-ins", "", inputs, needs, func(ctx context.Context, dir string, needed []string) error {
		if err := unpack("standins", dir+"/scripts"); err != nil {
			return err
		}
		var specs []image.Spec
		for _, standIn := range s {
			count := len(standIn.recipe.needs)
			spec, err := standIn.recipe.assemble(ctx, dir+"/scripts/", needed[:count])
			if err != nil {
				return err
			}
			spec.Name, spec.Arch = standIn.Image, "amd64"
			specs, needed = append(specs, spec), needed[count:]
		}
		return image.Save(filepath.Join(dir, "images.tar"), specs...)
	})
	announce(log, []part{all})
	dir, err := all.build(ctx)
	return filepath.Join(dir, "images.tar"), err
}

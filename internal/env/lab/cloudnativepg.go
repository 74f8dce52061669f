package lab

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// CloudNativePGImages is the repository of the PostgreSQL images that the lab builds for that
// operator. Each tag is the server's version.
const CloudNativePGImages = "shakedown.local/cloudnative-pg-postgresql"

// CloudNativePGVersions lists the releases of that operator that the lab can build, the default first.
func CloudNativePGVersions() []string { return []string{"1.30.2", "1.29.2"} }

// PrepareCloudNativePG is Prepare for that operator. With an empty version, it builds only PostgreSQL.
func PrepareCloudNativePG(ctx context.Context, log *progress.Log, version string, older bool) (*Build, error) {
	parts := []part{instanceImage("")}
	if older {
		parts = append(parts, instanceImage(olderPostgres))
	}
	if version == "" {
		return prepare(ctx, log, parts)
	}
	build, err := prepare(ctx, log, append(parts, managerImage(version)))
	if err != nil {
		return nil, err
	}
	build.ControlImages = build.Images[len(build.Images)-1:]
	source, err := module("cloudnative-pg-"+version).Source(ctx, "github.com/cloudnative-pg/cloudnative-pg")
	build.OperatorManifest = filepath.Join(source, "releases", "cnpg-"+version+".yaml")
	return build, err
}

// managerImage has the published image's name and layout. The operator looks in /operator for
// the program that it sends to pods in an in-place update.
func managerImage(version string) part {
	needs := []part{goPrograms("cloudnative-pg-"+version, "CloudNativePG "+version)}
	return newPart("cloudnative-pg-images", "", []string{imageRecipe}, needs, func(_ context.Context, dir string, needed []string) error {
		return saveImages(dir, image.Spec{
			Name: "ghcr.io/cloudnative-pg/cloudnative-pg:" + version, User: nonRoot, Entrypoint: []string{"/manager"},
			Files: map[string]string{"/operator/manager_amd64": needed[0] + "/manager"},
			Links: map[string]string{"/manager": "operator/manager_amd64"},
		})
	})
}

var postgresAccount = regexp.MustCompile(`(?m)^postgres:x:\d+:\d+:`)

// instanceImage holds conda-forge's PostgreSQL of a version, or Debian's if that is empty. The
// operator runs it as user 26, and initdb refuses a user that has no name.
func instanceImage(version string) part {
	postgres := postgresSystem()
	needs := []part{postgres.tree, postgres.base()}
	if version != "" {
		needs = append(needs, postgres.overlay(version))
	}
	return newPart("cloudnative-pg-postgresql", "", []string{imageRecipe, version}, needs, func(ctx context.Context, dir string, needed []string) error {
		accounts, err := os.ReadFile(needed[0] + "/etc/passwd")
		if err != nil {
			return err
		}
		if err := os.WriteFile(dir+"/passwd", postgresAccount.ReplaceAll(accounts, []byte("postgres:x:26:26:")), 0o644); err != nil {
			return err
		}
		tag := version
		if tag == "" {
			if tag, err = postgres.debianVersion(ctx); err != nil {
				return err
			}
		}
		return saveImages(dir, image.Spec{
			Name: CloudNativePGImages + ":" + tag, User: "26", Layers: layerFiles(needed[1:]),
			Path: "/usr/local/bin:/usr/lib/postgresql/15/bin:/usr/bin:/bin", Files: map[string]string{"/etc/passwd": dir + "/passwd"},
		})
	})
}

package lab

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/command"
	"github.com/shakedown/shakedown/internal/image"
)

// addon is what one of the lab's charts needs.
type addon struct {
	// images holds the archive of its newest version, and older that of the one before, if it has one.
	images part
	older  *part
	// values, if set, returns Helm values that are known only once the images are built.
	values func(context.Context) ([]string, error)
}

// The older versions are also named in the charts' values.
var addons = map[string]func() addon{
	"etcd": func() addon {
		return addon{
			images: etcdImage(etcdVersion, etcdPrograms()),
			older:  new(etcdImage("3.6.16", goPrograms("etcd-older", "etcd 3.6.16"))),
		}
	},
	"redis": func() addon {
		return debianAddon("redis", "7.0", "redis-server=7.0.12", "Redis and twemproxy", "redis-server", "nutcracker")
	},
	"postgresql": func() addon {
		return debianAddon("postgresql", "15", "postgresql=15.17", "PostgreSQL and Patroni", "postgresql-15", "patroni", "python3-kubernetes", "curl", "tini")
	},
	"courier": func() addon {
		return addon{images: newPart("courier-images", "", []string{imageRecipe}, []part{baseSystem()}, func(ctx context.Context, dir string, needed []string) error {
			return debian(needed[0]).saveShellImage(ctx, dir, "shakedown.local/courier:1", nil)
		})}
	},
}

// Addons lists the names of the lab's addons.
func Addons() []string { return slices.Sorted(maps.Keys(addons)) }

func etcdImage(version string, server part) part {
	needs := []part{baseSystem(), etcdPrograms(), server}
	return newPart("etcd-images", "", []string{imageRecipe, version}, needs, func(ctx context.Context, dir string, needed []string) error {
		return debian(needed[0]).saveShellImage(ctx, dir, "shakedown.local/etcd:"+version, map[string]string{
			"/usr/local/bin/etcd":    needed[2] + "/server",
			"/usr/local/bin/etcdctl": needed[1] + "/etcdctl",
			"/usr/local/bin/etcdutl": needed[1] + "/etcdutl",
		})
	})
}

// debianAddon runs on a Debian system with the given packages, the database's first. Its older
// version is a package of conda-forge's, laid over that system in /usr/local.
func debianAddon(name, tag, older, holds string, packages ...string) addon {
	system := debianTree(name+"-debian", holds, packages...)
	base := layer(name+"-layer", system,
		"./usr/share/doc", "./usr/share/man", "./usr/share/locale", "./usr/share/i18n", "./var/lib/postgresql/15",
		"./usr/lib/*/libLLVM*", "./usr/lib/*/libz3*", "./usr/lib/postgresql/*/lib/bitcode", "./etc/apt/sources.list*", "./dev/*")
	overlay := layer(name+"-older-layer", condaTree(name+"-older", older), "./usr/local/include", "./usr/local/man", "./usr/local/share/man", "./usr/local/share/doc", "*.a")
	_, olderTag, _ := strings.Cut(older, "=")
	return addon{
		images: layeredImage(name, tag, base), older: new(layeredImage(name, olderTag, base, overlay)),
		// Debian moves on to each new minor version.
		values: func(ctx context.Context) ([]string, error) {
			root, err := system.build(ctx)
			if err != nil {
				return nil, err
			}
			version, err := command.Output(exec.CommandContext(ctx, "dpkg-query", "--admindir", root+"/var/lib/dpkg", "--show", "--showformat", "${source:Upstream-Version}", packages[0]))
			return []string{"version=" + version + strings.Repeat(".0", max(0, 2-strings.Count(version, ".")))}, err
		},
	}
}

// layer holds layer.tar, which is a tree less what a database never reads.
func layer(name string, tree part, unread ...string) part {
	return newPart(name, "", unread, []part{tree}, func(ctx context.Context, dir string, needed []string) error {
		args := []string{"--create", "--file", filepath.Join(dir, "layer.tar")}
		for _, pattern := range unread {
			args = append(args, "--exclude", pattern)
		}
		return run(ctx, needed[0], "tar", append(args, ".")...)
	})
}

func layeredImage(name, tag string, layers ...part) part {
	return newPart(name+"-images", "", []string{imageRecipe, tag}, layers, func(_ context.Context, dir string, needed []string) error {
		spec := image.Spec{Name: "shakedown.local/" + name + ":" + tag}
		for _, folder := range needed {
			spec.Layers = append(spec.Layers, filepath.Join(folder, "layer.tar"))
		}
		return saveImages(dir, spec)
	})
}

// AddonChart returns the folder of an addon's chart. Its versions differ only in their number,
// which names the definitions and reaches the pods, as in the official addons.
func AddonChart(ctx context.Context, name, version string) (string, error) {
	folder := "addons/" + name
	dir, err := newPart(name+"-chart", "", append(digest(folder, "addons/shared.tpl"), version), nil, func(_ context.Context, dir string, _ []string) error {
		chart := filepath.Join(dir, name)
		if err := unpack(folder, chart); err != nil {
			return err
		}
		shared, _ := files.ReadFile("addons/shared.tpl")
		if err := os.WriteFile(filepath.Join(chart, "templates", "_shared.tpl"), shared, 0o644); err != nil {
			return err
		}
		description, _ := files.ReadFile(folder + "/Chart.yaml")
		return os.WriteFile(filepath.Join(chart, "Chart.yaml"), fmt.Appendf(description, "version: %q\n", version), 0o644)
	}).build(ctx)
	if err != nil {
		return "", fmt.Errorf("the lab's %s addon: %w", name, err)
	}
	return filepath.Join(dir, name), nil
}

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/image"
)

// addonImages has, for each of the lab's addons, the part that holds its image archives.
var addonImages = map[string]func() part{
	"etcd": etcdImages,
	"redis": func() part {
		return debianImage("redis", "7.0", "Redis and twemproxy", "redis-server", "nutcracker")
	},
	"postgresql": func() part {
		return debianImage("postgresql", "15", "PostgreSQL and Patroni", "postgresql-15", "patroni", "python3-kubernetes", "curl")
	},
}

func etcdImages() part {
	return newPart("etcd-images", "", []string{imageRecipe}, []part{baseSystem(), etcdPrograms()}, func(ctx context.Context, dir string, needed []string) error {
		spec, err := debian(needed[0]).shellImage(ctx, "shakedown.local/etcd:"+etcdVersion, map[string]string{
			"/usr/local/bin/etcd":    needed[1] + "/server",
			"/usr/local/bin/etcdctl": needed[1] + "/etcdctl",
		})
		if err != nil {
			return err
		}
		return saveImages(dir, spec)
	})
}

// debianImage is a Debian system with the given packages, less what a database never reads.
func debianImage(name, tag, holds string, packages ...string) part {
	unread := []string{
		"./usr/share/doc", "./usr/share/man", "./usr/share/locale", "./usr/share/i18n", "./var/lib/postgresql/15",
		"./usr/lib/*/libLLVM*", "./usr/lib/*/libz3*", "./usr/lib/postgresql/*/lib/bitcode", "./etc/apt/sources.list*", "./dev/*",
	}
	needs := []part{debianTree(name+"-debian", holds, packages...)}
	return newPart(name+"-images", "", append([]string{imageRecipe, tag}, unread...), needs, func(ctx context.Context, dir string, needed []string) error {
		layer := filepath.Join(dir, "layer")
		args := []string{"--create", "--file", layer}
		for _, pattern := range unread {
			args = append(args, "--exclude", pattern)
		}
		if err := run(ctx, needed[0], "tar", append(args, ".")...); err != nil {
			return err
		}
		return errors.Join(saveImages(dir, image.Spec{Name: "shakedown.local/" + name + ":" + tag, Layer: layer}), os.Remove(layer))
	})
}

// addonChart returns the folder of an addon's chart.
func addonChart(ctx context.Context, addon string) (string, error) {
	folder := "addons/" + addon
	dir, err := newPart(addon+"-chart", "", digest(folder), nil, func(_ context.Context, dir string, _ []string) error {
		return unpack(folder, filepath.Join(dir, addon))
	}).build(ctx)
	if err != nil {
		return "", fmt.Errorf("the lab's %s addon: %w", addon, err)
	}
	return filepath.Join(dir, addon), nil
}

package lab

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/env/command"
	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/env/maven"
	"github.com/shakedown/shakedown/internal/env/pulsar"
)

// addon is what one of the lab's charts needs.
type addon struct {
	// images holds the archive of its newest version, and older that of the one before, if it has one.
	images part
	older  *part
	// values, if set, returns Helm values that are known only once the images are built.
	values func(context.Context) ([]string, error)
	// borrowed maps files of its chart to those of another chart, under addons/.
	borrowed map[string]string
}

const olderPostgres = "15.17"

// The older versions are also named in the charts' values.
var addons = map[string]func() addon{
	"etcd": func() addon {
		return addon{
			images: etcdImage(etcdVersion, etcdPrograms()),
			older:  new(etcdImage("3.6.16", goPrograms("etcd-older", "etcd 3.6.16"))),
		}
	},
	"redis":      func() addon { return redisSystem().addon("7.0", "7.0.12") },
	"postgresql": func() addon { return postgresSystem().addon("15", olderPostgres) },
	"mysql":      mySQLAddon,
	"mongodb":    mongoDBAddon,
	"valkey":     valkeyAddon,
	"kafka":      func() addon { return javaAddon("kafka", "Kafka", maven.KafkaVersion, embed.FS{}) },
	"pulsar":     func() addon { return javaAddon("pulsar", "Pulsar", maven.PulsarVersion, pulsar.Settings) },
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
		return debian(needed[0]).saveShellImage(ctx, dir, "shakedown.local/etcd:"+version, etcdFiles(needed[2], needed[1]))
	})
}

// etcdFiles takes the server from one folder of programs, and its clients from another.
func etcdFiles(server, clients string) map[string]string {
	return map[string]string{
		"/usr/local/bin/etcd":    server + "/server",
		"/usr/local/bin/etcdctl": clients + "/etcdctl",
		"/usr/local/bin/etcdutl": clients + "/etcdutl",
	}
}

// system is a Debian system with a database. Any other version of that is a package of
// conda-forge's, laid over the system in /usr/local.
type system struct {
	name string
	tree part
	// debianPackage and condaPackage hold the database.
	debianPackage, condaPackage string
}

func redisSystem() system {
	return system{"redis", debianTree("redis-debian", "Redis and twemproxy", "redis-server", "nutcracker"), "redis-server", "redis-server"}
}

// valkeyAddon runs the Redis addon's scripts. Valkey's package has its programs under the names
// of Redis too, and those come before Debian's.
func valkeyAddon() addon {
	s := system{name: "valkey", condaPackage: "valkey-server"}
	release := func(version string) part {
		return layeredImage(s.name, version, redisSystem().base(), s.overlay(version))
	}
	return addon{images: release("9.1.0"), older: new(release("9.0.3")), borrowed: map[string]string{
		"redis.conf":                 "redis/redis.conf",
		"scripts/main.sh":            "redis/scripts/main.sh",
		"scripts/valkey.sh":          "redis/scripts/redis.sh",
		"scripts/valkey-sentinel.sh": "redis/scripts/redis-sentinel.sh",
		"templates/_redis.tpl":       "redis/templates/_redis.tpl",
		"templates/_replicated.tpl":  "redis/templates/_replicated.tpl",
	}}
}

func postgresSystem() system {
	tree := debianTree("postgresql-debian", "PostgreSQL, Patroni and PgBouncer", "postgresql-15", "patroni", "python3-kubernetes", "curl", "jq", "tini", "pgbouncer")
	return system{"postgresql", tree, "postgresql-15", "postgresql"}
}

func (s system) base() part {
	return layer(s.name+"-layer", s.tree,
		"./usr/share/doc", "./usr/share/man", "./usr/share/locale", "./usr/share/i18n", "./var/lib/postgresql/15",
		// Without LLVM, PostgreSQL's JIT module fails every costly query. Without the module too, it does not try.
		"./usr/lib/*/libLLVM*", "./usr/lib/*/libz3*", "./usr/lib/postgresql/*/lib/bitcode", "./usr/lib/postgresql/*/lib/llvmjit*",
		"./etc/apt/sources.list*", "./dev/*")
}

func (s system) overlay(version string) part {
	return layer(s.name+"-conda-layer", condaTree(s.name+"-conda", s.condaPackage+"="+version),
		"./usr/local/include", "./usr/local/man", "./usr/local/share/man", "./usr/local/share/doc", "*.a")
}

// addon runs Debian's version under the given tag, and the older one before it.
func (s system) addon(tag, older string) addon {
	return addon{
		images: layeredImage(s.name, tag, s.base()), older: new(layeredImage(s.name, older, s.base(), s.overlay(older))),
		// Debian moves on to each new minor version.
		values: func(ctx context.Context) ([]string, error) {
			version, err := s.debianVersion(ctx)
			return []string{"version=" + version + strings.Repeat(".0", max(0, 2-strings.Count(version, ".")))}, err
		},
	}
}

func (s system) debianVersion(ctx context.Context) (string, error) {
	root, err := s.tree.build(ctx)
	if err != nil {
		return "", err
	}
	return command.Output(exec.CommandContext(ctx, "dpkg-query", "--admindir", root+"/var/lib/dpkg", "--show", "--showformat", "${source:Upstream-Version}", s.debianPackage))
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
		return saveImages(dir, image.Spec{Name: "shakedown.local/" + name + ":" + tag, Layers: layerFiles(needed)})
	})
}

// layerFiles returns the files in the folders of layers.
func layerFiles(folders []string) []string {
	var files []string
	for _, folder := range folders {
		files = append(files, filepath.Join(folder, "layer.tar"))
	}
	return files
}

// AddonChart returns the folder of an addon's chart. Its versions differ only in their number,
// which names the definitions and reaches the pods, as in the official addons.
func AddonChart(ctx context.Context, name, version string) (string, error) {
	folder := "addons/" + name
	borrowed := map[string]string{"templates/_shared.tpl": "shared.tpl"}
	if addons[name] != nil {
		maps.Copy(borrowed, addons[name]().borrowed)
	}
	inputs := append(digest(folder), version)
	for _, path := range slices.Sorted(maps.Keys(borrowed)) {
		inputs = append(inputs, path, digest("addons/" + borrowed[path])[0])
	}
	dir, err := newPart(name+"-chart", "", inputs, nil, func(_ context.Context, dir string, _ []string) error {
		chart := filepath.Join(dir, name)
		if err := unpack(folder, chart); err != nil {
			return err
		}
		for path, source := range borrowed {
			data, err := files.ReadFile("addons/" + source)
			path = filepath.Join(chart, path)
			if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
				return err
			}
		}
		description, _ := files.ReadFile(folder + "/Chart.yaml")
		return os.WriteFile(filepath.Join(chart, "Chart.yaml"), fmt.Appendf(description, "version: %q\n", version), 0o644)
	}).build(ctx)
	if err != nil {
		return "", fmt.Errorf("the lab's %s addon: %w", name, err)
	}
	return filepath.Join(dir, name), nil
}

package lab

import (
	"context"
	"debug/elf"
	"embed"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/env/conda"
)

//go:embed mongoctl
var mongoctlSource embed.FS

func mySQLAddon() addon {
	return addon{images: condaImage(conda.MySQL(), nil, "bin/mysqld", "bin/mysql", "share/mysql/english/errmsg.sys",
		"lib/plugin/component_reference_cache.so", "lib/plugin/group_replication.so", "lib/plugin/semisync_source.so", "lib/plugin/semisync_replica.so")}
}

func mongoDBAddon() addon {
	pinned := module("mongoctl").With(mongoctlSource)
	mongoctl := part{pinned.Entry(), "mongoctl, a program of ours, compiled with MongoDB's Go driver", pinned.Build}
	return addon{images: condaImage(conda.MongoDB(), map[string]part{"mongoctl": mongoctl}, "bin/mongod")}
}

// condaImage holds busybox, bash, and under /usr/local some programs of ours and some files of a set of packages.
func condaImage(set conda.Set, programs map[string]part, paths ...string) part {
	needs := []part{baseSystem(), {set.Entry(), strings.Join(set.Packages, " and ") + " " + set.Version + ", from conda-forge", set.Build}}
	names := slices.Sorted(maps.Keys(programs))
	for _, name := range names {
		needs = append(needs, programs[name])
	}
	return newPart(set.Name+"-images", "", append([]string{imageRecipe}, paths...), needs, func(ctx context.Context, dir string, needed []string) error {
		system := debian(needed[0])
		files, err := system.condaFiles(needed[1], paths)
		if err != nil {
			return err
		}
		for i, name := range names {
			files["/usr/local/bin/"+name] = filepath.Join(needed[2+i], name)
		}
		return system.saveShellImage(ctx, dir, "shakedown.local/"+set.Name+":"+set.Version, files)
	})
}

// condaFiles returns files from the folder prefix, with the loader and the libraries that they need.
func (d debian) condaFiles(prefix string, paths []string) (map[string]string, error) {
	const libraries = "/usr/lib/x86_64-linux-gnu/"
	files := map[string]string{"/lib64/ld-linux-x86-64.so.2": string(d) + libraries + "ld-linux-x86-64.so.2"}
	var add func(path, source string) error
	add = func(path, source string) error {
		if files[path] != "" {
			return nil
		}
		files[path] = source
		needed, err := neededLibraries(source)
		for _, name := range needed {
			path, source := "/usr/local/lib/"+name, prefix+"/lib/"+name
			if _, err := os.Stat(source); err != nil {
				path, source = libraries+name, string(d)+libraries+name
			}
			if err := add(path, source); err != nil {
				return err
			}
		}
		return err
	}
	for _, path := range paths {
		if err := add("/usr/local/"+path, filepath.Join(prefix, path)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// neededLibraries returns none for a file that is neither a program nor a library.
func neededLibraries(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if program, err := elf.NewFile(file); err == nil {
		return program.ImportedLibraries()
	}
	return nil, nil
}

// Package image makes container images from files, with no container engine.
package image

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Spec describes a Linux image with a writable /tmp.
type Spec struct {
	Name string
	Arch string
	// Layers are tar files that lie under Files and Links.
	Layers []string
	// Files maps each path in the image to a file on this machine. All become executable.
	Files map[string]string
	// Links maps paths in the image to the targets of symbolic links.
	Links      map[string]string
	Entrypoint []string
	User       string
	// Path replaces the usual PATH.
	Path string
}

// Save writes images to one archive in the form of "docker save". They share their common layers.
func Save(archive string, specs ...Spec) error {
	// The archive only travels to nodes on this machine, so compression would be wasted.
	return assemble(specs, gzip.NoCompression, func(images map[name.Tag]v1.Image) error {
		return tarball.MultiWriteToFile(archive, images)
	})
}

// Push sends the image to its registry, with the credentials that "docker login" stored.
func (s Spec) Push(ctx context.Context) error {
	return assemble([]Spec{s}, gzip.BestSpeed, func(images map[name.Tag]v1.Image) (err error) {
		for tag, img := range images {
			err = errors.Join(err, remote.Write(tag, img, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)))
		}
		return err
	})
}

// assemble passes the images to use, which is the only place where they can be read.
func assemble(specs []Spec, compression int, use func(map[name.Tag]v1.Image) error) error {
	dir, err := os.MkdirTemp("", "shakedown-layers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	images, layers := map[name.Tag]v1.Image{}, map[string]v1.Layer{}
	for _, s := range specs {
		tag, err := name.NewTag(s.Name)
		if err != nil {
			return err
		}
		top, err := os.CreateTemp(dir, "")
		if err != nil {
			return err
		}
		if err := errors.Join(s.writeLayer(top), top.Close()); err != nil {
			return fmt.Errorf("image %s: %w", s.Name, err)
		}
		img, err := mutate.ConfigFile(empty.Image, s.config())
		if err != nil {
			return err
		}
		for _, archive := range slices.Concat(s.Layers, []string{top.Name()}) {
			if layers[archive] == nil {
				if layers[archive], err = tarball.LayerFromFile(archive, tarball.WithCompressionLevel(compression)); err != nil {
					return err
				}
			}
			if img, err = mutate.AppendLayers(img, layers[archive]); err != nil {
				return err
			}
		}
		images[tag] = img
	}
	return use(images)
}

func (s Spec) config() *v1.ConfigFile {
	return &v1.ConfigFile{
		OS: "linux", Architecture: s.Arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: s.Entrypoint, User: s.User, Env: []string{"PATH=" + cmp.Or(s.Path, "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")},
			// This gives each name an id of its own. The kubelet reports any one name of an id,
			// and KubeBlocks takes a pod that reports another name than its spec's to be out of date.
			Labels: map[string]string{"org.opencontainers.image.ref.name": s.Name},
		},
	}
}

func (s Spec) writeLayer(w io.Writer) error {
	headers := map[string]*tar.Header{"/tmp": {Typeflag: tar.TypeDir, Mode: 0o1777}}
	add := func(name string, header *tar.Header) {
		headers[name] = header
		for dir := path.Dir(name); dir != "/" && headers[dir] == nil; dir = path.Dir(dir) {
			headers[dir] = &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
		}
	}
	for name, target := range s.Links {
		add(name, &tar.Header{Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777})
	}
	for name, source := range s.Files {
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		add(name, &tar.Header{Typeflag: tar.TypeReg, Size: info.Size(), Mode: 0o755})
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name].Name = strings.TrimPrefix(name, "/")
		if err := archive.WriteHeader(headers[name]); err != nil {
			return err
		}
		if source, ok := s.Files[name]; ok {
			if err := copyFile(archive, source); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func copyFile(w io.Writer, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

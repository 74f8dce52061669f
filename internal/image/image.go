// Package image makes container images from files, with no container engine.
package image

import (
	"archive/tar"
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
	// Layers, if set, are tar files that hold the whole file system, in place of Files and Links.
	Layers []string
	// Files maps each path in the image to a file on this machine. All become executable.
	Files map[string]string
	// Links maps paths in the image to the targets of symbolic links.
	Links      map[string]string
	Entrypoint []string
	User       string
}

// Save writes the image to an archive in the form of "docker save".
func (s Spec) Save(archive string) error {
	// The archive only travels to nodes on this machine, so compression would be wasted.
	return s.with(gzip.NoCompression, func(tag name.Tag, img v1.Image) error {
		return tarball.WriteToFile(archive, tag, img)
	})
}

// Push sends the image to its registry, with the credentials that "docker login" stored.
func (s Spec) Push(ctx context.Context) error {
	return s.with(gzip.BestSpeed, func(tag name.Tag, img v1.Image) error {
		return remote.Write(tag, img, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	})
}

// Rename copies the one image in the archive from to the archive to, under another name,
// and returns its id.
func Rename(from, to, newName string) (string, error) {
	tag, err := name.NewTag(newName)
	if err != nil {
		return "", err
	}
	img, err := tarball.ImageFromPath(from, nil)
	if err != nil {
		return "", fmt.Errorf("read image archive %s: %w", from, err)
	}
	id, err := img.ConfigName()
	if err != nil {
		return "", fmt.Errorf("read image archive %s: %w", from, err)
	}
	return id.String(), tarball.WriteToFile(to, tag, img)
}

func (s Spec) with(compression int, use func(name.Tag, v1.Image) error) error {
	tag, err := name.NewTag(s.Name)
	if err != nil {
		return err
	}
	if s.Layers == nil {
		file, err := os.CreateTemp("", "shakedown-layer-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if err := errors.Join(s.writeLayer(file), file.Close()); err != nil {
			return fmt.Errorf("image %s: %w", s.Name, err)
		}
		s.Layers = []string{file.Name()}
	}
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: s.Arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: s.Entrypoint, User: s.User, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
	})
	if err != nil {
		return err
	}
	for _, archive := range s.Layers {
		layer, err := tarball.LayerFromFile(archive, tarball.WithCompressionLevel(compression))
		if err != nil {
			return err
		}
		if img, err = mutate.AppendLayers(img, layer); err != nil {
			return err
		}
	}
	return use(tag, img)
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

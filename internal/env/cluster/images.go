package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/shakedown/shakedown/internal/env/image"
)

// nodeImages maps each full name that a node knows to the digest of its manifest. An image's
// id is one of its names.
type nodeImages map[string]string

func listImages(node nodes.Node) (nodeImages, error) {
	lines, err := kindexec.OutputLines(node.Command("ctr", "--namespace", "k8s.io", "images", "list"))
	return parseImages(lines), explain("list the images of node "+node.String(), err)
}

// parseImages reads the columns REF, TYPE and DIGEST.
func parseImages(lines []string) nodeImages {
	images := nodeImages{}
	for _, line := range lines {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] != "REF" {
			images[image.FullName(fields[0])] = fields[2]
		}
	}
	return images
}

// has reports whether the name stands for the image with that id, or for any if id is empty.
func (n nodeImages) has(name, id string) bool {
	digest := n[image.FullName(name)]
	return digest != "" && (id == "" || digest == n[image.FullName(id)])
}

// workers returns the nodes that take ordinary pods.
func (k Kind) workers() ([]nodes.Node, error) {
	all, err := k.Nodes()
	if err != nil {
		return nil, err
	}
	workers, err := nodeutils.SelectNodesByRole(all, string(v1alpha4.WorkerRole))
	if len(workers) == 0 {
		workers = all
	}
	return workers, err
}

// Images returns the full names of the images that ordinary pods can use with no pull.
func (k Kind) Images() ([]string, error) {
	workers, err := k.workers()
	if err != nil {
		return nil, err
	}
	images, err := listImages(workers[0])
	return slices.Sorted(maps.Keys(images)), err
}

// LoadWorkloads imports archives that image.Save wrote into the nodes that take ordinary pods,
// unless they have those images.
func (k Kind) LoadWorkloads(archives ...string) error {
	workers, err := k.workers()
	if err != nil {
		return err
	}
	return loadInto(workers, archives)
}

// LoadEverywhere is like LoadWorkloads, for the control plane too.
func (k Kind) LoadEverywhere(archives ...string) error {
	all, err := k.Nodes()
	if err != nil || len(archives) == 0 {
		return err
	}
	return loadInto(all, archives)
}

func loadInto(targets []nodes.Node, archives []string) error {
	return eachNode(targets, func(node nodes.Node, present nodeImages) error {
		for _, archive := range archives {
			ids, err := image.IDs(archive)
			if err != nil {
				return err
			}
			maps.DeleteFunc(ids, present.has)
			if len(ids) > 0 {
				if err := load(node, archive); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// LoadMissing imports an image into every node that lacks it, and calls save for its archive
// only then. The id may be empty if the image is named after its content.
func (k Kind) LoadMissing(name, id string, save func(archive string) error) error {
	all, err := k.Nodes()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "shakedown-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "image.tar")
	saved := sync.OnceValue(func() error { return save(archive) })
	return eachNode(all, func(node nodes.Node, present nodeImages) error {
		if present.has(name, id) {
			return nil
		}
		if err := saved(); err != nil {
			return err
		}
		return load(node, archive)
	})
}

// eachNode calls do for the nodes side by side.
func eachNode(all []nodes.Node, do func(node nodes.Node, present nodeImages) error) error {
	var group errgroup.Group
	for _, node := range all {
		group.Go(func() error {
			present, err := listImages(node)
			if err != nil {
				return err
			}
			return do(node, present)
		})
	}
	return group.Wait()
}

func load(node nodes.Node, archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	return explain(fmt.Sprintf("load %s into node %s", archive, node), nodeutils.LoadImageArchive(node, file))
}

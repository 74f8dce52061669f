package lab

import (
	"context"
	"fmt"
	"path/filepath"
)

// addonImages has, for each of the lab's addons, the part that holds its image archives.
var addonImages = map[string]func() part{
	"etcd": etcdImages,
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

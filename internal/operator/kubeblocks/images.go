package kubeblocks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/operator/watch"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// images lists a definition's images. Those of a release, by container or action, win over its own.
func (d definitionObject) images(release map[string]string) []string {
	var images []string
	for _, container := range slices.Concat(d.Spec.Runtime.InitContainers, d.Spec.Runtime.Containers) {
		images = append(images, cmp.Or(release[container.Name], container.Image))
	}
	for name, action := range d.Spec.LifecycleActions {
		if action != nil {
			images = append(images, cmp.Or(release[name], action.Exec.Image))
		}
	}
	return distinct(images)
}

type actionSetObject struct {
	Spec struct {
		Backup struct {
			BackupData jobAction `json:"backupData"`
		} `json:"backup"`
		Restore struct {
			PrepareData jobAction `json:"prepareData"`
			PostReady   []struct {
				Job jobAction `json:"job"`
			} `json:"postReady"`
		} `json:"restore"`
	} `json:"spec"`
}

type jobAction struct {
	Image string `json:"image"`
}

// BackupImages lists the images of the backup and restore jobs among a chart's objects. It leaves
// out a name with a variable in it, which the operator fills in to suit the cluster's version.
func BackupImages(objects []*unstructured.Unstructured) ([]string, error) {
	var images []string
	for _, object := range objects {
		if object.GetKind() != "ActionSet" {
			continue
		}
		actions, err := watch.Decode[actionSetObject](object)
		if err != nil {
			return nil, err
		}
		images = append(images, actions.Spec.Backup.BackupData.Image, actions.Spec.Restore.PrepareData.Image)
		for _, action := range actions.Spec.Restore.PostReady {
			images = append(images, action.Job.Image)
		}
	}
	return distinct(slices.DeleteFunc(images, func(image string) bool { return strings.Contains(image, "$(") })), nil
}

// distinct returns the names in order, each once, and none empty.
func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

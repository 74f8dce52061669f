package kubeblocks

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/internal/kube"
)

var addons = schema.GroupVersionResource{Group: "extensions.kubeblocks.io", Version: "v1alpha1", Resource: "addons"}

// AddonRelease returns the name that the addon controller gives to an addon's Helm release.
func AddonRelease(addon string) string { return "kb-addon-" + addon }

// AddonEnabled reports whether the operator's addon controller is in charge of an addon.
func AddonEnabled(ctx context.Context, client *kube.Client, addon string) (bool, error) {
	type addonObject struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Install struct {
				Enabled bool `json:"enabled"`
			} `json:"install"`
		} `json:"spec"`
	}
	all, err := list[addonObject](ctx, client, addons, "")
	return slices.ContainsFunc(all, func(a addonObject) bool { return a.Metadata.Name == addon && a.Spec.Install.Enabled }), ignoreAbsence(err)
}

// Origin names the Helm release that some definitions came in. It is empty if they were applied
// without Helm.
type Origin struct{ Namespace, Release string }

// AddonOrigins returns the origins of the definitions on the cluster that are from an addon's chart.
func AddonOrigins(ctx context.Context, client *kube.Client, line Line, addon string) ([]Origin, error) {
	var origins []Origin
	for _, resource := range []schema.GroupVersionResource{clusterDefinitions, componentDefinitions} {
		all, err := list[metav1.PartialObjectMetadata](ctx, client, line.of(resource), "")
		if ignoreAbsence(err) != nil {
			return nil, err
		}
		for _, definition := range all {
			annotations := definition.Annotations
			origin := Origin{annotations["meta.helm.sh/release-namespace"], annotations["meta.helm.sh/release-name"]}
			if chartName(definition.ObjectMeta) == addon && !slices.Contains(origins, origin) {
				origins = append(origins, origin)
			}
		}
	}
	return origins, nil
}

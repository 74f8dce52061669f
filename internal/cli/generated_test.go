package cli

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

var update = flag.Bool("update", false, "write the generated files")

func TestGeneratedFiles(t *testing.T) {
	for path, want := range map[string][]byte{
		"../../deploy/rbac.yaml":          rbacManifest(t),
		"../../docs/scenario.schema.json": scenario.Schema(steps.Catalog()),
	} {
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is missing or out of date: run \"make generate\"", path)
		}
	}
}

func rbacManifest(t *testing.T) []byte {
	const name = "shakedown"
	core := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	rbac := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	named := metav1.ObjectMeta{Name: name}
	manifest := []byte("# What \"shakedown run\", \"nightly\", \"doctor\" and \"cleanup\" need on a cluster that has CloudNativePG, or KubeBlocks and its addons.\n" +
		"# Written by \"make generate\". See docs/nightly.md before you apply it.\n")
	for _, object := range []any{
		metav1.PartialObjectMetadata{TypeMeta: core("Namespace"), ObjectMeta: named},
		corev1.ServiceAccount{TypeMeta: core("ServiceAccount"), ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: name}},
		rbacv1.ClusterRole{TypeMeta: rbac("ClusterRole"), ObjectMeta: named, Rules: slices.Concat(stack.Permissions(), stack.SweepPermissions())},
		rbacv1.ClusterRoleBinding{
			TypeMeta: rbac("ClusterRoleBinding"), ObjectMeta: named,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: name}},
		},
	} {
		document, err := yaml.Marshal(object)
		must(t, err)
		manifest = append(append(manifest, "---\n"...), document...)
	}
	return manifest
}

// Package clusterfile finds an operator's Cluster, and the objects that go with it, in a user's file.
package clusterfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shakedown/shakedown/internal/yamlfile"
	"github.com/shakedown/shakedown/scenario"
)

// object and array are the shapes of JSON.
type (
	object = map[string]any
	array  = []any
)

// coreKinds are what any Cluster may refer to in its own namespace.
var coreKinds = []string{"Secret", "ConfigMap", "ServiceAccount"}

// toolKeys are parts of the labels and annotations that tools set.
var toolKeys = []string{"kubectl.kubernetes.io/", "helm.sh/", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by"}

// Format describes the files of one operator.
type Format struct {
	// Versions are those that its Cluster may have, all of one group.
	Versions []schema.GroupVersion
	// Manager is its value of the label app.kubernetes.io/managed-by.
	Manager string
	// Companions are its own kinds that a Cluster may refer to.
	Companions []string
	// OwnKeys are parts of the labels and annotations that it sets.
	OwnKeys []string
}

// File is a manifest that is being read.
type File struct {
	*scenario.Manifest
	// Owned are the companions that a controller made. They are applied only if the Cluster refers to them.
	Owned []*unstructured.Unstructured
	// at is the index of the Cluster among the documents.
	at int
}

// Refuse returns an error that points at a field of the Cluster.
func (f *File) Refuse(path, format string, args ...any) error {
	return yamlfile.RefuseField(f.at, path, format, args...)
}

// Notef says once how what runs differs from the file.
func (f *File) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// Drop removes a field of the Cluster, and reports whether it was there.
func (f *File) Drop(path ...string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(f.Cluster.Object, path...)
	unstructured.RemoveNestedField(f.Cluster.Object, path...)
	return found
}

// Read takes the one Cluster among the documents of a file, and its companions.
func (f Format) Read(documents []*unstructured.Unstructured) (*File, error) {
	file, kinds := &File{Manifest: &scenario.Manifest{}}, slices.Concat(coreKinds, f.Companions)
	var names []string
	for i, item := range documents {
		made := len(item.GetOwnerReferences()) > 0 || item.GetLabels()["app.kubernetes.io/managed-by"] == f.Manager
		companion := slices.Contains(kinds, item.GetKind())
		switch kind := item.GetKind(); {
		case kind == "Cluster" && slices.Contains(f.Versions, item.GroupVersionKind().GroupVersion()):
			file.Cluster, file.at, names = f.tidy(item), i, append(names, item.GetName())
		case made && companion:
			file.Owned = append(file.Owned, f.tidy(item))
		case made:
			// The operator makes it anew.
		case companion && len(validation.IsDNS1123Subdomain(item.GetName())) > 0:
			return nil, yamlfile.RefuseField(i, "metadata.name", "of a %s must be a name of small letters, digits, dots and dashes", kind)
		case slices.Contains(coreKinds, kind) && item.GetAPIVersion() != "v1":
			return nil, yamlfile.RefuseField(i, "apiVersion", "of a %s must be v1", kind)
		case companion:
			file.Companions = append(file.Companions, f.tidy(item))
		case yamlfile.IndexFold(kinds, kind) >= 0:
			return nil, yamlfile.RefuseField(i, "kind", "must be written %s", kinds[yamlfile.IndexFold(kinds, kind)])
		default:
			file.Notef("the manifest's %s %s is not applied", cmp.Or(kind, "document with no kind"), item.GetName())
		}
	}
	switch {
	case len(names) == 0:
		return nil, f.noCluster(documents)
	case len(names) > 1:
		return nil, fmt.Errorf("it holds %d Clusters (%s); keep one", len(names), strings.Join(names, ", "))
	}
	return file, nil
}

// noCluster points at the document that was meant to be the Cluster, if there is one.
func (f Format) noCluster(documents []*unstructured.Unstructured) error {
	group := f.Versions[0].Group
	none := "it holds no document of kind Cluster in the group " + group
	var versions []string
	for _, version := range f.Versions {
		versions = append(versions, version.String())
	}
	for i, item := range documents {
		switch kind := item.GetKind(); {
		case kind == "Cluster":
			return yamlfile.RefuseField(i, "apiVersion", "must be %s; as it is, %s", strings.Join(versions, " or "), none)
		case strings.EqualFold(kind, "Cluster") || item.GroupVersionKind().Group == group:
			return yamlfile.RefuseField(i, "kind", "must be Cluster; as it is, %s", none)
		}
	}
	return errors.New(none)
}

// tidy keeps what a person would have written.
func (f Format) tidy(item *unstructured.Unstructured) *unstructured.Unstructured {
	fields, _ := prune(item.Object).(object)
	given, _ := fields["metadata"].(object)
	metadata := object{"name": given["name"], "namespace": given["namespace"]}
	for _, field := range []string{"labels", "annotations"} {
		texts := object{}
		if own, ok := given[field].(object); ok {
			texts = own
		}
		maps.DeleteFunc(texts, func(key string, _ any) bool {
			return slices.ContainsFunc(slices.Concat(toolKeys, f.OwnKeys), func(s string) bool { return strings.Contains(key, s) })
		})
		metadata[field] = texts
	}
	fields["metadata"] = prune(metadata)
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}
}

// prune drops each field that has no value. An empty object stays, since "emptyDir: {}" means
// something, unless it is the status that tools add to a claim template.
func prune(value any) any {
	switch value := value.(type) {
	case object:
		for key, item := range value {
			if fields, ok := item.(object); item == nil || ok && len(fields) == 0 && key == "status" {
				delete(value, key)
			}
			prune(item)
		}
	case array:
		for _, item := range value {
			prune(item)
		}
	}
	return value
}

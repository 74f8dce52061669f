package kubeblocks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/yamlfile"
	"github.com/shakedown/shakedown/scenario"
)

// companionKinds are what a Cluster may refer to in its own namespace.
var companionKinds = []string{"Secret", "ConfigMap", "ServiceAccount", "ServiceDescriptor"}

// manifestReader builds the manifest of one file.
type manifestReader struct {
	*scenario.Manifest
	// at is the index of the Cluster among the documents.
	at int
	// owned are the companions that a controller made. They are applied only if the Cluster refers to them.
	owned []*unstructured.Unstructured
	// generated are the Secrets that the file lacked.
	generated []*unstructured.Unstructured
}

func (r *manifestReader) refuse(path, format string, args ...any) error {
	return yamlfile.RefuseField(r.at, path, format, args...)
}

func (r *manifestReader) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

const restoreAnnotation = "kubeblocks.io/restore-from-backup"

// NewManifest takes the one Cluster among the documents of a file.
func NewManifest(documents []*unstructured.Unstructured) (*scenario.Manifest, error) {
	r := &manifestReader{Manifest: &scenario.Manifest{}}
	var names []string
	for i, item := range documents {
		made := len(item.GetOwnerReferences()) > 0 || item.GetLabels()["app.kubernetes.io/managed-by"] == "kubeblocks"
		companion := slices.Contains(companionKinds, item.GetKind())
		switch kind, version := item.GetKind(), item.GetAPIVersion(); {
		case kind == "Cluster" && (version == appsV1.String() || version == appsV1alpha1.String()):
			if item.GetAnnotations()[restoreAnnotation] != "" {
				r.notef("the manifest's annotation %s is dropped, so the cluster starts empty", restoreAnnotation)
			}
			r.Cluster, r.at, names = tidy(item), i, append(names, item.GetName())
		case made && companion:
			r.owned = append(r.owned, tidy(item))
		case made:
			// The operator makes it anew.
		case companion && len(validation.IsDNS1123Subdomain(item.GetName())) > 0:
			return nil, yamlfile.RefuseField(i, "metadata.name", "of a %s must be a name of small letters, digits, dots and dashes", kind)
		case companion && kind != "ServiceDescriptor" && version != "v1":
			return nil, yamlfile.RefuseField(i, "apiVersion", "of a %s must be v1", kind)
		case companion:
			r.Companions = append(r.Companions, tidy(item))
		case yamlfile.IndexFold(companionKinds, kind) >= 0:
			return nil, yamlfile.RefuseField(i, "kind", "must be written %s", companionKinds[yamlfile.IndexFold(companionKinds, kind)])
		default:
			r.notef("the manifest's %s %s is not applied", cmp.Or(kind, "document with no kind"), item.GetName())
		}
	}
	switch {
	case len(names) == 0:
		return nil, noCluster(documents)
	case len(names) > 1:
		return nil, fmt.Errorf("it holds %d Clusters (%s); keep one", len(names), strings.Join(names, ", "))
	}
	if err := r.readCluster(); err != nil {
		return nil, err
	}
	if err := r.supplyReferences(); err != nil {
		return nil, err
	}
	if isLegacy(r.Manifest) {
		r.readLegacy()
	}
	return r.Manifest, nil
}

// noCluster points at the document that was meant to be the Cluster, if there is one.
func noCluster(documents []*unstructured.Unstructured) error {
	none := "it holds no document of kind Cluster in the group " + appsV1.Group
	for i, item := range documents {
		switch kind := item.GetKind(); {
		case kind == "Cluster":
			return yamlfile.RefuseField(i, "apiVersion", "must be %s or %s; as it is, %s", appsV1, appsV1alpha1, none)
		case strings.EqualFold(kind, "Cluster") || item.GroupVersionKind().Group == appsV1.Group:
			return yamlfile.RefuseField(i, "kind", "must be Cluster; as it is, %s", none)
		}
	}
	return errors.New(none)
}

// tidy keeps what a person would have written.
func tidy(item *unstructured.Unstructured) *unstructured.Unstructured {
	fields, _ := prune(item.Object).(object)
	given := child(fields, "metadata")
	metadata := object{"name": given["name"], "namespace": given["namespace"]}
	for _, field := range []string{"labels", "annotations"} {
		texts := child(given, field)
		maps.DeleteFunc(texts, func(key string, _ any) bool {
			return slices.ContainsFunc(serverKeys, func(s string) bool { return strings.Contains(key, s) })
		})
		metadata[field] = texts
	}
	fields["metadata"] = prune(metadata)
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}
}

// serverKeys are parts of the labels and annotations that tools and the operator set.
var serverKeys = []string{
	"kubectl.kubernetes.io/", "helm.sh/", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "clusterdefinition.kubeblocks.io/", "clusterversion.kubeblocks.io/",
	"kubeblocks.io/ops-request", "kubeblocks.io/crd-api-version", "kubeblocks.io/reconcile", restoreAnnotation, "kubeblocks.io/snapshot-for-start",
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

// askedComponent has the fields that we read from a Cluster's component, or a sharding's template, in any line.
type askedComponent struct {
	Name            string                      `json:"name"`
	ComponentDef    string                      `json:"componentDef"`
	ComponentDefRef string                      `json:"componentDefRef"`
	ServiceVersion  string                      `json:"serviceVersion"`
	Replicas        *int                        `json:"replicas"`
	Resources       corev1.ResourceRequirements `json:"resources"`
	Stop            bool                        `json:"stop"`
	Offline         []string                    `json:"offlineInstances"`
	TLS             bool                        `json:"tls"`
	Claims          []askedClaim                `json:"volumeClaimTemplates"`
}

type askedClaim struct {
	Name string                           `json:"name"`
	Spec corev1.PersistentVolumeClaimSpec `json:"spec"`
}

type askedSharding struct {
	Name     string         `json:"name"`
	Shards   int            `json:"shards"`
	Template askedComponent `json:"template"`
}

func (r *manifestReader) readCluster() error {
	asked, err := decode[struct {
		Spec struct {
			ClusterDef           string           `json:"clusterDef"`
			ClusterDefinitionRef string           `json:"clusterDefinitionRef"`
			Topology             string           `json:"topology"`
			ComponentSpecs       []askedComponent `json:"componentSpecs"`
			Shardings            []askedSharding  `json:"shardings"`
			ShardingSpecs        []askedSharding  `json:"shardingSpecs"`
		} `json:"spec"`
	}](r.Cluster)
	if err != nil {
		return err
	}
	spec := asked.Spec
	r.Definition, r.Topology = cmp.Or(spec.ClusterDef, spec.ClusterDefinitionRef), spec.Topology
	for field, shardings := range map[string][]askedSharding{"shardings": spec.Shardings, "shardingSpecs": spec.ShardingSpecs} {
		for i, sharding := range shardings {
			sharding.Template.Name = sharding.Name
			path := fmt.Sprintf("spec.%s[%d]", field, i)
			if err := r.add(sharding.Template, max(1, sharding.Shards), path, path+".template"); err != nil {
				return err
			}
		}
	}
	for i, component := range spec.ComponentSpecs {
		path := fmt.Sprintf("spec.componentSpecs[%d]", i)
		if err := r.add(component, 0, path, path); err != nil {
			return err
		}
	}
	if len(r.Components) == 0 {
		return r.refuse("spec", "lists no componentSpecs and no shardings")
	}
	return nil
}

// add checks a component or a sharding. Its name is at path, and its other fields at bodyPath.
func (r *manifestReader) add(asked askedComponent, shards int, path, bodyPath string) error {
	c := asked.component(shards)
	switch {
	case c.Name == "":
		return r.refuse(path, "has no name")
	case len(validation.IsDNS1123Label(c.Name)) > 0:
		return r.refuse(path+".name", "must be a name of small letters, digits and dashes, not %.60q", c.Name)
	case slices.ContainsFunc(r.Components, func(other scenario.Component) bool { return other.Name == c.Name }):
		return r.refuse(path+".name", "is taken: two components are named %s", c.Name)
	case c.Definition == "" && r.Definition == "":
		return r.refuse(bodyPath, "has no componentDef, and the Cluster no clusterDef")
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if request, limit := asked.Resources.Requests[name], asked.Resources.Limits[name]; !limit.IsZero() && request.Cmp(limit) > 0 {
			return r.refuse(bodyPath+".resources.requests."+string(name), "is %s, which is above its limit of %s", &request, &limit)
		}
	}
	r.Components = append(r.Components, c)
	return nil
}

func (a askedComponent) component(shards int) scenario.Component {
	c := scenario.Component{
		Name: a.Name, Definition: cmp.Or(a.ComponentDef, a.ComponentDefRef), ServiceVersion: a.ServiceVersion, Replicas: 1, Shards: shards,
		CPU: *a.Resources.Limits.Cpu(), Memory: *a.Resources.Limits.Memory(), TLS: a.TLS,
	}
	if a.Replicas != nil {
		c.Replicas = *a.Replicas
	}
	if len(a.Claims) > 0 {
		claim := slices.MinFunc(a.Claims, func(a, b askedClaim) int { return operator.CompareVolumes(a.Name, b.Name) })
		c.Volume, c.Storage = claim.Name, *claim.Spec.Resources.Requests.Storage()
		if class := claim.Spec.StorageClassName; class != nil {
			c.StorageClass = *class
		}
	}
	return c
}

// checkLine refuses a manifest that is too new for the operator. One that is too old is converted.
func checkLine(m *scenario.Manifest, line Line) error {
	if want := line.of(clusters).GroupVersion().String(); m.Cluster.GetAPIVersion() != want && !isLegacy(m) {
		return fmt.Errorf("the manifest has apiVersion %s, and KubeBlocks %s acts only on %s", m.Cluster.GetAPIVersion(), line, want)
	}
	return nil
}

// copyOf returns the metadata and the spec of a running copy with another name and namespace.
func (c Cluster) copyOf(m *scenario.Manifest) (metadata, spec object) {
	cluster := runtime.DeepCopyJSON(m.Cluster.Object)
	if isLegacy(m) && !c.Line.legacy() {
		convert(cluster, m.Definition != "")
	}
	var move func(any)
	move = func(value any) {
		switch value := value.(type) {
		case object:
			for key, item := range value {
				switch {
				case key == "namespace" && item == cmp.Or(m.Cluster.GetNamespace(), metav1.NamespaceDefault):
					value[key] = c.Namespace
				case key == instanceLabel && item == m.Cluster.GetName():
					value[key] = c.Name
				case item == "" && key != "value" && !strings.Contains(key, "/"):
					// An empty class or name would be taken at its word.
					delete(value, key)
				case key == "nodeSelector":
					// Nodes do have labels with empty values.
					continue
				}
				move(item)
			}
		case array:
			for _, item := range value {
				move(item)
			}
		}
	}
	move(cluster)
	for _, part := range c.parts(&unstructured.Unstructured{Object: cluster}) {
		delete(part, "stop")
	}
	return child(cluster, "metadata"), child(cluster, "spec")
}

package kubeblocks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/clusterfile"
	"github.com/shakedown/shakedown/internal/operator/watch"
	"github.com/shakedown/shakedown/scenario"
)

// manifestReader builds the manifest of one file.
type manifestReader struct {
	*clusterfile.File
	// generated are the Secrets that the file lacked.
	generated []*unstructured.Unstructured
}

const restoreAnnotation = "kubeblocks.io/restore-from-backup"

var fileFormat = clusterfile.Format{
	Versions: []schema.GroupVersion{appsV1, appsV1alpha1}, Manager: "kubeblocks", Companions: []string{"ServiceDescriptor"},
	OwnKeys: []string{
		"clusterdefinition.kubeblocks.io/", "clusterversion.kubeblocks.io/",
		"kubeblocks.io/ops-request", "kubeblocks.io/crd-api-version", "kubeblocks.io/reconcile", "kubeblocks.io/snapshot-for-start",
	},
}

// NewManifest takes the one Cluster among the documents of a file.
func NewManifest(documents []*unstructured.Unstructured) (*scenario.Manifest, error) {
	file, err := fileFormat.Read(documents)
	if err != nil {
		return nil, err
	}
	r := &manifestReader{File: file}
	if r.Drop("metadata", "annotations", restoreAnnotation) {
		r.Notef("the manifest's annotation %s is dropped, so the cluster starts empty", restoreAnnotation)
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
	asked, err := watch.Decode[struct {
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
		return r.Refuse("spec", "lists no componentSpecs and no shardings")
	}
	return nil
}

// add checks a component or a sharding. Its name is at path, and its other fields at bodyPath.
func (r *manifestReader) add(asked askedComponent, shards int, path, bodyPath string) error {
	c := asked.component(shards)
	switch {
	case c.Name == "":
		return r.Refuse(path, "has no name")
	case len(validation.IsDNS1123Label(c.Name)) > 0:
		return r.Refuse(path+".name", "must be a name of small letters, digits and dashes, not %.60q", c.Name)
	case slices.ContainsFunc(r.Components, func(other scenario.Component) bool { return other.Name == c.Name }):
		return r.Refuse(path+".name", "is taken: two components are named %s", c.Name)
	case c.Definition == "" && r.Definition == "":
		return r.Refuse(bodyPath, "has no componentDef, and the Cluster no clusterDef")
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if request, limit := asked.Resources.Requests[name], asked.Resources.Limits[name]; !limit.IsZero() && request.Cmp(limit) > 0 {
			return r.Refuse(bodyPath+".resources.requests."+string(name), "is %s, which is above its limit of %s", &request, &limit)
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

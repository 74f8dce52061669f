package cloudnativepg

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/clusterfile"
	"github.com/shakedown/shakedown/internal/operator/watch"
	"github.com/shakedown/shakedown/scenario"
)

var fileFormat = clusterfile.Format{
	Versions: []schema.GroupVersion{apiVersion}, Manager: "cloudnative-pg", OwnKeys: []string{hibernation, "cnpg.io/fencedInstances"},
}

// outside lists the fields of a spec that lead out of a run's namespace, or that name the original.
// A copy must never write to the original's archive, or follow its servers.
var outside = []string{
	"backup", "plugins", "externalClusters", "replica", "imageCatalogRef", "certificates", "superuserSecret",
	"bootstrap.recovery", "bootstrap.pg_basebackup", "bootstrap.initdb.import", "bootstrap.initdb.secret", "managed.services",
}

// ReadManifest takes the one Cluster among the documents of a file.
func ReadManifest(documents []*unstructured.Unstructured) (*scenario.Manifest, error) {
	file, err := fileFormat.Read(documents)
	if err != nil {
		return nil, err
	}
	for _, path := range outside {
		if file.Drop(strings.Split("spec."+path, ".")...) {
			file.Notef("the manifest's %s is dropped, so that the copy stands alone", path)
		}
	}
	c, err := watch.Decode[clusterObject](file.Cluster)
	if err != nil {
		return nil, err
	}
	spec, limits := c.Spec, c.Spec.Resources.Limits
	size := spec.Storage.Size
	if size.IsZero() {
		size = *spec.Storage.Template.Resources.Requests.Storage()
	}
	if size.IsZero() {
		return nil, file.Refuse("spec", "has no storage.size")
	}
	// Only these settings together keep every commit through a failover.
	file.Topology = "replication"
	if sync := spec.PostgreSQL.Synchronous; sync.Number > 0 && sync.DataDurability != "preferred" && sync.FailoverQuorum {
		file.Topology = strictTopology
	}
	file.Definition = part
	file.Components = []scenario.Component{{
		Name: part, Replicas: max(1, spec.Instances), CPU: *limits.Cpu(), Memory: *limits.Memory(),
		Volume: operator.DataVolume, Storage: size, StorageClass: cmp.Or(spec.Storage.StorageClass, ptr.Deref(spec.Storage.Template.StorageClassName, "")),
	}}
	return file.Manifest, nil
}

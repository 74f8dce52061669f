package kubeblocks

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shakedown/shakedown/scenario"
)

var appsV1alpha1 = Line09.of(clusters).GroupVersion()

// isLegacy reports whether a manifest was written for 0.8 or 0.9. Its Cluster stays as it was
// written, because the operator's line is not known when the file is read. Each copy is converted.
func isLegacy(m *scenario.Manifest) bool { return m.Cluster.GetAPIVersion() == appsV1alpha1.String() }

// versionInName finds the number in a ClusterVersion's name, such as redis-7.0.6 or etcd-v3.5.6.
var versionInName = regexp.MustCompile(`-v?(\d+(?:\.\d+)+)`)

// readLegacy chooses definitions and versions that every line has, and notes what convert will do.
func (r *manifestReader) readLegacy() {
	reference, _, _ := unstructured.NestedString(r.Cluster.Object, "spec", "clusterVersionRef")
	if found := versionInName.FindStringSubmatch(reference); found != nil {
		for i, c := range r.Components {
			if c.ServiceVersion == "" {
				r.Components[i].ServiceVersion = found[1]
			}
		}
		r.Notef("the manifest's clusterVersionRef %s is read as the service version %s", reference, found[1])
	}
	if r.Definition != "" {
		r.chooseLegacyTopology()
	}
	done := convert(runtime.DeepCopyJSON(r.Cluster.Object), r.Definition != "")
	note := "the manifest is v1alpha1, so on KubeBlocks 1.0 and later it is converted to v1"
	if len(done.changed) > 0 {
		note += "; changed: " + strings.Join(slices.Sorted(maps.Keys(done.changed)), ", ")
	}
	if len(done.dropped) > 0 {
		note += "; dropped: " + strings.Join(slices.Sorted(maps.Keys(done.dropped)), ", ")
	}
	r.Notes = append(r.Notes, note)
}

// chooseLegacyTopology keeps a Cluster from getting a default topology of 1.0 that lacks its components.
func (r *manifestReader) chooseLegacyTopology() {
	topology := r.Topology
	has := func(name string) bool {
		return slices.ContainsFunc(r.Components, func(c scenario.Component) bool { return c.Name == name })
	}
	foreign := func(c scenario.Component) bool { return !strings.HasPrefix(c.Definition, r.Definition) }
	switch first := &r.Components[0]; {
	case r.Definition == "postgresql" && topology == "standalone":
		// 1.0 has only this one, and it has the same component.
		topology = "replication"
	case topology != "":
	case !slices.ContainsFunc(r.Components, foreign):
		// Each component names a definition of the addon, so no topology is needed.
		r.Definition = ""
	case r.Definition == "redis" && has("redis-twemproxy"):
		topology = "replication-twemproxy"
	case r.Definition == "redis" && has("redis-sentinel"):
		topology = "replication"
	case len(r.Components) == 1 && first.Definition == first.Name:
		// The entry "mysql" of apecloud-mysql, for example, later became a definition with the addon's name.
		first.Definition = "^(" + regexp.QuoteMeta(r.Definition) + "|" + first.Name + ")-"
	}
	if topology != r.Topology {
		r.Topology = topology
		r.Notef("the manifest runs with the topology %s", topology)
	}
}

// conversion holds the names of the fields that convert changed or dropped.
type conversion struct{ changed, dropped map[string]bool }

// convert rewrites a v1alpha1 Cluster for v1. The definitions, the topology and the service
// versions are written later, as for any manifest.
func convert(cluster object, hasDefinition bool) conversion {
	c := conversion{map[string]bool{}, map[string]bool{}}
	metadata, spec := child(cluster, "metadata"), child(cluster, "spec")
	if hasDefinition {
		c.rename(spec, "clusterDefinitionRef", "clusterDef")
	}
	c.rename(spec, "shardingSpecs", "shardings")
	for _, service := range entries(spec, "services") {
		c.rename(service, "shardingSelector", "componentSelector")
	}
	for _, component := range entries(spec, "componentSpecs") {
		c.component(component)
		if policy, affinity := c.scheduling(spec, component); affinity != nil {
			keepApart(policy, affinity, object{instanceLabel: metadata["name"], componentLabel: component["name"]})
		}
	}
	var apart []string
	for _, sharding := range entries(spec, "shardings") {
		name, _ := sharding["name"].(string)
		template := child(sharding, "template")
		c.component(template)
		// A shard's own label is not known yet, so only the operator can require its pods to be apart.
		switch policy, affinity := c.scheduling(spec, template); {
		case affinity["podAntiAffinity"] == "Required":
			apart = append(apart, name)
		case affinity != nil:
			keepApart(policy, affinity, object{instanceLabel: metadata["name"], shardingLabel: name})
		}
	}
	annotations := child(metadata, "annotations")
	if len(apart) > 0 {
		annotations["apps.kubeblocks.io/shard-pod-anti-affinity"] = strings.Join(apart, ",")
	}
	delete(spec, "affinity")
	delete(spec, "tolerations")
	c.drop(annotations, "kubeblocks.io/extra-env", "kubeblocks.io/enabled-pod-ordinal-svc", "kubeblocks.io/enabled-node-port-svc")
	c.drop(spec, "clusterDefinitionRef", "clusterVersionRef", "tenancy", "availabilityPolicy", "replicas", "resources", "storage", "network", "monitor")
	return c
}

func (c conversion) drop(parent object, fields ...string) {
	for _, field := range fields {
		if _, given := parent[field]; given {
			c.dropped[field] = true
			delete(parent, field)
		}
	}
}

// rename moves a value, unless the new field has one of its own.
func (c conversion) rename(parent object, from, to string) {
	if parent[from] != nil && parent[to] == nil {
		parent[to], c.changed[from+" to "+to] = parent[from], true
		delete(parent, from)
	}
	c.drop(parent, from)
}

func (c conversion) component(body object) {
	if monitor, given := body["monitor"].(bool); given {
		body["monitor"] = !monitor
	}
	c.rename(body, "monitor", "disableExporter")
	c.rename(body, "componentDefRef", "componentDef")
	c.drop(body, "switchPolicy", "enabledLogs", "classDefRef", "userResourceRefs", "updateStrategy", "instanceUpdateStrategy", "noCreatePDB", "nodes", "rsmTransformPolicy")
	if body["podUpdatePolicy"] == "Recreate" {
		c.drop(body, "podUpdatePolicy")
	}
	for _, instance := range entries(body, "instances") {
		c.drop(instance, "image", "volumes", "volumeMounts")
	}
}

// scheduling moves a component's tolerations and node labels, or else the Cluster's, into a
// schedulingPolicy. It returns that, and the affinity that applies. A policy that was given wins.
func (c conversion) scheduling(spec, body object) (policy, affinity object) {
	hasPolicy := spec["schedulingPolicy"] != nil || body["schedulingPolicy"] != nil
	take := func(field string) any {
		value := body[field]
		if delete(body, field); value == nil {
			value = runtime.DeepCopyJSONValue(spec[field])
		}
		switch {
		case value == nil:
		case hasPolicy:
			c.dropped[field] = true
			return nil
		default:
			c.changed[field+" to schedulingPolicy"], policy = true, child(body, "schedulingPolicy")
		}
		return value
	}
	if tolerations := take("tolerations"); tolerations != nil {
		policy["tolerations"] = tolerations
	}
	affinity, _ = take("affinity").(object)
	if labels := affinity["nodeLabels"]; labels != nil {
		policy["nodeSelector"] = labels
	}
	if affinity["tenancy"] == "DedicatedNode" {
		c.dropped["tenancy"] = true
	}
	return policy, affinity
}

// keepApart adds an anti-affinity between the pods that have some labels.
func keepApart(policy, affinity, labels object) {
	keys, _ := affinity["topologyKeys"].(array)
	if len(keys) == 0 {
		// With no key, the old API spread nothing.
		return
	}
	field := "preferredDuringSchedulingIgnoredDuringExecution"
	var terms array
	for _, key := range keys {
		term := object{"topologyKey": key, "labelSelector": object{"matchLabels": maps.Clone(labels)}}
		if affinity["podAntiAffinity"] == "Required" {
			field = "requiredDuringSchedulingIgnoredDuringExecution"
		} else {
			term = object{"weight": int64(100), "podAffinityTerm": term}
		}
		terms = append(terms, term)
	}
	policy["affinity"] = object{"podAntiAffinity": object{field: terms}}
}

package kubeblocks

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/operator"
)

// Create submits the Cluster.
func (c Cluster) Create(ctx context.Context, spec Spec) error {
	_, err := c.create(ctx, clusters, c.manifest(spec))
	return err
}

func (l Line) shardingsField() string {
	if l.legacy() {
		return "shardingSpecs"
	}
	return "shardings"
}

func (c Cluster) manifest(spec Spec) object {
	metadata, body := object{}, object{}
	if spec.Base != nil {
		metadata, body = c.copyOf(spec.Base)
	}
	metadata["name"], body["terminationPolicy"] = c.Name, spec.Policy
	switch first := spec.Components[0].Definition; {
	case c.Line == Line08:
		body["clusterDefinitionRef"], body["clusterVersionRef"] = first.Parent, first.ComponentVersion
	case spec.Definition == "":
	case c.Line == Line09 && spec.Components[0].Shards > 0:
		// Its topologies have no shardings.
	case c.Line == Line09:
		body["clusterDefinitionRef"], body["topology"] = spec.Definition, spec.Topology
	default:
		body["clusterDef"], body["topology"] = spec.Definition, spec.Topology
	}
	for _, component := range spec.Components {
		var asked Component
		if spec.Base != nil {
			asked = operator.AskedBy(spec.Base, component.Name)
		}
		if component.Shards == 0 {
			fill(component, c.Line, entry(body, "componentSpecs", component.Name), asked)
			continue
		}
		sharding := entry(body, c.Line.shardingsField(), component.Name)
		sharding["shards"] = int64(component.Shards)
		template := child(sharding, "template")
		if template["name"] == nil {
			template["name"] = component.Name
		}
		fill(component, c.Line, template, asked)
	}
	if s := spec.RoleService; s != nil {
		if service := entry(body, "services", s.Name); len(service) == 1 {
			service["serviceName"], service["componentSelector"], service["spec"] = s.Name, s.Component, object{"ports": portsOf(s)}
			if s.Role != "" {
				service["roleSelector"] = s.Role
			}
		}
	}
	return object{"apiVersion": c.Line.of(clusters).GroupVersion().String(), "kind": "Cluster", "metadata": metadata, "spec": body}
}

func portsOf(s *operator.RoleService) array {
	first := object{"port": int64(s.Port), "targetPort": int64(cmp.Or(s.TargetPort, s.Port))}
	if s.OtherPort == 0 {
		return array{first}
	}
	// Kubernetes wants names once there are two.
	first["name"] = "main"
	return array{first, object{"name": "other", "port": int64(s.OtherPort), "targetPort": int64(s.OtherPort)}}
}

// fill writes a component into its entry, which holds what a user asked for, if one did.
func fill(c Component, line Line, body object, asked Component) {
	body["replicas"] = int64(c.Replicas)
	if line == Line08 {
		body["componentDefRef"] = c.Definition.Entry
	} else {
		body["componentDef"], body["serviceVersion"] = c.Definition.Name, c.Definition.ServiceVersion
	}
	if !c.Limits.Equal(asked.Limits) {
		body["resources"] = c.Limits.Resources()
	}
	if c.TLS && !asked.TLS {
		body["tls"], body["issuer"] = true, object{"name": "KubeBlocks"}
	}
	raiseClaims(c, body)
	if c.Storage.IsZero() {
		return
	}
	volumes := []string{c.Volume}
	if c.OtherVolume != "" {
		volumes = append(volumes, c.OtherVolume)
	}
	for _, volume := range volumes {
		claim := child(entry(body, "volumeClaimTemplates", volume), "spec")
		if claim["accessModes"] == nil {
			claim["accessModes"] = array{"ReadWriteOnce"}
		}
		child(child(claim, "resources"), "requests")["storage"] = c.Storage.String()
	}
	for _, template := range entries(body, "volumeClaimTemplates") {
		switch c.StorageClass {
		case asked.StorageClass:
		case "":
			// An empty name would ask for no class, not for the default one.
			delete(child(template, "spec"), "storageClassName")
		default:
			child(template, "spec")["storageClassName"] = c.StorageClass
		}
	}
}

// raiseClaims gives the least size to the volumes that a manifest declares, those of its instance
// templates included.
func raiseClaims(c Component, body object) {
	for _, holder := range append(entries(body, "instances"), body) {
		for _, template := range entries(holder, "volumeClaimTemplates") {
			asked, _, _ := unstructured.NestedFieldNoCopy(template, "spec", "resources", "requests", "storage")
			if size, err := resource.ParseQuantity(fmt.Sprint(asked)); err == nil && size.Cmp(c.MinStorage) < 0 {
				child(child(child(template, "spec"), "resources"), "requests")["storage"] = c.MinStorage.String()
			}
		}
	}
}

// child returns the object in a field, which it adds if it is missing.
func child(parent object, field string) object {
	found, ok := parent[field].(object)
	if !ok {
		found = object{}
		parent[field] = found
	}
	return found
}

// entries returns the objects in a field that holds a list.
func entries(parent object, field string) []object {
	list, _ := parent[field].(array)
	var objects []object
	for _, item := range list {
		if found, ok := item.(object); ok {
			objects = append(objects, found)
		}
	}
	return objects
}

// entry returns the object with a name in such a list, which it adds if it is missing.
func entry(parent object, field, name string) object {
	for _, found := range entries(parent, field) {
		if found["name"] == name {
			return found
		}
	}
	list, _ := parent[field].(array)
	added := object{"name": name}
	parent[field] = append(list, added)
	return added
}

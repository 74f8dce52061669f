package kubeblocks

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// phaseGraceSeconds lets a request wait for a phase that accepts it, and not fail at once. A
// step starts on a settled cluster, but the operator may pass through Updating on its own.
const phaseGraceSeconds = 30

// Request is an operation on a cluster.
type Request struct {
	kind, field string
	entries     array
}

// Kind returns the request's type, such as "Restart".
func (r Request) Kind() string { return r.kind }

// Submit creates the OpsRequest and returns its name.
func (c Cluster) Submit(ctx context.Context, request Request) (string, error) {
	created, err := c.create(ctx, opsRequests, c.requestManifest(request))
	if err != nil {
		return "", err
	}
	return created.GetName(), nil
}

func (c Cluster) requestManifest(request Request) object {
	spec := object{"clusterName": c.Name, "type": request.kind, "preConditionDeadlineSeconds": int64(phaseGraceSeconds)}
	if request.field != "" {
		spec[request.field] = request.entries
	}
	return object{
		"apiVersion": opsRequests.GroupVersion().String(), "kind": "OpsRequest", "spec": spec,
		"metadata": object{"generateName": c.Name + "-" + strings.ToLower(request.kind) + "-", "labels": object{instanceLabel: c.Name}},
	}
}

// Stop stops the whole cluster.
func Stop() Request { return Request{kind: "Stop"} }

// Start starts the whole cluster.
func Start() Request { return Request{kind: "Start"} }

// Restart replaces every pod of the given components.
func Restart(components ...string) Request {
	request := Request{kind: "Restart", field: "restart"}
	for _, component := range components {
		request.entries = append(request.entries, object{"componentName": component})
	}
	return request
}

// Switchover moves the primary role from one pod to another of the same component or shard.
func Switchover(from, to Pod) Request {
	entry := object{"instanceName": from.Name, "candidateName": to.Name}
	if from.Group == from.Part {
		entry["componentName"] = from.Part
	} else {
		entry["componentObjectName"] = from.Labels[instanceLabel] + "-" + from.Group
	}
	return Request{"Switchover", "switchover", array{entry}}
}

// Scale adds replicas to a component or, if by is negative, removes some.
func Scale(component string, by int) Request {
	direction := "scaleOut"
	if by < 0 {
		direction, by = "scaleIn", -by
	}
	return Request{"HorizontalScaling", "horizontalScaling", array{object{"componentName": component, direction: object{"replicaChanges": int64(by)}}}}
}

// Reshard sets the number of shards of a sharding.
func Reshard(sharding string, shards int) Request {
	return Request{"HorizontalScaling", "horizontalScaling", array{object{"componentName": sharding, "shards": int64(shards)}}}
}

// Resize gives a component new limits.
func Resize(component string, limits Limits) Request {
	entry := limits.resources()
	entry["componentName"] = component
	return Request{"VerticalScaling", "verticalScaling", array{entry}}
}

// Expand grows a component's data volumes.
func Expand(component string, size resource.Quantity) Request {
	return Request{"VolumeExpansion", "volumeExpansion", array{object{
		"componentName": component, "volumeClaimTemplates": array{object{"name": dataVolume, "storage": size.String()}},
	}}}
}

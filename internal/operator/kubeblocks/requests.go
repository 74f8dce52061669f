package kubeblocks

import (
	"fmt"
	"maps"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/shakedown/shakedown/internal/operator"
)

const (
	// phaseGrace lets a request wait for a phase that accepts it, and not fail at once. A
	// step starts on a settled cluster, but the operator may pass through Updating on its own.
	phaseGrace = 30 * time.Second
	// queuedGrace replaces it for a cluster that an earlier step has left busy.
	queuedGrace = 15 * time.Minute
	// exposed is the name of the Service that Expose adds, within its component.
	exposed    = "exposed"
	horizontal = "HorizontalScaling"
)

// requestManifest returns the OpsRequest that asks for an operation.
func (c Cluster) requestManifest(op operator.Operation, grace time.Duration) (kind string, manifest object, err error) {
	kind, fields, err := c.Line.request(op)
	spec := object{"type": kind, "clusterName": c.Name, "preConditionDeadlineSeconds": int64(grace.Seconds())}
	if c.Line == Line08 {
		spec = object{"type": kind, "clusterRef": c.Name, "ttlSecondsBeforeAbort": int64(grace.Seconds())}
	}
	maps.Copy(spec, fields)
	return kind, object{
		"apiVersion": c.Line.of(opsRequests).GroupVersion().String(), "kind": "OpsRequest", "spec": spec,
		"metadata": object{"generateName": c.Name + "-" + strings.ToLower(kind) + "-", "labels": object{instanceLabel: c.Name}},
	}, err
}

// request returns the type of an operation's OpsRequest, and the fields that are particular to it.
func (l Line) request(op operator.Operation) (kind string, fields object, err error) {
	switch op := op.(type) {
	case operator.Request:
		err := utiljson.Unmarshal(op.Spec, &fields)
		// A pasted request names the cluster of its report.
		delete(fields, "clusterName")
		delete(fields, "clusterRef")
		return fmt.Sprint(fields["type"]), fields, err
	case operator.Stop:
		if op.Force {
			return "Stop", object{"force": true}, l.lackedIn08("forced requests")
		}
		return "Stop", nil, nil
	case operator.Start:
		return "Start", nil, nil
	case operator.Restart:
		var entries array
		for _, component := range op.Components {
			entries = append(entries, object{"componentName": component})
		}
		return "Restart", object{"restart": entries}, nil
	case operator.Switchover:
		entry, err := l.switchover(op)
		return "Switchover", object{"switchover": array{entry}}, err
	case operator.Scale:
		return horizontal, l.scale(op), nil
	case operator.Offline:
		return horizontal, scaling(op.Component, "scaleIn", object{"onlineInstancesToOffline": array{op.Pod}}), l.lackedIn08("offline instances")
	case operator.Online:
		return horizontal, scaling(op.Component, "scaleOut", object{"offlineInstancesToOnline": array{op.Pod}}), l.lackedIn08("offline instances")
	case operator.Reshard:
		return horizontal, scaling(op.Component, "shards", int64(op.Shards)), l.lackedIn08("scaling of shards")
	case operator.Resize:
		entry := op.Limits.Resources()
		entry["componentName"] = op.Component
		return "VerticalScaling", object{"verticalScaling": array{entry}}, nil
	case operator.Expand:
		return "VolumeExpansion", object{"volumeExpansion": array{object{
			"componentName": op.Component, "volumeClaimTemplates": array{object{"name": op.Volume, "storage": op.Size.String()}},
		}}}, nil
	case operator.Upgrade:
		return "Upgrade", object{"upgrade": l.upgrade(op)}, nil
	case operator.Reconfigure:
		return "Reconfiguring", object{"reconfigures": array{l.reconfigure(op)}}, nil
	case operator.Expose:
		return "Expose", object{"expose": array{expose(op)}}, nil
	case operator.Rebuild:
		return "RebuildInstance", object{"force": true, "rebuildFrom": array{object{
			"componentName": op.Pod.Part, "inPlace": !op.Replace, "instances": array{object{"name": op.Pod.Name}},
		}}}, l.lackedIn08("rebuild of a healthy pod")
	case operator.Backup:
		return "Backup", l.renamedIn08("backup", object{
			"backupName": op.Name, "backupPolicyName": op.Way.Policy, "backupMethod": op.Way.Method, "deletionPolicy": "Delete",
		}), nil
	case operator.Restore:
		return "Restore", l.renamedIn08("restore", object{"backupName": op.Backup, "volumeRestorePolicy": "Parallel"}), nil
	}
	kind = fmt.Sprintf("%T", op)
	return kind, nil, l.lacks(kind)
}

func (l Line) lackedIn08(what string) error {
	if l == Line08 {
		return l.lacks(what)
	}
	return nil
}

func (l Line) renamedIn08(field string, value object) object {
	if l == Line08 {
		field += "Spec"
	}
	return object{field: value}
}

func (l Line) switchover(op operator.Switchover) (object, error) {
	entry := object{"instanceName": op.From.Name, "candidateName": op.To}
	switch {
	case l.legacy() && op.To == "":
		return nil, l.lacks("way to name the source of a switchover")
	case l.legacy():
		entry = object{"instanceName": op.To}
	case op.To == "":
		delete(entry, "candidateName")
	}
	if op.From.Group == op.From.Part {
		entry["componentName"] = op.From.Part
		return entry, nil
	}
	entry["componentObjectName"] = op.From.Labels[instanceLabel] + "-" + op.From.Group
	return entry, l.lackedIn08("switchover in a shard")
}

func scaling(component, field string, value any) object {
	return object{"horizontalScaling": array{object{"componentName": component, field: value}}}
}

func (l Line) scale(op operator.Scale) object {
	switch {
	case l == Line08:
		return scaling(op.Component, "replicas", int64(op.To))
	case op.To < op.From:
		return scaling(op.Component, "scaleIn", object{"replicaChanges": int64(op.From - op.To)})
	}
	return scaling(op.Component, "scaleOut", object{"replicaChanges": int64(op.To - op.From)})
}

func (l Line) upgrade(op operator.Upgrade) object {
	if l == Line08 {
		return object{"clusterVersionRef": op.Components[0].Definition.ComponentVersion}
	}
	var entries array
	for _, c := range op.Components {
		entries = append(entries, object{"componentName": c.Name, "componentDefinitionName": c.Definition.Name, "serviceVersion": c.Definition.ServiceVersion})
	}
	return object{"components": entries}
}

func (l Line) reconfigure(op operator.Reconfigure) object {
	parameters := array{object{"key": op.Setting.Name, "value": op.Setting.Value}}
	if !l.legacy() {
		return object{"componentName": op.Component, "parameters": parameters}
	}
	return object{"componentName": op.Component, "configurations": array{object{
		"name": op.Setting.Template, "keys": array{object{"key": op.Setting.File, "parameters": parameters}},
	}}}
}

func expose(op operator.Expose) object {
	service := object{
		"name": exposed, "serviceType": "NodePort",
		"ports": array{object{"name": "client", "port": int64(op.Port), "targetPort": int64(op.Port)}},
	}
	if op.Role != "" {
		service["roleSelector"] = op.Role
	}
	state := map[bool]string{true: "Enable", false: "Disable"}[op.Enable]
	return object{"componentName": op.Component, "switch": state, "services": array{service}}
}

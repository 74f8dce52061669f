package kubeblocks

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const settled = `
apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata: {name: db1, uid: cluster, resourceVersion: "10"}
---
kind: Component
metadata: {name: db1-kv, uid: component, generation: 1, ownerReferences: [{uid: cluster}]}
status: {phase: Running, observedGeneration: 1}
---
kind: InstanceSet
metadata: {name: db1-kv, uid: set, generation: 2, ownerReferences: [{uid: component}]}
status: {observedGeneration: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: db1-kv-0, uid: pod-1, resourceVersion: "20", labels: {kubeblocks.io/role: leader}, ownerReferences: [{uid: set}]}
spec:
  nodeName: node-1
  volumes: [{name: kube-api-access-aaaaa}]
  containers: [{name: kv, args: [--password=` + password + `]}, {name: agent, image: "tools:1.0.1"}]
status: {podIP: 10.0.0.1}
---
kind: Secret
metadata: {name: login}
data: {token: b2xk}
`

// snapshotOf takes the settled cluster, with each old text replaced by the new one after it.
func snapshotOf(t *testing.T, edits ...string) watch.Snapshot {
	return newSnapshot(objectsOf(t, strings.NewReplacer(edits...).Replace(settled)), strings.NewReplacer(password, "REDACTED").Replace, Line10)
}

func objectsOf(t *testing.T, text string) []unstructured.Unstructured {
	var all []unstructured.Unstructured
	for _, item := range parseAll(t, text) {
		all = append(all, *item)
	}
	return all
}

func TestChangesHoldNeitherNoiseNorSecrets(t *testing.T) {
	pod, secret := history.Ref{Kind: "Pod", Name: "db1-kv-0"}, history.Ref{Kind: "Secret", Name: "login"}
	for name, c := range map[string]struct {
		edits []string
		want  []history.Change
	}{
		"noise": {[]string{`"10"`, `"11"`, "generation: 2", "generation: 3", "leader", "follower", "10.0.0.1", "10.0.0.2"}, nil},
		"a new pod": {[]string{"pod-1", "pod-2", "node-1", "node-2", "aaaaa", "bbbbb", "1.0.1", "1.0.2"}, []history.Change{{
			Ref: pod, Fate: history.Replaced, Fields: []history.Field{{Path: "spec.containers[agent].image", Before: "tools:1.0.1", After: "tools:1.0.2"}},
		}}},
		"secrets": {[]string{"--password", "--pass", "b2xk", "bmV3"}, []history.Change{
			{Ref: pod, Fate: history.Changed, Fields: []history.Field{{Path: "spec.containers[kv].args[0]", Before: "--password=REDACTED", After: "--pass=REDACTED"}}},
			{Ref: secret, Fate: history.Changed, Fields: []history.Field{{Path: "data.token", Before: "REDACTED", After: "REDACTED"}}},
		}},
		"another name": {[]string{"login", "root"}, []history.Change{
			{Ref: secret, Fate: history.Removed}, {Ref: history.Ref{Kind: "Secret", Name: "root"}, Fate: history.Added},
		}},
	} {
		if diff := cmp.Diff(c.want, snapshotOf(t, c.edits...).Changes(snapshotOf(t))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestRestless(t *testing.T) {
	for edit, want := range map[[2]string]string{
		{`"20"`, `"21"`}:   "",
		{`"10"`, `"11"`}:   "Cluster db1",
		{"1.0.1", "1.0.2"}: "Pod db1-kv-0",
	} {
		if got := snapshotOf(t, edit[:]...).Rewritten(snapshotOf(t)); got != want {
			t.Errorf("after %q: got %q, want %q", edit, got, want)
		}
	}
}

func TestUnmanaged(t *testing.T) {
	for _, c := range []struct {
		line           Line
		old, new, want string
	}{
		{Line10, "", "", ""},
		{Line10, "[{uid: set}]", "[]", "Pod db1-kv-0 has no owner among the cluster's objects"},
		{Line08, "[{uid: set}]", "[{uid: stateful}]", ""},
		{Line10, "[{uid: component}]", "[{uid: earlier}]", "InstanceSet db1-kv has no owner among the cluster's objects"},
		{Line10, "generation: 2", "generation: 3", "the operator has not reconciled InstanceSet db1-kv"},
		{Line10, "Running", "Updating", "the operator has not reconciled Component db1-kv"},
	} {
		if got := unmanaged(snapshotOf(t, c.old, c.new).Objects, c.line); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.line, c.new, got, c.want)
		}
	}
}

func TestWhatADeletionKeepsAndDooms(t *testing.T) {
	all := objectsOf(t, `
kind: Cluster
metadata: {name: db1, uid: cluster}
spec:
  componentSpecs:
    - {name: kept, persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}}
    - {name: scaled, persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}}
  shardings: [{name: shard, template: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}}}]
---
{kind: PersistentVolumeClaim, metadata: {name: kept, labels: {apps.kubeblocks.io/component-name: kept}, ownerReferences: [{kind: InstanceSet, uid: gone}, {kind: Cluster, uid: cluster}]}}
---
{kind: PersistentVolumeClaim, metadata: {name: shard, labels: {apps.kubeblocks.io/component-name: shard-abc, apps.kubeblocks.io/sharding-name: shard}}}
---
{kind: PersistentVolumeClaim, metadata: {name: scaled, labels: {apps.kubeblocks.io/component-name: scaled}, ownerReferences: [{kind: InstanceSet, uid: gone}]}}
---
{kind: ConfigMap, metadata: {name: config, ownerReferences: [{kind: ComponentParameter, uid: unlisted}]}}
---
{kind: Pod, metadata: {name: pod, labels: {apps.kubeblocks.io/component-name: kept}, deletionTimestamp: "2026-01-01T00:00:00Z"}}
`)
	if got, want := (Cluster{}).Retained(all), []history.Ref{{Kind: operator.KindClaim, Name: "kept"}, {Kind: operator.KindClaim, Name: "shard"}}; !slices.Equal(got, want) {
		t.Errorf("retained are %v, want %v", got, want)
	}
	for _, item := range all {
		if want := item.GetName() == "scaled" || item.GetName() == "pod"; Doomed(item, all) != want {
			t.Errorf("%s: doomed is %t, want %t", item.GetName(), !want, want)
		}
	}
}

package cloudnativepg

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

// parse reads the objects in a text, with each old text replaced by the new one after it.
func parse(t *testing.T, text string, edits ...string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := kube.Decode(strings.NewReader(strings.NewReplacer(edits...).Replace(text)))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func pod(name, role string) operator.Pod {
	return operator.Pod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}, Role: role}
}

func TestAHealthyPhaseIsNotEnough(t *testing.T) {
	const healthy = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db1, annotations: {}}
spec: {instances: 2}
status: {phase: Cluster in healthy state, readyInstances: 2, currentPrimary: db1-1, targetPrimary: db1-1, conditions: []}
`
	asleep := []string{"annotations: {}", `annotations: {cnpg.io/hibernation: "on"}`}
	answer := func(reason string) []string {
		return []string{"[]", `[{type: cnpg.io/hibernation, status: "True", reason: ` + reason + `}]`}
	}
	for name, c := range map[string]struct {
		edits []string
		want  history.State
	}{
		"healthy":                   {nil, history.Running},
		"another phase":             {[]string{healthyPhase, "Upgrading cluster"}, ""},
		"a scale-out not yet seen":  {[]string{"{instances: 2", "{instances: 3"}, ""},
		"a switchover not yet seen": {[]string{"targetPrimary: db1-1", "targetPrimary: db1-2"}, ""},
		"a claim that still grows":  {[]string{"conditions:", "resizingPVC: [db1-1], conditions:"}, ""},
		"a nudge that no pod has":   {[]string{"{instances: 2", "{inheritedMetadata: {annotations: {shakedown/nudge: x}}, instances: 2"}, ""},
		"a stop not yet seen":       {asleep, ""},
		"stopping":                  {slices.Concat(asleep, answer("DeletingPods")), ""},
		"stopped":                   {slices.Concat(asleep, answer("Hibernated")), history.Stopped},
		"a start not yet seen":      {answer("Hibernated"), ""},
	} {
		if got := clusterState(parse(t, healthy, c.edits...)[0], []operator.Pod{pod("db1-1", primaryRole)}); got.Reached != c.want {
			t.Errorf("%s: reached %q, want %q", name, got.Reached, c.want)
		}
	}
}

func TestAScaleInSparesThePrimary(t *testing.T) {
	pods := []operator.Pod{pod("db1-1", "replica"), pod("db1-2", "replica"), pod("db1-4", primaryRole)}
	for to, want := range map[int][]string{4: nil, 2: {"db1-2"}, 1: {"db1-1", "db1-2"}} {
		if got := operator.Names(cluster{}.Leaving(operator.Scale{To: to}, pods)); !slices.Equal(got, want) {
			t.Errorf("to %d: %v leave, want %v", to, got, want)
		}
	}
}

func TestOnlyArchivingMayBeFalse(t *testing.T) {
	const cluster = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db1}
status: {conditions: [{type: ContinuousArchiving, status: "False"}, {type: ConsistentSystemID, status: "False"}]}
`
	if unmet := clusterState(parse(t, cluster)[0], nil).Unmet; len(unmet) != 1 || !strings.HasPrefix(unmet[0], "ConsistentSystemID") {
		t.Errorf("got %q", unmet)
	}
}

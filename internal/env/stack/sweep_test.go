package stack

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/test/fakeapi"
)

func TestSweepTakesOnlyOldNamespacesOfRuns(t *testing.T) {
	isolate(t)
	limit := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	old := metav1.NewTime(limit.Add(-time.Second))
	namespace := func(name, manager string, created metav1.Time) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: created, Labels: map[string]string{ownerLabel: manager}}}
	}
	ending := namespace("shakedown-ending", owner, old)
	ending.DeletionTimestamp = &old
	client := fake.NewSimpleClientset(
		namespace("shakedown-denied", owner, old), ending, namespace("shakedown-old222", owner, old),
		namespace("shakedown-new222", owner, metav1.NewTime(limit)), namespace("shakedown-theirs", "Helm", old),
		namespace("production", owner, old), namespace("shakedown-reports", owner, old), namespace(provisioner.Namespace, owner, old),
	)
	var deleted []string
	client.PrependReactor("delete", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		name := action.(clienttesting.DeleteAction).GetName()
		deleted = append(deleted, name)
		return name == "shakedown-denied", nil, errors.New("a webhook said no")
	})
	swept, err := Sweep(t.Context(), client, limit, true)
	if must(t, err); len(swept) != 3 || len(deleted) > 0 {
		t.Fatalf("a dry run found %v and deleted %q", swept, deleted)
	}
	swept, err = Sweep(t.Context(), client, limit, false)
	refused(t, err, "shakedown-denied: a webhook said no")
	if !slices.Equal(deleted, []string{"shakedown-denied", "shakedown-old222"}) ||
		!slices.Equal(swept, []Swept{{"shakedown-ending", old.Time, true}, {"shakedown-old222", old.Time, false}}) {
		t.Errorf("it deleted %q and reported %v", deleted, swept)
	}
	for _, action := range client.Actions() {
		if !slices.Contains(SweepPermissions()[0].Verbs, action.GetVerb()) {
			t.Errorf("the permission to %s is not listed", action.GetVerb())
		}
	}
}

func TestNamespacesThatRunsLeave(t *testing.T) {
	isolate(t)
	api := fakeapi.Start(t, "1.0.2")
	stack, err := open(t, api, Options{Image: "image"})
	must(t, err)
	var made [3]*Namespace
	for i := range made {
		made[i], err = stack.NewNamespace(t.Context(), nil)
		must(t, err)
	}
	live, kept, killed := made[0], made[1], made[2]
	must(t, kept.Release(t.Context(), true), killed.claim.Close(), stack.ClearLeftovers(t.Context(), quiet))
	if left := api.Namespaces(); len(left) != 2 || slices.Contains(left, killed.Name) {
		t.Errorf("%q are left, and the killed run's was %s", left, killed.Name)
	}
	swept, err := Sweep(t.Context(), stack.Client, time.Now().Add(time.Hour), false)
	if must(t, err); len(swept) != 1 || swept[0].Name != kept.Name || !slices.Equal(api.Namespaces(), []string{live.Name}) {
		t.Errorf("swept %v, and %q are left", swept, api.Namespaces())
	}
	if must(t, live.Release(t.Context(), false)); len(api.Namespaces()) > 0 {
		t.Errorf("%q are left", api.Namespaces())
	}
}

func TestALabWithoutKubeBlocksRemovesItsNamespaces(t *testing.T) {
	isolate(t)
	// The server knows none of the kinds of KubeBlocks.
	api := fakeapi.Start(t, "1.0.2")
	stack, err := open(t, api, Options{Image: "image"})
	must(t, err)
	stack.Source = Lab
	namespace, err := stack.NewNamespace(t.Context(), nil)
	must(t, err)
	if must(t, namespace.Release(t.Context(), false)); len(api.Namespaces()) > 0 {
		t.Errorf("%q are left", api.Namespaces())
	}
}

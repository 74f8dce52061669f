package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/shakedown/shakedown/internal/kube"
)

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

// heldCluster has namespaces that each hold a Widget with finalizers. Only shakedown-stuck2 is a
// run's and has been terminating for long. It goes when its Widget has been patched.
func heldCluster(t *testing.T) (*kube.Client, *dynamicfake.FakeDynamicClient) {
	isolate(t)
	old := metav1.NewTime(time.Now().Add(-72 * time.Hour))
	typed := fake.NewSimpleClientset()
	typed.Resources = []*metav1.APIResourceList{{GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{
		{Name: "widgets", Kind: "Widget", Namespaced: true, Verbs: []string{"list", "patch"}},
		{Name: "readings", Kind: "Reading", Namespaced: true, Verbs: []string{"list"}},
	}}}
	untyped := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{widgets: "WidgetList"})
	for _, n := range []struct {
		name, manager    string
		created, deleted *metav1.Time
	}{
		{"shakedown-stuck2", "shakedown", &old, &old},
		{"shakedown-active", "shakedown", new(metav1.NewTime(time.Now().Add(-time.Minute))), nil},
		{"shakedown-theirs", "Helm", &old, &old},
		{"production", "shakedown", &old, &old},
	} {
		labels := map[string]string{"app.kubernetes.io/managed-by": n.manager}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: labels, CreationTimestamp: *n.created, DeletionTimestamp: n.deleted}}
		widget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
		widget.SetNamespace(n.name)
		widget.SetName("db1")
		widget.SetDeletionTimestamp(&old)
		widget.SetFinalizers([]string{"example.com/held", "kubernetes.io/pvc-protection", "service.kubernetes.io/load-balancer-cleanup"})
		must(t, typed.Tracker().Add(namespace), untyped.Tracker().Add(widget))
	}
	untyped.PrependReactor("patch", "widgets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		must(t, typed.CoreV1().Namespaces().Delete(t.Context(), action.GetNamespace(), metav1.DeleteOptions{}))
		return false, nil, nil
	})
	return &kube.Client{Interface: typed, Dynamic: untyped}, untyped
}

func TestCleanupRemovesFinalizersOnlyWhenAsked(t *testing.T) {
	const made = "still terminating: shakedown-stuck2, made 3d ago"
	const removal = " example.com/held from Widget db1 in shakedown-stuck2\n"
	for want, options := range map[string]cleanupOptions{
		made + "; if a finalizer holds it, --remove-finalizers frees it\n": {age: 30 * time.Minute},
		made + "\nwould remove" + removal:                                  {removeFinalizers: true, dryRun: true},
		made + "\nremoved" + removal + "shakedown-stuck2 is gone\n":        {removeFinalizers: true},
	} {
		client, _ := heldCluster(t)
		var out strings.Builder
		if must(t, options.clean(t.Context(), client, &out)); out.String() != want {
			t.Errorf("%+v printed\n%swant\n%s", options, &out, want)
		}
		list, err := client.Dynamic.Resource(widgets).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, widget := range list.Items {
			kept := "kubernetes.io/pvc-protection service.kubernetes.io/load-balancer-cleanup"
			if !strings.Contains(want, widget.GetNamespace()+" is gone") {
				kept = "example.com/held " + kept
				_, err := client.CoreV1().Namespaces().Get(t.Context(), widget.GetNamespace(), metav1.GetOptions{})
				must(t, err)
			}
			if got := strings.Join(widget.GetFinalizers(), " "); got != kept {
				t.Errorf("%+v left %q in %s", options, got, widget.GetNamespace())
			}
		}
	}
}

func TestCleanupSaysWhyANamespaceStays(t *testing.T) {
	client, untyped := heldCluster(t)
	untyped.PrependReactor("patch", "widgets", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(widgets.GroupResource(), "db1", nil)
	})
	var out strings.Builder
	err := cleanupOptions{removeFinalizers: true}.clean(t.Context(), client, &out)
	contains(t, fmt.Sprint(err), "shakedown-stuck2 is still there", "remove the finalizers of Widget db1", "forbidden")
	if strings.Contains(out.String(), "removed") {
		t.Errorf("it printed:\n%s", &out)
	}
}

func TestCleanupGivesControllersTimeFirst(t *testing.T) {
	client, untyped := heldCluster(t)
	namespaces := client.CoreV1().Namespaces()
	fresh, err := namespaces.Get(t.Context(), "shakedown-stuck2", metav1.GetOptions{})
	must(t, err)
	fresh.DeletionTimestamp = new(metav1.Now())
	_, err = namespaces.Update(t.Context(), fresh, metav1.UpdateOptions{})
	must(t, err)
	// The fake still answers, so cleanup looks once and then stops waiting.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	contains(t, fmt.Sprint(cleanupOptions{removeFinalizers: true}.clean(ctx, client, new(strings.Builder))), "is still there")
	if actions := untyped.Actions(); len(actions) > 0 {
		t.Errorf("it made the requests %v", actions)
	}
}

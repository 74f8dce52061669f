package kubeblocks

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/operator/watch"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// askedFor returns what is known of a Component that wants 1Gi of memory, and 1Gi of the class fast.
func askedFor(t *testing.T, more string) *asked {
	t.Helper()
	c, err := watch.Decode[componentObject](parse(t, `
kind: Component
metadata: {name: db1-kv}
spec:
  resources: {requests: {memory: 1Gi}}
  volumeClaimTemplates: [{name: data, spec: {storageClassName: fast, resources: {requests: {storage: 1Gi}}}}]
  `+more))
	must(t, err)
	var a asked
	a.learn(c)
	return &a
}

func wantUnasked(t *testing.T, name, got, want string) {
	t.Helper()
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q in it", name, got, want)
	}
}

func TestAnImageIsTheOperatorsIfItChangedUnasked(t *testing.T) {
	pod := func(version, image, waiting string) Pod {
		p := &corev1.Pod{ObjectMeta: meta("db1-kv-0"), Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main", Image: image}}}}
		p.Labels[versionLabel], p.Status.ContainerStatuses = version, []corev1.ContainerStatus{{Name: "main"}}
		if waiting != "" {
			p.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: waiting}
		}
		return newPod(p)
	}
	a := askedFor(t, "")
	for _, c := range []struct {
		name string
		pod  Pod
		want string
	}{
		{"the first image", pod("1", "docker.io/kv:1", "ErrImagePull"), ""},
		{"it runs", pod("1", "docker.io/kv:1", ""), ""},
		{"another spelling", pod("1", "docker.io/library/kv:1", "ErrImagePull"), ""},
		{"a version that was asked for", pod("2", "docker.io/kv:2", "ErrImagePull"), ""},
		{"another image that is being pulled", pod("1", "mirror/kv:1", "ContainerCreating"), ""},
		{"another image that cannot be", pod("1", "mirror/kv:1", "ImagePullBackOff"), "the image mirror/kv:1 in container main, which ran docker.io/kv:1"},
	} {
		wantUnasked(t, c.name, a.seePod(c.pod), c.want)
	}
}

func TestARequestIsTheOperatorsIfItExceedsTheComponents(t *testing.T) {
	pod := func(memory string) Pod {
		requests := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
		return newPod(&corev1.Pod{ObjectMeta: meta("db1-kv-0"), Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
		}})
	}
	wantUnasked(t, "as asked", askedFor(t, "").seePod(pod("1024Mi")), "")
	wantUnasked(t, "more", askedFor(t, "").seePod(pod("1Ti")), "a memory request of 1Ti, where its Component asks for 1Gi")
	wantUnasked(t, "instance templates", askedFor(t, "instances: [{name: big}]").seePod(pod("1Ti")), "")
}

func TestAClaimIsTheOperatorsIfItDiffersFromItsTemplate(t *testing.T) {
	for name, c := range map[string]struct {
		class, size string
		phase       corev1.PersistentVolumeClaimPhase
		want        string
	}{
		"as asked":      {"fast", "1Gi", corev1.ClaimPending, ""},
		"another class": {"slow", "1Gi", corev1.ClaimPending, "another storage class"},
		"larger":        {"fast", "9Ti", corev1.ClaimPending, "a size of 9Ti"},
		"bound":         {"fast", "9Ti", corev1.ClaimBound, ""},
	} {
		claim := corev1.PersistentVolumeClaim{ObjectMeta: meta("data-db1-kv-0")}
		claim.Labels[templateLabel], claim.Spec.StorageClassName, claim.Status.Phase = "data", &c.class, c.phase
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(c.size)}
		wantUnasked(t, name, askedFor(t, "").seeClaim(claim), c.want)
	}
}

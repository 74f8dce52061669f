package kubeblocks

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/kube"
)

const (
	versionLabel  = "apps.kubeblocks.io/service-version"
	templateLabel = "apps.kubeblocks.io/vct-name"
)

// componentObject has the fields that we read from a Component.
type componentObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Definition     string                      `json:"compDef"`
		Replicas       int                         `json:"replicas"`
		Stop           bool                        `json:"stop"`
		SystemAccounts []systemAccount             `json:"systemAccounts"`
		Resources      corev1.ResourceRequirements `json:"resources"`
		Claims         []askedClaim                `json:"volumeClaimTemplates"`
		// Instances are templates that give some pods other images, resources and claims.
		Instances []struct{} `json:"instances"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// imageUse identifies containers that have no reason to differ in their images.
type imageUse struct{ part, serviceVersion, container string }

// asked remembers what a cluster was asked to be. It tells a pod or a claim that Kubernetes
// cannot serve from one that the operator got wrong.
type asked struct {
	mu         sync.Mutex
	components map[string]componentObject
	// images holds the first image that was seen to run in each use.
	images map[imageUse]string
}

func (a *asked) learn(c componentObject) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.components == nil {
		a.components = map[string]componentObject{}
	}
	a.components[c.Metadata.Name] = c
}

// owner returns the Component of a pod or a claim. It is zero if its spec does not apply to all of them.
func (a *asked) owner(labels map[string]string) componentObject {
	if c := a.components[labels[instanceLabel]+"-"+labels[componentLabel]]; len(c.Spec.Instances) == 0 {
		return c
	}
	return componentObject{}
}

// seePod notes the images that run, and names what holds the pod back if nobody asked for that.
func (a *asked) seePod(pod Pod) (unasked string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.images == nil {
		a.images = map[imageUse]string{}
	}
	owner, statuses := a.owner(pod.Labels), kube.Statuses(pod.Pod)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
		if i < 0 {
			continue
		}
		use := imageUse{pod.Part, pod.Labels[versionLabel], container.Name}
		switch first, ran := a.images[use]; {
		case !ran && statuses[i].State.Waiting == nil:
			a.images[use] = container.Image
		case ran && owner.Metadata.Name != "" && kube.PullFailed(statuses[i]) && shortImage(first) != shortImage(container.Image):
			unasked = fmt.Sprintf("the image %s in container %s, which ran %s at the same service version", container.Image, container.Name, first)
		}
	}
	if pod.Spec.NodeName != "" || len(pod.Spec.Containers) == 0 {
		return unasked
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		want, ok := owner.Spec.Resources.Requests[name]
		if got := pod.Spec.Containers[0].Resources.Requests[name]; ok && got.Cmp(want) > 0 {
			unasked = fmt.Sprintf("a %s request of %s, where its Component asks for %s", name, &got, &want)
		}
	}
	return unasked
}

// shortImage removes the parts of a name that a container runtime assumes.
func shortImage(image string) string {
	return strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/")
}

// seeClaim names what a pending claim demands beyond its Component's template, or returns "".
func (a *asked) seeClaim(claim corev1.PersistentVolumeClaim) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, template := range a.owner(claim.Labels).Spec.Claims {
		if template.Name != claim.Labels[templateLabel] || claim.Status.Phase != corev1.ClaimPending {
			continue
		}
		// A template that names no class leaves the choice to Kubernetes.
		if want, got := template.Spec.StorageClassName, claim.Spec.StorageClassName; want != nil && *want != "" && (got == nil || *got != *want) {
			return "another storage class than the " + *want + " that its Component asks for"
		}
		if want, got := template.Spec.Resources.Requests.Storage(), claim.Spec.Resources.Requests.Storage(); got.Cmp(*want) > 0 {
			return fmt.Sprintf("a size of %s, where its Component asks for %s", got, want)
		}
	}
	return ""
}

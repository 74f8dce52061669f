package kubeblocks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

// Line is a generation of the operator's API. The zero value speaks 1.0.
type Line string

// The lines that we speak.
const (
	Line08 Line = "0.8"
	Line09 Line = "0.9"
	Line10 Line = "1.0"
	Line11 Line = "1.1"
)

func (l Line) lacks(what string) error {
	return fmt.Errorf("%w: API line %s has no %s", operator.ErrUnsupported, l, what)
}

func (l Line) legacy() bool { return l == Line08 || l == Line09 }

// of returns a line's own name for a resource of 1.0.
func (l Line) of(resource schema.GroupVersionResource) schema.GroupVersionResource {
	if !l.legacy() || !strings.HasSuffix(resource.Group, ".kubeblocks.io") {
		return resource
	}
	switch {
	case resource == opsRequests:
		resource.Group = appsV1.Group
	case resource == instanceSets && l == Line08:
		resource.Resource = "replicatedstatemachines"
	}
	resource.Version = "v1alpha1"
	return resource
}

// detectLine asks for the newest line first, since each still serves the resources of the last.
func detectLine(ctx context.Context, client *kube.Client) (Line, error) {
	for _, sign := range []struct {
		line     Line
		resource schema.GroupVersionResource
	}{
		{Line11, Line09.of(appsV1.WithResource("rollouts"))}, {Line10, clusters}, {Line09, Line09.of(instanceSets)}, {Line08, Line08.of(clusters)},
	} {
		var served metav1.APIResourceList
		err := client.Discovery().RESTClient().Get().AbsPath("/apis", sign.resource.GroupVersion().String()).Do(ctx).Into(&served)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("look for KubeBlocks: %w", err)
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == sign.resource.Resource }) {
			return sign.line, nil
		}
	}
	return "", ErrNoOperator
}

// lineOf returns the first two numbers of a version, or "".
func lineOf(version string) Line {
	if numbers := strings.SplitN(version, ".", 3); len(numbers) == 3 {
		return Line(numbers[0] + "." + numbers[1])
	}
	return ""
}

// Mismatch warns of a definition whose addon was released for another line, or returns "".
func (o Operator) Mismatch(definition Definition) string {
	own := o.Line
	if released := lineOf(o.Version); released != "" {
		own = released
	}
	if addon := lineOf(definition.AddonVersion); addon != "" && addon != own {
		return fmt.Sprintf("definition %s is from addon version %s, and the operator is of line %s", definition.Name, definition.AddonVersion, own)
	}
	return ""
}

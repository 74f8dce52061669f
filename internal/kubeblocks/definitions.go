package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shakedown/shakedown/internal/kube"
)

const (
	defaultProbePeriod = time.Minute
	definitionLimit    = time.Minute
)

// Definition is a ComponentDefinition with one of its service versions.
type Definition struct {
	Name, ServiceVersion string
	// ComponentVersion names the object that offers the service version, if one does.
	ComponentVersion string
	// ProbePeriod is how often the role is probed: zero if it never is.
	ProbePeriod time.Duration
	Switchover  bool
	// TLS is nil if the definition cannot use TLS.
	TLS *TLSFiles
}

// TLSFiles names the keys of a component's certificate Secret.
type TLSFiles struct {
	CA   string `json:"caFile"`
	Cert string `json:"certFile"`
	Key  string `json:"keyFile"`
}

type definitionObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ServiceVersion   string    `json:"serviceVersion"`
		TLS              *TLSFiles `json:"tls"`
		LifecycleActions struct {
			Switchover *struct{} `json:"switchover"`
			RoleProbe  *struct {
				PeriodSeconds int `json:"periodSeconds"`
			} `json:"roleProbe"`
		} `json:"lifecycleActions"`
	} `json:"spec"`
	Status struct {
		Phase              string `json:"phase"`
		Message            string `json:"message"`
		ObservedGeneration int64  `json:"observedGeneration"`
	} `json:"status"`
}

type versionObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		CompatibilityRules []struct {
			CompDefs []string `json:"compDefs"`
			Releases []string `json:"releases"`
		} `json:"compatibilityRules"`
		Releases []struct {
			Name           string `json:"name"`
			ServiceVersion string `json:"serviceVersion"`
		} `json:"releases"`
	} `json:"spec"`
}

// Offers lists each service version of each available definition on the cluster.
func Offers(ctx context.Context, client *kube.Client) ([]Definition, error) {
	definitions, err := list[definitionObject](ctx, client, componentDefinitions, "")
	if err != nil {
		return nil, err
	}
	versions, err := list[versionObject](ctx, client, componentVersions, "")
	var offers []Definition
	for _, object := range definitions {
		if object.Status.Phase == "Available" {
			offers = append(offers, object.offers(versions)...)
		}
	}
	return offers, err
}

func (d definitionObject) offers(versions []versionObject) []Definition {
	actions := d.Spec.LifecycleActions
	own := Definition{Name: d.Metadata.Name, ServiceVersion: d.Spec.ServiceVersion, Switchover: actions.Switchover != nil, TLS: d.Spec.TLS}
	if actions.RoleProbe != nil {
		own.ProbePeriod = cmp.Or(time.Duration(actions.RoleProbe.PeriodSeconds)*time.Second, defaultProbePeriod)
	}
	// The operator takes each entry as a prefix or as a regular expression.
	matches := func(entry string) bool {
		matched, _ := regexp.MatchString(entry, own.Name)
		return strings.HasPrefix(own.Name, entry) || matched && entry != regexp.QuoteMeta(entry)
	}
	var offers []Definition
	for _, object := range versions {
		for _, rule := range object.Spec.CompatibilityRules {
			for _, release := range object.Spec.Releases {
				if slices.ContainsFunc(rule.CompDefs, matches) && slices.Contains(rule.Releases, release.Name) {
					offer := own
					offer.ServiceVersion, offer.ComponentVersion = release.ServiceVersion, object.Metadata.Name
					offers = append(offers, offer)
				}
			}
		}
	}
	if len(offers) == 0 {
		return []Definition{own}
	}
	return offers
}

// Choose returns the offer with the highest service version among those whose name matches
// pattern and whose version is serviceVersion or starts with its numbers. If pinned has names
// that match, only those count.
func Choose(offers []Definition, pattern *regexp.Regexp, pinned []string, serviceVersion string) (Definition, error) {
	pins := slices.ContainsFunc(offers, func(offer Definition) bool {
		return pattern.MatchString(offer.Name) && slices.Contains(pinned, offer.Name)
	})
	var candidates []Definition
	var known []string
	for _, offer := range offers {
		if !pattern.MatchString(offer.Name) || pins && !slices.Contains(pinned, offer.Name) {
			continue
		}
		known = append(known, offer.ServiceVersion)
		if serviceVersion == "" || strings.HasPrefix(offer.ServiceVersion+".", serviceVersion+".") {
			candidates = append(candidates, offer)
		}
	}
	if len(known) == 0 {
		return Definition{}, fmt.Errorf("no available ComponentDefinition matches %s: is the addon installed?", pattern)
	}
	if len(candidates) == 0 {
		slices.SortFunc(known, compareVersions)
		return Definition{}, fmt.Errorf("the addon has no service version %s; it has: %s", serviceVersion, strings.Join(slices.Compact(known), ", "))
	}
	return slices.MaxFunc(candidates, func(a, b Definition) int {
		return cmp.Or(compareVersions(a.ServiceVersion, b.ServiceVersion), cmp.Compare(a.Name, b.Name))
	}), nil
}

func compareVersions(a, b string) int {
	if parsed, err := version.ParseGeneric(a); err == nil {
		if order, err := parsed.Compare(b); err == nil {
			return order
		}
	}
	return cmp.Compare(a, b)
}

// ChooseClusterDefinition returns the ClusterDefinition whose name is name, or starts with it
// and a dash. One that is pinned comes first, then the lexically first.
func ChooseClusterDefinition(ctx context.Context, client *kube.Client, name string, pinned []string) (string, error) {
	all, err := list[definitionObject](ctx, client, clusterDefinitions, "")
	if err != nil {
		return "", err
	}
	var found []string
	for _, definition := range all {
		if candidate := definition.Metadata.Name; strings.HasPrefix(candidate+"-", name+"-") && definition.Status.Phase == "Available" {
			if slices.Contains(pinned, candidate) {
				return candidate, nil
			}
			found = append(found, candidate)
		}
	}
	if len(found) == 0 {
		return "", fmt.Errorf("there is no available ClusterDefinition %s: is the addon installed?", name)
	}
	return slices.Min(found), nil
}

// DefinitionNames returns the names of the component and cluster definitions among a chart's objects.
func DefinitionNames(objects []*unstructured.Unstructured) []string {
	var names []string
	for _, object := range objects {
		if kind := object.GetKind(); kind == "ComponentDefinition" || kind == "ClusterDefinition" {
			names = append(names, object.GetName())
		}
	}
	return names
}

// AwaitDefinitions waits until the operator has accepted the definitions among a chart's objects.
func AwaitDefinitions(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
	return kube.Await(ctx, definitionLimit, func(ctx context.Context) error {
		for _, object := range objects {
			if object.GroupVersionKind().GroupVersion() != appsV1 {
				continue
			}
			live, err := client.Resource(object).Get(ctx, object.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			// Every kind of definition has the same status.
			definition, err := decode[definitionObject](live)
			if err != nil {
				return err
			}
			if status := definition.Status; status.Phase != "Available" || status.ObservedGeneration < live.GetGeneration() {
				return fmt.Errorf("%s %s is not available: %s", object.GetKind(), object.GetName(), cmp.Or(status.Message, "the operator has not looked at it"))
			}
		}
		return nil
	})
}

// Unseal lets an upgrade change the definitions among a chart's objects, which the operator
// otherwise holds immutable. It refuses while a cluster uses one, since that cluster would change.
func Unseal(ctx context.Context, client *kube.Client, objects []*unstructured.Unstructured) error {
	type componentObject struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			CompDef string `json:"compDef"`
		} `json:"spec"`
	}
	names := DefinitionNames(objects)
	users, err := list[componentObject](ctx, client, components, "")
	if err != nil {
		return err
	}
	for _, user := range users {
		if slices.Contains(names, user.Spec.CompDef) && user.Metadata.DeletionTimestamp == nil {
			return fmt.Errorf("the chart has changed, but component %s/%s still uses its definition %s", user.Metadata.Namespace, user.Metadata.Name, user.Spec.CompDef)
		}
	}
	patch := []byte(`{"metadata": {"annotations": {"apps.kubeblocks.io/skip-immutable-check": "true"}}}`)
	for _, object := range objects {
		if object.GroupVersionKind().GroupVersion() == appsV1 {
			_, err := client.Resource(object).Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}

package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

const defaultProbePeriod = time.Minute

func describePod(d *Definition, pod corev1.PodSpec) {
	if len(pod.Containers) > 0 {
		if d.Container = pod.Containers[0].Name; len(pod.Containers[0].Ports) > 0 {
			d.Port = int(pod.Containers[0].Ports[0].ContainerPort)
		}
	}
}

var chartVersion = regexp.MustCompile(`-v?(\d+\.\d+\.\d+.*)$`)

func chartName(metadata metav1.ObjectMeta) string {
	return chartVersion.ReplaceAllString(metadata.Labels["helm.sh/chart"], "")
}

func addonVersion(metadata metav1.ObjectMeta) string {
	if found := chartVersion.FindStringSubmatch(metadata.Labels["helm.sh/chart"]); found != nil {
		return found[1]
	}
	return ""
}

type role struct {
	Name           string `json:"name"`
	UpdatePriority int    `json:"updatePriority"`
	// Writable marks the leader in 0.9.
	Writable bool `json:"writable"`
}

type lifecycleAction struct {
	// PeriodSeconds is set only for a probe.
	PeriodSeconds int `json:"periodSeconds"`
	Exec          struct {
		Image string `json:"image"`
	} `json:"exec"`
}

type definitionObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ServiceVersion string             `json:"serviceVersion"`
		TLS            *operator.TLSFiles `json:"tls"`
		Runtime        corev1.PodSpec     `json:"runtime"`
		Roles          []role             `json:"roles"`
		ReplicasLimit  struct {
			Max int `json:"maxReplicas"`
		} `json:"replicasLimit"`
		LifecycleActions map[string]*lifecycleAction `json:"lifecycleActions"`
		SystemAccounts   []systemAccount             `json:"systemAccounts"`
		LogConfigs       []struct {
			Pattern string `json:"filePathPattern"`
		} `json:"logConfigs"`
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
			Name           string            `json:"name"`
			ServiceVersion string            `json:"serviceVersion"`
			Images         map[string]string `json:"images"`
		} `json:"releases"`
	} `json:"spec"`
}

// Offers lists each service version of each available definition on the cluster.
func Offers(ctx context.Context, client *kube.Client, line Line) ([]Definition, error) {
	if line == Line08 {
		return offers08(ctx, client)
	}
	definitions, err := list[definitionObject](ctx, client, line.of(componentDefinitions), "")
	if err != nil {
		return nil, err
	}
	versions, err := list[versionObject](ctx, client, line.of(componentVersions), "")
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
	own := Definition{
		Name: d.Metadata.Name, ServiceVersion: d.Spec.ServiceVersion, Switchover: actions["switchover"] != nil, TLS: d.Spec.TLS,
		Chart: chartName(d.Metadata), AddonVersion: addonVersion(d.Metadata), MostReplicas: d.Spec.ReplicasLimit.Max,
	}
	describePod(&own, d.Spec.Runtime)
	if roles := d.Spec.Roles; len(roles) > 0 {
		own.Leader = slices.MaxFunc(roles, func(a, b role) int { return cmp.Compare(a.UpdatePriority, b.UpdatePriority) }).Name
		if i := slices.IndexFunc(roles, func(r role) bool { return r.Writable }); i >= 0 {
			own.Leader = roles[i].Name
		}
	}
	if probe := actions["roleProbe"]; probe != nil {
		own.ProbePeriod = cmp.Or(time.Duration(probe.PeriodSeconds)*time.Second, defaultProbePeriod)
	}
	matches := func(entry string) bool { return Pattern(entry).MatchString(own.Name) }
	var offers []Definition
	for _, object := range versions {
		for _, rule := range object.Spec.CompatibilityRules {
			for _, release := range object.Spec.Releases {
				if slices.ContainsFunc(rule.CompDefs, matches) && slices.Contains(rule.Releases, release.Name) {
					offer := own
					offer.ServiceVersion, offer.ComponentVersion = release.ServiceVersion, object.Metadata.Name
					offer.Images = d.images(release.Images)
					offers = append(offers, offer)
				}
			}
		}
	}
	if len(offers) == 0 {
		own.Images = d.images(nil)
		return []Definition{own}
	}
	return offers
}

// Pattern matches the definitions that the operator would for a componentDef, which it takes as
// a prefix or as a regular expression.
func Pattern(componentDef string) *regexp.Regexp {
	prefix := "^" + regexp.QuoteMeta(componentDef)
	if either, err := regexp.Compile(prefix + "|" + componentDef); err == nil && strings.ContainsAny(componentDef, `^$*+?[(|\`) {
		return either
	}
	return regexp.MustCompile(prefix)
}

// Matching returns the offers whose names a pattern matches. One that ends in a dash also finds the
// bare name that 0.9 gives a definition.
func Matching(offers []Definition, pattern *regexp.Regexp) []Definition {
	return slices.DeleteFunc(slices.Clone(offers), func(d Definition) bool { return !pattern.MatchString(d.Name) && !pattern.MatchString(d.Name+"-") })
}

// Versions returns the offers of one definition, from its lowest service version to its highest.
// In 0.8 each has a name of its own.
func Versions(offers []Definition, of Definition) []Definition {
	offers = slices.DeleteFunc(slices.Clone(offers), func(offer Definition) bool {
		return offer.Parent != of.Parent || cmp.Or(offer.Entry, offer.Name) != cmp.Or(of.Entry, of.Name)
	})
	slices.SortFunc(offers, func(a, b Definition) int { return compareVersions(a.ServiceVersion, b.ServiceVersion) })
	return slices.CompactFunc(offers, func(a, b Definition) bool { return a.ServiceVersion == b.ServiceVersion })
}

// Choose returns the offer with the highest service version among those whose name matches
// pattern and whose version is serviceVersion or starts with its numbers. If pinned has names
// that match, only those count.
func Choose(offers []Definition, pattern *regexp.Regexp, pinned []string, serviceVersion string) (Definition, error) {
	offers = Matching(offers, pattern)
	pins := slices.ContainsFunc(offers, func(offer Definition) bool { return slices.Contains(pinned, offer.Name) })
	var candidates []Definition
	var known []string
	for _, offer := range offers {
		if pins && !slices.Contains(pinned, offer.Name) {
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

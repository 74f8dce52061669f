package stack

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
)

// Level says how much a diagnosis matters.
type Level string

// A run cannot do without what is Missing. What is Limited costs it a step or an engine.
const (
	OK      Level = "ok"
	Limited Level = "limited"
	Missing Level = "missing"
)

// Diagnosis is one line of the doctor's report.
type Diagnosis struct {
	Level Level
	Text  string
}

func diagnose(level Level, format string, args ...any) Diagnosis {
	return Diagnosis{level, fmt.Sprintf(format, args...)}
}

// Diagnose looks at the existing cluster if one was named, and else at this machine. It
// changes nothing. The required engines' addons must be on an existing cluster. With anyOperator,
// it looks at the operators that the cluster has, in place of the plan's.
func (p *Plan) Diagnose(ctx context.Context, required []engines.Engine, anyOperator bool) []Diagnosis {
	if p.existing() {
		return p.diagnoseCluster(ctx, required, anyOperator)
	}
	var found []Diagnosis
	if source, runtime, why, err := chooseSource(ctx, p.Source); err != nil {
		found = append(found, diagnose(Missing, "%v", err))
	} else {
		found = append(found, diagnose(OK, "this machine can run the source %s, chosen %s", source, why))
		if source == Published {
			found = append(found, diagnoseRuntime(ctx, runtime))
		}
	}
	switch record, err := readLocal(); {
	case err != nil:
		return append(found, diagnose(Missing, "%v", err))
	case record.Source == "":
		return append(found, diagnose(OK, "there is no local cluster; a run makes its own"))
	case record.alive(ctx):
		return append(found, diagnose(OK, "the local cluster is up, with the source %s: %s", record.Source, record.kubeconfig()))
	}
	return append(found, diagnose(Limited, "the local cluster does not answer; \"shakedown down\" or the next run removes it"))
}

func diagnoseRuntime(ctx context.Context, runtime cluster.Runtime) Diagnosis {
	switch rootless, err := runtime.Rootless(ctx); {
	case err != nil:
		return diagnose(Missing, "%v", err)
	case rootless:
		return diagnose(Limited, rootlessLimits, runtime)
	}
	return diagnose(OK, "%s runs as root, as Shakedown's storage class needs", runtime)
}

func (p *Plan) diagnoseCluster(ctx context.Context, required []engines.Engine, anyOperator bool) []Diagnosis {
	client, err := kube.Connect(p.Existing)
	if err != nil {
		return []Diagnosis{diagnose(Missing, "%v", err)}
	}
	found := diagnoseExpiry(client.Config, time.Now())
	if err := client.Ping(ctx); err != nil {
		return append(found, diagnose(Missing, "%v", err))
	}
	found = append(found, diagnose(OK, "the API server at %s answers", client.Config.Host))
	operators := p.Operators
	if anyOperator {
		operators = fittingOperators(presentOperators(ctx, client), required)
	}
	found = append(found, diagnosePermissions(ctx, client, operators)...)
	if err := p.readPullSecret(ctx, client); err != nil {
		found = append(found, diagnose(Missing, "%v", err))
	} else if p.pullSecret != nil {
		found = append(found, diagnose(OK, "the pull secret %s can be read", p.PullSecret))
	}
	switch storage, err := cluster.FindStorage(ctx, client, ""); {
	case err != nil:
		found = append(found, diagnose(Missing, "%v", err))
	case !storage.Expands:
		found = append(found, diagnose(Limited, "storage class %s cannot expand volumes, so volume-expansion is skipped", storage.Class))
	default:
		found = append(found, diagnose(OK, "storage class %s can expand volumes", storage.Class))
	}
	for _, name := range operators {
		found = append(found, installers[name].diagnose(ctx, client, required)...)
	}
	return found
}

func diagnoseAddons(ctx context.Context, client *kube.Client, operator kubeblocks.Operator, required []engines.Engine) []Diagnosis {
	offers, err := kubeblocks.Offers(ctx, client, operator.Line)
	if err != nil {
		return []Diagnosis{diagnose(Missing, "%v", err)}
	}
	level := Missing
	if len(required) == 0 {
		level, required = Limited, engines.All()
	}
	var found []Diagnosis
	for _, engine := range required {
		definition, err := kubeblocks.Choose(offers, regexp.MustCompile(engine.Topologies[0].Components[0].Definition), nil, "")
		if err != nil {
			found = append(found, diagnose(level, "%s: %v", engine.Name, err))
		} else if warning := operator.Mismatch(definition); warning != "" {
			found = append(found, diagnose(Limited, "%s: %s", engine.Name, warning))
		} else {
			found = append(found, diagnose(OK, "%s: definition %s, version %s", engine.Name, definition.Name, definition.ServiceVersion))
		}
	}
	return found
}

// fittingOperators returns the present operators that run every required engine, or else KubeBlocks.
func fittingOperators(present []string, required []engines.Engine) []string {
	fitting := slices.DeleteFunc(present, func(name string) bool {
		return slices.ContainsFunc(required, func(e engines.Engine) bool { _, err := e.Under(name); return err != nil })
	})
	if len(fitting) == 0 {
		return []string{engines.KubeBlocks}
	}
	return fitting
}

func diagnosePermissions(ctx context.Context, client *kube.Client, operators []string) []Diagnosis {
	var rules []rbacv1.PolicyRule
	for _, name := range operators {
		for _, rule := range installers[name].permissions() {
			if !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, other) }) {
				rules = append(rules, rule)
			}
		}
	}
	var found []Diagnosis
	for _, rule := range rules {
		for _, resource := range rule.Resources {
			var denied []string
			for _, verb := range rule.Verbs {
				name, sub, _ := strings.Cut(resource, "/")
				review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
					Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
						Group: rule.APIGroups[0], Resource: name, Subresource: sub, Verb: verb,
					}},
				}, metav1.CreateOptions{})
				if err != nil {
					return []Diagnosis{diagnose(Limited, "permissions cannot be checked: %v", err)}
				}
				if !review.Status.Allowed {
					denied = append(denied, verb)
				}
			}
			if len(denied) > 0 {
				found = append(found, diagnose(Missing, "permission to %s %s", strings.Join(denied, ", "), resource))
			}
		}
	}
	if len(found) == 0 {
		return []Diagnosis{diagnose(OK, "these credentials have every permission that a run needs")}
	}
	return found
}

package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/operator/cloudnativepg"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/internal/safetext"
)

// installer is what differs between operators in setting up a stack.
type installer interface {
	// check refuses the options that the operator cannot take.
	check(p *Plan) error
	// find returns the operator that the stack's cluster runs. See absent for its error.
	find(ctx context.Context, stack *Stack) (Operator, error)
	// gather adds to a supply what the plan needs. With keep, that leaves out the operator itself.
	gather(ctx context.Context, log *progress.Log, p *Plan, s *supply, keep bool) error
	// allow holds a plan to what the user allows on an existing cluster, and reports whether
	// the operator that is there stays.
	allow(ctx context.Context, log *progress.Log, p *Plan, stack *Stack) (keep bool, err error)
	// install installs or upgrades the operator if the supply has it, and waits until it works.
	install(ctx context.Context, log *progress.Log, stack *Stack, s *supply) error
	// permissions lists what a run needs when it installs nothing.
	permissions() []rbacv1.PolicyRule
	// diagnose says whether an existing cluster can run the engines, or which it can if none is required.
	diagnose(ctx context.Context, client *kube.Client, required []engines.Engine) []Diagnosis
}

var installers = map[string]installer{engines.KubeBlocks: kubeBlocks{}, engines.CloudNativePG: cloudNativePG{}}

// absent reports whether an error says that the cluster lacks an operator.
func absent(err error) bool {
	return errors.Is(err, kubeblocks.ErrNoOperator) || errors.Is(err, cloudnativepg.ErrNoOperator)
}

// Operator is an operator that a stack runs.
type Operator struct {
	// Name is as --operator has it, and Title as people write it. Version is empty if it is not known.
	Name, Title, Version string
	Connect              func(*kube.Client) operator.Operator
}

func (o Operator) String() string { return strings.TrimSpace(o.Title + " " + o.Version) }

// Operator returns one of the operators that the plan needed. An empty name means KubeBlocks.
func (s *Stack) Operator(name string) (Operator, error) {
	name = cmp.Or(name, engines.KubeBlocks)
	if at := slices.IndexFunc(s.Operators, func(o Operator) bool { return o.Name == name }); at >= 0 {
		return s.Operators[at], nil
	}
	return Operator{}, fmt.Errorf("the run was not set up for the operator %s", name)
}

func (s *Stack) findOperators(ctx context.Context, names []string) error {
	found := make([]Operator, len(names))
	for i, name := range names {
		var err error
		if found[i], err = installers[name].find(ctx, s); err != nil {
			return err
		}
	}
	s.Operators = found
	return nil
}

// SoleOperator names the operator of an existing cluster. It returns "" if the cluster has none
// or several, or does not answer.
func SoleOperator(ctx context.Context, address kube.Address) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := kube.Connect(address)
	if err != nil {
		return ""
	}
	if present := presentOperators(ctx, client); len(present) == 1 {
		return present[0]
	}
	return ""
}

// presentOperators leaves out only those that the cluster is known to lack.
func presentOperators(ctx context.Context, client *kube.Client) []string {
	return slices.DeleteFunc(engines.Operators(), func(name string) bool {
		_, err := installers[name].find(ctx, &Stack{Client: client})
		return absent(err)
	})
}

// Permissions lists what runs under any operator need on an existing cluster, when they install nothing.
func Permissions() []rbacv1.PolicyRule {
	return slices.Concat(kubeblocks.Permissions(), cloudnativepg.Permissions())
}

// settleOperators puts the plan's operators in their usual order, and checks the flags that mean
// "the operator".
func (p *Plan) settleOperators() error {
	needed := map[string]bool{engines.KubeBlocks: len(p.Operators) == 0}
	for _, name := range p.Operators {
		if needed[cmp.Or(name, engines.KubeBlocks)] = true; name != "" && installers[name] == nil {
			return safetext.Unknown("operator", name, engines.Operators())
		}
	}
	p.Operators = slices.DeleteFunc(engines.Operators(), func(name string) bool { return !needed[name] })
	switch {
	case len(p.Operators) > 1 && (p.OperatorVersion != "" || p.PreviousVersion != "" || given(p.OperatorValues)):
		return fmt.Errorf("--operator-version, --previous-version, --operator-set and --operator-values need a run with one operator, "+
			"and this one has %s: choose with --operator", strings.Join(p.Operators, " and "))
	case p.OperatorManifest != "" && !needed[engines.CloudNativePG]:
		return errors.New("--operator-manifest is for cloudnative-pg; KubeBlocks takes --operator-chart")
	case !needed[engines.KubeBlocks] || p.OperatorVersion == "":
	case p.Version != "" && p.Version != p.OperatorVersion:
		return errors.New("--operator-version and --kubeblocks-version differ: give one")
	default:
		p.Version = p.OperatorVersion
	}
	return nil
}

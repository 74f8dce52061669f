package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/cloudnativepg"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

// operatorName is the value of --operator. It is empty if that was not given.
type operatorName string

func (o *operatorName) String() string { return string(*o) }
func (o *operatorName) Type() string   { return "string" }

func (o *operatorName) Set(name string) error {
	if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(engines.Operators(), name) {
		return safetext.Unknown("operator", name, engines.Operators())
	}
	*o = operatorName(name)
	return nil
}

func operatorFlag(flags *pflag.FlagSet, to *operatorName) {
	flags.Var(to, "operator", "the `NAME` of the operator: "+strings.Join(engines.Operators(), " or ")+
		" (default: the one that a file names, or the only one of an existing cluster; else kubeblocks)")
}

// readManifest reads a Cluster of any operator.
func readManifest(documents []*unstructured.Unstructured) (*scenario.Manifest, error) {
	if slices.ContainsFunc(documents, cloudnativepg.IsCluster) {
		return cloudnativepg.ReadManifest(documents)
	}
	return kubeblocks.NewManifest(documents)
}

// operatorOf returns the operator whose Cluster a manifest holds, or "" if there is no manifest.
func operatorOf(m *scenario.Manifest) string {
	switch {
	case m == nil:
		return ""
	case cloudnativepg.IsCluster(m.Cluster):
		return engines.CloudNativePG
	}
	return engines.KubeBlocks
}

// bindOperator gives a scenario the operator that it, its manifest or the user names. They must agree.
func bindOperator(s *scenario.Scenario, asked operatorName) error {
	held := operatorOf(s.Manifest)
	s.Operator = cmp.Or(s.Operator, held, string(asked))
	switch {
	case held != "" && held != s.Operator:
		return fmt.Errorf("the scenario is for %s, and its Cluster for %s", s.Operator, held)
	case asked != "" && string(asked) != s.Operator:
		return fmt.Errorf("it is for %s, not %s", s.Operator, asked)
	case s.EngineFile != nil && s.Operator != "" && s.Operator != engines.KubeBlocks:
		return fmt.Errorf("an engine file describes an addon of KubeBlocks, which %s cannot run", s.Operator)
	}
	if s.Operator == engines.KubeBlocks {
		// Reports name a scenario in the same way whether or not it says so.
		s.Operator = ""
	}
	_, _, err := runner.EngineOf(*s)
	return err
}

// under returns the engines as an operator runs them. If the names include "all", it leaves out
// those that the operator does not run.
func under(operator operatorName, chosen []engines.Engine, names []string) ([]engines.Engine, error) {
	var bound []engines.Engine
	for _, engine := range chosen {
		one, err := engine.Under(string(operator))
		if err == nil {
			bound = append(bound, one)
		} else if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), scenario.Every) }) {
			return nil, err
		}
	}
	return bound, nil
}

// detectOperator returns the only operator of an existing cluster, if that is not the default,
// nothing has named another, and it runs the engine of every job. With --allow-install, the
// default is installed instead.
func (o *runOptions) detectOperator(ctx context.Context, jobs []launch.Job) string {
	if o.operator != "" || o.namesOperator || o.dry || o.stack.Consent || o.stack.Existing == (kube.Address{}) {
		return ""
	}
	fits := func(name string) bool {
		return name != "" && name != engines.KubeBlocks &&
			!slices.ContainsFunc(jobs, func(job launch.Job) bool { return bindOperator(&job.Scenario, operatorName(name)) != nil })
	}
	if !slices.ContainsFunc(engines.Operators(), fits) {
		return ""
	}
	if name := stack.SoleOperator(ctx, o.stack.Existing); fits(name) {
		return name
	}
	return ""
}

package suites

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

const (
	specSuite = "specs"
	// cleanUpLimit lets a cluster be deleted, also after an interrupt.
	cleanUpLimit = 30 * time.Minute
)

// Options describe the cluster that a spec wants. Only Engine is required.
type Options struct {
	Engine, Topology string
	Shape            scenario.Shape
	// Known lists failures that are expected, besides those of the built-in list.
	Known []history.Known
	// Disruptive allows the steps that strike a node or the operator. The cluster then waits until it
	// has the Kubernetes cluster to itself.
	Disruptive bool
}

// SpecCluster is the cluster of one spec, or of the specs of an Ordered container.
type SpecCluster struct {
	Cluster
	disruptive bool
	// failed says why a step of the present spec has failed, if one has.
	failed string
}

// Create creates a cluster in a namespace of its own, and starts writing to it. Call it in an It, a
// BeforeEach or a BeforeAll; the cluster is deleted when that node's scope ends.
func Create(ctx context.Context, options Options) *SpecCluster {
	ginkgo.GinkgoHelper()
	s := mustBeValid(scenario.Scenario{
		Name: fmt.Sprintf("%.60s", ginkgo.CurrentSpecReport().FullText()), Engine: options.Engine, Topology: options.Topology, Shape: options.Shape, Known: options.Known,
	})
	s.Steps = nil
	c := open(ctx, launch.Job{Suite: specSuite, Scenario: s, Wide: options.Disruptive})
	if verdict := c.Run(ctx, "create"); verdict.Status != checks.Passed {
		fail("create: %s", verdict.Reason)
	}
	return c
}

// Run takes one step, such as "switchover" or the fault "network-partition", with its default parameters.
func (c *SpecCluster) Run(ctx context.Context, name string) checks.Verdict {
	ginkgo.GinkgoHelper()
	return c.RunStep(ctx, scenario.Step{Name: name})
}

// RunStep takes one step, waits until the cluster has settled, reads the data back, and returns the
// verdict. A failed step fails its spec when that ends, unless it is a known failure.
func (c *SpecCluster) RunStep(ctx context.Context, step scenario.Step) checks.Verdict {
	ginkgo.GinkgoHelper()
	alone := mustBeValid(scenario.Scenario{Engine: c.runner.Scenario.Engine, Topology: c.runner.Topology.Name, Steps: []scenario.Step{step}})
	if steps.Wide(alone) && !c.disruptive {
		ginkgo.Fail("the step " + step.Name + " needs a cluster that was created with Options.Disruptive")
	}
	// The canonical step stands between create and delete, unless it is one of them.
	i := slices.IndexFunc(alone.Steps, func(s scenario.Step) bool { return strings.EqualFold(s.Name, step.Name) })
	verdict, err := c.runner.Append(ctx, alone.Steps[i])
	if err != nil {
		ginkgo.Fail(err.Error())
	}
	return c.note(verdict)
}

// note keeps a failed verdict for the end of the spec. Without a verdict, the spec cannot go on.
func (c *SpecCluster) note(verdict checks.Verdict) checks.Verdict {
	ginkgo.GinkgoHelper()
	if c.keep(verdict); verdict.Undecided || verdict.Start == 0 {
		fail("%s: %s", verdict.Name, verdict.Reason)
	}
	return verdict
}

func (c *SpecCluster) keep(verdict checks.Verdict) {
	if verdict.Status == checks.Failed {
		c.failed = cmp.Or(c.failed, verdict.Name+": "+verdict.Reason)
	}
}

// mustBeValid holds a spec's values to the rules of a scenario file, and returns them in canonical form.
func mustBeValid(s scenario.Scenario) scenario.Scenario {
	ginkgo.GinkgoHelper()
	data, err := scenario.Marshal(s)
	if err == nil {
		s, err = scenario.Parse("the spec", data, steps.Catalog())
	}
	if err = cmp.Or(err, runner.CheckShape(s)); err != nil {
		ginkgo.Fail(err.Error())
	}
	return s
}

// open starts a runner for a job, in a run of its own, which is merged with the others at the end.
func open(ctx context.Context, job launch.Job) *SpecCluster {
	ginkgo.GinkgoHelper()
	if current == nil {
		ginkgo.Fail("suites.Create works only under suites.RunSpecs")
	}
	if slices.ContainsFunc(current.clusters, func(other *SpecCluster) bool { return other.disruptive || job.Wide }) {
		ginkgo.Fail("a Disruptive cluster cannot exist beside another")
	}
	run, err := current.newRun(ctx, job)
	if err != nil {
		ginkgo.Fail(err.Error())
	}
	// Whatever goes wrong from here on is in that run's manifest, and so gets a row.
	check := func(err error) {
		if run.Blame(0, err); err != nil {
			fail("%v", safetext.Redact(err.Error()))
		}
	}
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) error {
		_, err := run.Close(ctx)
		return err
	}, ginkgo.NodeTimeout(cleanUpLimit))
	mustOpen(ctx, run)
	config, release, err := run.Configure(ctx, 0, nil)
	check(err)
	ginkgo.DeferCleanup(func() { check(release()) })
	r, err := runner.Start(ctx, config)
	check(err)
	c := &SpecCluster{Cluster: Cluster{r}, disruptive: job.Wide}
	current.clusters = append(current.clusters, c)
	ginkgo.DeferCleanup(func(ctx ginkgo.SpecContext) {
		current.clusters = slices.DeleteFunc(current.clusters, func(other *SpecCluster) bool { return other == c })
		closing := r.RunRemaining(ctx)
		if r.Current() != nil {
			verdict, err := r.Append(ctx, scenario.Step{Name: "delete"})
			run.Blame(0, err)
			closing = append(closing, verdict)
		}
		check(r.Finish(ctx))
		for _, verdict := range closing {
			c.keep(verdict)
		}
		if c.failed != "" {
			fail("%s", c.failed)
		}
	}, ginkgo.NodeTimeout(cleanUpLimit))
	return c
}

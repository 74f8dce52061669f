package suites

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

const (
	// noLimit stands in for Ginkgo's limit of one hour: every step has a limit of its own.
	noLimit = 1000 * time.Hour
	// ownFailure starts the message of a failure that already has a row, such as a step's.
	ownFailure = "Shakedown: "
	// rowEntry names the report entry that says that a spec has its row, and whether that has failed.
	rowEntry = "shakedown-row"
)

// Config says where specs run. Its zero value runs them on a local kind cluster.
type Config struct {
	// Source is "published" or "lab". Kubeconfig or Context names an existing cluster instead.
	Source, Kubeconfig, Context string
	// AddonCharts has the folder of a chart to test, by the addon's name.
	AddonCharts map[string]string
	// Main is the import path of a main package that calls shakedown.Main. It is compiled for the
	// observer's pod, and so must register your drivers. Image names an image that holds it instead.
	Main, Image string
	// Out is the folder for the reports. It is out/specs-SEED by default.
	Out string
	// NoKnownBugs makes the bugs in the built-in list fail too.
	NoKnownBugs bool
}

// Flags adds -source, -kubeconfig, -context, -image, -out and -no-known-bugs to a set of flags.
func (c *Config) Flags(flags *flag.FlagSet) {
	flags.StringVar(&c.Source, "source", c.Source, "published or lab")
	flags.StringVar(&c.Kubeconfig, "kubeconfig", c.Kubeconfig, "use the existing cluster in this file")
	flags.StringVar(&c.Context, "context", c.Context, "use the existing cluster with this context")
	flags.StringVar(&c.Image, "image", c.Image, "Shakedown's own image, for a cluster that has to pull it")
	flags.StringVar(&c.Out, "out", c.Out, "the folder for the reports")
	flags.BoolVar(&c.NoKnownBugs, "no-known-bugs", c.NoKnownBugs, "fail on the bugs in the built-in list too")
}

// session is one process's part in a run of specs.
type session struct {
	Config
	seed int64
	// clusters are those that exist now, the newest last.
	clusters []*SpecCluster
}

// current is nil outside RunSpecs. Ginkgo runs one suite, and one spec at a time, in a process.
var current *session

// RunSpecs takes the place of ginkgo.RunSpecs. Afterwards it prints the matrix and writes the
// reports, in which every step and every spec has a row. It also works under "ginkgo -p".
func RunSpecs(t ginkgo.GinkgoTestingT, description string, config Config) bool {
	suite, reporter := ginkgo.GinkgoConfiguration()
	// The ginkgo command passes on what is left of its default hour.
	if suite.FailOnEmpty = true; suite.Timeout > 50*time.Minute && suite.Timeout <= time.Hour {
		suite.Timeout = noLimit
	}
	// Every process has the same seed, and so finds the same folder.
	config.Out = cmp.Or(config.Out, filepath.Join("out", fmt.Sprint("specs-", suite.RandomSeed)))
	current = &session{Config: config, seed: suite.RandomSeed}
	defer func() { current = nil }()
	klog.SetLogger(logr.Discard())
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.JustAfterEach(current.endSpec, ginkgo.NodeTimeout(cleanUpLimit))
	if !suite.DryRun {
		current.declareReports()
	}
	return ginkgo.RunSpecs(t, description, suite, reporter)
}

// declareReports adds the nodes that only the first process runs. Unlike BeforeSuite, they leave
// room for the user's own.
func (s *session) declareReports() {
	var base *launch.Run
	ginkgo.ReportBeforeSuite(func(ctx ginkgo.SpecContext, report ginkgo.Report) {
		if _, err := reports.ReadManifest(s.Out); err == nil {
			ginkgo.Fail(s.Out + " already holds a run; choose another folder, or remove it")
		}
		if report.PreRunStats.SpecsThatWillRun == 0 {
			return
		}
		// This run has no scenario. It keeps the Kubernetes cluster up between those that have one.
		plan, err := s.options().Plan(ctx, stack.Needs{})
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		base = &launch.Run{Settings: runner.Settings{Seed: s.seed}, Plan: plan, Dir: s.Out, Progress: os.Stderr}
		mustOpen(ctx, base)
	})
	ginkgo.ReportAfterSuite("Shakedown's reports", func(ctx ginkgo.SpecContext, specs ginkgo.Report) {
		if base == nil {
			return
		}
		_, err := base.Close(ctx)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		report, err := mergeRuns(s.Out, specs.SpecReports)
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		var matrix strings.Builder
		gomega.Expect(errors.Join(report.Matrix(&matrix, false), report.Write(s.Out))).To(gomega.Succeed())
		if specs.SuiteConfig.ParallelTotal > 1 {
			// Ginkgo hides what a parallel process prints, but shows an entry.
			ginkgo.AddReportEntry("Matrix", matrix.String())
		} else {
			fmt.Print("\n", matrix.String())
		}
		if status := report.ExitCode(); status != 0 && specs.SuiteSucceeded {
			fail("the run has status %d; see %s", status, s.Out)
		}
	})
}

// mustOpen opens a run that outlives a node's context. Only the opening itself can be interrupted.
func mustOpen(ctx context.Context, run *launch.Run) {
	ginkgo.GinkgoHelper()
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	if err := run.Open(life); err != nil {
		fail("%v", safetext.Redact(err.Error()))
	}
}

func (s *session) options() stack.Options {
	return stack.Options{Source: s.Source, Existing: kube.Address{Kubeconfig: s.Kubeconfig, Context: s.Context}, Image: s.Image, Main: s.Main}
}

// newRun returns a run of one job, with a folder of its own.
func (s *session) newRun(ctx context.Context, job launch.Job) (*launch.Run, error) {
	engine, topology, err := runner.EngineOf(job.Scenario)
	if err != nil {
		return nil, err
	}
	if job.Scenario.Topology = topology.Name; !s.NoKnownBugs {
		bugs, err := KnownBugs(job.Suite, job.Scenario)
		if err != nil {
			return nil, err
		}
		job.Scenario.Known = slices.Concat(job.Scenario.Known, bugs)
	}
	run := &launch.Run{Settings: runner.Settings{Seed: s.seed, Rate: runner.DefaultRate, BudgetScale: 1}, Jobs: []launch.Job{job}, Progress: ginkgo.GinkgoWriter}
	options := s.options()
	if chart := s.AddonCharts[engine.Addon]; chart != "" {
		options.AddonCharts = []string{chart}
	}
	if run.Plan, err = options.Plan(ctx, launch.Needs([]string{engine.Addon}, run.Jobs)); err != nil {
		return nil, err
	}
	run.Dir, err = os.MkdirTemp(s.Out, time.Now().UTC().Format(clusterPrefix+"20060102-150405-"))
	return run, cmp.Or(err, os.Chmod(run.Dir, 0o755))
}

// endSpec gives a spec its row while its cluster is still there for evidence, and fails a spec
// whose step has failed.
func (s *session) endSpec(ctx ginkgo.SpecContext) {
	if len(s.clusters) == 0 {
		return
	}
	// A built-in suite has planned all its rows, and its specs are its steps.
	spec := specEvent(ginkgo.CurrentSpecReport())
	if newest := s.clusters[len(s.clusters)-1].runner; newest.Suite == specSuite || spec.Failure == "" {
		if newest.Suite == specSuite {
			newest.EndSpec(ctx, spec)
		}
		ginkgo.AddReportEntry(rowEntry, spec.Failure != "", ginkgo.ReportEntryVisibilityNever)
	}
	failed := ""
	for _, c := range s.clusters {
		failed, c.failed = cmp.Or(failed, c.failed), ""
	}
	if failed != "" && !ginkgo.CurrentSpecReport().Failed() {
		fail("%s", failed)
	}
}

// fail ends a spec for a reason that has a row of its own.
func fail(format string, args ...any) {
	ginkgo.GinkgoHelper()
	ginkgo.Fail(ownFailure + fmt.Sprintf(format, args...))
}

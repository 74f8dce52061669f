package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/yamlfile"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
)

// A saved run is data, and may come from anywhere. A rerun takes over only the flags of the first
// two lists, which name no file, address or image, and allow nothing. If the run had a flag that
// is in none of these lists, the user has to give it again.
var (
	// scenarioSettings may differ between the scenarios of a merged run.
	scenarioSettings = []string{"seed", "rate", "budget-scale", "strict", "fail-fast", "tls", "no-known-bugs"}
	// stackSettings have to be the same for all scenarios, since those share one Kubernetes cluster.
	stackSettings = []string{
		"source", "operator-version", "kubeblocks-version", "addon-version", "previous-version", "official-timers", "kind-config", "defect", "min-volume-size",
	}
	// droppedFlags are about the machine or the cluster of the saved run, or are in its saved scenario.
	droppedFlags = slices.Concat(personalFlags, ownFlags, heldFlags, []string{"allow-upgrade", "keep", "image", "image-pull-secret", "linux-binary"})
)

// errNothingFailed ends a rerun that has nothing to do.
var errNothingFailed = errors.New("nothing failed")

// failedShare is a scenario of a saved run, with the flags of its command.
type failedShare struct {
	reports.Share
	flags map[string]string
}

// rerunJobs returns the failed scenarios of a saved run, and sets the flags as that run had them.
func (o *runOptions) rerunJobs(flags *pflag.FlagSet) ([]launch.Job, error) {
	if len(o.files)+len(o.suites)+len(o.steps)+len(o.topologies) > 0 || o.matrix != "" {
		return nil, errors.New("--rerun-failed selects the scenarios: leave out --scenario, --matrix, --suite, --steps and --topology")
	}
	if err := errors.Join(o.checkShape(), o.readFiles()); err != nil {
		return nil, err
	}
	manifest, failed, err := readFailed(o.rerun, o.engines)
	if err != nil {
		return nil, err
	}
	given := map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { given[flag.Name] = flag.Changed })
	if err := o.takeStackSettings(flags, given, manifest, failed); err != nil {
		return nil, fmt.Errorf("%s: %w", o.rerun, err)
	}
	jobs := make([]launch.Job, len(failed))
	for i, share := range failed {
		if jobs[i], err = o.savedJob(share); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(o.rerun, share.Dir), err)
		}
	}
	if err := cmp.Or(o.checkFilesAreUsed(jobs), o.complete(jobs)); err != nil {
		return nil, err
	}
	for i, share := range failed {
		if err := o.takeScenarioSettings(flags, given, share); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(o.rerun, share.Dir), err)
		}
		jobs[i].Settings = new(o.Settings)
		if err := o.prepare(&jobs[i], flags); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// readFailed returns the scenarios of a saved run that have a failed row. Engines, if any are named, narrow them.
func readFailed(dir string, engines []string) (manifest reports.Manifest, failed []failedShare, err error) {
	if err := stayInside(dir, "run.json", "report.json"); err != nil {
		return manifest, nil, err
	}
	if manifest, err = reports.ReadManifest(dir); err != nil {
		return manifest, nil, err
	}
	if len(manifest.Shares) == 0 {
		return manifest, nil, fmt.Errorf("%s lists no scenarios", dir)
	}
	for _, share := range manifest.Shares {
		if err := stayInside(dir, filepath.Join(share.Dir, scenario.FileName), filepath.Join(share.Dir, history.FileName)); err != nil {
			return manifest, nil, err
		}
	}
	// The report is the only record if the histories were pruned, and a run that was killed has none.
	report, err := reports.Read(dir)
	if err != nil || len(report.Runs) != len(manifest.Shares) {
		if report, err = reports.Build(dir); err != nil {
			return manifest, nil, err
		}
	}
	for i, share := range manifest.Shares {
		rows := report.Runs[i].Steps
		switch {
		case !slices.ContainsFunc(rows, func(row reports.Step) bool { return row.Status == checks.Failed }):
			continue
		case !admits(engines, share.Engine):
			continue
		case slices.ContainsFunc(rows, func(row reports.Step) bool { return row.Operation == history.SpecOperation }):
			return manifest, nil, fmt.Errorf("%s is a Ginkgo spec, which only its own test binary can run", filepath.Join(dir, share.Dir))
		}
		flags, err := savedFlags(manifest, share)
		if err != nil {
			return manifest, nil, fmt.Errorf("%s: its saved command: %w", filepath.Join(dir, share.Dir), err)
		}
		failed = append(failed, failedShare{share, flags})
	}
	switch {
	case report.ExitCode() == 0:
		err = errNothingFailed
	case len(failed) == 0:
		err = fmt.Errorf("%s has no failed scenario of an engine that --engine names", dir)
	}
	return manifest, failed, err
}

// stayInside refuses a file of a saved run that is a link to a place outside it, or a device or a pipe.
func stayInside(dir string, names ...string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if info, err := root.Stat(name); !errors.Is(err, os.ErrNotExist) && (err != nil || !info.Mode().IsRegular()) {
			return fmt.Errorf("%s is not a plain file inside the run's folder", filepath.Join(dir, name))
		}
	}
	return nil
}

// savedFlags reads a scenario's command without acting on it. The oldest runs saved no command.
func savedFlags(manifest reports.Manifest, share reports.Share) (map[string]string, error) {
	saved := map[string]string{"seed": strconv.FormatInt(manifest.Seed, 10)}
	if len(share.Command) == 0 && manifest.Source != stack.Existing {
		saved["defect"], saved["kubeblocks-version"], saved["previous-version"] = manifest.Defect, manifest.OperatorVersion, manifest.PreviousVersion
	}
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	new(runOptions).flags(flags)
	return saved, flags.ParseAll(share.Command, func(flag *pflag.Flag, value string) error {
		if earlier := saved[flag.Name]; flag.Name == "steps" && earlier != "" {
			value = earlier + "," + value
		}
		saved[flag.Name] = value
		return nil
	})
}

// takeStackSettings sets the flags that say what to install, but for those that the user has given.
func (o *runOptions) takeStackSettings(flags *pflag.FlagSet, given map[string]bool, manifest reports.Manifest, failed []failedShare) error {
	local := o.stack.Existing == kube.Address{}
	elsewhere := strings.Contains(manifest.Source, stack.Existing)
	again := map[string]bool{}
	for _, share := range failed {
		elsewhere = elsewhere || share.flags["kubeconfig"]+share.flags["context"] != ""
		if local {
			// The source that a run chose for itself is in no command.
			share.flags["source"] = cmp.Or(share.flags["source"], manifest.Source)
		}
		for name, value := range share.flags {
			namesFile := name == "kind-config" && value != stack.DefaultKindConfig && value != "one-node"
			if !given[name] && (namesFile || !slices.Contains(slices.Concat(scenarioSettings, stackSettings, droppedFlags), name)) {
				again["--"+name] = true
			}
		}
	}
	switch {
	case len(again) > 0:
		return fmt.Errorf("the run had %s, which a saved folder may not set: give that again", strings.Join(slices.Sorted(maps.Keys(again)), ", "))
	case local && elsewhere && !given["source"]:
		return errors.New("the run used an existing cluster: name one with --kubeconfig or --context, or give --source for a local one")
	}
	for _, name := range stackSettings {
		value := failed[0].flags[name]
		switch {
		case given[name], !local && name == "kind-config":
		case slices.ContainsFunc(failed, func(share failedShare) bool { return share.flags[name] != value }) || strings.Contains(value, ", "):
			return fmt.Errorf("its scenarios ran with different values of --%s: give one, or rerun the folder of each job", name)
		case value != "" && !yamlfile.VersionForm.Pattern.MatchString(value):
			// A version becomes part of addresses and paths.
			return fmt.Errorf("its saved --%s is not a plain name or version", name)
		case value != "":
			if err := flags.Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeScenarioSettings sets the flags as one scenario had them, but for those that the user has given.
func (o *runOptions) takeScenarioSettings(flags *pflag.FlagSet, given map[string]bool, share failedShare) error {
	for _, name := range scenarioSettings {
		if given[name] {
			continue
		}
		flag := flags.Lookup(name)
		if err := flags.Set(name, cmp.Or(share.flags[name], flag.DefValue)); err != nil {
			return err
		}
		flag.Changed = share.flags[name] != ""
	}
	return o.settle(flags)
}

// savedJob reads a scenario from the folder of its run. A cluster file replaces only the
// manifest of the Cluster that has the same name, or one that an earlier release did not save.
func (o *runOptions) savedJob(share failedShare) (job launch.Job, err error) {
	own := subject{operator: operatorName(share.Operator), engines: []string{share.Engine}, described: o.described}
	if share.flags["cluster-file"] != "" && !share.FromSaved {
		if own.manifest = o.manifest; o.manifest == nil {
			return job, errors.New("the folder does not hold its manifest: give that with --cluster-file")
		}
	}
	job = launch.Job{Suite: share.Suite, Command: []string{"--scenario", scenario.FileName}}
	path := filepath.Join(o.rerun, share.Dir, scenario.FileName)
	job.Scenario, err = scenario.LoadSaved(path, own.catalog())
	if errors.Is(err, os.ErrNotExist) {
		job.Scenario, err = o.rebuild(share, own)
	}
	if err != nil {
		return job, err
	}
	if held := job.Scenario.Manifest; held != nil && o.manifest != nil && held.Cluster.GetName() == o.manifest.Cluster.GetName() && held != o.manifest {
		own.manifest = o.manifest
		if job.Scenario, err = scenario.LoadSaved(path, own.catalog()); err != nil {
			return job, err
		}
	}
	job.Scenario.Name = joinName(share.Scenario)
	if err := makeReady(&job.Scenario); err != nil {
		return job, err
	}
	return job, bindOperator(&job.Scenario, o.operator)
}

// rebuild takes from its built-in suite a scenario that was not saved. Earlier releases saved
// none if the run broke before the scenario started.
func (o *runOptions) rebuild(share failedShare, own subject) (scenario.Scenario, error) {
	selectors, err := suiteSelectors()
	switch {
	case err != nil:
		return scenario.Scenario{}, err
	case share.FromSaved || !slices.Contains(selectors, share.Suite) || share.Engine == "":
		return scenario.Scenario{}, errors.New("the folder does not hold its scenario: run that again from its own files, or leave it out with --engine")
	case share.flags["known-failures"] != "" && o.knownFailures == "":
		return scenario.Scenario{}, errors.New("the folder does not hold its known failures: give them with --known-failures")
	}
	one := new(selection)
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	one.flags(flags)
	for _, name := range append([]string{"steps"}, shapeFlags...) {
		if value := share.flags[name]; value != "" {
			err = errors.Join(err, flags.Set(name, value))
		}
	}
	one.subject, one.topologies, one.suites = own, []string{share.Topology}, []string{share.Suite + "/" + share.Scenario}
	jobs, unselected := one.jobs()
	if err := errors.Join(err, unselected); err != nil {
		return scenario.Scenario{}, err
	}
	return jobs[0].Scenario, nil
}

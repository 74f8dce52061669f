package cli

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

// ownFlags choose among shares or differ between runs, so no share's command takes them over.
var ownFlags = []string{"operator", "engine", "topology", "suite", "scenario", "matrix", "share", "seed", "out", "parallel", "dry-run", "rerun-failed"}

var shapeFlags = []string{"service-version", "replicas", "shards", "cpu", "memory", "storage", "storage-class"}

// heldFlags are those whose effect a saved scenario holds.
var heldFlags = append([]string{"cluster-file", "engine-file", "known-failures", "steps"}, shapeFlags...)

// prepare gives a job the built-in known failures, and the whole command that repeats it. A job
// that was made from files is repeated from its saved scenario, which holds them all.
func (o *runOptions) prepare(job *launch.Job, flags *pflag.FlagSet) error {
	s := job.Scenario
	job.FromSaved = job.FromSaved || slices.Contains(job.Command, "--scenario") || s.Manifest != nil || s.EngineFile != nil || o.knownFailures != ""
	omitted := []string{"engine-file"}
	if job.FromSaved {
		job.Command, omitted = []string{"--scenario", scenario.FileName}, heldFlags
	}
	if s.Operator != "" {
		job.Command = append(job.Command, "--operator", s.Operator)
	}
	job.Command = slices.Concat([]string{"shakedown", "run"}, job.Command, repeatFlags(flags, o.Seed, omitted...))
	if s.Manifest != nil && s.Manifest == o.manifest {
		// The user's file is still needed if it has secrets that cannot be generated.
		if _, err := s.Manifest.WithoutSecrets().WithSecrets(readManifest); err != nil {
			path, err := filepath.Abs(o.clusterFile)
			if err != nil {
				return err
			}
			job.Command = append(job.Command, "--cluster-file="+path)
		}
	}
	return o.addKnownBugs(job)
}

// repeatFlags returns the flags that repeat any one share of this run, besides its own.
// Parts of addresses, and values other than true and false, may be secrets and are left out.
func repeatFlags(flags *pflag.FlagSet, seed int64, omitted ...string) []string {
	args := []string{"--seed", strconv.FormatInt(seed, 10)}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || slices.Contains(ownFlags, flag.Name) || slices.Contains(omitted, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			value = safetext.Redact(value)
			if key, set, _ := strings.Cut(value, "="); strings.HasSuffix(flag.Name, "-set") && set != "true" && set != "false" {
				value = key + "=REDACTED"
			}
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

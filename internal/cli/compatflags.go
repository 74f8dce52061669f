package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// harnessFlag is a flag of the bash harness or of its wrapper. Those that run has under the
// same name and meaning (--topology, --replicas, --service-version, --previous-version) are not listed.
type harnessFlag struct {
	name, usage     string
	boolean, secret bool
	// A flag has a refusal if the run would test something other than what it asks for, and a
	// warning if the run only does less.
	refusal, warning string
}

const (
	noCloud   = "Shakedown does not talk to cloud providers"
	noVariant = "choose the cluster's shape with --topology"
	onlyAPI   = "Shakedown always uses the Kubernetes API directly"
	onlySuite = "--type and --suite choose what runs"
)

var harnessFlags = []harnessFlag{
	{name: "type", usage: "the engine's number, such as 15 for etcd"},
	{name: "version", usage: "the KubeBlocks version to install or, on an existing cluster without --allow-install, to expect"},
	{name: "kubeblocks-version", usage: "the same as --version"},
	{name: "generate-output", boolean: true, usage: "write " + oneLineFile + ", however the run ends"},
	{name: "keep-resource", boolean: true, usage: "the same as --keep"},
	{name: "random-namespace", boolean: true, usage: "accepted: every run has a new namespace"},
	{name: "args", usage: "more flags, in one word"},
	{name: "aws-access-key-id", secret: true},
	{name: "aws-secret-access-key", secret: true},
	{name: "jihulab-token", secret: true},
	{name: "chaos-mesh", boolean: true, warning: "no Chaos Mesh faults are run"},
	{name: "config-s3", boolean: true, warning: "backups go to the default BackupRepo, in --suite day2"},
	{name: "cloud-provider", warning: noCloud},
	{name: "cluster-name", warning: noCloud},
	{name: "region", warning: noCloud},
	{name: "random-suffix", warning: "Shakedown names its own namespaces"},
	{name: "test-mode", warning: onlySuite},
	{name: "test-type", warning: onlySuite},
	{name: "only-kubectl", boolean: true, warning: onlyAPI},
	{name: "ape-local", boolean: true, warning: "--storage-class chooses the storage, and --source the cluster"},
	{name: "upgrade", boolean: true, refusal: "one run with --previous-version creates the cluster, upgrades the operator and goes on"},
	{name: "external-etcd", boolean: true, refusal: noVariant},
	{name: "enable-proxy", boolean: true, refusal: noVariant},
	{name: "enable-orchestrator", boolean: true, refusal: noVariant},
	{name: "example-dir", refusal: "Shakedown does not run the addons' examples; see --scenario"},
}

func (f harnessFlag) define(flags *pflag.FlagSet) {
	usage := f.usage
	switch {
	case f.secret:
		usage = "accepted, and neither used nor printed"
	case f.refusal != "":
		usage = "refused: " + f.refusal
	case f.warning != "":
		usage = "no effect: " + f.warning
	}
	if f.boolean {
		flags.Bool(f.name, false, usage)
	} else {
		flags.String(f.name, "", usage)
	}
}

func isSecret(name string) bool {
	return slices.ContainsFunc(harnessFlags, func(f harnessFlag) bool { return f.secret && f.name == name })
}

// flagsWith returns the set that has the named flag, or nil.
func (c *compat) flagsWith(name string) *pflag.FlagSet {
	for _, flags := range []*pflag.FlagSet{c.harness, c.run} {
		if flags.Lookup(name) != nil {
			return flags
		}
	}
	return nil
}

// parse reads on after a mistake, so that --generate-output counts wherever it stands.
// Workflows fill in these flags from variables, so an empty or missing value is no mistake.
func (c *compat) parse(words []string) error {
	var mistakes []error
	for i := 0; i < len(words); i++ {
		word, isFlag := strings.CutPrefix(words[i], "--")
		if !isFlag {
			if word != "" {
				mistakes = append(mistakes, fmt.Errorf("word %d belongs to no flag (it is not shown, as it may be a secret)", i+1))
			}
			continue
		}
		name, value, hasValue := strings.Cut(word, "=")
		if !hasValue && i+1 < len(words) && c.isValue(name, words[i+1]) {
			i++
			value, hasValue = words[i], true
		}
		mistakes = append(mistakes, c.set(name, value, hasValue))
	}
	return cmp.Or(mistakes...)
}

// isValue reports whether a word is the value of the flag before it, and not the next flag.
func (c *compat) isValue(flag, word string) bool {
	next, dashed := strings.CutPrefix(word, "--")
	next, _, _ = strings.Cut(next, "=")
	return !dashed || flag == "args" || isSecret(flag) && c.flagsWith(next) == nil
}

func (c *compat) set(name, value string, hasValue bool) error {
	flags := c.flagsWith(name)
	switch {
	case flags == nil:
		// Quoted by mistake, a flag and its value arrive as one word.
		name, _, _ = strings.Cut(name, " ")
		return fmt.Errorf("unknown flag --%s; \"shakedown compat --help\" lists the flags", name)
	case isSecret(name):
		return nil
	case name == "args":
		return c.parseArgs(value)
	case !hasValue:
		value = flags.Lookup(name).NoOptDefVal
	}
	if value == "" {
		return nil
	}
	if err := flags.Set(name, value); err != nil {
		return fmt.Errorf("--%s takes a value of type %s", name, flags.Lookup(name).Value.Type())
	}
	return nil
}

// parseArgs reads the wrapper's --args, which a shell would have split at spaces and unquoted.
func (c *compat) parseArgs(line string) error {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	if err := c.parse(words); err != nil {
		return fmt.Errorf("in --args: %w", err)
	}
	return nil
}

package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/scenario"
)

const binaryUsage = "a static Linux `BINARY` of Shakedown for its image, if the nodes cannot run this one"

// stackFlags are the flags that say what to install.
func stackFlags(flags *pflag.FlagSet, o *stack.Options) {
	flags.StringVar(&o.Source, "source", "", "published or lab (default: $SHAKEDOWN_SOURCE; else published if Docker or Podman answers, else lab)")
	flags.StringVar(&o.KindConfig, "kind-config", "", "workers, one-node, or a kind `FILE` (default "+stack.DefaultKindConfig+")")
	flags.StringVar(&o.NodeImage, "node-image", "", "kind's node `IMAGE`, for the published source (default: the --kind-config file's, else Kubernetes 1.34)")
	flags.StringVar(&o.OperatorVersion, "operator-version", "",
		"the operator's `VERSION` (default "+stack.DefaultVersion+" of KubeBlocks, "+stack.DefaultCloudNativePG+" of CloudNativePG)")
	flags.StringVar(&o.Version, "kubeblocks-version", "", "the KubeBlocks `VERSION` to install (default "+stack.DefaultVersion+")")
	flags.StringVar(&o.AddonVersion, "addon-version", "", "the `VERSION` of the official addon charts (default: the one that the operator's chart lists)")
	flags.StringVar(&o.Repository, "chart-repository", "", "the Helm repository's `URL` (default "+stack.DefaultRepository+")")
	flags.StringVar(&o.Registry, "image-registry", "", "a `REGISTRY` that mirrors the operator's and the databases' images")
	flags.BoolVar(&o.OfficialTimers, "official-timers", false, "give the lab's addons the slow timers of the official ones")
	flags.StringVar(&o.OperatorChart, "operator-chart", "", "install the operator from this chart `DIR` or archive")
	flags.StringVar(&o.OperatorManifest, "operator-manifest", "", "install CloudNativePG from this manifest `FILE` or URL")
	flags.StringArrayVar(&o.OperatorCRDs, "operator-crds", nil, "take the operator's CRDs from this `FILE`, folder or URL (repeatable)")
	flags.StringArrayVar(&o.SnapshotCRDs, "snapshot-crds", nil, "take the VolumeSnapshot CRDs from this `FILE`, folder or URL (repeatable)")
	flags.StringArrayVar(&o.OperatorValues.Files, "operator-values", nil, "a Helm values `FILE` for the operator (repeatable)")
	flags.StringArrayVar(&o.OperatorValues.Set, "operator-set", nil, "a Helm value for KubeBlocks or a setting of CloudNativePG, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&o.AddonCharts, "addon-chart", nil, "install an addon from this chart `DIR` or archive (repeatable)")
	flags.StringArrayVar(&o.AddonValues.Files, "addon-values", nil, "a Helm values `FILE` for the addons (repeatable)")
	flags.StringArrayVar(&o.AddonValues.Set, "addon-set", nil, "a Helm value for the addons, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&o.LoadImages, "load-image", nil, "load an image archive into kind under a name, as `NAME=ARCHIVE` (repeatable)")
	flags.StringVar(&o.Binary, "linux-binary", "", binaryUsage)
}

// workloadFlags are the flags that fit a run's pods and volumes to the cluster.
func workloadFlags(flags *pflag.FlagSet, o *stack.Options) {
	flags.StringVar(&o.PullSecret, "image-pull-secret", "", "copy the Secret `[NAMESPACE/]NAME` to each run's namespace, and pull --image with it")
	flags.StringVar(&o.MinVolumeSize, "min-volume-size", "", "the least size of any volume, as a `QUANTITY`, for a storage class that refuses small ones")
}

// addressFlags are the flags that name an existing cluster.
func addressFlags(flags *pflag.FlagSet, address *kube.Address) {
	flags.StringVar(&address.Kubeconfig, "kubeconfig", "", "use the existing cluster in this `FILE`")
	flags.StringVar(&address.Context, "context", "", "use the existing cluster with this kubeconfig context `NAME`")
}

// findEngines returns the named engines, each once. The name "all" stands for every engine.
func findEngines(names []string) ([]engines.Engine, error) {
	var found []engines.Engine
	all := false
	for _, name := range names {
		if name = strings.TrimSpace(name); strings.EqualFold(name, scenario.Every) {
			all = true
			continue
		}
		engine, _, err := engines.Find(name, "")
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(e engines.Engine) bool { return e.Name == engine.Name }) {
			found = append(found, engine)
		}
	}
	if all {
		return engines.All(), nil
	}
	return found, nil
}

func addonsOf(chosen []engines.Engine) []string {
	var addons []string
	for _, engine := range chosen {
		addons = append(addons, engine.Addon)
	}
	slices.Sort(addons)
	return slices.Compact(addons)
}

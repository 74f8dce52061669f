package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/cloudnativepg"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const (
	manifestAddress = "https://raw.githubusercontent.com/cloudnative-pg/cloudnative-pg/v%[1]s/releases/cnpg-%[1]s.yaml"
	webhookLimit    = 2 * time.Minute
)

var (
	releaseNumber = regexp.MustCompile(`^\d+\.\d+\.\d+(-[a-z0-9.]+)?$`)
	settingName   = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
)

// cloudNativePG installs that operator from its release manifest. It needs no addon.
type cloudNativePG struct{}

func (cloudNativePG) check(p *Plan) error {
	for _, v := range []string{p.OperatorVersion, p.PreviousVersion} {
		switch built := lab.CloudNativePGVersions(); {
		case v == "":
		case p.Source == Lab && !slices.Contains(built, v):
			return fmt.Errorf("the lab cannot build CloudNativePG %s; choose from: %s", v, strings.Join(built, ", "))
		case !releaseNumber.MatchString(v):
			return fmt.Errorf("%q is not a version of CloudNativePG, such as %s", v, DefaultCloudNativePG)
		}
	}
	for _, setting := range p.OperatorValues.Set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok || !settingName.MatchString(key) {
			return fmt.Errorf("--operator-set takes a setting of CloudNativePG, such as %s=true", cloudnativepg.InPlaceSetting)
		}
		if _, err := strconv.ParseBool(value); key == cloudnativepg.InPlaceSetting && err != nil {
			return fmt.Errorf("--operator-set: %s must be true or false", key)
		}
	}
	if slices.Contains(p.Operators, engines.KubeBlocks) {
		return nil
	}
	for _, flag := range []struct {
		name  string
		given bool
	}{
		{"kubeblocks-version", p.Version != ""}, {"addon-version", p.AddonVersion != ""}, {"chart-repository", p.Repository != ""},
		{"image-registry", p.Registry != ""}, {"official-timers", p.OfficialTimers}, {"operator-chart", p.OperatorChart != ""},
		{"operator-crds", len(p.OperatorCRDs) > 0}, {"snapshot-crds", len(p.SnapshotCRDs) > 0}, {"operator-values", len(p.OperatorValues.Files) > 0},
		{"addon-chart", len(p.AddonCharts) > 0}, {"addon-values", len(p.AddonValues.Files) > 0}, {"addon-set", len(p.AddonValues.Set) > 0},
	} {
		if flag.given {
			return fmt.Errorf("--%s is for KubeBlocks; CloudNativePG takes --operator-version, --operator-manifest and --operator-set", flag.name)
		}
	}
	return nil
}

func (cloudNativePG) find(ctx context.Context, stack *Stack) (Operator, error) {
	found, err := cloudnativepg.FindOperator(ctx, stack.Client)
	if err != nil {
		return Operator{}, err
	}
	images, err := stack.NodeImages()
	found.Images = labPostgresImages(images)
	return Operator{engines.CloudNativePG, "CloudNativePG", found.Version, found.Connect}, err
}

// labPostgresImages returns the images that the lab built for this operator, the newest first.
func labPostgresImages(onNodes []string) []string {
	versions := map[string]*version.Version{}
	var images []string
	for _, image := range onNodes {
		tag, ours := strings.CutPrefix(image, lab.CloudNativePGImages+":")
		if parsed, err := version.ParseGeneric(tag); ours && err == nil {
			versions[image], images = parsed, append(images, image)
		}
	}
	slices.SortFunc(images, func(a, b string) int { return slices.Compare(versions[b].Components(), versions[a].Components()) })
	return images
}

func (cloudNativePG) gather(ctx context.Context, log *progress.Log, p *Plan, s *supply, keep bool) error {
	wanted := cmp.Or(p.OperatorVersion, DefaultCloudNativePG)
	source := fmt.Sprintf(manifestAddress, wanted)
	if keep {
		wanted = ""
	}
	if p.Source == Lab {
		build, err := lab.PrepareCloudNativePG(ctx, log, wanted, p.OlderVersions)
		if err != nil {
			return err
		}
		s.addLab(build)
		source = build.OperatorManifest
	}
	if keep {
		return nil
	}
	var err error
	s.manifest, err = p.readRelease(ctx, cmp.Or(p.OperatorManifest, source))
	return err
}

func (p *Plan) readRelease(ctx context.Context, source string) (release *cloudnativepg.Release, err error) {
	setup := cloudnativepg.Setup{Settings: p.OperatorValues.Set, Loaded: p.Source == Lab || len(p.LoadImages) > 0}
	if !p.existing() {
		// Only the operator promotes a replica. A fault that took it away with the primary's node would show nothing.
		setup.NodeRole = "node-role.kubernetes.io/control-plane"
	}
	objects, err := cluster.ReadObjects(ctx, source)
	if err == nil {
		release, err = cloudnativepg.NewRelease(objects, setup)
	}
	if err != nil {
		return nil, fmt.Errorf("read the manifest of CloudNativePG: %w", err)
	}
	return release, nil
}

func (cloudNativePG) allow(ctx context.Context, _ *progress.Log, p *Plan, stack *Stack) (bool, error) {
	found, err := cloudnativepg.FindOperator(ctx, stack.Client)
	upgrading := p.PreviousVersion != ""
	switch {
	case err != nil && (!p.Consent || !absent(err)):
		return false, err
	case err != nil:
	case upgrading && found.Version != p.PreviousVersion:
		return false, fmt.Errorf("the cluster has CloudNativePG %s, not the previous version %s", cmp.Or(found.Version, "of an unknown version"), p.PreviousVersion)
	case !upgrading && !p.asksFor(engines.CloudNativePG):
		return true, nil
	case !found.FromManifest:
		return false, errors.New("the cluster's operator cannot be replaced: its Deployment cannot be read, or a release manifest did not install it")
	case !p.MayUpgrade && (p.OperatorManifest != "" || cmp.Or(p.OperatorVersion, DefaultCloudNativePG) != found.Version):
		return false, fmt.Errorf("this would replace the cluster's CloudNativePG %s: add --allow-upgrade", found.Version)
	}
	if p.Source != Lab {
		stack.Source = Published
	}
	return err == nil && upgrading, nil
}

func (cloudNativePG) install(ctx context.Context, log *progress.Log, stack *Stack, s *supply) error {
	if s.manifest == nil {
		return stack.useOperator(ctx, log, engines.CloudNativePG, false)
	}
	// A new operator restarts every database that it finds, so other runs must have ended.
	if err := stack.useOperator(ctx, log, engines.CloudNativePG, !stack.Client.Has(ctx, s.manifest.Deployment)); err != nil {
		return err
	}
	log.Printf("installing CloudNativePG")
	if err := stack.Client.Apply(ctx, s.manifest.Objects...); err != nil {
		return err
	}
	if err := cluster.AwaitDeployments(ctx, stack.Client, s.manifest.Deployment.GetNamespace()); err != nil {
		return err
	}
	if err := kube.Await(ctx, webhookLimit, func(ctx context.Context) error { return cloudnativepg.AskWebhook(ctx, stack.Client) }); err != nil {
		return fmt.Errorf("the webhook of CloudNativePG does not answer: %w", err)
	}
	return nil
}

// permissions takes those on Kubernetes' own objects from KubeBlocks' list, since the steps are the same.
func (cloudNativePG) permissions() []rbacv1.PolicyRule {
	common := slices.DeleteFunc(kubeblocks.Permissions(), func(rule rbacv1.PolicyRule) bool { return strings.HasSuffix(rule.APIGroups[0], ".kubeblocks.io") })
	return append(common, cloudnativepg.Permissions()...)
}

func (cloudNativePG) diagnose(ctx context.Context, client *kube.Client, required []engines.Engine) []Diagnosis {
	found, err := cloudnativepg.FindOperator(ctx, client)
	if err != nil {
		return []Diagnosis{diagnose(Missing, "%v", err)}
	}
	updates := "an upgrade of it restarts every database"
	if found.InPlaceUpdates {
		updates = "it has in-place updates on"
	}
	diagnoses := []Diagnosis{diagnose(OK, "CloudNativePG %s is installed; %s", cmp.Or(found.Version, "of some version"), updates)}
	for _, engine := range required {
		if _, err := engine.Under(engines.CloudNativePG); err != nil {
			diagnoses = append(diagnoses, diagnose(Missing, "%v", err))
		}
	}
	return diagnoses
}

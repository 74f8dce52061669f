package cluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/kube"
)

// Chart is a loaded Helm chart.
type Chart struct {
	Name, Version string
	// Digest is the SHA-256 of its files and its subcharts'.
	Digest string
	chart  *chart.Chart
}

// maxChartDepth ends the reading of charts that depend on each other.
const maxChartDepth = 8

// LoadChart reads a chart from a folder or an archive, with the dependencies that it names by
// a file:// path.
func LoadChart(path string) (*Chart, error) {
	loaded, err := loadWithDependencies(path, maxChartDepth)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	hashChart(hash, loaded)
	return &Chart{loaded.Name(), loaded.Metadata.Version, fmt.Sprintf("sha256:%x", hash.Sum(nil)), loaded}, nil
}

func loadWithDependencies(path string, depth int) (*chart.Chart, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("read chart %s: %w", path, err)
	}
	for _, wanted := range loaded.Metadata.Dependencies {
		if slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			continue
		}
		folder, local := strings.CutPrefix(wanted.Repository, "file://")
		switch {
		case !local:
			return nil, fmt.Errorf("chart %s lacks its dependency %s: run \"helm dependency build\" on it", path, wanted.Name)
		case depth == 0:
			return nil, fmt.Errorf("the dependencies of chart %s form a cycle", path)
		case !filepath.IsAbs(folder):
			folder = filepath.Join(path, folder)
		}
		sub, err := loadWithDependencies(folder, depth-1)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
		loaded.AddDependency(sub)
	}
	return loaded, nil
}

func hashChart(hash io.Writer, c *chart.Chart) {
	for _, file := range c.Raw {
		_, _ = fmt.Fprintf(hash, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	subcharts := slices.SortedFunc(slices.Values(c.Dependencies()), func(a, b *chart.Chart) int { return cmp.Compare(a.Name(), b.Name()) })
	for _, sub := range subcharts {
		hashChart(hash, sub)
	}
}

// FetchChart downloads one version of a chart from a repository.
func FetchChart(repository, name, version string) (*Chart, error) {
	dir, err := cache.Dir("helm")
	if err != nil {
		return nil, err
	}
	// The user's own Helm repositories, plugins and caches stay out of it.
	settings := cli.New()
	settings.RepositoryConfig, settings.RepositoryCache = dir+"/repositories.yaml", dir+"/repositories"
	settings.ContentCache, settings.PluginsDirectory = dir+"/content", dir+"/plugins"
	path, err := (&action.ChartPathOptions{RepoURL: repository, Version: version}).LocateChart(name, settings)
	if err != nil {
		return nil, fmt.Errorf("fetch chart %s %s: %w", name, version, err)
	}
	return LoadChart(path)
}

// Values are Helm values. Later ones win: Defaults, then Files, then Set.
type Values struct {
	// Defaults and Set hold KEY=VALUE, as for "helm --set".
	Defaults, Files, Set []string
}

// Check reports whether the values can be read.
func (v Values) Check() error {
	_, err := v.merge()
	return err
}

func (v Values) merge() (map[string]any, error) {
	defaults, err := (&values.Options{Values: v.Defaults}).MergeValues(getter.Providers{})
	if err != nil {
		return nil, err
	}
	given, err := (&values.Options{ValueFiles: v.Files, Values: v.Set}).MergeValues(getter.Providers{})
	return loader.MergeMaps(defaults, given), err
}

// AddonVersion returns the version of an addon that this chart, which is the operator's, would
// install. It returns "" if the chart does not list the addon. It contacts no cluster.
func (c *Chart) AddonVersion(addon string) (string, error) {
	files, err := c.renderAddons(addon)
	if err != nil {
		return "", fmt.Errorf("render the addons of chart %s: %w", c.Name, err)
	}
	for name, text := range files {
		objects, err := kube.Decode(strings.NewReader(text))
		if err != nil {
			return "", fmt.Errorf("read %s: %w", name, err)
		}
		for _, object := range objects {
			if object.GetKind() == "Addon" && object.GetName() == addon {
				return object.GetLabels()["addon.kubeblocks.io/version"], nil
			}
		}
	}
	return "", nil
}

// renderAddons renders the chart's Addon objects, as a first install with that addon would. It
// leaves out the other templates, which may need a cluster, subcharts or the user's values.
func (c *Chart) renderAddons(addon string) (map[string]string, error) {
	part := &chart.Chart{Metadata: c.chart.Metadata, Values: c.chart.Values}
	for _, template := range c.chart.Templates {
		if dir, name := path.Split(template.Name); dir == "templates/addons/" || strings.HasPrefix(name, "_") {
			part.Templates = append(part.Templates, template)
		}
	}
	values := map[string]any{"autoInstalledAddons": []any{addon}}
	scope, err := util.ToRenderValues(part, values, common.ReleaseOptions{Name: c.Name, IsInstall: true}, nil)
	if err != nil {
		return nil, err
	}
	return engine.Render(part, scope)
}

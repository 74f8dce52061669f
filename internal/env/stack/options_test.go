package stack

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/test/fakeapi"
)

var quiet = progress.New(io.Discard, time.Now(), "")

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func isolate(t *testing.T) {
	t.Setenv("SHAKEDOWN_HOME", t.TempDir())
	t.Setenv("SHAKEDOWN_SOURCE", "")
	t.Setenv("PATH", "")
}

func chartNamed(t *testing.T, name string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: 1.0.0\n", name), 0o644))
	return dir
}

func TestBadOptions(t *testing.T) {
	isolate(t)
	existing := kube.Address{Kubeconfig: fakeapi.Start(t, "").Kubeconfig}
	for want, options := range map[string]Options{
		"choose from: published, lab":   {Source: "cloud"},
		"cannot build KubeBlocks 0.1":   {Source: "LAB", Version: "v0.1"},
		"cannot build KubeBlocks 0.2":   {Source: Lab, PreviousVersion: "v0.2"},
		"--official-timers":             {Source: Published, OfficialTimers: true},
		"do not apply to an existing":   {Existing: existing, KindConfig: "one-node"},
		"other":                         {Existing: kube.Address{Kubeconfig: existing.Kubeconfig, Context: "other"}},
		"one-node, workers":             {KindConfig: "huge"},
		"want NAME=ARCHIVE":             {LoadImages: []string{"image.tar"}},
		"absent.tar":                    {LoadImages: []string{"a/b:c=absent.tar"}},
		"--linux-binary":                {Binary: "absent"},
		"absent.yaml":                   {AddonValues: cluster.Values{Files: []string{"absent.yaml"}}},
		"read CRDs":                     {OperatorCRDs: []string{"absent"}},
		"read chart":                    {OperatorChart: t.TempDir()},
		"named mysql":                   {AddonCharts: []string{chartNamed(t, "mysql")}},
		"at most one chart for each of": {AddonCharts: []string{chartNamed(t, "etcd"), chartNamed(t, "etcd")}},
	} {
		_, err := options.Plan(t.Context(), Needs{Addons: []string{"etcd", "redis"}})
		refused(t, err, want)
	}
}

func TestInstallsOnAnExistingClusterNeedConsent(t *testing.T) {
	isolate(t)
	api := fakeapi.Start(t, "1.0.2")
	set := cluster.Values{Set: []string{"a=b"}}
	for _, options := range []Options{
		{Version: "1.0.2"}, {AddonVersion: "1.0.2"}, {OperatorValues: set}, {AddonValues: set},
		{OperatorChart: chartNamed(t, "kubeblocks")}, {AddonCharts: []string{chartNamed(t, "etcd")}},
		{OperatorCRDs: []string{"http://127.0.0.1/crds.yaml"}}, {LoadImages: []string{"a/b:c=" + api.Kubeconfig}},
	} {
		options.Existing.Kubeconfig = api.Kubeconfig
		_, err := options.Plan(t.Context(), Needs{Addons: []string{"etcd"}})
		refused(t, err, "--allow-install")
		options.Consent = true
		_, err = options.Plan(t.Context(), Needs{Addons: []string{"etcd"}})
		must(t, err)
	}
	if len(api.Changes()) > 0 {
		t.Errorf("planning sent %q", api.Changes())
	}
}

func TestAForkStandsForTheOnlyAddon(t *testing.T) {
	isolate(t)
	plan, err := Options{AddonCharts: []string{chartNamed(t, "my-etcd")}}.Plan(t.Context(), Needs{Addons: []string{"etcd"}})
	if must(t, err); plan.addonCharts["etcd"] == nil {
		t.Errorf("the charts are %v", plan.addonCharts)
	}
}

func TestTheEnvironmentsSourceIsOnlyADefault(t *testing.T) {
	isolate(t)
	t.Setenv("SHAKEDOWN_SOURCE", "Lab")
	for want, options := range map[string]Options{
		Lab: {}, Published: {Source: Published}, "": {Existing: kube.Address{Kubeconfig: fakeapi.Start(t, "").Kubeconfig}},
	} {
		plan, err := options.Plan(t.Context(), Needs{})
		if must(t, err); plan.Source != want {
			t.Errorf("the source is %q, want %q", plan.Source, want)
		}
	}
}

func TestAnExplicitSourceNeverFallsBack(t *testing.T) {
	isolate(t)
	_, _, _, err := chooseSource(t.Context(), Published)
	refused(t, err, "needs a Docker or Podman engine")
	_, _, _, err = chooseSource(t.Context(), "")
	refused(t, err, "because no Docker or Podman engine answers, but it needs")
}

func open(t *testing.T, api *fakeapi.Server, options Options) (*Stack, error) {
	options.Existing.Kubeconfig = api.Kubeconfig
	plan, err := options.Plan(t.Context(), Needs{Addons: []string{"etcd"}})
	must(t, err)
	return plan.Open(t.Context(), quiet, false)
}

func TestOpeningWithoutConsentChangesNothing(t *testing.T) {
	isolate(t)
	api := fakeapi.Start(t, "v1.0.1")
	_, err := open(t, api, Options{})
	refused(t, err, "push-image")
	_, err = open(t, api, Options{Source: Lab})
	refused(t, err, "works only on the cluster")
	stack, err := open(t, api, Options{Image: "image"})
	must(t, err)
	if must(t, stack.Close(t.Context(), quiet)); stack.Source != Existing || stack.Operators[0].Version != "1.0.1" || len(api.Changes()) > 0 {
		t.Errorf("got %+v after %q", stack, api.Changes())
	}
}

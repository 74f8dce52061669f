// Package cluster makes kind clusters, and installs charts, CRDs and storage on any cluster.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/shakedown/shakedown/internal/kube"
	kindconfig "github.com/shakedown/shakedown/kind-config"
)

// Runtime is a container engine that kind can use.
type Runtime string

// The container engines.
const (
	Docker Runtime = "docker"
	Podman Runtime = "podman"
)

// FindRuntime returns the first container engine that answers, or "".
func FindRuntime(ctx context.Context) Runtime {
	for _, runtime := range []Runtime{Docker, Podman} {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := exec.CommandContext(ctx, string(runtime), "info").Run()
		cancel()
		if err == nil {
			return runtime
		}
	}
	return ""
}

// KindConfig reads one of the built-in kind configurations, or else a file.
func KindConfig(nameOrPath string) (*v1alpha4.Cluster, error) {
	file, err := kindconfig.Files().Open(nameOrPath + ".yaml")
	if err != nil {
		file, err = os.Open(nameOrPath)
	}
	if err != nil {
		builtIn, _ := fs.Glob(kindconfig.Files(), "*.yaml")
		return nil, fmt.Errorf("%w; give a file, or one of: %s", err, strings.ReplaceAll(strings.Join(builtIn, ", "), ".yaml", ""))
	}
	defer file.Close()
	config := &v1alpha4.Cluster{}
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(config); err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	if len(config.Nodes) == 0 {
		config.Nodes = []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}
	}
	return config, nil
}

// Kind is a kind cluster, whether or not it exists yet.
type Kind struct {
	Runtime  Runtime
	name     string
	provider *kind.Provider
}

// NewKind names a cluster on a container engine.
func NewKind(name string, runtime Runtime) Kind {
	if runtime == Podman {
		return Kind{runtime, name, kind.NewProvider(kind.ProviderWithPodman())}
	}
	return Kind{runtime, name, kind.NewProvider(kind.ProviderWithDocker())}
}

// Create makes the cluster and writes its kubeconfig to the given path, and nowhere else.
// kind cannot be interrupted: when ctx ends, Create returns, and deleting the nodes ends kind's work.
func (k Kind) Create(ctx context.Context, config *v1alpha4.Cluster, nodeImage, kubeconfig string) error {
	done := make(chan error, 1)
	go func() {
		done <- k.provider.Create(k.name, kind.CreateWithV1Alpha4Config(config),
			kind.CreateWithNodeImage(nodeImage), kind.CreateWithKubeconfigPath(kubeconfig))
	}()
	select {
	case err := <-done:
		return explain("create the kind cluster", err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Delete removes the cluster, and its entry in the given kubeconfig.
func (k Kind) Delete(kubeconfig string) error {
	return explain("delete the kind cluster", k.provider.Delete(k.name, kubeconfig))
}

// Nodes lists the containers that are Kubernetes nodes.
func (k Kind) Nodes() ([]nodes.Node, error) {
	found, err := k.provider.ListInternalNodes(k.name)
	if err == nil && len(found) == 0 {
		err = errors.New("there are none on this machine")
	}
	return found, explain("list the nodes of kind cluster "+k.name, err)
}

// Arch returns the nodes' architecture as Go names it, which need not be this program's.
func (k Kind) Arch() (string, error) {
	all, err := k.Nodes()
	if err != nil {
		return "", err
	}
	arch, err := kindexec.Output(all[0].Command("dpkg", "--print-architecture"))
	return strings.TrimSpace(string(arch)), explain("find the nodes' architecture", err)
}

// explain adds the end of a failed command's output, which kind's errors hold but do not print.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("%s: %w: %s", doing, err, failed.Output[max(0, len(failed.Output)-2000):])
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// ReserveProxyCPU gives a kind cluster's kube-proxy a CPU request. With none it runs only when
// all else is idle, and on a busy machine it applies a failover many seconds late: an outage that
// is not the database's, and may fall into the next step.
func ReserveProxyCPU(ctx context.Context, client *kube.Client) error {
	patch := []byte(`{"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}}, "template": {"spec": {
		"containers": [{"name": "kube-proxy", "resources": {"requests": {"cpu": "100m"}}}]}}}}`)
	_, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, "kube-proxy", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	// A kind configuration may do without kube-proxy.
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

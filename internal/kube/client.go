// Package kube is a connection to a Kubernetes cluster, with the few things that client-go
// leaves to its callers: exec, tunnels, logs and manifests.
package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Address names a cluster. With only a Context, the user's usual kubeconfig files are read.
type Address struct {
	Kubeconfig string
	Context    string
}

// Client talks to one cluster.
type Client struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
	Config  *rest.Config
	Address Address
}

// Connect reads the kubeconfig. It makes no request.
func Connect(address Address) (*Client, error) {
	if address == (Address{}) {
		return nil, errors.New("no kubeconfig or context given")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = address.Kubeconfig
	rules.MigrationRules = nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: address.Context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The default of 5 requests a second would delay faults and proofs.
	config.QPS, config.Burst = 100, 200
	config.WarningHandler = rest.NoWarnings{}
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	return &Client{Interface: typed, Dynamic: untyped, Config: config, Address: address}, err
}

// WritePodKubeconfig writes a kubeconfig for the cluster and the service account of this pod. It
// names the token's file and holds no token, so a client follows the kubelet's renewals.
func WritePodKubeconfig(path string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(kubeconfigOf(config), path)
}

func kubeconfigOf(config *rest.Config) api.Config {
	const name = "pod"
	return api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*api.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*api.AuthInfo{name: {TokenFile: config.BearerTokenFile}},
	}
}

// Ping reports whether the API server answers within a few seconds.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := c.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return fmt.Errorf("the API server does not answer: %w", err)
	}
	return nil
}

// Await calls ready until it returns nil, or gives up after limit with its last error.
// It serves set-up and clean-up; steps wait on the history.
func Await(ctx context.Context, limit time.Duration, ready func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, limit, true, func(ctx context.Context) (bool, error) {
		err := ready(ctx)
		// An attempt that meets the limit fails for that reason, even before ctx has noticed it.
		if deadline, _ := ctx.Deadline(); last == nil || time.Now().Before(deadline) {
			last = err
		}
		return err == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("after %s: %w", limit, last)
}

package observer

import (
	"context"
	"io"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/internal/kube"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// execInCluster reaches the pods of the observer's own namespace, with its service account.
func execInCluster() (driver.Exec, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	namespace, err := os.ReadFile(namespaceFile)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfig(config)
	client := &kube.Client{Interface: typed, Config: config}
	return func(ctx context.Context, pod, container string, stdin io.Reader, stdout io.Writer, command ...string) error {
		return client.Stream(ctx, kube.Container{Namespace: string(namespace), Pod: pod, Name: container}, stdin, stdout, command...)
	}, err
}

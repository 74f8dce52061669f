package suites

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/runner"
)

// Cluster is a database cluster under test. After a step has failed, the next step gets a new
// cluster, and the methods then describe that one.
type Cluster struct{ runner *runner.Runner }

// Pod is one of a cluster's pods.
type Pod struct {
	*corev1.Pod
	// Component is its component, or its sharding.
	Component string
	// Primary is set if it is the primary of its component or shard, or leads any partition of a
	// log, by the members' own account.
	Primary bool
}

var errNoCluster = errors.New("the cluster has been deleted, or given up after a failure")

// Name returns the name of the operator's Cluster object, or "" if there is none now.
func (c *Cluster) Name() string {
	if db := c.runner.Current(); db != nil {
		return db.Name
	}
	return ""
}

// Namespace returns the namespace, which holds nothing but this test's objects.
func (c *Cluster) Namespace() string { return c.runner.Namespace }

// RESTConfig returns the connection to Kubernetes, from which any client can be made.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(c.runner.Client.Config) }

// Kubernetes returns a client for the built-in kinds of object.
func (c *Cluster) Kubernetes() kubernetes.Interface { return c.runner.Client.Interface }

// Pods returns the pods as they were last seen.
func (c *Cluster) Pods() []Pod {
	db := c.runner.Current()
	if db == nil {
		return nil
	}
	var pods []Pod
	primaries := slices.Collect(maps.Values(c.runner.Primaries()))
	for _, pod := range db.Pods() {
		pods = append(pods, Pod{Pod: pod.DeepCopy(), Component: pod.Part, Primary: slices.Contains(primaries, pod.Name)})
	}
	return pods
}

// Query runs one statement on a new connection, through the Service that applications use. The
// statement is SQL, a Redis command, or for etcd "put KEY VALUE", "get KEY" or "del KEY".
func (c *Cluster) Query(ctx context.Context, statement string) (string, error) {
	if c.runner.Current() == nil {
		return "", errNoCluster
	}
	answer, err := c.runner.Observer.Query(ctx, statement)
	if err == nil && answer.Problem != "" {
		err = errors.New(answer.Problem)
	}
	return answer.Value, err
}

// Exec runs a command in the database's container of a pod, and returns its output.
func (c *Cluster) Exec(ctx context.Context, pod Pod, command ...string) (string, error) {
	in := kube.Container{Namespace: c.Namespace(), Pod: pod.Name, Name: c.runner.Blueprint.Part(pod.Component).Container}
	return c.runner.Client.Exec(ctx, in, command...)
}

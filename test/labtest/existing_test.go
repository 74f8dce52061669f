//go:build lab

package labtest

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/test/testserver"
)

func applyRBAC(t *testing.T, client *kube.Client) []*unstructured.Unstructured {
	t.Helper()
	file, err := os.Open("../../deploy/rbac.yaml")
	must(t, err)
	defer file.Close()
	objects, err := kube.Decode(file)
	must(t, err)
	must(t, client.Apply(t.Context(), objects...))
	return objects
}

// leastPrivilege returns a kubeconfig for the given server with the shipped permissions only.
func leastPrivilege(t *testing.T, client *kube.Client, server string) string {
	t.Helper()
	objects := applyRBAC(t, client)
	config := api.Config{
		CurrentContext: "least",
		Contexts:       map[string]*api.Context{"least": {Cluster: "least", AuthInfo: "least"}},
		Clusters:       map[string]*api.Cluster{"least": {Server: server, CertificateAuthorityData: client.Config.CAData}},
	}
	for _, object := range objects {
		if object.GetKind() == "ServiceAccount" {
			token, err := client.CoreV1().ServiceAccounts(object.GetNamespace()).
				CreateToken(t.Context(), object.GetName(), &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
			must(t, err)
			config.AuthInfos = map[string]*api.AuthInfo{"least": {Token: token.Status.Token}}
		}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(config, path))
	return path
}

// testLostCluster reaches the lab through a proxy, so that it is any cluster to the run.
func testLostCluster(t *testing.T, client *kube.Client) {
	server, err := url.Parse(client.Config.Host)
	must(t, err)
	proxy := testserver.NewProxy(t, server.Host)
	set, err := client.AppsV1().DaemonSets(provisioner.Namespace).Get(t.Context(), provisioner.DaemonSet, metav1.GetOptions{})
	must(t, err)
	kubeconfig := leastPrivilege(t, client, "https://"+proxy.Address)
	start(t, "doctor", "--kubeconfig", kubeconfig, "--engine", "etcd").expect(t, 0)
	existing := []string{"--kubeconfig", kubeconfig, "--image", set.Spec.Template.Spec.Containers[0].Image}

	lost := startRun(t, append(existing, "--steps", "restart")...)
	namespace := lost.awaitStep(t)
	proxy.Refuse(true)
	lost.expect(t, 3)
	expectUnfinished(t, lost.report(t), "lost the cluster")

	proxy.Refuse(false)
	whole := startRun(t, existing...)
	whole.expect(t, 0)
	if report := whole.report(t); report.Source != "existing" || len(report.Runs[0].Steps) != 15 {
		t.Errorf("the report is %+v", report)
	}
	awaitGone(t, client, namespace)
}

package steps

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEachServiceNeedsAnOpenPort(t *testing.T) {
	services := [][]string{{"a:1", "a:2"}, {"b:1"}}
	for _, c := range []struct {
		services     [][]string
		closed, text string
		holds        bool
	}{
		{services, "", "a connection was accepted at a:1, a:2, b:1", true},
		{services, "a:1", "a connection was accepted at a:2, b:1, but not at a:1", true},
		{services, "b:1", "no connection was accepted at b:1: refused", false},
		{nil, "", "no Service with a port leads to a ready pod", false},
	} {
		if got := portsProof(c.services, map[string]string{c.closed: "refused"}).Proof; got.Holds != c.holds || got.Text != c.text {
			t.Errorf("with %q closed: %+v", c.closed, got)
		}
	}
}

func TestASidecarDoesNotAnswerForAHeadlessService(t *testing.T) {
	const tcp = corev1.ProtocolTCP
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "sidecar", Ports: []corev1.ContainerPort{{ContainerPort: 1, Protocol: tcp}}},
		{Name: "db", Ports: []corev1.ContainerPort{{ContainerPort: 2, Protocol: tcp}}},
	}}}
	for clusterIP, want := range map[string][]string{"None": {"s:2"}, "10.0.0.1": {"s:1", "s:2"}} {
		service := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: clusterIP, Ports: []corev1.ServicePort{
			{Port: 1, Protocol: tcp}, {Port: 2, Protocol: tcp}, {Port: 3, Protocol: corev1.ProtocolUDP},
		}}}
		service.Name = "s"
		if got := addressesOf(service, pod, "db"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", clusterIP, got, want)
		}
	}
}

package steps

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/operator"
)

func TestAPeerIsAlsoStruckThroughItsServices(t *testing.T) {
	type set = map[string]string
	replica := operator.Pod{Role: "replica", Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: set{"cluster": "db1", "part": "store", "role": "replica"}},
		Status:     corev1.PodStatus{PodIP: "10.0.0.1"},
	}}
	service := func(address string, selector set) corev1.Service {
		return corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: address, Selector: selector}}
	}
	services := []corev1.Service{
		service("10.96.0.1", set{"cluster": "db1", "part": "store"}),
		service("10.96.0.2", set{"cluster": "db1", "part": "store", "role": "primary"}),
		service("10.96.0.3", set{"cluster": "db1", "part": "proxy"}),
		service("10.96.0.4", set{"cluster": "db2", "part": "store"}),
		service("10.96.0.5", nil),
		service(corev1.ClusterIPNone, set{"cluster": "db1"}),
	}
	if got := fmt.Sprint(peerAddresses([]operator.Pod{replica}, services)); got != "[10.0.0.1 10.96.0.1 10.96.0.2]" {
		t.Errorf("a replica's addresses are %s", got)
	}
	if got := peerAddresses(nil, services); got != nil {
		t.Errorf("with no peers, the addresses are %s", got)
	}
}

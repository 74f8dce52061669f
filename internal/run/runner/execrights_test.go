package runner

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fakekube "k8s.io/client-go/kubernetes/fake"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/observer"
)

func TestTheObserverMayEnterOnlyTheCurrentMembers(t *testing.T) {
	r := &Runner{Config: Config{Client: &kube.Client{Interface: fakekube.NewClientset()}, Namespace: "run"}}
	if err := r.createObserverAccount(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, pods := range [][]string{{"a", "b"}, {"b"}, nil} {
		var members []observer.Member
		for _, pod := range pods {
			members = append(members, observer.Member{Pod: pod})
		}
		if err := r.allowExec(t.Context(), members); err != nil {
			t.Fatal(err)
		}
		role, err := r.Client.RbacV1().Roles("run").Get(t.Context(), observerAccount, metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		var allowed []string
		for _, rule := range role.Rules {
			if allowed = append(allowed, rule.ResourceNames...); len(rule.ResourceNames) == 0 {
				t.Errorf("%+v allows every pod", rule)
			}
		}
		if !slices.Equal(allowed, pods) {
			t.Errorf("the members are %q, and the Role allows %q", pods, allowed)
		}
	}
}

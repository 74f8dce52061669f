package kubeblocks

import (
	"encoding/json"
	"testing"

	"github.com/shakedown/shakedown/internal/operator"
)

func TestAServiceWithNoRoleLeadsToEveryPod(t *testing.T) {
	manifest := Cluster{}.manifest(Spec{Components: []Component{{Name: "broker"}}, RoleService: &operator.RoleService{
		Name: "broker-bootstrap", Component: "broker", Port: 80, TargetPort: 8080, OtherPort: 6650,
	}})
	got, err := json.Marshal(child(manifest, "spec")["services"])
	const want = `[{"componentSelector":"broker","name":"broker-bootstrap","serviceName":"broker-bootstrap","spec":{"ports":[` +
		`{"name":"main","port":80,"targetPort":8080},{"name":"other","port":6650,"targetPort":6650}]}}]`
	if err != nil || string(got) != want {
		t.Errorf("the Services are %s, %v", got, err)
	}
}

package kubeblocks

import (
	"testing"

	"github.com/shakedown/shakedown/internal/operator/watch"
)

func TestADefinitionNamesItsChart(t *testing.T) {
	for label, want := range map[string]string{"redis-1.0.2": "redis 1.0.2", "lab-redis-cluster-1.1.0-beta.1": "lab-redis-cluster 1.1.0-beta.1"} {
		definition, err := watch.Decode[definitionObject](parse(t, "kind: ComponentDefinition\nmetadata: {labels: {helm.sh/chart: "+label+"}}"))
		if got := definition.offers(nil)[0]; err != nil || got.Chart+" "+got.AddonVersion != want {
			t.Errorf("%s: got %+v, %v", label, got, err)
		}
	}
}

package kubeblocks

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestEveryVolumeOfAManifestGetsTheLeastSize(t *testing.T) {
	body := parse(t, `
kind: Component
instances:
  - volumeClaimTemplates: [{name: data, spec: {resources: {requests: {storage: 2Gi}}}}]
volumeClaimTemplates:
  - {name: log, spec: {resources: {requests: {storage: 1000000}}}}
  - {name: archive, spec: {resources: {requests: {storage: 9Gi}}}}
`).Object
	fill(Component{MinStorage: resource.MustParse("4Gi")}, Line10, body, Component{})
	text, err := json.Marshal(body)
	must(t, err)
	if sizes := regexp.MustCompile(`\d+Gi`).FindAllString(string(text), -1); strings.Join(sizes, " ") != "4Gi 4Gi 9Gi" {
		t.Errorf("got %s", text)
	}
}

func TestASecondVolumeGetsTheSameSizeAndClass(t *testing.T) {
	body := object{}
	fill(Component{Volume: "data", OtherVolume: "metadata", Storage: resource.MustParse("1Gi"), StorageClass: "fast"}, Line10, body, Component{})
	text, err := json.Marshal(body["volumeClaimTemplates"])
	must(t, err)
	const spec = `"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}},"storageClassName":"fast"}`
	if string(text) != `[{"name":"data",`+spec+`},{"name":"metadata",`+spec+`}]` {
		t.Errorf("got %s", text)
	}
}

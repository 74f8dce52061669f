package kubeblocks

import (
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const chartWithImages = `
apiVersion: apps.kubeblocks.io/v1
kind: ComponentDefinition
metadata: {name: db-1}
spec:
  runtime:
    initContainers: [{name: init, image: "init:1"}]
    containers: [{name: db, image: "db:default"}]
  lifecycleActions:
    roleProbe: {exec: {}}
    memberJoin: {exec: {image: "join:default"}}
---
apiVersion: apps.kubeblocks.io/v1
kind: ComponentVersion
metadata: {name: db}
spec:
  compatibilityRules: [{compDefs: [db-], releases: [two]}]
  releases:
    - {name: two, serviceVersion: 2.0.0, images: {db: "db:2", memberJoin: "join:2", absent: "absent:2"}}
---
apiVersion: dataprotection.kubeblocks.io/v1alpha1
kind: ActionSet
metadata: {name: dump}
spec:
  backup: {backupData: {image: "dump:1"}}
  restore:
    prepareData: {image: "db:$(IMAGE_TAG)"}
    postReady: [{job: {image: "after:1"}}, {exec: {}}]
`

func TestImagesAreThoseThatPodsWouldRun(t *testing.T) {
	objects, err := kube.Decode(strings.NewReader(chartWithImages))
	if err != nil {
		t.Fatal(err)
	}
	definition, _ := watch.Decode[definitionObject](objects[0])
	version, _ := watch.Decode[versionObject](objects[1])
	backups, _ := BackupImages(objects)
	for want, got := range map[string][]string{
		"db:2 init:1 join:2":             definition.offers([]versionObject{version})[0].Images,
		"db:default init:1 join:default": definition.offers(nil)[0].Images,
		"after:1 dump:1":                 backups,
	} {
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

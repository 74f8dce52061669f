package lab

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/env/maven"
)

func TestAJavaChartNamesTheImageThatIsBuilt(t *testing.T) {
	for name, version := range map[string]string{"kafka": maven.KafkaVersion, "pulsar": maven.PulsarVersion} {
		values, err := files.ReadFile("addons/" + name + "/values.yaml")
		if must(t, err); !strings.Contains(string(values), "shakedown.local/"+name+":"+version+"\n") {
			t.Errorf("the values of %s are %s", name, values)
		}
	}
}

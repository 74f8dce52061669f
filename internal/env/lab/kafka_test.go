package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/internal/env/command"
)

func TestAKafkaBrokerMovesItsReplicasOrStays(t *testing.T) {
	script, err := files.ReadFile("addons/kafka/scripts/kafka.sh")
	must(t, err)
	shared, err := filepath.Abs("addons")
	must(t, err)
	// This stands in for Kafka's tools. A reassignment ends at once.
	const tools = `
serving() { :; }
tool() {
  case $1 in
    TopicCommand) [ -e moved ] || printf '\tTopic: t\tPartition: 0\tLeader: 102\tReplicas: %s\tIsr: 102\n' "$REPLICAS" ;;
    ClusterTool) echo unregistered >>calls ;;
    *) grep -o '\[[0-9,]*\]' plan.json >>calls && touch moved ;;
  esac
}
`
	for _, c := range []struct {
		action, pods, replicas, calls, refusal string
	}{
		{"join", "b-0.d,b-1.d,b-2.d,b-3.d", "100,101,102", "[100,103,102]\n", ""},
		{"join", "b-0.d,b-1.d,b-2.d,b-3.d", "100,103,102", "", ""},
		{"leave", "b-0.d,b-1.d,b-2.d,b-3.d", "100,103,102", "[100,101,102]\nunregistered\n", ""},
		{"leave", "b-0.d,b-1.d,b-2.d,b-3.d", "100,101,102", "unregistered\n", ""},
		{"leave", "b-0.d,b-2.d,b-3.d", "100,103,102", "", "no other broker can take a replica from broker 103"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "tools.sh"), []byte(tools), 0o644))
		cmd := exec.CommandContext(t.Context(), "bash", "-c", strings.NewReplacer("/lab/defect.sh", "./tools.sh", "/tmp/", "./", "/scripts/", shared+"/").Replace(string(script)), "kafka.sh", c.action)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOSTNAME=b-3", "PROCESS_ROLES=broker", "TIMERS=short", "POD_FQDNS="+c.pods, "REPLICAS="+c.replicas)
		err := command.Run(cmd)
		if (err != nil) != (c.refusal != "") || err != nil && !strings.HasSuffix(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
		calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
		if diff := cmp.Diff(c.calls, string(calls)); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}

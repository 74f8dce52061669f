//go:build servers

package dbcli

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/test/testserver"
)

// checker returns a function that runs the command, and checks how it ends and what it says.
func checker(t *testing.T) func(fails bool, want string, args ...string) {
	return func(fails bool, want string, args ...string) {
		t.Helper()
		var out bytes.Buffer
		cmd := NewCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(args)
		if err := cmd.ExecuteContext(t.Context()); (err != nil) != fails || !strings.Contains(out.String(), want) {
			t.Fatalf("%v gives %v, and should say %q:\n%s", args, err, want, &out)
		}
	}
}

func TestKafkaLoopAndVerify(t *testing.T) {
	broker := testserver.Kafka(t, 1, testserver.KafkaOptions{})[0]
	_, port, _ := net.SplitHostPort(broker.Address)
	file := filepath.Join(t.TempDir(), "loop.jsonl")
	check := checker(t)
	check(false, "Successful Executions", "--dbtype", "kafka", "--port", port, "--test", "executionloop", "--duration", "8", "--rate", "200", "--history", file)
	check(false, "Lost Writes: 0\nWrong Entries: 0\nUnverified Servers: 0", "--test", "verify", "--history", file)
	check(true, "the kafka driver runs no statements", "--dbtype", "kafka", "--port", port, "--test", "query", "--query", "list")

	broker.Stop()
	segments, _ := filepath.Glob(filepath.Join(broker.Data, "executions-*-1", "*.log"))
	if len(segments) != 1 || os.Truncate(segments[0], 0) != nil {
		t.Fatalf("cannot empty the partition in %v", segments)
	}
	broker.Restart(t)
	check(true, "lost from all replicas", "--test", "verify", "--history", file)
}

func TestPulsarLoopAndVerify(t *testing.T) {
	broker := testserver.Pulsar(t, 1, testserver.PulsarOptions{}).Brokers[0]
	_, port, _ := net.SplitHostPort(broker.HTTP)
	file := filepath.Join(t.TempDir(), "loop.jsonl")
	check := checker(t)
	check(false, "Successful Executions", "--dbtype", "pulsar", "--port", port, "--test", "executionloop", "--duration", "10", "--rate", "60", "--history", file)
	check(false, "Lost Writes: 0\nWrong Entries: 0\nUnverified Servers: 0", "--test", "verify", "--history", file)
}

//go:build servers

package testserver

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/env/command"
)

func TestKafkaKeepsRecordsThroughRestarts(t *testing.T) {
	brokers := Kafka(t, 3, KafkaOptions{Proxied: true})
	address := brokers[0].Advertised
	must(t, command.Run(KafkaTool(t, "TopicCommand", "--bootstrap-server", address, "--create", "--topic", "t", "--replication-factor", "3")))
	must(t, command.Run(KafkaTool(t, "ProducerPerformance", "--topic", "t", "--num-records", "100", "--record-size", "10", "--throughput", "-1",
		"--producer-props", "bootstrap.servers="+address)))
	brokers[1].Shutdown(t)
	brokers[1].Restart(t)
	brokers[0].Restart(t)
	offsets, err := command.Output(KafkaTool(t, "GetOffsetShell", "--bootstrap-server", address, "--topic", "t"))
	if must(t, err); !strings.HasSuffix(offsets, "t:0:100") {
		t.Errorf("the offsets are %q", offsets)
	}
}

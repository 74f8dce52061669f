package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
)

func TestPartitionLanesFollowTheNewestAccount(t *testing.T) {
	r := reader{limit: 1000, cluster: history.Cluster{Name: "c", Partitions: 1}}
	all := []string{"c-a", "c-b"}
	old, failed := history.Partition{Leader: "c-a", InSync: all}, history.Partition{Leader: "c-b", Epoch: 1, InSync: all[1:]}
	healed := history.Partition{Leader: "c-b", Epoch: 1, InSync: all}
	// The brokers answer in turn, and c-a learns of each change late.
	for i, said := range []history.Partition{old, old, old, failed, old, healed, failed, healed} {
		said.Replicas = all
		r.partitions(history.Time(i)*history.Time(time.Second), history.Probe{Pod: all[i%2], Partitions: []history.Partition{said}})
	}
	var texts []string
	for _, span := range append(r.Partitions[0].Leader.Spans, r.Partitions[0].InSync.Spans...) {
		texts = append(texts, span.Text)
	}
	if got := fmt.Sprintf("%q", texts); got != `["a" "b" "in sync" "out of sync: a" "in sync"]` {
		t.Errorf("the lanes have %s", got)
	}
}

package timeline

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

const maxPartitions = 16

// Partition is the lanes of one partition of a log: its leader, and which replicas are out of sync.
type Partition struct {
	Name           string
	Leader, InSync Lane
	// witness is the broker whose account the lanes follow. It is the first that gave the highest
	// epoch, for as long as it answers. Brokers learn of a change at different times.
	witness string
	epoch   uint64
	probed  history.Time
}

func (r *reader) partitions(at history.Time, probe history.Probe) {
	for len(r.Partitions) < min(r.cluster.Partitions, maxPartitions) {
		r.Partitions = append(r.Partitions, &Partition{Name: history.PartitionName(len(r.Partitions))})
	}
	for id, p := range r.Partitions {
		i := slices.IndexFunc(probe.Partitions, func(said history.Partition) bool { return said.ID == id })
		if i < 0 && p.witness == probe.Pod {
			p.witness = ""
		}
		if at.Sub(p.probed) > probeSilence {
			p.end()
		}
		if i < 0 {
			continue
		}
		said := probe.Partitions[i]
		if said.Epoch < p.epoch || said.Epoch == p.epoch && p.witness != "" && p.witness != probe.Pod && said.Leader != probe.Pod {
			continue
		}
		p.witness, p.epoch, p.probed = probe.Pod, said.Epoch, at
		if said.Leader == "" {
			r.set(&p.Leader, at, trouble, "no leader", "")
		} else {
			r.set(&p.Leader, at, primary, r.short(said.Leader), "")
		}
		if len(said.Replicas) == 0 {
			continue
		}
		var behind []string
		for _, pod := range said.Replicas {
			if !slices.Contains(said.InSync, pod) {
				behind = append(behind, r.short(pod))
			}
		}
		if names := strings.Join(behind, ", "); names == "" {
			r.set(&p.InSync, at, calm, "in sync", "")
		} else {
			r.set(&p.InSync, at, trouble, "out of sync: "+names, names)
		}
	}
}

func (p *Partition) end() {
	p.Leader.end(p.probed)
	p.InSync.end(p.probed)
	p.witness, p.epoch = "", 0
}

// short leaves the cluster's name out of a pod's.
func (r *reader) short(pod string) string { return strings.TrimPrefix(pod, r.cluster.Name+"-") }

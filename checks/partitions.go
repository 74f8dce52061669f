// In a log, each partition is a group, and its leader is that group's primary. This file builds
// those groups from what the brokers say, and finds the partitions that have not settled.

package checks

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// partitionGroups returns a group for each partition, with all the brokers in it.
func (c *cluster) partitionGroups(brokers *group) []*group {
	groups := make([]*group, c.Partitions)
	for id := range groups {
		groups[id] = &group{name: history.PartitionName(id), part: brokers.part, pods: brokers.pods, partition: &id}
	}
	return groups
}

// says returns what a broker says of a partition, if it knows it.
func (m member) says(id int) (history.Partition, bool) {
	if i := slices.IndexFunc(m.Partitions, func(p history.Partition) bool { return p.ID == id }); i >= 0 {
		return m.Partitions[i], true
	}
	return history.Partition{}, false
}

// leadersAndInSync leaves the epochs out of a probe's partitions. Endless elections are no progress.
func leadersAndInSync(probe history.Probe) []string {
	return describeEach(probe.Partitions, func(p history.Partition) string { return fmt.Sprint(p.Leader, p.InSync) })
}

// answerIn is like answer. For a partition, it gives the broker's role, leader and term in that partition.
func (c *cluster) answerIn(g *group, pod *history.Pod) (member, bool) {
	m, ok := c.answer(pod)
	if ok && g.partition != nil {
		p, _ := m.says(*g.partition)
		// Epochs start at 0, which as a term would mean that there are none.
		m.Role, m.Leader, m.Term, m.claimedAt = history.Replica, p.Leader, p.Epoch+1, 0
		if p.Leader == pod.Name {
			m.Role = history.Primary
		}
	}
	return m, ok
}

// ledByChoice reports whether a group is a partition that the brokers may have given its leader by
// themselves, at any time. They move it back to its first replica or, if it has none, to spread their load.
func (g *group) ledByChoice() bool {
	if g.partition == nil {
		return false
	}
	p, _ := g.claims[0].says(*g.partition)
	return len(p.Replicas) == 0 || p.Replicas[0] == p.Leader
}

// shedsLoad reports whether the brokers keep no replicas. One may then give up a partition at any
// time, which has no leader until the next has loaded it.
func (c *cluster) shedsLoad() bool {
	for _, m := range c.members {
		if slices.ContainsFunc(m.answered.Partitions, func(p history.Partition) bool { return len(p.Replicas) == 0 }) {
			return true
		}
	}
	return false
}

// unsettledPartition is the condition of a partition on which the brokers disagree, or that has a
// replica that is out of sync or has no pod.
func unsettledPartition(v *view, g *group) []condition {
	if g.partition == nil {
		return nil
	}
	var texts, unaware []string
	var first history.Partition
	var witness string
	for _, pod := range g.pods {
		m, ok := v.cluster.answer(pod)
		switch p, knows := m.says(*g.partition); {
		case !ok || pod.Deleting:
		case !knows:
			unaware = append(unaware, pod.Name)
		case witness == "":
			first, witness = p, pod.Name
		case p.Leader != first.Leader || p.Epoch != first.Epoch || !slices.Equal(p.Replicas, first.Replicas) || !slices.Equal(p.InSync, first.InSync):
			texts = append(texts, fmt.Sprintf("%s says that %s has %s, but %s says %s", pod.Name, g.name, describePartition(p), witness, describePartition(first)))
		}
	}
	if len(unaware) > 0 {
		texts = append(texts, g.name+" is unknown to "+list(unaware))
	}
	for _, name := range first.Replicas {
		if v.cluster.live.pod(name) == nil {
			texts = append(texts, fmt.Sprintf("%s has a replica on %s, which is not among the pods", g.name, clip(name)))
		} else if !slices.Contains(first.InSync, name) {
			texts = append(texts, fmt.Sprintf("the replica of %s on %s is out of sync", g.name, name))
		}
	}
	if len(texts) == 0 {
		return nil
	}
	return []condition{observed(Diverged, g.name, some(texts, "; "), v.step.Budgets.Converge)}
}

func describePartition(p history.Partition) string {
	leader := "no leader"
	if p.Leader != "" {
		leader = "the leader " + p.Leader
	}
	if len(p.Replicas) == 0 {
		return clip(leader)
	}
	return clip(fmt.Sprintf("%s at epoch %d (replicas %s, in sync %s)", leader, p.Epoch, list(p.Replicas), list(p.InSync)))
}

// unreadReplicas returns the brokers that keep a partition by their own account, and whose copy
// of it is absent from a read-back. A broker that keeps none has nothing to read.
func (c *cluster) unreadReplicas(readBack *history.ReadBack) []*history.Pod {
	var unread []*history.Pod
	for _, pod := range c.live.pods {
		for _, p := range c.members[pod.Name].answered.Partitions {
			name := history.PartitionName(p.ID)
			read := slices.ContainsFunc(readBack.Copies, func(c history.Copy) bool { return c.Pod == pod.Name && c.Group == name })
			if !read && !pod.Deleting && slices.Contains(p.Replicas, pod.Name) {
				unread = append(unread, &history.Pod{Name: pod.Name, Group: name})
			}
		}
	}
	return unread
}

// missingController is the condition of a log whose controller has not been heard from lately. Writes
// go on without one, but no leader could be replaced. A log that never names one needs none.
func missingController(v *view) []condition {
	c := v.cluster
	if c.controller == "" || c.lastObserved.Sub(c.controllerAt) <= probeLife {
		return nil
	}
	missing := observed(NoPrimary, "controller", "no broker reaches an active controller", v.step.Budgets.Converge)
	missing.transient = true
	return []condition{missing}
}

// Controller returns the active controller of a log, or "" if none has been heard from lately.
func (j *Judge) Controller() string {
	if len(missingController(&j.view)) > 0 {
		return ""
	}
	return j.cluster.controller
}

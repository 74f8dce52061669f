package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
)

// replica is a copy that answered.
type replica struct {
	history.Copy
	// held is every number that it has a key for, whatever the value.
	held spans
}

func (r replica) pod() string { return r.Pod }

// shard is the copies of one group that showed their marker.
type shard struct {
	name     string
	replicas []replica
	// partial is set if the group has other copies too.
	partial bool
	// anywhere and everywhere are what some and what all of the replicas hold.
	anywhere, everywhere spans
}

// comparison is the judging of one read-back.
type comparison struct {
	*view
	*history.ReadBack
	ledger   *ledger
	answered []replica
	shards   []*shard
	// unlisted is the most entries that a copy called odd without naming them, less those
	// already reported. Any of them may be a key that otherwise looks lost.
	unlisted uint64
	// consumed holds the records that the consumer of a log read before any acknowledgement, since the last read-back.
	consumed spans
}

// addReadBack compares a read-back with the ledger. The checks on data run here, and the step keeps
// their findings until it ends.
func (v *view) addReadBack(readBack *history.ReadBack, end history.Time) {
	if v.keysMayHaveMoved(readBack, end) {
		v.step.readBack = nil
		return
	}
	kept := *readBack
	v.step.readBack = &kept
	c := &comparison{view: v, ReadBack: &kept, ledger: &v.cluster.ledger}
	c.consumed = c.takeConsumed()
	c.sortCopies()
	findLaggingReplicas(c)
	findOddEntries(c)
	findImpossibleKeys(c)
	complete := !slices.ContainsFunc(c.shards, func(s *shard) bool { return len(s.replicas) == 0 })
	if complete && len(c.shards) > 0 {
		findLostWrites(c)
	}
	findUnevenReplicas(c)
	c.remember()

	l := c.ledger
	if l.unchecked = max(l.unchecked, c.From); c.From == 0 && complete {
		l.steps, l.unchecked, l.demotions, v.step.comparedInFull = nil, 0, nil, true
	}
}

func (c *comparison) report(check Check, format string, args ...any) {
	c.step.dataFindings = append(c.step.dataFindings, errorf(check, c.corrected(c.Start), format, args...))
}

func (c *comparison) shard(name string) *shard {
	i := slices.IndexFunc(c.shards, func(s *shard) bool { return s.name == name })
	if i < 0 {
		i, c.shards = len(c.shards), append(c.shards, &shard{name: name})
	}
	return c.shards[i]
}

// sortCopies puts the copies into their shards.
func (c *comparison) sortCopies() {
	for _, found := range c.Copies {
		s := c.shard(found.Group)
		if found.Error != "" {
			s.partial = true
			continue
		}
		var odd spans
		for _, entry := range found.Odd {
			if n, ok := c.cluster.Keys.Number(entry.Key); ok {
				odd.add(n)
			}
		}
		r := replica{Copy: found, held: odd.union(found.Intact)}
		c.answered = append(c.answered, r)
		if found.Behind {
			s.partial = true
			continue
		}
		if len(s.replicas) == 0 {
			s.everywhere = r.held
		}
		s.replicas = append(s.replicas, r)
		s.anywhere, s.everywhere = s.anywhere.union(r.held), s.everywhere.intersect(r.held)
	}
	for _, pod := range c.unreadPods(c.ReadBack) {
		c.shard(pod.Group).partial = true
	}
}

// unreadPods returns the pods that hold data and are absent from a read-back.
func (v *view) unreadPods(readBack *history.ReadBack) []*history.Pod {
	if v.cluster.Partitions > 0 {
		return v.cluster.unreadReplicas(readBack)
	}
	return slices.DeleteFunc(slices.Clone(v.cluster.live.pods), func(pod *history.Pod) bool {
		return pod.Deleting || !v.cluster.part(pod.Part).Data ||
			slices.ContainsFunc(readBack.Copies, func(c history.Copy) bool { return c.Pod == pod.Name })
	})
}

// remember notes what has now been read, and so must never be lost.
func (c *comparison) remember() {
	primaries := c.cluster.currentPrimaries()
	for _, s := range c.shards {
		if !s.partial {
			c.ledger.seen = c.ledger.seen.union(s.everywhere)
			if len(s.replicas) > 1 {
				c.ledger.replicated = c.ledger.replicated.union(s.everywhere)
			}
		}
		for _, r := range s.replicas {
			if r.Pod == primaries[s.name] {
				c.ledger.seen = c.ledger.seen.union(r.held)
			}
		}
	}
}

// holders names the copies that have any of the numbers.
func (c *comparison) holders(numbers spans) string {
	names := describeEach(filter(c.answered, func(r replica) bool { return len(r.held.intersect(numbers)) > 0 }), replica.pod)
	if len(c.consumed.intersect(numbers)) > 0 {
		names = append(names, "the consumer")
	}
	return list(distinct(names))
}

// keys names the first few of a set of writes.
func (v *view) keys(numbers spans) string {
	var keys []string
	for n := range numbers.all() {
		if len(keys) == examples {
			keys = append(keys, "…")
			break
		}
		keys = append(keys, v.cluster.Keys.Key(n))
	}
	return strings.Join(keys, ", ")
}

// suspectSteps names the steps that may have caused damage to a key that they did not all compare.
func (v *view) suspectSteps(first uint64) string {
	l := &v.cluster.ledger
	if first >= l.unchecked || len(l.steps) == 0 {
		return ""
	}
	return fmt.Sprintf("; older keys were not compared after every step, so the cause lies in one of %s or %s",
		clip(list(l.steps)), v.stepName())
}

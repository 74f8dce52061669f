package dbcli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/history"
)

const (
	maxExamples = 5
	// maxUnrecorded bounds how far a write's number can run ahead of those recorded before it.
	maxUnrecorded = 1 << 20
)

// written is what a loop's history says.
type written struct {
	keys history.Keys
	// outcomes is indexed by number, and holds 0 where the loop died before recording one.
	outcomes []history.Outcome
	acked    int
	finished bool
}

func readWritten(path string) (written, error) {
	var w written
	err := history.ReadFile(path, func(event history.Event) error {
		switch {
		case event.Cluster != nil && w.keys.Prefix != "":
			return errors.New("it covers more than one cluster")
		case event.Cluster != nil:
			w.keys = event.Cluster.Keys
		case event.Finish != nil:
			w.finished = true
		case event.Writes != nil:
			return w.add(event.Writes.Attempts)
		}
		return nil
	})
	if err == nil && w.keys.Prefix == "" {
		err = fmt.Errorf("%s does not say which keys were written", path)
	}
	return w, err
}

func (w *written) add(attempts history.Attempts) error {
	for _, attempt := range attempts {
		if attempt.Number > uint64(len(w.outcomes))+maxUnrecorded {
			return fmt.Errorf("damaged: write %d is far beyond all before it", attempt.Number)
		}
		for uint64(len(w.outcomes)) <= attempt.Number {
			w.outcomes = append(w.outcomes, 0)
		}
		if w.outcomes[attempt.Number] = attempt.Outcome; attempt.Outcome == history.Acked {
			w.acked++
		}
	}
	return nil
}

// problems counts findings by kind, and keeps the first few of each.
type problems struct {
	counts   map[string]int
	examples []string
}

// The kinds of problem, as the report names them.
const (
	lost       = "Lost Writes"
	wrong      = "Wrong Entries"
	unreadable = "Unverified Servers"
)

func (p *problems) add(kind string, describe func() string) {
	if p.counts[kind]++; p.counts[kind] <= maxExamples {
		p.examples = append(p.examples, describe())
	}
}

func (j job) verify(ctx context.Context) error {
	if j.history == "" {
		return errors.New("--test verify needs the --history that executionloop wrote")
	}
	w, err := readWritten(j.history)
	if err != nil {
		return err
	}
	j.target.Keys = w.keys
	client, err := dbclient.New(j.target, discard)
	if err != nil {
		return err
	}
	var members []dbclient.Member
	for _, address := range j.members {
		members = append(members, dbclient.Member{Pod: address, Address: address, Data: true})
	}
	if members == nil {
		if members, err = client.Discover(ctx); err != nil {
			return failed("%v", err)
		}
	}
	client.SetMembers(members)
	result, err := client.ReadBack(ctx, 0, time.Duration(j.duration))
	if err != nil {
		return failed("%v", err)
	}

	p := w.compare(result.Copies)
	for _, example := range p.examples {
		j.printf("%s\n", example)
	}
	j.printf("Test Result:\nServers: %d\nAcknowledged Writes: %d\n", len(members), w.acked)
	for _, kind := range []string{lost, wrong, unreadable} {
		j.printf("%s: %d\n", kind, p.counts[kind])
	}
	j.printConnection()
	switch {
	case len(p.examples) > 0:
		return failed("%s", p.examples[0])
	case w.acked == 0:
		return failed("the history has no acknowledged write to verify")
	}
	return nil
}

// compare demands that every acknowledged write is on all the servers of some group.
func (w written) compare(copies []history.Copy) problems {
	p := problems{counts: map[string]int{}}
	groups := map[string][]history.Copy{}
	for _, c := range copies {
		switch {
		case c.Error != "":
			p.add(unreadable, func() string { return c.Pod + " could not be read: " + c.Error })
		case c.Behind:
			p.add(unreadable, func() string { return c.Pod + " did not catch up" })
		default:
			groups[c.Group] = append(groups[c.Group], c)
			w.findWrong(c, &p)
		}
	}
	// What is missing may well be in a group that could not be read.
	if slices.ContainsFunc(copies, func(c history.Copy) bool { return groups[c.Group] == nil }) {
		return p
	}
	shards := slices.Collect(maps.Values(groups))
	for i, outcome := range w.outcomes {
		n := uint64(i)
		lacks := func(c history.Copy) bool { return !holds(c, n) }
		if outcome != history.Acked || slices.ContainsFunc(shards, func(shard []history.Copy) bool { return !slices.ContainsFunc(shard, lacks) }) {
			continue
		}
		p.add(lost, func() string {
			where := "every server"
			for _, shard := range shards {
				if slices.ContainsFunc(shard, func(c history.Copy) bool { return holds(c, n) }) {
					where = shard[slices.IndexFunc(shard, lacks)].Pod
				}
			}
			return w.keys.Key(n) + " was acknowledged, but is missing or changed on " + where
		})
	}
	return p
}

func (w written) findWrong(c history.Copy, p *problems) {
	for _, entry := range c.Odd {
		p.add(wrong, func() string {
			if entry.Duplicate {
				return fmt.Sprintf("%s holds %q twice", c.Pod, entry.Key)
			}
			return fmt.Sprintf("%s holds %q = %q, which was never written", c.Pod, entry.Key, entry.Value)
		})
	}
	p.counts[wrong] += c.OddCount - len(c.Odd)
	for _, span := range c.Intact {
		for n := span[0]; n < span[1]; n++ {
			if recorded := n < uint64(len(w.outcomes)); recorded && w.outcomes[n] == history.Failed || !recorded && w.finished {
				p.add(wrong, func() string { return c.Pod + " holds " + w.keys.Key(n) + ", whose write failed or was never made" })
			}
		}
	}
}

func holds(c history.Copy, n uint64) bool {
	_, found := slices.BinarySearchFunc(c.Intact, n, func(span history.Span, n uint64) int {
		switch {
		case span[1] <= n:
			return -1
		case span[0] > n:
			return 1
		}
		return 0
	})
	return found
}

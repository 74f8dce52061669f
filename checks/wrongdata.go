// The check "wrong-data" finds a changed value, a key that is stored twice, and a key that is present
// although its write failed or was never made.

package checks

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/history"
)

// findOddEntries reports wrong values, keys that one copy has twice, and keys that are not ours.
func findOddEntries(c *comparison) {
	l := c.ledger
	var entries []history.Entry
	var unlisted uint64
	pods := map[string][]string{}
	for _, r := range c.answered {
		unlisted = max(unlisted, uint64(max(r.OddCount, len(r.Odd))-len(r.Odd)))
		for _, entry := range r.Odd {
			if l.oddKeys[entry.Key] {
				continue
			}
			if len(pods[entry.Key]) == 0 {
				entries = append(entries, entry)
			}
			pods[entry.Key] = append(pods[entry.Key], r.Pod)
		}
	}
	var texts []string
	first := l.unchecked
	for _, entry := range entries {
		l.oddKeys[entry.Key] = true
		n, ours := c.cluster.Keys.Number(entry.Key)
		problem := fmt.Sprintf("holds %q, which nobody wrote", clip(entry.Value))
		if ours {
			l.reported.add(n)
			first, problem = min(first, n), fmt.Sprintf("has the wrong value %q", clip(entry.Value))
		}
		if entry.Duplicate {
			problem = "is stored twice"
		}
		texts = append(texts, fmt.Sprintf("key %q on %s %s", clip(entry.Key), list(slices.Compact(pods[entry.Key])), problem))
	}
	if unlisted > l.unlisted {
		c.unlisted, l.unlisted = unlisted-l.unlisted, unlisted
	}
	if total := uint64(len(texts)) + c.unlisted; total > 0 {
		if len(texts) == 0 {
			texts = []string{"the read-back does not name them"}
		}
		c.step.wrongEntries += int(total)
		c.report(WrongData, "found %s: %s%s", plural(total, "wrong key"), some(texts, "; "), c.suspectSteps(first))
	}
}

// findImpossibleKeys reports well-formed keys that cannot be there, such as those whose write had failed.
func findImpossibleKeys(c *comparison) {
	var inShards, duplicated spans
	stored := c.consumed
	for _, r := range c.answered {
		stored = stored.union(r.held)
	}
	for _, s := range c.shards {
		duplicated, inShards = duplicated.union(inShards.intersect(s.anywhere)), inShards.union(s.anywhere)
	}
	report := func(numbers spans, what string) {
		if numbers = c.ledger.firstReport(numbers); len(numbers) > 0 {
			c.step.wrongEntries += int(numbers.count())
			c.report(WrongData, "found %s %s, on %s: %s%s",
				plural(numbers.count(), "key"), what, c.holders(numbers), c.keys(numbers), c.suspectSteps(numbers[0][0]))
		}
	}
	report(stored.intersect(atLeast(c.Issued).union(c.Unissued)), "that nobody wrote")
	report(stored.intersect(c.ledger.failed), "whose write had failed")
	report(stored.intersect(c.ledger.tooLate), "written to the source after its backup had ended")
	report(duplicated, "duplicated across shards")
	c.ledger.stored = c.ledger.stored.union(stored)
}

// lateFailures reports the writes that were recorded as failed after a read-back had found them.
func lateFailures(v *view) []Finding {
	numbers := v.step.failedButStored
	if len(numbers) == 0 {
		return nil
	}
	return []Finding{errorf(WrongData, v.corrected(v.cluster.ledger.endOf(numbers[0][0])),
		"a read-back found %s that then failed: %s", plural(numbers.count(), "write"), v.keys(numbers))}
}

package checks

import (
	"fmt"
	"math/bits"
	"time"

	"github.com/shakedown/shakedown/history"
)

func figures(v *view) Figures {
	s := v.step
	f := s.counts
	f.Election = s.election
	f.P50, f.P99, f.Max = s.latency.percentile(50), s.latency.percentile(99), s.latency.max
	for _, w := range v.cluster.writers() {
		f.Outage = max(f.Outage, longestOutage(v, w).length)
	}
	for _, t := range s.tracks {
		switch t.kind {
		case labelTrack:
			f.Label = max(f.Label, t.longest.length)
		case serviceTrack:
			f.Service = max(f.Service, t.longest.length)
		}
	}
	return f
}

// primaryMove compares the primaries with those that the step began with.
func primaryMove(v *view) (text string, moved bool) {
	var stayed []string
	for _, g := range v.cluster.groups(&v.cluster.live) {
		before, after := v.step.firstPrimaries[g.name], v.cluster.primaries[g.name]
		switch {
		case before == "" || g.primary == nil && v.cluster.leaderless(g, false) != "" || len(g.claims) > 1:
		case before == after:
			stayed = append(stayed, after)
		default:
			who := "the primary"
			if g.partition != nil {
				who = "the leader of " + g.name
			}
			text, moved = text+fmt.Sprintf("; %s moved from %s to %s", who, before, after), true
		}
	}
	if !moved && len(stayed) > 0 {
		text = "; the primary stayed on " + list(distinct(stayed))
	}
	return text, moved
}

// Checked is one kind of evidence that a step was judged on.
type Checked struct {
	// What names the kind, such as "probes", and Count is how much of it there was.
	What  string `json:"what"`
	Count int    `json:"count"`
	// Checks lists the checks that were in force on it.
	Checks []Check `json:"checks"`
}

// checked lists the evidence of the open step, and the checks that judge each kind.
func checked(v *view) []Checked {
	c, s := v.cluster, v.step
	var all []Checked
	add := func(inForce bool, what string, count int, checks ...Check) {
		if inForce {
			all = append(all, Checked{What: what, Count: count, Checks: checks})
		}
	}
	var keys uint64
	if s.readBack != nil {
		for _, found := range s.readBack.Copies {
			keys += spans(found.Intact).count()
		}
	}
	data := v.verifying()
	add(data, "keys read back", int(keys), LostWrite, WrongData, Diverged)
	add(data && v.run.Promise.Linearizable, "register operations", s.samples.registerOps, NotLinearizable)
	add(data && c.Partitions > 0, "records consumed", s.samples.consumed, LostWrite, WrongData)
	add(data && v.run.Transfers, "transfers", s.samples.transfers, WrongData)
	add(data && !s.Allow.Downtime, "writes", s.counts.Acked+s.counts.Failed+s.counts.Unknown, Outage)
	add(data && !s.Allow.Downtime, "probes", s.samples.probes, NoPrimary, MultiplePrimaries, UnexpectedElection, WrongRoleLabel, Diverged)
	add(data && s.Allow.Downtime, "probes", s.samples.probes, NoPrimary, MultiplePrimaries, WrongRoleLabel, Diverged)
	add(data && c.Service != "", "Services", len(c.live.services), WrongRoleLabel)
	add(s.Goal.State == history.Running, "pods", len(c.live.pods), UnexpectedRestart, CrashLoop, ForcedKill)
	add(v.sawOperator, "operator pods", len(v.operator.pods), UnexpectedRestart, CrashLoop)
	add(s.Goal.State != "", "objects", len(c.objects), Stuck, FailedCondition, EarlySuccess)
	add(s.inventory == nil && s.proof.Text != "", "proofs", 1, NoEffect)
	if s.inventory != nil {
		add(true, "objects in the inventory", len(s.inventory.Before), Leftovers)
	}
	return all
}

// leastRatePercent is how much of its rate the data loop has to reach for a run to have no note of it.
const leastRatePercent = 80

// rateShortfall says that the data loop never came near the rate that was asked for, or returns "".
func rateShortfall(v *view, steps []Verdict) string {
	var best float64
	for _, row := range steps {
		// Writes that fail take longer, and say nothing of the loop.
		if length := row.End.Sub(row.Start); length > noiseFloor && row.Figures.Acked > 0 && row.Figures.Outage < leastGap && row.Name != "create" {
			best = max(best, float64(row.Figures.Acked)/length.Seconds())
		}
	}
	if best == 0 || best*100 >= float64(v.run.Rate)*leastRatePercent {
		return ""
	}
	return fmt.Sprintf("The data loop made at most %.0f writes a second, of the %d that were asked for.", best, v.run.Rate)
}

// histogramBits makes buckets about 3% wide.
const histogramBits = 5

// histogram counts durations in buckets whose width grows with their value.
type histogram struct {
	buckets [64 << histogramBits]int
	count   int
	max     time.Duration
}

func (h *histogram) add(d time.Duration) {
	shift := max(0, bits.Len64(uint64(d))-histogramBits-1)
	h.buckets[shift<<histogramBits+int(d>>shift)]++
	h.count++
	h.max = max(h.max, d)
}

// percentile returns the upper edge of the bucket that holds the given percentile.
func (h *histogram) percentile(percent int) time.Duration {
	rank := (h.count*percent + 99) / 100
	for i, count := range h.buckets {
		if rank -= count; rank <= 0 {
			shift := max(0, i>>histogramBits-1)
			return min(time.Duration(i-shift<<histogramBits+1)<<shift-1, h.max)
		}
	}
	return h.max
}

package reports

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports/internal/timeline"
)

// chart is a timeline ready to draw. Positions are percentages of its width, so that a style
// rule can zoom it without a script and without stretching its text.
type chart struct {
	Ticks   []tick
	Lanes   []chartLane
	Moments []moment
	Thinned bool

	from, to history.Time
}

type tick struct {
	X    percent
	Text string
	// Zoom is the least magnification at which there is room for it.
	Zoom int
}

type chartLane struct {
	Name, Note string
	// Class is "plot" for a graph and "first" where a group of lanes begins.
	Class string
	Boxes []box
	Marks []mark
	Plot  *plot
}

type box struct {
	X, Width          percent
	Class, Text, Hint string
	Link              string
}

type mark struct {
	X            percent
	Symbol, Hint string
}

// plot is a path in a box that is Width intervals wide and 100 high.
type plot struct {
	Class, Path string
	Width       float64
}

// moment is where a finding began.
type moment struct {
	X         percent
	ID, Hint  string
	Row, Sign string
	Severity  checks.Severity
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.3f%%", float64(p)) }

func newChart(t *timeline.Timeline, rows []pageRow) *chart {
	// The extra hundredth leaves room for a mark at the very end.
	c := &chart{from: t.From, to: t.To.Add(t.To.Sub(t.From) / 100), Thinned: t.Thinned}
	c.addTicks()
	steps, specs := chartLane{Name: "Steps"}, chartLane{Name: "Specs"}
	for _, row := range rows {
		if row.Started.IsZero() {
			continue
		}
		from := history.Time(row.Started.UnixNano())
		b := c.box(from, from.Add(time.Duration(row.Seconds*float64(time.Second))), string(row.Status), row.Sign+" "+row.ID, string(row.Status))
		if b.Link = row.Anchor; row.IsSpec {
			// In the same lane, a spec would cover the steps that it ran.
			specs.Boxes = append(specs.Boxes, b)
		} else {
			steps.Boxes = append(steps.Boxes, b)
		}
		for _, f := range row.Shown {
			if f.Anchor != "" {
				hint := fmt.Sprintf("%s %s: %.300s", f.Severity, f.Check, f.Message)
				c.Moments = append(c.Moments, moment{c.x(history.Time(f.At.UnixNano())), f.Anchor, hint, row.Anchor, f.Sign, f.Severity})
			}
		}
	}
	if len(specs.Boxes) > 0 {
		c.Lanes = append(c.Lanes, specs)
	}
	c.Lanes = append(c.Lanes, steps, c.lane("Actions and faults", "", "", t.Actions))
	if len(t.Traffic.Buckets) > 0 {
		c.addTraffic(t.Traffic)
	}
	c.Lanes = append(c.Lanes, c.lane("Cluster", "phase", "first", t.Cluster), c.lane("OpsRequest", "phase", "", t.Requests))
	for _, p := range t.Partitions {
		c.Lanes = append(c.Lanes, c.lane(p.Name, "leader", "first", p.Leader), c.lane("", "replicas", "", p.InSync))
	}
	for _, pod := range t.Pods {
		if len(pod.Role.Spans) == 0 {
			c.Lanes = append(c.Lanes, c.lane(pod.Name, "label", "first", pod.Label))
			continue
		}
		c.Lanes = append(c.Lanes, c.lane(pod.Name, "says", "first", pod.Role), c.lane("", "label", "", pod.Label))
	}
	return c
}

func (c *chart) x(t history.Time) percent {
	return percent(100 * min(max(float64(t.Sub(c.from))/float64(c.to.Sub(c.from)), 0), 1))
}

func clock(t history.Time) string { return t.UTC().Format("15:04:05.0") }

func (c *chart) box(from, to history.Time, class, text, detail string) box {
	hint := strings.TrimSpace(fmt.Sprintf("%s: %s for %s\n%s", text, clock(from), span(to.Sub(from).Seconds()), detail))
	// Even the shortest state gets a sliver, which zooming then shows.
	return box{X: c.x(from), Width: max(c.x(to)-c.x(from), 0.02), Class: class, Text: text, Hint: hint}
}

func (c *chart) lane(name, note, class string, from timeline.Lane) chartLane {
	lane := chartLane{Name: name, Note: note, Class: class}
	for _, s := range from.Spans {
		lane.Boxes = append(lane.Boxes, c.box(s.From, s.To, string(s.Style), s.Text, s.Detail))
	}
	for _, m := range from.Marks {
		lane.Marks = append(lane.Marks, mark{c.x(m.At), m.Symbol, clock(m.At) + " " + m.Detail})
	}
	return lane
}

// addTicks puts about ten round times on each screenful, at every magnification.
func (c *chart) addTicks() {
	// Each divides the next, so the ticks of a closer view include those of a wider one.
	round := []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
		5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour}
	drawn := map[history.Time]bool{}
	for _, zoom := range []int{1, 4, 16} {
		for _, every := range round {
			if c.to.Sub(c.from)/every > time.Duration(14*zoom) {
				continue
			}
			for t := history.Time(c.from.UTC().Truncate(every).UnixNano()).Add(every); t > c.from && t < c.to; t = t.Add(every) {
				if !drawn[t] {
					drawn[t] = true
					c.Ticks = append(c.Ticks, tick{c.x(t), t.UTC().Format(time.TimeOnly), zoom})
				}
			}
			break
		}
	}
}

// addTraffic gives each outcome a lane of its own, so that none is known by its colour.
func (c *chart) addTraffic(t timeline.Traffic) {
	draw := func(name, class string, of func(timeline.Bucket) float64, note func(peak float64) string) {
		var peak float64
		for _, b := range t.Buckets {
			peak = max(peak, of(b))
		}
		lane := chartLane{Name: name, Note: "none", Class: "first"}
		if peak > 0 {
			lane.Note, lane.Class = note(peak), "first plot"
			lane.Plot = &plot{class, bars(t.Buckets, func(b timeline.Bucket) float64 { return of(b) / peak }), float64(c.to.Sub(c.from)) / float64(t.Interval)}
		}
		c.Lanes = append(c.Lanes, lane)
	}
	rate := func(peak float64) string { return fmt.Sprintf("≤ %.0f/s", math.Ceil(peak/t.Interval.Seconds())) }
	draw("Acknowledged", "acked", func(b timeline.Bucket) float64 { return float64(b.Acked) }, rate)
	draw("Failed writes", "failed", func(b timeline.Bucket) float64 { return float64(b.Failed) }, rate)
	draw("Unknown writes", "unknown", func(b timeline.Bucket) float64 { return float64(b.Unknown) }, rate)
	draw("Latency (log)", "latency", func(b timeline.Bucket) float64 { return math.Log1p(b.Slowest.Seconds() * 1e3) },
		func(peak float64) string { return "≤ " + span(math.Expm1(peak)/1e3) })
}

// bars outlines each stretch of buckets that are not empty, and leaves the gaps blank.
func bars(buckets []timeline.Bucket, height func(timeline.Bucket) float64) string {
	var path strings.Builder
	const floor = 100
	y := floor
	for i := 0; i <= len(buckets); i++ {
		next := floor
		if i < len(buckets) && height(buckets[i]) > 0 {
			next = floor - max(6, int(95*height(buckets[i])))
		}
		switch {
		case next == y:
		case y == floor:
			fmt.Fprintf(&path, "M%d %dV%d", i, floor, next)
		default:
			fmt.Fprintf(&path, "H%dV%d", i, next)
		}
		y = next
	}
	return path.String()
}

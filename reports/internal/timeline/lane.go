package timeline

import (
	"time"

	"github.com/shakedown/shakedown/history"
)

// Style says how a span or mark is drawn. It is a class in the page's style sheet.
type Style string

const (
	primary Style = "primary"
	replica Style = "replica"
	calm    Style = "calm"
	busy    Style = "busy"
	trouble Style = "trouble"
	blurred Style = "blurred"
)

// Span is a state that lasted from one moment to another.
type Span struct {
	From, To history.Time
	Style    Style
	Text     string
	// Detail is what the state was when the span began, at more length.
	Detail string
}

// Mark is something that happened at a moment.
type Mark struct {
	At     history.Time
	Symbol string
	Detail string
}

// Lane is one line of a timeline.
type Lane struct {
	Spans []Span
	Marks []Mark
	open  bool
}

// set ends the present span and starts another, unless the state is the same.
func (l *Lane) set(at history.Time, style Style, text, detail string) (added bool) {
	if n := len(l.Spans); n > 0 {
		last := l.Spans[n-1]
		if l.open && last.Style == style && last.Text == text {
			return false
		}
		// A corrected clock can step back a little.
		at = max(at, last.To)
	}
	l.end(at)
	l.Spans, l.open = append(l.Spans, Span{at, at, style, text, detail}), true
	return true
}

func (l *Lane) end(at history.Time) {
	if l.open {
		last := &l.Spans[len(l.Spans)-1]
		last.To, l.open = max(at, last.From), false
	}
}

// blur joins neighbouring spans that are both too short to draw, so that flapping shows as such.
func (l *Lane) blur(resolution time.Duration) {
	kept := l.Spans[:0]
	for i, span := range l.Spans {
		short := span.To.Sub(span.From) < resolution && (!l.open || i < len(l.Spans)-1)
		if n := len(kept); n > 0 && short {
			last := &kept[n-1]
			if span.From.Sub(last.To) < resolution && (last.Style == blurred || last.To.Sub(last.From) < resolution) {
				*last = Span{From: last.From, To: span.To, Style: blurred, Text: "changing"}
				continue
			}
		}
		kept = append(kept, span)
	}
	l.Spans = kept
}

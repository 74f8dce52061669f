package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/history"
)

const (
	// examples is how many keys or objects a message names.
	examples = 4
	// quoteLength bounds one piece of foreign text in a message.
	quoteLength = 300
)

func errorf(check Check, at history.Time, format string, args ...any) Finding {
	return Finding{Check: check, Severity: Error, At: at, Message: fmt.Sprintf(format, args...)}
}

// oneFinding joins texts into a single finding. It returns none if there are no texts.
func oneFinding(check Check, severity Severity, at history.Time, texts []string) []Finding {
	if len(texts) == 0 {
		return nil
	}
	return []Finding{{Check: check, Severity: severity, At: at, Message: some(texts, clauseBreak)}}
}

func isError(f Finding) bool { return f.Severity == Error }

func clockTime(t history.Time) string { return t.UTC().Format("15:04:05.000") + " UTC" }

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

// clip puts foreign text on one line of bounded length.
func clip(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= quoteLength {
		return text
	}
	// An error chain has its subject at the start and its cause at the end.
	return strings.ToValidUTF8(text[:quoteLength/2]+" … "+text[len(text)-quoteLength/2:], "")
}

// because gives an error as the end of a clause, or "" if there is none.
func because(err string) string {
	if err == "" {
		return ""
	}
	return ": " + clip(err)
}

// describeEach returns a text for each item.
func describeEach[T any](items []T, describe func(T) string) []string {
	var texts []string
	for _, item := range items {
		texts = append(texts, describe(item))
	}
	return texts
}

// some joins the first few items, and counts the rest.
func some(items []string, separator string) string {
	if len(items) <= examples {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:examples], separator), separator, len(items)-examples)
}

// list names pods, or says that there are none.
func list(names []string) string {
	if len(names) == 0 {
		return "nothing"
	}
	return strings.Join(names, ", ")
}

// distinct leaves out the repeats of a name. A broker has a copy of each of its partitions.
func distinct(names []string) []string {
	var kept []string
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func plural[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func refName(ref history.Ref) string { return ref.Kind + " " + ref.Name }

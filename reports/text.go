package reports

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	stateToken     = regexp.MustCompile(`\[(PASSED|FAILED|SKIPPED|WARNING|END)\]`)
	stateWord      = regexp.MustCompile(`PASSED|FAILED|SKIPPED|WARNING`)
	// Readers know a header by its runs of dashes, or by "Result--".
	headerDashes = regexp.MustCompile(`(Result-|--)-+`)

	// The one-line form splits on # and |, and its reader evaluates it in a shell, within
	// double quotes and with globbing on.
	unsafeInField = strings.NewReplacer(
		`\"`, "'", `"`, "'", "`", "'", `\`, "/", "|", "/", ";", ",", "[", "(", "]", ")",
		"*", "x", "#", " ", "$", " ", "?", " ",
	)
)

// Defuse makes text safe to print beside the matrix: it has no control characters, line breaks
// included, and no state token that a script could take for a row's.
func Defuse(text string) string {
	return stateToken.ReplaceAllString(printable(text), "($1)")
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, escapeSequence.ReplaceAllString(text, ""))
}

// field makes text safe to print inside the matrix, in at most limit characters.
func field(text string, limit int) string {
	text = strings.Join(strings.Fields(unsafeInField.Replace(printable(text))), " ")
	return shorten(stateWord.ReplaceAllStringFunc(headerDashes.ReplaceAllString(text, "$1"), strings.ToLower), limit)
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return strings.TrimSpace(string(runes[:limit-3])) + "..."
	}
	return text
}

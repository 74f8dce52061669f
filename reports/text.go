package reports

import (
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/internal/safetext"
)

var (
	stateWord = regexp.MustCompile(`PASSED|FAILED|SKIPPED|WARNING`)
	// Readers know a header by its runs of dashes, or by "Result--".
	headerDashes = regexp.MustCompile(`(Result-|--)-+`)

	// The one-line form splits on # and |, and its reader evaluates it in a shell, within
	// double quotes and with globbing on.
	unsafeInField = strings.NewReplacer(
		`\"`, "'", `"`, "'", "`", "'", `\`, "/", "|", "/", ";", ",", "[", "(", "]", ")",
		"*", "x", "#", " ", "$", " ", "?", " ",
	)
)

// field makes text safe to print inside the matrix, in at most limit characters.
func field(text string, limit int) string {
	text = strings.Join(strings.Fields(unsafeInField.Replace(safetext.Printable(text))), " ")
	return shorten(stateWord.ReplaceAllStringFunc(headerDashes.ReplaceAllString(text, "$1"), strings.ToLower), limit)
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return strings.TrimSpace(string(runes[:limit-3])) + "..."
	}
	return text
}

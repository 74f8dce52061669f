package safetext

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const (
	// A slip of the hand is at most mostEdits letters away from the name that was meant.
	mostEdits = 2
	// A name that is close to more than mostSuggestions others says nothing about which was meant.
	mostSuggestions = 3
	longestName     = 60
)

// Unknown returns the error for a name that is none of the choices, such as:
//
//	unknown engine "ectd"; choose from: etcd, redis; did you mean "etcd"?
func Unknown(kind, name string, choices []string) error {
	return fmt.Errorf("unknown %s %.*q; choose from: %s%s", kind, longestName, name, strings.Join(choices, ", "), Suggestion(name, choices))
}

// Suggestion returns the end of a message about a misspelt name, such as `; did you mean "etcd"?`.
// It names the choices that start with the name or are nearest to it, and is empty if none is near.
func Suggestion(name string, choices []string) string {
	if name = strings.TrimSpace(name); name == "" || len(name) > longestName {
		return ""
	}
	// Cobra offers its edit distance only for the names of commands.
	var names cobra.Command
	for _, choice := range choices {
		names.AddCommand(&cobra.Command{Use: choice, Run: func(*cobra.Command, []string) {}})
	}
	var near []string
	for edits := 0; len(near) == 0 && edits <= min(mostEdits, len(strings.TrimLeft(name, "-"))/2); edits++ {
		names.SuggestionsMinimumDistance = edits
		near = names.SuggestionsFor(name)
	}
	if len(near) == 0 || len(near) > mostSuggestions {
		return ""
	}
	return `; did you mean "` + strings.Join(near, `" or "`) + `"?`
}

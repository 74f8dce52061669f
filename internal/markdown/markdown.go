// Package markdown keeps recorded text from being taken for markup.
package markdown

import (
	"regexp"
	"strings"
)

var syntax = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#!@]")

// Escape makes one line safe in a paragraph or a table.
func Escape(line string) string { return syntax.ReplaceAllString(line, `\$0`) }

// Block returns a code block with a fence that its text cannot close.
func Block(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

package safetext

import (
	"regexp"
	"strings"
)

var syntax = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#!@]")

// Markdown makes one line safe in a paragraph or a table.
func Markdown(line string) string { return syntax.ReplaceAllString(line, `\$0`) }

// CodeBlock returns a Markdown block with a fence that its text cannot close.
func CodeBlock(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

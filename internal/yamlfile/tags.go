package yamlfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const takenForTag = "starts with !, which YAML takes for a tag; put it in quotes"

var (
	// plainTags are those that tools write, and that take nothing away from a value.
	plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge", "!!map", "!!seq"}
	// lineBreak matches all that YAML counts as the end of a line.
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
)

// sourceLines is a file's text, by line and column.
type sourceLines [][]rune

func linesOf(text []byte) (lines sourceLines) {
	for _, line := range lineBreak.Split(string(text), -1) {
		lines = append(lines, []rune(line))
	}
	return lines
}

// refuseTags keeps YAML from dropping the start of a value, which would turn "! has(x)" into its
// opposite. keys lead to n. The error quotes no value, since that may be a password.
func (lines sourceLines) refuseTags(n *yaml.Node, keys []string) error {
	tagged := n.Style&yaml.TaggedStyle != 0
	// The parser leaves no sign of a lone "!", except that the node starts there.
	lone := !tagged && n.Kind == yaml.ScalarNode && lines.at(n) == '!'
	if lone || tagged && !slices.Contains(plainTags, n.Tag) {
		return Refuse(n, "%.200s %s", cmp.Or(strings.Join(keys, "."), "this value"), takenForTag)
	}
	for i, child := range n.Content {
		path := keys
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			path = append(path, n.Content[i-1].Value)
		}
		if err := lines.refuseTags(child, path); err != nil {
			return err
		}
	}
	return nil
}

// at returns the character at which a node starts, or zero if that is past the end of its line.
func (lines sourceLines) at(n *yaml.Node) rune {
	if n.Line > len(lines) || n.Column > len(lines[n.Line-1]) {
		return 0
	}
	return lines[n.Line-1][n.Column-1]
}

// Package yamlfile reads the YAML files that users write, and names the line of each mistake. One
// list of fields describes a file to its parser, its writer and its JSON Schema.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits that docs/scenarios.md states.
const (
	MaxBytes = 1 << 20
	maxDepth = 32
	maxNodes = 100_000
)

// lineError is a mistake at a line of a file whose name the caller adds.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

// Refuse returns an error at the line of a node.
func Refuse(n *yaml.Node, format string, args ...any) error {
	return &lineError{n.Line, fmt.Sprintf(format, args...)}
}

// InFile puts an error in the file:line form that editors can jump to.
func InFile(name string, err error) error {
	if at, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, at.line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// ReadFile reads one byte more than a file may have, which is enough to refuse it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

// Document returns the one YAML document in data with its aliases resolved, or nil if there is none.
func Document(data []byte) (*yaml.Node, error) {
	all, err := Documents(data)
	switch {
	case err != nil || len(all) == 0:
		return nil, err
	case len(all) > 1:
		return nil, Refuse(all[1], "a second YAML document starts here; put each in a file of its own")
	}
	return all[0].Content[0], nil
}

// Documents returns all the documents in data, with their aliases resolved.
func Documents(data []byte) ([]*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	var all []*yaml.Node
	budget, lines := maxNodes, linesOf(text)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case IsNull(doc.Content[0]):
			// A stray "---" makes an empty document, which hides nothing.
		default:
			if err := resolveAliases(doc.Content[0], 1, &budget); err != nil {
				return nil, err
			}
			if err := lines.refuseTags(doc.Content[0], nil); err != nil {
				return nil, err
			}
			all = append(all, &doc)
		}
	}
}

var (
	yamlError    = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAlias = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// Described is the message for what "kubectl describe" prints, which is sometimes valid YAML.
const Described = `this is the output of a "describe" command, not a manifest; use that of "kubectl get clusters.apps.kubeblocks.io NAME -o yaml"`

const noBreakSpace = "this line has a no-break space, as text from a web page does; YAML needs plain spaces"

// slips break YAML in ways that are hard to see. The library's messages for them do not name
// the cause, and often point at another line.
var slips = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *Name:[ \t]+\S+(\s+Namespace: |[ \t]+Created Time:)`), Described},
	{regexp.MustCompile(`(?m)^(\S*[$%>] +|➜.* )?(kubectl|kbcli|k|cat) .*$`), "this line is a shell command; keep only the YAML"},
	{regexp.MustCompile(`(?m)^[ -]*\t[ \t]*[^\s#]`), "this line is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)^[ -]*(\w[\w-]*:)?\x{a0}`), noBreakSpace},
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^[ -]*[\w-]+: +![^!]`), "this value " + takenForTag},
}

// The library's messages for a value that needs quotes do not say so.
const (
	brokenFlow  = "did not find expected ',' or "
	strayColon  = "mapping values are not allowed"
	quoteInFlow = "; inside { } or [ ], put quotes around a value that has a brace or a bracket, such as ${cluster}"
	quoteColon  = "; check the indentation, and put quotes around a value that has a colon before a space"
)

func syntaxError(text []byte, err error) error {
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return &lineError{1 + bytes.Count(text[:at[0]], []byte("\n")), slip.message}
		}
	}
	// The library's message quotes the value, which may be a password.
	if alias := unknownAlias.FindStringSubmatch(err.Error()); alias != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+alias[1]))
		return &lineError{1 + bytes.Count(before, []byte("\n")), "this value starts with * but names no anchor; put it in quotes"}
	}
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	message := "not valid YAML: " + parts[2]
	line, err := strconv.Atoi(parts[1])
	switch {
	case strings.HasPrefix(parts[2], brokenFlow):
		// For this mistake, the library counts lines from zero.
		return &lineError{line + 1, message + quoteInFlow}
	case strings.HasPrefix(parts[2], strayColon):
		message += quoteColon
	}
	if err == nil {
		return &lineError{line, message}
	}
	return errors.New(message)
}

// resolveAliases replaces each alias with its anchor. It counts a node once for every path to
// it, so the limits also bound all later walks, and catch an anchor that contains itself.
func resolveAliases(n *yaml.Node, depth int, budget *int) error {
	if depth > maxDepth {
		return Refuse(n, "nested deeper than the limit of %d levels", maxDepth)
	}
	if *budget--; *budget < 0 {
		return Refuse(n, "more than the limit of %d values, counting each use of an anchor", maxNodes)
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := resolveAliases(n.Content[i], depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

// IsNull reports whether a value was left empty.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Pair is one entry of a mapping.
type Pair struct{ Key, Value *yaml.Node }

// Pairs lists a mapping's entries, merge keys applied. Keys that differ only in case are the same.
func Pairs(n *yaml.Node, what string) ([]Pair, error) { return pairs(n, what, false) }

func pairs(n *yaml.Node, what string, caseMatters bool) ([]Pair, error) {
	fold := strings.ToLower
	if caseMatters {
		fold = strings.Clone
	}
	if IsNull(n) {
		return nil, nil
	}
	if n.Kind != yaml.MappingNode {
		return nil, Refuse(n, "%s must be a mapping of the form \"key: value\", not %s", what, Describe(n))
	}
	var own []Pair
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		folded := fold(key.Value)
		switch first, seen := lines[folded]; {
		case key.Kind != yaml.ScalarNode:
			return nil, Refuse(key, "a key must be a name, not %s", Describe(key))
		case seen:
			return nil, Refuse(key, "%s is given twice, first on line %d", Describe(key), first)
		case key.ShortTag() != "!!merge":
			own = append(own, Pair{key, value})
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
		lines[folded] = key.Line
	}
	for _, source := range merged {
		inherited, err := pairs(source, "what << merges", caseMatters)
		if err != nil {
			return nil, err
		}
		for _, p := range inherited {
			if folded := fold(p.Key.Value); lines[folded] == 0 {
				lines[folded] = p.Key.Line
				own = append(own, p)
			}
		}
	}
	return own, nil
}

// Describe names a value in a message.
func Describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case IsNull(n):
		return "an empty value"
	default:
		return fmt.Sprintf("%.60q", n.Value)
	}
}

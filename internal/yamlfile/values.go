package yamlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/safetext"
)

// Value ties a Go variable to its form in a file. The parser, Marshal and the schema all work
// from the same values, so they cannot drift apart.
type Value struct {
	// Read takes the field's name for its messages.
	Read func(n *yaml.Node, name string) error
	// Write returns nil for a zero value.
	Write  func() *yaml.Node
	Schema func(Definitions) *Schema
}

// Field is a named value in a mapping.
type Field struct {
	Name, Help string
	Value
	required bool
}

// Optional is a field that may be left out.
func Optional(name, help string, v Value) Field { return Field{name, help, v, false} }

// Required is a field that must be given.
func Required(name, help string, v Value) Field { return Field{name, help, v, true} }

// ReadFields reads in the order of fields, not of the file, so that one can depend on an earlier one.
func ReadFields(n *yaml.Node, what string, fields []Field) error {
	entries, err := Pairs(n, what)
	if err != nil {
		return err
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	given := make([]*yaml.Node, len(fields))
	for _, entry := range entries {
		i := IndexFold(names, entry.Key.Value)
		if i < 0 {
			hint := safetext.Suggestion(entry.Key.Value, names)
			if hint == "" && cutAtComma(n, entry) {
				hint = "; " + quoteComma
			}
			return Refuse(entry.Key, "unknown field %s in %s; %s%s", Describe(entry.Key), what, Choices(names), hint)
		}
		given[i] = entry.Value
	}
	for i, f := range fields {
		if given[i] == nil && f.required {
			return Refuse(n, "%s lacks the field %q", what, f.Name)
		}
		if given[i] != nil {
			if err := f.Read(given[i], f.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

const quoteComma = "put a space after each colon, and quotes around a value with a comma"

// cutAtComma reports whether an entry may be the rest of the value before it, as in {statement: select a, b}.
func cutAtComma(mapping *yaml.Node, entry Pair) bool {
	return mapping.Style&yaml.FlowStyle != 0 && IsNull(entry.Value) && entry.Value.Value == ""
}

// WriteFields returns a mapping of the fields that are set, or nil if none is.
func WriteFields(fields []Field, style yaml.Style) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Style: style}
	for _, f := range fields {
		if n := f.Write(); n != nil {
			mapping.Content = append(mapping.Content, TextNode(f.Name), n)
		}
	}
	if len(mapping.Content) == 0 {
		return nil
	}
	return mapping
}

// TextNode returns a node that reads back as s, or nil if that is empty.
func TextNode(s string) *yaml.Node {
	if s == "" {
		return nil
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if strings.ContainsAny(s, "\n\r") {
		// Block scalars do not keep every mix of leading and trailing white space.
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// IndexFold finds a name in any letter case.
func IndexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(s string) bool { return strings.EqualFold(s, name) })
}

// Choices lists names at the end of a message.
func Choices(names []string) string {
	if len(names) == 0 {
		return "there are none to choose from"
	}
	return "valid choices: " + strings.Join(names, ", ")
}

// Mapping is a value that has fields of its own.
func Mapping(fields []Field) Value {
	return Value{
		Read:   func(n *yaml.Node, name string) error { return ReadFields(n, name, fields) },
		Write:  func() *yaml.Node { return WriteFields(fields, yaml.FlowStyle) },
		Schema: func(d Definitions) *Schema { return d.Object(fields) },
	}
}

// Scalar is a value that is read from its text as typed, so that 3.10 does not become 3.1.
// parse reports whether the text is what want describes.
func Scalar(want string, s Schema, parse func(string) bool, write func() *yaml.Node) Value {
	return Value{
		Read: func(n *yaml.Node, name string) error {
			if n.Kind != yaml.ScalarNode || IsNull(n) || !parse(n.Value) {
				return Refuse(n, "%s must be %s, not %s", name, want, Describe(n))
			}
			return nil
		},
		Write:  write,
		Schema: func(Definitions) *Schema { return &s },
	}
}

// Text is free text, which may be left empty.
func Text(to *string, limit int) Value {
	v := Scalar(fmt.Sprintf("text of at most %d characters", limit),
		Schema{Type: []string{"string", "number", "boolean", "null"}, MaxLength: limit},
		func(s string) bool { *to = s; return utf8.RuneCountInString(s) <= limit },
		func() *yaml.Node { return TextNode(*to) })
	read := v.Read
	v.Read = func(n *yaml.Node, name string) error {
		if IsNull(n) {
			return nil
		}
		return read(n, name)
	}
	return v
}

// Form is a kind of text. Its pattern keeps to what Go and JSON Schema both understand.
type Form struct {
	Want    string
	Pattern *regexp.Regexp
	// numeric is set if YAML takes some texts of this form for numbers.
	numeric bool
	lower   bool
}

const positive = `([0-9]*[1-9][0-9]*(\.[0-9]+)?|[0-9]*\.[0-9]*[1-9][0-9]*)`

// Kubernetes takes more quantities than these, but the others are slips: 512m of memory is
// half a byte, and 500M of CPU is half a billion cores.
var (
	CPUForm     = Form{Want: "a number of cores above zero, such as 2, 0.5 or 500m", Pattern: regexp.MustCompile(`^` + positive + `m?$`), numeric: true}
	SizeForm    = Form{Want: "a size above zero with a unit (Ki, Mi, Gi, Ti, k, M, G or T), such as 512Mi", Pattern: regexp.MustCompile(`^` + positive + `([KMGT]i|[kMGT])$`)}
	VersionForm = Form{Want: "a version such as 3.6 or 3.6.1", Pattern: regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]{0,62}$`), numeric: true}
	ObjectForm  = Form{Want: "a name of letters, digits, dots and dashes", Pattern: regexp.MustCompile(`^[0-9A-Za-z]([0-9A-Za-z.-]{0,251}[0-9A-Za-z])?$`), lower: true}
	LinkForm    = Form{Want: "an http or https address", Pattern: regexp.MustCompile(`^[hH][tT][tT][pP][sS]?://[^\s/?#]+\S*$`)}
)

// Formed is text of a certain form.
func Formed(to *string, f Form) Value {
	s := Schema{Type: []string{"string"}, Pattern: f.Pattern.String()}
	if f.numeric {
		s.Type, s.ExclusiveMinimum = append(s.Type, "number"), new(0)
	}
	parse := func(s string) bool {
		if *to = s; f.lower {
			*to = strings.ToLower(s)
		}
		return f.Pattern.MatchString(s)
	}
	return Scalar(f.Want, s, parse, func() *yaml.Node { return TextNode(*to) })
}

// Count is a whole number from 1 to limit.
func Count(to *int, limit int) Value {
	return Scalar(fmt.Sprintf("a whole number from 1 to %d", limit),
		Schema{Type: []string{"integer", "string"}, Pattern: `^0*[1-9][0-9]*$`, Minimum: 1, Maximum: limit},
		func(s string) bool {
			n, err := strconv.Atoi(s)
			*to = n
			return err == nil && n >= 1 && n <= limit
		},
		func() *yaml.Node {
			if *to == 0 {
				return nil
			}
			return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(*to)}
		})
}

// Boolean is true or false.
func Boolean(to *bool) Value {
	return Scalar("true or false", Schema{Type: []string{"boolean"}},
		func(s string) bool {
			*to = strings.EqualFold(s, "true")
			return *to || strings.EqualFold(s, "false")
		},
		func() *yaml.Node {
			if !*to {
				return nil
			}
			return &yaml.Node{Kind: yaml.ScalarNode, Value: "true"}
		})
}

const maxDuration = 24 * time.Hour

// Duration takes units in either case: unlike in quantities, M and m cannot be confused.
func Duration(to *time.Duration) Value {
	const unit = `([nNuUµmM]?[sS]|[mMhH])`
	const part = `([0-9]*\.?[0-9]+` + unit + `)*`
	return Scalar("a time above zero and up to 24h, with a unit, such as 500ms, 90s or 1m30s",
		Schema{Type: []string{"string"}, Pattern: `^` + part + positive + unit + part + `$`},
		func(s string) bool {
			d, err := time.ParseDuration(strings.ToLower(s))
			*to = d
			return err == nil && d > 0 && d <= maxDuration
		},
		func() *yaml.Node {
			if *to == 0 {
				return nil
			}
			return TextNode(to.String())
		})
}

// Choice stores one of names in its canonical spelling. It asks for them late, because they can
// depend on a field that was read just before.
func Choice(to *string, names func() []string) Value {
	return Value{
		Read: func(n *yaml.Node, name string) error {
			valid := names()
			if n.Kind != yaml.ScalarNode || IsNull(n) {
				return Refuse(n, "%s must be a name, not %s; %s", name, Describe(n), Choices(valid))
			}
			i := IndexFold(valid, n.Value)
			if i < 0 {
				return Refuse(n, "unknown %s %s; %s%s", name, Describe(n), Choices(valid), safetext.Suggestion(n.Value, valid))
			}
			*to = valid[i]
			return nil
		},
		Write:  func() *yaml.Node { return TextNode(*to) },
		Schema: func(Definitions) *Schema { return OneOf(names()) },
	}
}

// Fixed gives Choice names that depend on nothing.
func Fixed(names ...string) func() []string { return func() []string { return names } }

// Parsed is text that valid has to accept, and whose form a schema cannot describe.
func Parsed(to *string, want string, valid func(string) bool) Value {
	return Scalar(want, Schema{Type: []string{"string", "number"}},
		func(s string) bool { *to = s; return valid(s) },
		func() *yaml.Node { return TextNode(*to) })
}

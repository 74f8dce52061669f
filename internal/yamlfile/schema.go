package yamlfile

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// Schema is the part of JSON Schema that scenario files need.
type Schema struct {
	Schema               string             `json:"$schema,omitempty"`
	Title                string             `json:"title,omitempty"`
	Description          string             `json:"description,omitempty"`
	Ref                  string             `json:"$ref,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	MaxLength            int                `json:"maxLength,omitempty"`
	Minimum              int                `json:"minimum,omitempty"`
	ExclusiveMinimum     *int               `json:"exclusiveMinimum,omitempty"`
	Maximum              int                `json:"maximum,omitempty"`
	MinItems             int                `json:"minItems,omitempty"`
	MaxItems             int                `json:"maxItems,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	Required             []string           `json:"required,omitempty"`
	MinProperties        int                `json:"minProperties,omitempty"`
	MaxProperties        int                `json:"maxProperties,omitempty"`
	Properties           map[string]*Schema `json:"properties,omitempty"`
	PatternProperties    map[string]*Schema `json:"patternProperties,omitempty"`
	PropertyNames        *Schema            `json:"propertyNames,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	AllOf                []*Schema          `json:"allOf,omitempty"`
	AnyOf                []*Schema          `json:"anyOf,omitempty"`
	Not                  *Schema            `json:"not,omitempty"`
	If                   *Schema            `json:"if,omitempty"`
	Then                 *Schema            `json:"then,omitempty"`
	Definitions          Definitions        `json:"definitions,omitempty"`
}

// Definitions holds one schema for each field name: a name has the same form wherever it appears.
type Definitions map[string]*Schema

// Object lists each field twice: by name for an editor's completion, and by pattern for other cases.
func (d Definitions) Object(fields []Field) *Schema {
	s := &Schema{
		Type:                 []string{"object", "null"},
		Properties:           map[string]*Schema{},
		PatternProperties:    map[string]*Schema{},
		AdditionalProperties: new(false),
	}
	for _, f := range fields {
		if f.Schema != nil {
			d[f.Name] = f.Schema(d)
		}
		ref := "#/definitions/" + f.Name
		s.Properties[f.Name] = &Schema{Description: f.Help, Ref: ref}
		s.PatternProperties[AnyCase(f.Name)] = &Schema{Ref: ref}
		if f.required {
			s.Type = []string{"object"}
			someKeyMatches := &Schema{Not: &Schema{PropertyNames: &Schema{Not: &Schema{Pattern: AnyCase(f.Name)}}}}
			s.AllOf = append(s.AllOf, &Schema{AnyOf: []*Schema{{Required: []string{f.Name}}, someKeyMatches}})
		}
	}
	return s
}

// OneOf accepts some names in any letter case.
func OneOf(names []string) *Schema {
	if len(names) == 0 {
		return &Schema{Not: &Schema{}}
	}
	return &Schema{Type: []string{"string"}, AnyOf: []*Schema{{Enum: names}, {Pattern: AnyCase(names...)}}}
}

// AnyCase spells out both cases of each letter, because JSON Schema's patterns take no flags.
func AnyCase(names ...string) string {
	var pattern strings.Builder
	for i, name := range names {
		if i > 0 {
			pattern.WriteByte('|')
		}
		for _, r := range name {
			if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper {
				pattern.WriteString("[" + string(lower) + string(upper) + "]")
			} else {
				pattern.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
	}
	return "^(" + pattern.String() + ")$"
}

// File returns the text of a JSON Schema whose root was made from d.
func (d Definitions) File(title string, root *Schema) []byte {
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", title, d
	// Marshalling cannot fail: the type holds only strings, numbers and more of itself.
	data, _ := json.MarshalIndent(root, "", "  ")
	return append(data, '\n')
}

package yamlfile

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// KeepUnknown is the annotation with which an object may have fields that its type lacks.
const KeepUnknown = "shakedown.dev/keep-unknown-fields"

var kinds = map[[2]string]reflect.Type{}

// RegisterKind gives Conform the fields of a kind of Kubernetes object. Call it from init.
//
// A field of T is named by its json tag, or else by its Go name with a small first letter. One of
// type any is not checked. These tags say more:
//
//	only:"v1"        only this version of the API has the field
//	need:"true"      the field must be given
//	oneof:"A B"      the values that a text may have
//	form:"version"   a text of VersionForm
//	range:"0 1000"   the least and the greatest value of a number
func RegisterKind[T any](apiVersion, kind string) {
	kinds[[2]string{apiVersion, kind}] = reflect.TypeFor[T]()
}

// Conform checks an object of a registered kind. It returns a copy in which each value has its
// field's type, so that 3.10 is a text where a version is expected, and "3" a number where a count is.
// An object of another kind is returned as it is.
func Conform(root *yaml.Node) (*yaml.Node, error) {
	apiVersion, kind := Child(root, "apiVersion"), Child(root, "kind")
	if apiVersion == nil || kind == nil {
		return root, nil
	}
	t, known := kinds[[2]string{apiVersion.Value, kind.Value}]
	if !known {
		return root, nil
	}
	keep := Child(Child(Child(root, "metadata"), "annotations"), KeepUnknown)
	c := conformer{apiVersion: apiVersion.Value, secret: kind.Value == "Secret", keepUnknown: keep != nil && keep.Value == "true"}
	return c.value(root, t, "", "")
}

type conformer struct {
	apiVersion          string
	secret, keepUnknown bool
}

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	bytesType    = reflect.TypeFor[[]byte]()
)

func (c conformer) value(n *yaml.Node, t reflect.Type, tag reflect.StructTag, path string) (*yaml.Node, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case IsNull(n):
		return n, nil
	case t == quantityType || t == bytesType || t == reflect.TypeFor[intstr.IntOrString]():
		return c.scalar(n, t, tag, path)
	case t.Kind() == reflect.Interface || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return n, nil
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return c.mapping(n, t, path)
	case t.Kind() != reflect.Slice:
		return c.scalar(n, t, tag, path)
	case n.Kind != yaml.SequenceNode:
		return nil, Refuse(n, `%s must be a list, not %s; start each item with "- "`, path, shapeOf(n))
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line}
	for i, item := range n.Content {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		if IsNull(item) {
			return nil, Refuse(item, "%s is empty; remove its dash", itemPath)
		}
		item, err := c.value(item, t.Elem(), tag, itemPath)
		if err != nil {
			return nil, err
		}
		list.Content = append(list.Content, item)
	}
	return list, nil
}

// shapeOf describes a value without quoting it, since a misplaced one may be a password.
func shapeOf(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		return "a single value"
	}
	return Describe(n)
}

// resourceNames may stand under limits and requests, as may huge pages and names with a slash.
var resourceNames = []string{"cpu", "memory", "storage", "ephemeral-storage"}

func (c conformer) mapping(n *yaml.Node, t reflect.Type, path string) (*yaml.Node, error) {
	if n.Kind != yaml.MappingNode {
		return nil, Refuse(n, `%s must be a mapping of the form "key: value", not %s`, path, shapeOf(n))
	}
	names, fields := fieldsOf(t)
	isResources := t == reflect.TypeFor[corev1.ResourceList]()
	if isResources {
		names = resourceNames
	}
	// The keys of a map, such as labels, are the user's own, and their letter case matters.
	isFree := len(names) == 0
	entries, err := pairs(n, path, isFree)
	switch {
	case err != nil && path == "":
		return nil, fmt.Errorf(`%w; is a "---" missing between two objects?`, err)
	case err != nil && strings.HasSuffix(path, "]"):
		return nil, fmt.Errorf(`%w, in %s; is the "- " of the next item missing?`, err, path)
	case err != nil:
		return nil, fmt.Errorf("%w, in %s", err, path)
	}
	result := &yaml.Node{Kind: yaml.MappingNode, Line: n.Line}
	for _, entry := range entries {
		name := entry.Key.Value
		i := IndexFold(names, name)
		if i >= 0 {
			name = names[i]
		}
		fieldPath := strings.TrimPrefix(path+"."+name, ".")
		field := reflect.StructField{Type: reflect.TypeFor[any]()}
		switch {
		case i < 0 && cutAtComma(n, entry):
			// This key may be the rest of a password that has a comma.
			return nil, Refuse(entry.Key, "%s has a key with no value; %s", cmp.Or(path, "the object"), quoteComma)
		case isFree || isResources && (i >= 0 || strings.Contains(name, "/") || strings.HasPrefix(name, "hugepages-")):
			field.Type = t.Elem()
		case IsNull(entry.Value) || i < 0 && path == "" && entry.Value.Anchor != "":
			// An empty field asks for nothing, and an anchor is checked where it is used.
			continue
		case i >= 0:
			field = fields[i]
		case strings.ContainsRune(name, '\u00a0'):
			return nil, Refuse(entry.Key, noBreakSpace)
		case !c.keepUnknown || isResources:
			return nil, Refuse(entry.Key, "unknown field %.200q; check its spelling and its indentation; %s", fieldPath, Choices(c.offered(names, fields)))
		}
		if !c.has(field) {
			return nil, Refuse(entry.Key, "%s is a field of %s, and the apiVersion is %s", fieldPath, field.Tag.Get("only"), c.apiVersion)
		}
		value, err := c.value(entry.Value, field.Type, field.Tag, fieldPath)
		if err != nil {
			return nil, err
		}
		result.Content = append(result.Content, quoted(name, entry.Key.Line), value)
	}
	for i, field := range fields {
		if field.Tag.Get("need") != "" && Child(result, names[i]) == nil {
			return nil, Refuse(n, "%s lacks the field %q", cmp.Or(path, "the object"), names[i])
		}
	}
	return result, nil
}

// has reports whether the object's version of the API has a field.
func (c conformer) has(field reflect.StructField) bool {
	only := field.Tag.Get("only")
	return only == "" || strings.HasSuffix(c.apiVersion, "/"+only)
}

// offered leaves out the names of the fields that only another version of the API has.
func (c conformer) offered(names []string, fields []reflect.StructField) []string {
	var own []string
	for i, name := range names {
		if fields == nil || c.has(fields[i]) {
			own = append(own, name)
		}
	}
	return own
}

// fieldsOf lists the fields of a struct with their names in a file. A map has none.
func fieldsOf(t reflect.Type) (names []string, fields []reflect.StructField) {
	if t.Kind() != reflect.Struct {
		return nil, nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			moreNames, more := fieldsOf(field.Type)
			names, fields = append(names, moreNames...), append(fields, more...)
			continue
		}
		names, fields = append(names, cmp.Or(name, strings.ToLower(field.Name[:1])+field.Name[1:])), append(fields, field)
	}
	return names, fields
}

func quoted(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: line}
}

// booleans has the words that kubectl takes for true and false.
var booleans = map[string]string{"true": "true", "yes": "true", "y": "true", "on": "true", "false": "false", "no": "false", "n": "false", "off": "false"}

func (c conformer) scalar(n *yaml.Node, t reflect.Type, tag reflect.StructTag, path string) (*yaml.Node, error) {
	text, want, ok, isText := n.Value, "text", true, true
	switch choices := strings.Fields(tag.Get("oneof")); {
	case t == quantityType:
		want, ok = checkQuantity(text, path[strings.LastIndex(path, ".")+1:])
	case t == bytesType:
		_, err := base64.StdEncoding.DecodeString(text)
		want, ok = "base64 (plain text goes under stringData)", err == nil
	case t.Kind() == reflect.Struct:
		// An IntOrString is a number if it looks like one.
		_, err := strconv.Atoi(text)
		want, isText = "a number or a text", err != nil
	case t.Kind() == reflect.Bool:
		text, ok = booleans[strings.ToLower(text)]
		want, isText = "true or false", false
	case t.Kind() != reflect.String:
		text, want, ok = readInteger(text, t.Bits(), tag.Get("range"))
		isText = false
	case text == "":
	case len(choices) > 0:
		i := IndexFold(choices, text)
		text, want, ok = choices[max(0, i)], "one of "+strings.Join(choices, ", "), i >= 0
	case tag.Get("form") == "version":
		want, ok = VersionForm.Want, VersionForm.Pattern.MatchString(text)
	case strings.ContainsAny(text[:min(3, len(text))], "“”‘’„") && strings.ContainsAny(text[max(0, len(text)-3):], "“”‘’"):
		return nil, Refuse(n, "%s is in curly quotes, as text from a word processor is; YAML needs plain ones", path)
	}
	switch {
	case n.Kind != yaml.ScalarNode || !ok && c.secret:
		return nil, Refuse(n, "%s must be %s", path, want)
	case !ok:
		return nil, Refuse(n, "%s must be %s, not %s", path, want, Describe(n))
	case isText:
		return quoted(text, n.Line), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: n.Line}, nil
}

// readInteger returns a number in decimal. One with no range may be a file mode such as 0644.
func readInteger(text string, bits int, limits string) (decimal, want string, ok bool) {
	var least, most int64
	if _, err := fmt.Sscan(limits, &least, &most); err != nil {
		number, err := strconv.ParseInt(text, 0, bits)
		return strconv.FormatInt(number, 10), "a whole number", err == nil
	}
	number, err := strconv.ParseInt(text, 10, bits)
	return strconv.FormatInt(number, 10), fmt.Sprintf("a whole number from %d to %d", least, most), err == nil && number >= least && number <= most
}

// plainQuantity has no long exponent: Kubernetes' parser takes hours to round 1e-99999999.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,30}([A-Za-z]{0,2}|[eE][-+]?\d\d?)$`)

// checkQuantity takes the forms of a scenario file, and also what a server prints: zero for no
// limit, bytes with no unit, and 1181116006400m for 1.1Gi.
func checkQuantity(text, name string) (want string, ok bool) {
	var amount resource.Quantity
	if plainQuantity.MatchString(text) {
		parsed, err := resource.ParseQuantity(text)
		amount, ok = parsed, err == nil
	}
	switch {
	case name == "cpu":
		return CPUForm.Want, ok && (text == "0" || CPUForm.Pattern.MatchString(text))
	case slices.Contains(resourceNames, name) || name == "sizeLimit":
		return SizeForm.Want, ok && (text == "0" && name != "storage" || SizeForm.Pattern.MatchString(text) || amount.CmpInt64(1<<20) >= 0)
	}
	return "a quantity such as 1 or 2Mi", ok
}

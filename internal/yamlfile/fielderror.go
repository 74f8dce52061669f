package yamlfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fieldError is a mistake in an object that has been decoded, and so has lost its lines.
type fieldError struct {
	object        int
	path, message string
}

func (e *fieldError) Error() string { return e.path + " " + e.message }

// RefuseField returns an error at a path such as spec.volumes[0].name, in the object with an index.
// Its message continues a sentence that starts with the path.
func RefuseField(object int, path, format string, args ...any) error {
	return &fieldError{object, path, fmt.Sprintf(format, args...)}
}

// Locate gives an error from RefuseField the line of its field, or of the nearest one around it.
func Locate(objects []*yaml.Node, err error) error {
	at, ok := errors.AsType[*fieldError](err)
	if !ok {
		return err
	}
	n := objects[at.object]
	for _, part := range strings.FieldsFunc(at.path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		next := Child(n, part)
		if i, err := strconv.Atoi(part); err == nil && n.Kind == yaml.SequenceNode && i < len(n.Content) {
			next = n.Content[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return Refuse(n, "%v", err)
}

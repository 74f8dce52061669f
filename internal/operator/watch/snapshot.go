package watch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

const longestValue = 200

// noise matches the fields that change in any healthy cluster, or with any new pod.
var noise = regexp.MustCompile(`^(status|spec\.nodeName|metadata\.(managedFields|resourceVersion|generation|uid|creationTimestamp))\b` +
	`|^metadata\.ownerReferences\[.*\]\.uid$|\[kube-api-access-`)

// Snapshot is a cluster's objects at one moment. It implements operator.Snapshot.
type Snapshot struct {
	Objects []unstructured.Unstructured
	Redact  func(string) string
	// Noise matches the fields that the operator changes in any healthy cluster, and Domain ends the groups of its own kinds.
	Noise  *regexp.Regexp
	Domain string
	// Neglected is what Unmanaged returns.
	Neglected string
}

// Unmanaged implements operator.Snapshot.
func (s Snapshot) Unmanaged() string { return s.Neglected }

func byRef(snapshot operator.Snapshot) map[history.Ref]unstructured.Unstructured {
	s, _ := snapshot.(Snapshot)
	objects := map[history.Ref]unstructured.Unstructured{}
	for _, item := range s.Objects {
		objects[Ref(item)] = item
	}
	return objects
}

// Changes lists how each object differs from an earlier snapshot, without the noise.
func (s Snapshot) Changes(earlier operator.Snapshot) []history.Change {
	before, after := byRef(earlier), byRef(s)
	refs := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.SortFunc(refs, func(a, b history.Ref) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	var changes []history.Change
	for _, ref := range slices.Compact(refs) {
		was, existed := before[ref]
		now, exists := after[ref]
		change := history.Change{Ref: ref, Fate: history.Changed}
		switch {
		case !existed:
			change.Fate = history.Added
		case !exists:
			change.Fate = history.Removed
		case was.GetUID() != now.GetUID():
			change.Fate, change.Fields = history.Replaced, s.differences(was, now)
		default:
			if change.Fields = s.differences(was, now); change.Fields == nil {
				continue
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func (s Snapshot) differences(was, now unstructured.Unstructured) []history.Field {
	before, after := map[string]string{}, map[string]string{}
	flatten("", was.Object, before)
	flatten("", now.Object, after)
	paths := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(paths)
	var fields []history.Field
	for _, path := range slices.Compact(paths) {
		if before[path] == after[path] || noise.MatchString(path) || s.Noise.MatchString(path) {
			continue
		}
		field := history.Field{Path: path, Before: s.Redact(before[path]), After: s.Redact(after[path])}
		if was.GetKind() == "Secret" && !strings.HasPrefix(path, "metadata.labels") {
			field.Before, field.After = "REDACTED", "REDACTED"
		}
		field.Before, field.After = excerpts(field.Before, field.After)
		fields = append(fields, field)
	}
	return fields
}

// excerpts cuts two long values down to where they begin to differ.
func excerpts(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(value string) string {
		if max(len(a), len(b)) <= longestValue || value == "" {
			return value
		}
		from := max(0, same-longestValue/4)
		return fmt.Sprintf("…%s… (%d bytes, sha256 %.4x)", strings.ToValidUTF8(value[from:min(len(value), from+longestValue)], ""), len(value), sha256.Sum256([]byte(value)))
	}
	return cut(a), cut(b)
}

// flatten gives each scalar a path. An element of a list goes by its name, if that is its own.
func flatten(path string, value any, into map[string]string) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			flatten(strings.TrimPrefix(path+"."+key, "."), item, into)
		}
	case []any:
		taken := map[any]bool{}
		for i, item := range value {
			var key any = i
			if fields, ok := item.(map[string]any); ok {
				if name, ok := fields["name"].(string); ok && !taken[name] {
					key, taken[name] = name, true
				}
			}
			flatten(fmt.Sprintf("%s[%v]", path, key), item, into)
		}
	case nil:
	default:
		into[path] = fmt.Sprint(value)
	}
}

// Rewritten names an object that was written to since an earlier snapshot, or returns "". For the
// operator's own kinds any write counts, since one that changes nothing may be part of a loop.
func (s Snapshot) Rewritten(earlier operator.Snapshot) string {
	if changes := s.Changes(earlier); len(changes) > 0 {
		return changes[0].Kind + " " + changes[0].Name
	}
	before := byRef(earlier)
	for _, item := range s.Objects {
		was := before[Ref(item)]
		if strings.Contains(item.GetAPIVersion(), s.Domain+"/") && was.GetResourceVersion() != item.GetResourceVersion() {
			return item.GetKind() + " " + item.GetName()
		}
	}
	return ""
}

package watch

import (
	"strings"
	"testing"
)

func TestLongValuesAreCutToWhereTheyDiffer(t *testing.T) {
	padding := strings.Repeat("é", 1000)
	before, after := excerpts(padding+"old"+padding, padding+"new"+padding)
	if !strings.Contains(before, "old") || !strings.Contains(after, "new") || len(after) > 2*longestValue {
		t.Errorf("got %q and %q", before, after)
	}
}

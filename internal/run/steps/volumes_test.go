package steps

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
)

func TestAnExpansionStartsFromTheLargestClaim(t *testing.T) {
	for _, c := range []struct{ requested, capacity, asked, want string }{
		{"1Gi", "1Gi", "", "2Gi"},
		{"1Gi", "4Gi", "", "5Gi"},
		{"1Gi", "", "", "2Gi"},
		{"1Gi", "4Gi", "6Gi", "6Gi"},
		{"1Gi", "4Gi", "4Gi", "the volumes already have 4Gi"},
		{"", "", "", "kv has no volume"},
	} {
		p := &runner.Part{Spec: operator.Component{Storage: runner.Quantity(c.requested)}, Class: cluster.Storage{Expands: true}}
		p.Name = "kv"
		size, err := expandedSize(p, c.asked, []resource.Quantity{{}, runner.Quantity(c.capacity)})
		got := size.String()
		if skipped, ok := errors.AsType[runner.Skip](err); ok {
			got = skipped.Reason
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnExpansionIsProvedFromTheClaim(t *testing.T) {
	for _, c := range []struct {
		name     string
		mebis    int64
		capacity string
		ok       bool
	}{
		{"all grew", 5000, "5Gi", true},
		{"the driver rounded up again", 8000, "8Gi", true},
		{"only the claim grew", 4096, "5Gi", false},
		{"only the file system grew", 5000, "4Gi", false},
		{"the file system fills little of the claim", 5000, "8Gi", false},
	} {
		if err := compareSizes(4096*mebibyte, c.mebis*mebibyte, runner.Quantity(c.capacity), runner.Quantity("5Gi")); (err == nil) != c.ok {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

package main

import (
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/test/fixture"
)

// TestSavedRunsNameTheirCauses judges a real run of each defect that logs its cause.
func TestSavedRunsNameTheirCauses(t *testing.T) {
	for _, defect := range lab.Defects() {
		if defect.Cause == "" {
			continue
		}
		dir := t.TempDir()
		fixture.Unpack(t, filepath.Join("testdata", defect.Name+".jsonl.gz"), dir)
		report, err := reports.Manifest{Shares: []reports.Share{{Dir: "."}}}.Build(dir)
		if err != nil {
			t.Fatal(err)
		}
		if !score(defect, report).caught {
			t.Errorf("%s should fail %s with the cause %q, and has %+v", defect.Name, defect.Step, defect.Cause, stepsIn(report, checks.Failed))
		}
	}
}

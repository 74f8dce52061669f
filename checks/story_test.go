package checks

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/history"
)

// replay checks that a saved history is judged as the live one was.
func (w *world) replay() {
	w.t.Helper()
	path := filepath.Join(w.t.TempDir(), history.FileName)
	file, err := history.Create(path)
	if err != nil {
		w.t.Fatal(err)
	}
	defer file.Close()
	for _, e := range w.events {
		if err := file.Append(e); err != nil {
			w.t.Fatal(err)
		}
	}
	saved, err := JudgeFile(path)
	if err != nil {
		w.t.Fatal(err)
	}
	if diff := cmp.Diff(w.judge.Result(), saved); diff != "" {
		w.t.Errorf("the saved history is judged differently (-live +saved):\n%s", diff)
	}
}

// story is a table test. Its last step must have exactly the given findings, with each text in
// one of their messages, and every step before it must pass.
type story struct {
	name    string
	promise func(*history.Run)
	play    func(w *world)
	// want lists checks, with a "?" after those that are warnings.
	want string
	says []string
}

func summary(v Verdict) string {
	var checks []string
	for _, f := range v.Findings {
		checks = append(checks, string(f.Check)+map[Severity]string{Warning: "?"}[f.Severity])
	}
	return strings.Join(slices.Compact(checks), " ")
}

func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			var options []func(*history.Run)
			if s.promise != nil {
				options = append(options, s.promise)
			}
			w := newWorld(t, options...)
			s.play(w)
			v := w.finish()
			var messages string
			for _, f := range v.Findings {
				messages += fmt.Sprintf("%s: %s\n", f.Check, f.Message)
			}
			t.Log(messages)
			if got := summary(v); got != s.want {
				t.Errorf("findings are %q, want %q", got, s.want)
			}
			if failed := slices.ContainsFunc(v.Findings, isError); failed != (v.Status == Failed) {
				t.Errorf("status is %s", v.Status)
			}
			for _, text := range s.says {
				if !strings.Contains(messages, text) {
					t.Errorf("no message says %q", text)
				}
			}
			for _, earlier := range w.judge.Result().Steps[:w.row] {
				if earlier.Status != Passed {
					t.Errorf("the earlier step %s is %s: %s", earlier.Name, earlier.Status, earlier.Reason)
				}
			}
			w.replay()
		})
	}
}

package assertion

import (
	"strings"
	"testing"
)

func TestAFalseAssertionShowsWhatItSaw(t *testing.T) {
	pod := func(name, phase string) map[string]any {
		return map[string]any{"metadata": map[string]any{"name": name}, "status": map[string]any{"phase": phase}}
	}
	variables := map[string]any{
		Cluster: pod("db1", "Updating"), Pods: []map[string]any{pod("a", "Running"), pod("b", "Pending"), pod("c", "Running")},
		Logs: map[string]map[string]string{"a": {"db": "panic"}},
	}
	for text, want := range map[string]string{
		"size(pods) == 3": "",
		"cluster.status.phase == 'Running' && size(pods) == 3":    "cluster.status.phase is 'Updating'",
		"cluster.status.phase in ['Running'] || size(pods) > 3.5": "cluster.status.phase is 'Updating'; size(pods) is 3",
		"pods.all(p, p.status.phase == 'Running')":                "pods is ['a', 'b', 'c']; p.status.phase is 'Pending'",
		"size(pods.filter(p, p.status.phase == 'Running')) == 3":  `size(pods.filter(p, p.status.phase == "Running")) is 2`,
		"!logs['a']['db'].contains('panic')":                      `logs["a"]["db"] is 'panic'`,
		"cluster.status.message == ''":                            "no such key: message",
		"cluster.status.phase":                                    "cluster.status.phase is 'Updating'",
	} {
		compiled, err := Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if holds, seen := compiled.Eval(variables); holds != (want == "") || strings.Join(seen, "; ") != want {
			t.Errorf("%s is %v, and saw %q; want %q", text, holds, seen, want)
		}
		if compiled.Uses(Logs) != strings.Contains(text, "logs") {
			t.Errorf("%s uses the logs: %v", text, compiled.Uses(Logs))
		}
	}
}

func TestMistakesAreFoundBeforeARun(t *testing.T) {
	for text, want := range map[string]string{
		"size(pod) == 3": "at character 6: undeclared reference to 'pod'", "size(pods) = 3": "at character 12", "size(pods)": "of type int",
		"operatorLog.matches('(')": "invalid matches argument",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

package watch

import (
	"slices"
	"testing"
)

func TestLogEntriesAreCutDownToWhatTheySay(t *testing.T) {
	const text = "2026-01-01T00:00:00.000Z\tINFO\tjoin failed: {\"a\":\"b\"}\nError: peer exists\n: action failed\t{\"name\": \"db1\"}\n" +
		"2026-01-01T00:00:01.000Z\tERROR\tReconciler error\t{\"name\": \"db1\", \"error\": \"conflict\"}\nmain.run\n\tmain.go:1\n" +
		`{"level":"fatal","msg":"cannot start","error":"no space","stacktrace":"long"}` + "\n" +
		`{"level":"info","msg":"record","record":{"error_severity":"FATAL","message":"recovery aborted","detail":"too low"}}` + "\n"
	var got []string
	for _, entry := range logEntries(text) {
		got = append(got, gist(entry))
	}
	want := []string{`join failed: {"a":"b"} Error: peer exists : action failed`, "Reconciler error: conflict", "cannot start: no space", "FATAL: recovery aborted: too low"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if plain := "fatal: no"; gist(plain) != plain {
		t.Errorf("a plain line became %q", gist(plain))
	}
}

func TestTheCauseOfADeath(t *testing.T) {
	for _, test := range []struct {
		log      string
		exitCode int32
		want     string
	}{
		{"error: retrying\nno such file\n", 1, "no such file"},
		{"error: no space\n{\"msg\": \"done\"}\n", 1, "error: no space"},
		{"error: no space\nstill here\n", 137, "error: no space"},
		{"started\n", 137, ""},
		{"\n", 1, ""},
	} {
		if got := causeOfDeath(test.log, test.exitCode); got != test.want {
			t.Errorf("%q with exit code %d: got %q, want %q", test.log, test.exitCode, got, test.want)
		}
	}
}

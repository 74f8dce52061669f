package checks

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/history"
)

func TestRestarts(t *testing.T) {
	replica := history.Allow{Pods: []string{"db-2"}}
	replace := func(allow history.Allow) func(*world) {
		return func(w *world) {
			w.start(allow)
			w.remove("db-2")
			w.add("db-2", "db", "db")
			w.relabel()
		}
	}
	operator := func(allow history.Allow) func(*world) {
		return func(w *world) {
			w.start(allow)
			w.emit(history.Event{Pod: &history.Pod{
				Name: "operator", UID: "o", Operator: true, Containers: []history.Container{{Name: "main", Running: true, Restarts: 4}},
			}})
		}
	}
	tell(t, []story{
		{name: "an allowed replacement", play: replace(replica)},
		{name: "upgrade-changes-template", play: replace(history.Allow{Operator: true}), want: "unexpected-restart", says: []string{"pod db-2 was deleted"}},
		{name: "an allowed operator restart", play: operator(history.Allow{Operator: true})},
		{name: "an operator restart", play: operator(replica), want: "unexpected-restart"},
		{name: "etcd-scale-restarts-peers", want: "unexpected-restart", says: []string{"exit code 137"}, play: func(w *world) {
			w.scaleOut()
			w.relabel()
			w.crash("db-1", 1)
		}},
		{name: "a restart just before a skipped step", want: "unexpected-restart", play: func(w *world) {
			w.crash("db-1", 1)
			w.emit(history.Event{Begin: &history.Begin{Row: 3}})
			w.emit(history.Event{End: &history.End{Skip: &history.Skip{Reason: "no"}}})
			w.start(history.Allow{})
		}},
		{name: "a new pod that dies twice and recovers", want: "crash-loop?", says: []string{"died 2 times"}, play: func(w *world) {
			w.scaleOut()
			w.crash("db-3", 2)
			w.relabel()
		}},
		{name: "deaths that the step allows", play: func(w *world) {
			w.start(history.Allow{Pods: []string{"db-2"}, Crashes: true})
			w.crash("db-2", 3)
		}},
		{name: "five deaths", want: "crash-loop", play: func(w *world) {
			w.start(replica)
			w.crash("db-2", 5)
		}},
		{name: "etcd-crash-on-rejoin", want: "crash-loop stuck", says: []string{"died 3 times", "UTC; log of db-2/main: bad data dir"}, play: func(w *world) {
			replace(replica)(w)
			w.claim("")
			w.crash("db-2", 2)
			w.die("db-2")
			w.wait()
			w.emit(history.Event{Log: &history.Log{Pod: "db-2", Container: "main", Line: "bad data dir"}})
		}},
	})
}

func TestAnUnexpectedRestartNamesItsCauses(t *testing.T) {
	change := func(kind, name, path string) history.Change {
		return history.Change{Ref: history.Ref{Kind: kind, Name: name}, Fields: []history.Field{{Path: path, Before: "1", After: "2"}}}
	}
	changes := []history.Change{
		change("Pod", "db-0", "spec.undisturbed"), change("Service", "db-1", "spec.type"), change("Pod", "db-1", "metadata.labels.version"),
		change("Pod", "db-1", "spec.image"), change("Pod", "db-2", "spec.image"), change("Pod", "db-2", "metadata.annotations.restart"),
	}
	w := newWorld(t)
	w.start(history.Allow{})
	w.crash("db-1", 1)
	w.crash("db-2", 1)
	w.emit(history.Event{Changes: &history.Changes{Objects: changes}})
	const want = `; in those pods, spec.image went from "1" to "2"; metadata.annotations.restart went from "1" to "2"`
	if v := w.finish(); summary(v) != "unexpected-restart" || !strings.HasSuffix(v.Findings[0].Message, want) || len(v.Changes) != len(changes) {
		t.Errorf("the findings are %+v, with %d changes", v.Findings, len(v.Changes))
	}
	w.replay()
}

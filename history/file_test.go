package history

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConcurrentAppendsAreReadBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	writer, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := writer.Append(Event{Run: &Run{Version: LatestVersion}}); err != nil {
		t.Fatal(err)
	}
	event := Event{At: 5, Log: &Log{Line: strings.Repeat("longer than the reader's buffer\n", 4000)}}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := writer.Append(event); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()

	// The file is read while it is open, as after the death of its writer.
	count := 0
	err = ReadFile(path, func(e Event) error {
		if cmp.Equal(e, event) {
			count++
		}
		return nil
	})
	if err != nil || count != 8 {
		t.Errorf("read %d events of 8: %v", count, err)
	}
	if err := writer.Close(); err != nil {
		t.Error(err)
	}
	if writer.Append(event) == nil {
		t.Error("a closed history took an event")
	}
}

func TestReadFile(t *testing.T) {
	const run, end = `{"run":{"version":1,"plan":[{}]}}` + "\n", `{"end":{}}`
	for _, test := range []struct {
		name, content string
		events        int
		err           string
	}{
		{"a torn last line", run + `{"at":1,"en`, 1, ""},
		{"a whole last line with no break", run + end, 2, ""},
		{"a byte-order mark and CRLF", "\ufeff" + strings.ReplaceAll(run+end+"\n", "\n", "\r\n"), 2, ""},
		{"empty", "", 0, "line 1: the file is empty"},
		{"a torn first line", `{"run":`, 0, "line 1: damaged"},
		{"no run", end + "\n", 0, "line 1: not a history"},
		{"a newer version", `{"run":{"version":3,"plan":"changed"}}` + "\n", 0, "line 1: the history has version 3"},
		{"a damaged line", run + "{\"en\n" + end + "\n", 1, "line 2: damaged"},
		{"a second run", run + run, 1, "line 2: damaged: a second run"},
		{"an unknown event", run + `{"ned":{}}`, 1, "line 2: damaged: an event must be of one known kind"},
		{"a row outside the plan", run + `{"begin":{"row":1}}`, 1, "row 1 is not in the plan"},
		{"rows that were added", run + `{"row":{}}` + "\n" + `{"spec":{}}` + "\n" + `{"row":{}}` + "\n" + `{"begin":{"row":3}}`, 5, ""},
		{"a row beyond those", run + `{"row":{}}` + "\n" + `{"begin":{"row":2}}`, 2, "row 2 is not in the plan, which has 2"},
		{"a spec from before time", run + `{"spec":{"started":-1}}`, 1, "impossible start"},
		{"an absurd number", run + `{"writes":{"attempts":"a-1,1,1"}}`, 1, "impossible number"},
		{"a backward span", run + `{"readBack":{"copies":[{"intact":[[9,2]]}]}}`, 1, "span [9 2]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), FileName)
			if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
				t.Fatal(err)
			}
			events := 0
			err := ReadFile(path, func(Event) error { events++; return nil })
			if events != test.events {
				t.Errorf("read %d events, want %d", events, test.events)
			}
			if (err == nil) != (test.err == "") || err != nil && (!strings.Contains(err.Error(), test.err) || !strings.HasPrefix(err.Error(), path)) {
				t.Errorf("the error is %v, want %q", err, test.err)
			}
		})
	}
}

func TestAttemptsRoundTrip(t *testing.T) {
	for text, attempts := range map[string]Attempts{
		`""`:                            nil,
		`"a7,1000,30u-1,-5,2000f2,9,0"`: {{Number: 7, Start: 1000, Latency: 30, Outcome: Acked}, {Number: 6, Start: 995, Latency: 2000, Outcome: Unknown}, {Number: 8, Start: 1004, Latency: 0, Outcome: Failed}},
		`"a-1,-9223372036854775808,9223372036854775807"`: {{Number: math.MaxUint64, Start: math.MinInt64, Latency: math.MaxInt64, Outcome: Acked}},
	} {
		if got, err := json.Marshal(attempts); err != nil || string(got) != text {
			t.Errorf("encoded %s (%v), want %s", got, err, text)
		}
		var decoded Attempts
		if err := json.Unmarshal([]byte(text), &decoded); err != nil || !cmp.Equal(decoded, attempts) {
			t.Errorf("decoded %s as %v (%v)", text, decoded, err)
		}
	}
	for _, text := range []string{`[]`, `"a"`, `"a1,2"`, `"a1,2,"`, `"x1,2,3"`, `"a1,2,3,4"`, `"a1,-,3"`, `"a9223372036854775808,1,1"`} {
		if json.Unmarshal([]byte(text), new(Attempts)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestKeysNeverChange(t *testing.T) {
	keys := Keys{Prefix: "k/", ValueSize: 20}
	if key, value := keys.Key(42), keys.Value(42); key != "k/000000000042" || value != "b775828842a57098ffd5" {
		t.Errorf("write 42 is %s=%s", key, value)
	}
	if n, ok := keys.Number(keys.Key(42)); !ok || n != 42 {
		t.Errorf("the key of write 42 has the number %d", n)
	}
}

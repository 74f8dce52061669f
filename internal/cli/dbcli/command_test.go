package dbcli

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

// cli holds the arguments that name a server.
type cli []string

func against(dbType, address string, more ...string) cli {
	_, port, _ := net.SplitHostPort(address)
	return append(cli{"--dbtype", dbType, "--port", port}, more...)
}

func (c cli) run(t *testing.T, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := NewCommand()
	cmd.SetOut(&out)
	cmd.SilenceErrors = true
	cmd.SetArgs(append(append([]string{}, c...), args...))
	err := cmd.ExecuteContext(t.Context())
	if strings.Contains(out.String(), testserver.Password) {
		t.Errorf("the password is in the output:\n%s", &out)
	}
	return out.String(), err
}

// want checks a test's error, and its output against a regular expression.
func (c cli) want(t *testing.T, wantErr error, pattern string, args ...string) {
	t.Helper()
	out, err := c.run(t, args...)
	if !errors.Is(err, wantErr) || !regexp.MustCompile(pattern).MatchString(out) {
		t.Errorf("%v: want error %v and output like %s; got %v and:\n%s", args, wantErr, pattern, err, out)
	}
}

func TestEveryDatabase(t *testing.T) {
	t.Setenv(passwordVariable, testserver.Password)
	t.Setenv(sentinelPasswordVariable, testserver.Password)
	none := testserver.Options{}
	for name, start := range map[string]func(t *testing.T) (c cli, remove string){
		"etcd": func(t *testing.T) (cli, string) {
			return against("etcd", testserver.Etcd(t, 1, none)[0].Address), "del KEY"
		},
		"sentinelredis": func(t *testing.T) (cli, string) {
			sentinel := testserver.Sentinel(t, "sentinel", testserver.Redis(t, "redis", none))
			return against("sentinelredis", sentinel.Address, "--master", testserver.SentinelMaster, "--database", "2"), "DEL KEY"
		},
		"redis-cluster": func(t *testing.T) (cli, string) {
			return against("redis-cluster", testserver.RedisCluster(t, 3, 1)[0][0].Address), "DEL KEY"
		},
		"postgresql": func(t *testing.T) (cli, string) {
			return against("PostgreSQL", testserver.PostgreSQL(t, "pg", none).Address, "--table", "t"), "DELETE FROM t WHERE key = 'KEY'"
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, remove := start(t)
			file := filepath.Join(t.TempDir(), "loop.jsonl")
			c.want(t, nil, `Failed Executions: 0\n`, "--test", "executionloop", "--duration", "0.3", "--history", file)
			c.want(t, nil, `Lost Writes: 0\nWrong Entries: 0\nUnverified Servers: 0\n`, "--test", "verify", "--history", file)
			// The address, the database and the table come from the history.
			cli{}.want(t, nil, `Lost Writes: 0\n`, "--test", "verify", "--history", file)
			w, err := readWritten(file)
			if err != nil {
				t.Fatal(err)
			}
			remove = strings.ReplaceAll(remove, "KEY", w.cluster.Keys.Key(0))
			c.want(t, nil, `^(DELETE )?1\n$`, "--test", "query", "--query", remove)
			c.want(t, ErrFailed, `the keys are `+w.cluster.Keys.Key(0)+`(?s).*Lost Writes: 1\n`, "--test", "verify", "--history", file)
			c.want(t, ErrFailed, `^$`, "--test", "query", "--query", "nonsense")
			c.want(t, nil, `Answering Connections: 20\nSeen By The Server: \d`, "--test", "connectionstress", "--connections", "20", "--duration", "0")
			c.want(t, nil, `Successful Executions: 50\n(?s).*Latency P99`, "--test", "benchmark", "--iterations", "50")
			c.want(t, nil, `Successful Executions: 50\n`, "--test", "benchmark", "--iterations", "50", "--query", remove)
		})
	}
}

func TestNoServer(t *testing.T) {
	c := against("redis", testserver.FreeAddress(t), "--password", testserver.Password, "--topic", "x", "--org", "o")
	c.want(t, ErrFailed, `^\[[-\d :.]+\] Connection error occurred!
\[ 0s \] executions total: \d+ successful: 0 failed: \d+ disconnect: 1
Test Result:
Total Executions: \d+
Successful Executions: 0
Failed Executions: \d+
Disconnection Counts: 1

Connection Information:
Database Type: redis
Host: 127.0.0.1
Port: \d+
Database: \nTable: \nUser: \nOrg: o
Access Mode: mysql
Test Type: executionloop
Query: \nDuration: 0.4 seconds
Interval: 1 seconds
$`, "--test", "executionloop", "--duration", "400ms")
	c.want(t, ErrFailed, `Opened Connections: 0\n`, "--test", "connectionstress")
	c.want(t, ErrFailed, `Successful Executions: 0\n`, "--test", "benchmark")
	c.want(t, ErrFailed, `Successful Executions: 0\n`, "--test", "benchmark", "--query", "ping")
}

func TestBadUsage(t *testing.T) {
	dir := t.TempDir()
	junk := filepath.Join(dir, "junk")
	if err := os.WriteFile(junk, []byte("junk\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := against("etcd", testserver.FreeAddress(t), "--test", "executionloop")
	for want, args := range map[string][]string{
		"choose from benchmark, ": {"--test", "soak"},
		"choose from etcd, ":      {"--dbtype", "oracle"},
		"--port":                  {"--port", "0"},
		"needs --master":          {"--dbtype", "sentinelredis"},
		"needs --query":           {"--test", "query"},
		"needs the --history":     {"--test", "verify"},
		"line 1":                  {"--test", "verify", "--history", junk},
		"create the history":      {"--history", dir},
		"not a URL":               {"--host", "redis://default:" + testserver.Password + "@127.0.0.1"},
		"--member":                {"--member", "no-port"},
		"number of seconds":       {"--duration", "-1"},
		"more than 0":             {"--interval", "0"},
		"--concurrency":           {"--concurrency", "0"},
		"value size":              {"--value-size", "0"},
		"no PEM certificate":      {"--tls-ca", junk},
		"absent":                  {"--tls-key", filepath.Join(dir, "absent")},
	} {
		if _, err := c.run(t, args...); err == nil || errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), testserver.Password) {
			t.Errorf("%v: got %v, want a usage error with %q", args, err, want)
		}
	}
}

func TestOutageLines(t *testing.T) {
	const ms = 1_000_000
	var out bytes.Buffer
	p := &progress{job: job{out: &out}}
	p.observe(&history.Writes{Attempts: history.Attempts{
		{Start: 10 * ms, Latency: 90 * ms, Outcome: history.Unknown},
		{Start: 50 * ms, Latency: 60 * ms, Outcome: history.Acked},
		{Start: 200 * ms, Latency: ms, Outcome: history.Failed},
		{Start: 300 * ms, Latency: 10 * ms, Outcome: history.Acked},
	}})
	want := "[" + stamp(100*ms) + "] Connection error occurred!\n[" + stamp(310*ms) + "] Connection successfully recovered!\n" +
		"The connection was restored in 300 milliseconds.\n"
	if out.String() != want || p.counts != (counts{successful: 2, failed: 2, unknown: 1, disconnections: 1}) {
		t.Errorf("counts are %+v, and the output is:\n%s", p.counts, &out)
	}
}

func TestCompare(t *testing.T) {
	replica := func(group string, intact ...history.Span) history.Copy {
		return history.Copy{Group: group, Intact: intact}
	}
	for name, c := range map[string]struct {
		killed bool
		copies []history.Copy
		want   [3]int // Lost, wrong and unreadable.
	}{
		"unknown absent":       {copies: []history.Copy{replica("a", history.Span{0, 2})}},
		"unknown present":      {copies: []history.Copy{replica("a", history.Span{0, 3})}},
		"spread over shards":   {copies: []history.Copy{replica("a", history.Span{0, 1}), replica("b", history.Span{1, 2})}},
		"lost on one replica":  {copies: []history.Copy{replica("a", history.Span{0, 2}), replica("a", history.Span{1, 2})}, want: [3]int{1, 0, 0}},
		"failed and invented":  {copies: []history.Copy{replica("a", history.Span{0, 5})}, want: [3]int{0, 2, 0}},
		"unrecorded at a kill": {killed: true, copies: []history.Copy{replica("a", history.Span{0, 2}, history.Span{4, 9})}},
		"a shard unread":       {copies: []history.Copy{replica("a"), {Group: "b", Error: "timed out"}}, want: [3]int{0, 0, 1}},
	} {
		path := filepath.Join(t.TempDir(), "loop.jsonl")
		text := `{"at":1,"run":{"version":1}}
{"at":2,"cluster":{"keys":{"prefix":"k"}}}
{"at":9,"writes":{"attempts":"a0,3,1a1,1,1u1,1,1f1,1,1"}}
`
		if !c.killed {
			text += `{"at":10,"finish":{}}`
		}
		unwritten := os.WriteFile(path, []byte(text), 0o600)
		w, err := readWritten(path)
		if err := errors.Join(unwritten, err); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		err = job{options: &options{history: path}, written: w, out: &out}.judge(c.copies)
		want := fmt.Sprintf("Lost Writes: %d\nWrong Entries: %d\nUnverified Servers: %d\n", c.want[0], c.want[1], c.want[2])
		if !strings.Contains(out.String(), want) || errors.Is(err, ErrFailed) != (c.want != [3]int{}) || errors.As(err, new(cutShort)) != c.killed {
			t.Errorf("%s: got the error %v and:\n%s", name, err, &out)
		}
	}
}

package dbclient

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/history"
)

func TestBadTargets(t *testing.T) {
	for want, spoil := range map[string]func(*Target){
		"choose from command, etcd, ": func(t *Target) { t.Driver = "oracle" },
		"missing port":                func(t *Target) { t.Address = "127.0.0.1" },
		"prefix":                      func(t *Target) { t.Keys.Prefix = "" },
		"value size":                  func(t *Target) { t.Keys.ValueSize = 0 },
		"negative":                    func(t *Target) { t.Rate = -1 },
		"no register workload":        func(t *Target) { t.Registers = true },
		"no transfer workload":        func(t *Target) { t.Transfers = true },
		"no PEM certificate":          func(t *Target) { t.Access = map[string]Access{"db": {TLS: &TLS{CA: []byte("x")}}} },
		"TLS settings of db: t":       func(t *Target) { t.Access = map[string]Access{"db": {TLS: &TLS{Key: []byte("x")}}} },
	} {
		target := Target{Driver: "redis", Address: "127.0.0.1:1", Keys: history.Keys{Prefix: "p", ValueSize: 1}}
		spoil(&target)
		if _, err := New(target, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestErrorTexts(t *testing.T) {
	c, err := New(Target{
		Driver: "redis", Address: "127.0.0.1:1", Keys: history.Keys{Prefix: "p", ValueSize: 1},
		Access: map[string]Access{"db": {Password: "hunter2"}}, Sentinel: Sentinel{Password: "sesame"},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	reset := &net.OpError{
		Op: "read", Net: "tcp", Err: syscall.ECONNRESET,
		Source: &net.TCPAddr{IP: net.IPv6loopback, Port: 40000}, Addr: &net.TCPAddr{IP: net.IPv6loopback, Port: 1},
	}
	for want, err := range map[string]error{
		"ERR 'auth' with args: 'REDACTED' 'REDACTED'": errors.New("ERR 'auth' with args: 'hunter2' 'sesame'"),
		"read: " + syscall.ECONNRESET.Error():         reset,
	} {
		if got := c.describe(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTallyIsBounded(t *testing.T) {
	keys := history.Keys{Prefix: "p/", ValueSize: 4}
	tally := newTally(keys, 0)
	for _, n := range []uint64{128, 63, 64, 63, 127, 1} {
		tally.add(history.Entry{Key: keys.Key(n), Value: keys.Value(n)})
	}
	for i := range 3 * maxOdd {
		tally.add(history.Entry{Key: fmt.Sprint("p/foreign-", i), Value: strings.Repeat("é", 1000)})
	}
	var got history.Copy
	tally.fill(&got)
	if want := []history.Span{{1, 2}, {63, 65}, {127, 129}}; !slices.Equal(got.Intact, want) {
		t.Errorf("the spans are %v, want %v", got.Intact, want)
	}
	if got.OddCount != 3*maxOdd || len(got.Odd) != maxOdd || len(got.Odd[0].Value) > maxOddBytes+3 {
		t.Errorf("%d odd entries of %d, such as %q", len(got.Odd), got.OddCount, got.Odd[0].Value)
	}
}

// Package clienttest wraps a dbclient.Client for the tests of drivers.
package clienttest

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

// CatchUp is how long a replica may take to catch up. Only a failing test waits that long.
const CatchUp = time.Minute

// Client is a dbclient.Client that keeps all its events. Its methods fail the test on an error.
type Client struct {
	*dbclient.Client
	Keys history.Keys

	t       testing.TB
	members []dbclient.Member
	mu      sync.Mutex
	events  []history.Event
}

// New gives the target keys that no other test shares, unless it has some.
func New(t testing.TB, target dbclient.Target, members ...dbclient.Member) *Client {
	t.Helper()
	if target.Keys.Prefix == "" {
		target.Keys = history.Keys{Prefix: fmt.Sprintf("t%x/", history.Now()), ValueSize: 64}
	}
	f := &Client{t: t, Keys: target.Keys}
	var err error
	f.Client, err = dbclient.New(target, func(events ...history.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, events...)
	})
	Must(t, err)
	f.SetMembers(members)
	return f
}

// SetMembers replaces the list of servers to probe and to read back.
func (f *Client) SetMembers(members []dbclient.Member) {
	f.members = members
	f.Client.SetMembers(members)
}

// Start starts Run, and returns a function that ends it.
func (f *Client) Start() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var run sync.WaitGroup
	run.Go(func() { f.Run(ctx) })
	stop = func() {
		cancel()
		run.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

// Events returns all that the client has recorded.
func (f *Client) Events() []history.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

// Attempt makes attempts one after another, and returns their outcomes and the last error.
func (f *Client) Attempt(count int) (outcomes, problem string) {
	before := len(f.Events())
	f.Write(f.t.Context(), dbclient.Load{Writers: 1, Count: count})
	for _, event := range f.Events()[before:] {
		for _, attempt := range event.Writes.Attempts {
			outcomes += string(attempt.Outcome)
		}
		if event.Writes.Error != "" {
			problem = event.Writes.Error
		}
	}
	return outcomes, problem
}

// WantOutcomes makes one attempt for each letter, and checks their outcomes: "aua" means
// acknowledged, unknown, acknowledged.
func (f *Client) WantOutcomes(want string) {
	f.t.Helper()
	if got, problem := f.Attempt(len(want)); got != want {
		f.t.Fatalf("outcomes are %q, want %q; last error: %s", got, want, problem)
	}
}

// Copies reads every member back.
func (f *Client) Copies(from uint64, catchUp time.Duration) []history.Copy {
	f.t.Helper()
	result, err := f.ReadBack(f.t.Context(), from, catchUp)
	Must(f.t, err)
	return result.Copies
}

// WantIntact checks that every member holds these numbers and nothing else.
func (f *Client) WantIntact(spans ...history.Span) {
	f.t.Helper()
	var want []history.Copy
	for _, m := range f.members {
		if m.Data {
			want = append(want, history.Copy{Pod: m.Pod, Group: m.Group, Intact: spans})
		}
	}
	Equal(f.t, "copies", f.Copies(0, CatchUp), want)
}

// AwaitViews waits until the latest probes, by pod, satisfy check.
func (f *Client) AwaitViews(check func(views map[string]history.Probe) bool) (views map[string]history.Probe) {
	f.t.Helper()
	testserver.Eventually(f.t, func() error {
		views = map[string]history.Probe{}
		for _, event := range f.Events() {
			if event.Probe != nil {
				views[event.Probe.Pod] = *event.Probe
			}
		}
		if !check(views) {
			return fmt.Errorf("unexpected views: %+v", views)
		}
		return nil
	})
	return views
}

// AwaitAcked waits for more acknowledged writes, on kept and on new connections.
func (f *Client) AwaitAcked() {
	f.t.Helper()
	before := len(f.Events())
	testserver.Eventually(f.t, func() error {
		acked, problem := map[bool]int{}, ""
		for _, event := range f.Events()[before:] {
			if w := event.Writes; w != nil {
				for _, attempt := range w.Attempts {
					if attempt.Outcome == history.Acked {
						acked[w.Fresh]++
					}
				}
				problem = w.Error
			}
		}
		if acked[false] < 20 || acked[true] < 2 {
			return fmt.Errorf("too few writes were acknowledged: %v; last error: %s", acked, problem)
		}
		return nil
	})
}

// AwaitExactViews waits until the given pods have these views. A pod's UID must be "uid-" and its name.
func (f *Client) AwaitExactViews(want ...history.Probe) {
	f.t.Helper()
	f.AwaitViews(func(views map[string]history.Probe) bool {
		return !slices.ContainsFunc(want, func(view history.Probe) bool {
			view.UID = "uid-" + view.Pod
			return !cmp.Equal(view, views[view.Pod])
		})
	})
}

// WantCovered checks the promises that a ReadBack event makes about the writes around it.
func (f *Client) WantCovered(result *history.ReadBack) {
	t := f.t
	t.Helper()
	seen, after := map[uint64]bool{}, false
	for _, event := range f.Events() {
		after = after || event.ReadBack == result
		if event.Writes == nil {
			continue
		}
		for _, w := range event.Writes.Attempts {
			if seen[w.Number] {
				t.Errorf("write %d was recorded twice", w.Number)
			}
			seen[w.Number] = true
			if w.Outcome != history.Acked || w.Start.Add(w.Latency) > result.Start {
				continue
			}
			if after || w.Number >= result.Issued {
				t.Errorf("write %d ended before the read-back, which does not know of it", w.Number)
			}
			// Exactly one group has it, on every one of its replicas.
			held, groups := map[string]int{}, map[string]int{}
			for _, replica := range result.Copies {
				groups[replica.Group]++
				if slices.ContainsFunc(replica.Intact, func(s history.Span) bool { return s[0] <= w.Number && w.Number < s[1] }) {
					held[replica.Group]++
				}
			}
			for group, count := range held {
				if count != groups[group] {
					t.Errorf("write %d is on %d replicas of %s", w.Number, count, group)
				}
			}
			if len(held) != 1 {
				t.Fatalf("write %d is in %d groups: %+v", w.Number, len(held), result.Copies)
			}
		}
	}
	for n := range uint64(len(seen)) {
		if !seen[n] {
			t.Errorf("write %d was never recorded", n)
		}
	}
}

// WantSilenceNoticed runs a target's driver against a server that accepts connections and then
// says nothing, as a frozen process does. It returns the client, whose only member is that server.
func WantSilenceNoticed(t testing.TB, target dbclient.Target) *Client {
	t.Helper()
	listener, err := net.Listen("tcp", testserver.FreeAddress(t))
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	address := listener.Addr().String()
	f := New(t, dbclient.Target{Driver: target.Driver, Commands: target.Commands, Exec: target.Exec, Address: address, Rate: 100}, dbclient.Member{Pod: "mute", UID: "uid-mute", Address: address, Data: true})
	stop := f.Start()
	f.AwaitExactViews(history.Probe{Pod: "mute", Error: "timed out"})
	stop()
	attempts := 0
	for _, event := range f.Events() {
		if event.Writes == nil {
			continue
		}
		for _, w := range event.Writes.Attempts {
			if attempts++; w.Outcome != history.Failed {
				t.Errorf("write %d has the outcome %q, so Dial returned before the server had answered", w.Number, w.Outcome)
			}
		}
	}
	if attempts == 0 {
		t.Error("no write was attempted")
	}
	return f
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test if the values differ.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

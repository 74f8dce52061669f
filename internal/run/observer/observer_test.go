package observer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startObserver returns the observer's spool folder, and a function that ends it.
func startObserver(t *testing.T, address string) (string, func()) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	var server sync.WaitGroup
	server.Go(func() {
		if err := Serve(ctx, address, dir); err != nil {
			t.Error(err)
		}
	})
	stop := func() {
		cancel()
		server.Wait()
	}
	t.Cleanup(stop)
	return dir, stop
}

func clientOf(address string) *Client {
	return NewClient(func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
}

// follower holds what Follow has delivered.
type follower struct {
	mu     sync.Mutex
	events []history.Event
	ended  chan error
}

func follow(t *testing.T, client *Client) *follower {
	f := &follower{ended: make(chan error, 1)}
	go func() {
		f.ended <- client.Follow(t.Context(), func(event history.Event) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, event)
			return nil
		})
	}()
	return f
}

func (f *follower) delivered() []history.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

func (f *follower) awaitMore(t *testing.T) {
	t.Helper()
	before := len(f.delivered())
	testserver.Eventually(t, func() error {
		if len(f.delivered()) < before+3 {
			return errors.New("no more events arrived")
		}
		return nil
	})
}

func TestWatchThroughABadTunnel(t *testing.T) {
	t.Parallel()
	ctx, etcd, address := t.Context(), testserver.Etcd(t, 1, testserver.Options{})[0], testserver.FreeAddress(t)
	dir, _ := startObserver(t, address)
	tunnel := testserver.NewProxy(t, address)
	client := clientOf(tunnel.Address)
	client.tunnel.stall = 2 * heartbeat
	stream := follow(t, client)

	clock, err := client.Clock(ctx)
	must(t, err)
	if clock.Offset.Abs() > clock.Error {
		t.Errorf("one process has one clock, but the estimate is %+v", clock)
	}

	target := Target{
		Driver: "etcd", Address: etcd.Address, Keys: history.Keys{Prefix: "k/", ValueSize: 32}, Rate: 200, Registers: true,
		Access: map[string]Access{"etcd": {Password: "never-recorded"}}, Entry: "etcd",
	}
	tunnel.CutAfter(pathWatch)
	must(t, client.Watch(ctx, target))
	must(t, client.SetMembers(ctx, []Member{{Pod: etcd.Name, UID: "1", Part: "etcd", Group: "etcd", Address: etcd.Address, Data: true}}))
	for range 5 {
		stream.awaitMore(t)
		tunnel.Break()
	}
	stream.awaitMore(t)
	tunnel.Stall()
	stream.awaitMore(t)

	// Watching the same keys again must not use their numbers again.
	must(t, client.Watch(ctx, target))
	stream.awaitMore(t)
	tunnel.CutAfter(pathReadBack)
	issued, err := client.ReadBack(ctx, 0, time.Minute)
	must(t, err)
	readBacks := slices.DeleteFunc(stream.delivered(), func(e history.Event) bool { return e.ReadBack == nil })
	if len(readBacks) != 1 || readBacks[0].ReadBack.Issued != issued || len(readBacks[0].ReadBack.Copies[0].Intact) == 0 {
		t.Fatalf("%d were issued, and the read-backs delivered are %+v", issued, readBacks)
	}
	if stress, err := client.Stress(ctx, 10, 0); err != nil || stress.Answered != 10 {
		t.Errorf("stress: %+v, %v", stress, err)
	}
	must(t, client.Halt(ctx))

	var got []byte
	var numbers []uint64
	for _, event := range stream.delivered() {
		line, err := json.Marshal(event)
		must(t, err)
		got = fmt.Appendf(got, "%s\n", line)
		if event.Writes != nil {
			for _, write := range event.Writes.Attempts {
				numbers = append(numbers, write.Number)
			}
		}
	}
	spooled, err := os.ReadFile(filepath.Join(dir, spoolName))
	must(t, err)
	if string(got) != string(spooled) || strings.Contains(string(got), "never-recorded") {
		t.Errorf("delivered:\n%s\nspooled:\n%s", got, spooled)
	}
	slices.Sort(numbers)
	for i, n := range numbers {
		if n != uint64(i) {
			t.Fatalf("write %d is missing or repeated", i)
		}
	}
}

func TestSettingAndBench(t *testing.T) {
	t.Parallel()
	ctx, etcd, address := t.Context(), testserver.Etcd(t, 1, testserver.Options{})[0], testserver.FreeAddress(t)
	startObserver(t, address)
	client := clientOf(address)
	stream := follow(t, client)
	must(t, client.Watch(ctx, Target{Driver: "etcd", Address: etcd.Address, Keys: history.Keys{Prefix: "k/", ValueSize: 32}, Rate: 1}))

	member := Member{Pod: etcd.Name, Address: etcd.Address}
	if answer, err := client.Setting(ctx, member, ""); err != nil || !strings.HasPrefix(answer.Value, "3.") || answer.Problem != "" {
		t.Errorf("the version is %+v, %v", answer, err)
	}
	if answer, err := client.Setting(ctx, member, "quota"); err != nil || !strings.Contains(answer.Problem, "does not show") {
		t.Errorf("a parameter is %+v, %v", answer, err)
	}

	const count = 300
	must(t, client.Bench(ctx, 4, count, time.Minute))
	attempts := 0
	for _, event := range stream.delivered() {
		if event.Writes != nil {
			attempts += len(event.Writes.Attempts)
		}
	}
	if attempts < count || attempts > 2*count {
		t.Errorf("a bench of %d delivered %d attempts", count, attempts)
	}
}

func TestQuery(t *testing.T) {
	t.Parallel()
	ctx, redis, address := t.Context(), testserver.Redis(t, "redis-0", testserver.Options{}), testserver.FreeAddress(t)
	startObserver(t, address)
	tunnel, admin := testserver.NewProxy(t, address), testserver.RedisClient(t, redis)
	client := clientOf(tunnel.Address)
	if _, err := client.Query(ctx, "ping"); err == nil || !strings.Contains(err.Error(), "no cluster") {
		t.Errorf("before a watch: %v", err)
	}
	must(t, client.Watch(ctx, Target{
		Driver: "redis", Address: redis.Address, Keys: history.Keys{Prefix: "k/", ValueSize: 32}, Rate: 1,
		Access: map[string]Access{"": {Password: testserver.Password}},
	}))
	expect := func(statement, value, problem string) {
		t.Helper()
		got, err := client.Query(ctx, statement)
		if err != nil || got.Value != value || !strings.Contains(got.Problem, problem) || problem == "" && got.Problem != "" {
			t.Errorf("%s: got %.100q and %v, want the value %.100q and the problem %q", statement, got, err, value, problem)
		}
	}
	expect(`rpush list a "b c"`, "2", "")
	expect("lrange list 0 -1", "a\nb c", "")
	expect("get list", "", "WRONGTYPE")
	expect("nonsense "+testserver.Password, "", "'REDACTED'")

	// Each statement has a new connection, so the choice of a database does not last.
	expect("select 1", "OK", "")
	expect("llen list", "2", "")

	longest := strings.Repeat("x", maxAnswerBytes)
	expect("echo "+longest, longest, "")
	expect("echo x"+longest, "", "the limit is 65536")

	// A statement runs once, whether the tunnel breaks after it or during it.
	tunnel.CutAfter(pathQuery)
	expect("incr counter", "1", "")
	var queries sync.WaitGroup
	queries.Go(func() { expect("blpop queue 0", "queue\nitem", "") })
	testserver.Eventually(t, func() error {
		if !strings.Contains(admin.Info(ctx, "clients").Val(), "blocked_clients:1") {
			return errors.New("the statement has not begun")
		}
		return nil
	})
	tunnel.Break()
	must(t, admin.RPush(ctx, "queue", "item").Err())
	queries.Wait()

	for i := range 10 {
		queries.Go(func() { expect(fmt.Sprint("echo ", i), fmt.Sprint(i), "") })
	}
	queries.Wait()

	redis.Stop()
	expect("ping", "", "refused")
}

func TestQueryTimesOut(t *testing.T) {
	t.Parallel()
	redis, address := testserver.Redis(t, "redis-0", testserver.Options{}), testserver.FreeAddress(t)
	startObserver(t, address)
	client := clientOf(address)
	client.queryTimeout = heartbeat / 4
	must(t, client.Watch(t.Context(), Target{
		Driver: "redis", Address: redis.Address, Keys: history.Keys{Prefix: "k/", ValueSize: 32}, Rate: 1,
		Access: map[string]Access{"": {Password: testserver.Password}},
	}))
	if got, err := client.Query(t.Context(), "blpop empty 0"); err != nil || got != (Answer{Problem: "timed out"}) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestRestartIsAnError(t *testing.T) {
	t.Parallel()
	address := testserver.FreeAddress(t)
	_, stop := startObserver(t, address)
	client := clientOf(address)
	stream := follow(t, client)
	must(t, client.Halt(t.Context()))
	stop()
	startObserver(t, address)
	if err := <-stream.ended; !errors.Is(err, errRestarted) {
		t.Errorf("Follow returned %v", err)
	}
	if err := client.Halt(t.Context()); !errors.Is(err, errRestarted) {
		t.Errorf("Halt returned %v", err)
	}
}

func TestOutOfReach(t *testing.T) {
	t.Parallel()
	client := clientOf(testserver.FreeAddress(t))
	client.tunnel.patience = 3 * redialPause
	if err := <-follow(t, client).ended; err == nil || !strings.Contains(err.Error(), "out of reach") {
		t.Errorf("Follow returned %v", err)
	}
}

func TestErrorsReachTheCaller(t *testing.T) {
	t.Parallel()
	ctx, address := t.Context(), testserver.FreeAddress(t)
	startObserver(t, address)
	client := clientOf(address)
	target := Target{Driver: "etcd", Address: testserver.FreeAddress(t), Keys: history.Keys{Prefix: "k/", ValueSize: 1}, Rate: 10}
	for want, err := range map[string]error{
		"no cluster":     client.SetMembers(ctx, nil),
		"rate":           client.Watch(ctx, Target{Driver: "etcd"}),
		"unknown driver": client.Watch(ctx, Target{Driver: "oracle", Rate: 1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	must(t, client.Watch(ctx, target))
	full := errors.New("the disk is full")
	if err := client.Follow(ctx, func(history.Event) error { return full }); !errors.Is(err, full) {
		t.Errorf("Follow returned %v", err)
	}
	if err := client.Halt(ctx); !errors.Is(err, full) {
		t.Errorf("with nobody following, Halt returned %v", err)
	}
}

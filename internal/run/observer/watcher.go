package observer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/dbclient"
)

// watcher carries out calls on the one cluster that is being watched.
type watcher struct {
	spool *spool

	mu sync.Mutex
	// client outlives a halt, so that a quiet cluster can still be read back.
	client *dbclient.Client
	// stop ends the client's run and waits for its last events. It is nil when none is running.
	stop func()
	// direct holds a function that stops each writer to one member.
	direct []func()
	closed bool
}

func (w *watcher) watch(_ context.Context, call request) (reply, error) {
	if call.Target.Rate < 1 {
		return reply{}, fmt.Errorf("the rate must be at least 1, not %d", call.Target.Rate)
	}
	if call.Target.Commands != nil {
		var err error
		if call.Target.Exec, err = execInCluster(); err != nil {
			return reply{}, fmt.Errorf("reach the API server, to run the engine's commands: %w", err)
		}
	}
	client, err := dbclient.New(call.Target, w.spool.append)
	if err != nil {
		return reply{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return reply{}, errors.New("the observer is shutting down")
	}
	w.stopRun()
	if w.client != nil {
		client.Resume(w.client)
	}
	w.client, w.stop = client, background(client.Run)
	return reply{}, nil
}

// background starts run, and returns a function that ends it and waits for it.
func background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *watcher) writeDirect(_ context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil {
		return reply{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(call.Members) == 0 {
		w.stopDirect()
	}
	for _, member := range call.Members {
		w.direct = append(w.direct, background(func(ctx context.Context) { client.WriteDirect(ctx, member) }))
	}
	return reply{}, nil
}

func (w *watcher) stopDirect() {
	var stopping sync.WaitGroup
	for _, stop := range w.direct {
		stopping.Go(stop)
	}
	stopping.Wait()
	w.direct = nil
}

func (w *watcher) stopRun() {
	w.stopDirect()
	if w.stop != nil {
		w.stop()
		w.stop = nil
	}
}

func (w *watcher) halt(context.Context, request) (reply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopRun()
	return reply{}, nil
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopRun()
	w.closed = true
}

func (w *watcher) current() (*dbclient.Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.client == nil {
		return nil, errors.New("no cluster is being watched")
	}
	return w.client, nil
}

func (w *watcher) setMembers(_ context.Context, call request) (reply, error) {
	client, err := w.current()
	if err == nil {
		client.SetMembers(call.Members)
	}
	return reply{}, err
}

func (w *watcher) readBack(ctx context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil {
		return reply{}, err
	}
	result, err := client.ReadBack(ctx, call.From, call.Wait)
	if err != nil {
		return reply{}, err
	}
	return reply{Issued: result.Issued}, nil
}

func (w *watcher) stress(ctx context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil {
		return reply{}, err
	}
	result, err := client.Stress(ctx, call.Connections, call.Wait)
	return reply{Stress: result}, err
}

func (w *watcher) setting(ctx context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil || len(call.Members) != 1 {
		return reply{}, cmp.Or(err, errors.New("a setting is asked of one member"))
	}
	var answer Answer
	if answer.Value, err = client.Setting(ctx, call.Members[0], call.Name); err != nil {
		answer.Problem = err.Error()
	}
	return reply{Answer: answer}, nil
}

func (w *watcher) query(ctx context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil {
		return reply{}, err
	}
	session := client.NewSession()
	defer session.Close()
	// The statement goes on if the tunnel breaks, so that the repeated call gets its real answer.
	lines, err := session.Query(context.WithoutCancel(ctx), call.Statement, call.Wait)
	var answer Answer
	switch value := strings.Join(lines, "\n"); {
	case err != nil:
		answer.Problem = err.Error()
	case len(value) > maxAnswerBytes:
		answer.Problem = fmt.Sprintf("the statement ran, but its answer has %d bytes and the limit is %d", len(value), maxAnswerBytes)
	default:
		answer.Value = value
	}
	return reply{Answer: answer}, nil
}

func (w *watcher) bench(ctx context.Context, call request) (reply, error) {
	client, err := w.current()
	if err != nil {
		return reply{}, err
	}
	load, cancel := context.WithTimeout(ctx, call.Wait)
	defer cancel()
	client.Write(load, dbclient.Load{Writers: call.Connections, Count: call.Count})
	return reply{}, ctx.Err()
}

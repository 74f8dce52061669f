package observer

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/shakedown/shakedown/history"
)

const maxRequestBytes = 4 << 20

// Serve runs the observer until ctx ends, and then returns nil. It has no authentication, so
// addr should be on loopback.
func Serve(ctx context.Context, addr, spoolDir string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return serve(ctx, listener, spoolDir)
}

func serve(parent context.Context, listener net.Listener, spoolDir string) error {
	defer listener.Close()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	spool, err := openSpool(spoolDir, fail)
	if err != nil {
		return err
	}
	defer spool.file.Close()
	watcher := &watcher{spool: spool}
	defer watcher.close()

	mux := http.NewServeMux()
	mux.HandleFunc("POST "+pathEvents, spool.stream)
	mux.HandleFunc("POST "+pathClock, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(reply{Now: history.Now()})
	})
	for path, run := range map[string]func(context.Context, request) (reply, error){
		pathWatch:    watcher.watch,
		pathHalt:     watcher.halt,
		pathMembers:  watcher.setMembers,
		pathReadBack: watcher.readBack,
		pathStress:   watcher.stress,
		pathDirect:   watcher.writeDirect,
		pathSetting:  watcher.setting,
		pathQuery:    watcher.query,
		pathBench:    watcher.bench,
		pathReach:    reach,
	} {
		mux.Handle("POST "+path, &procedure{run: run, spool: spool})
	}
	server := &http.Server{
		Handler:           sameInstance(mux),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	go func() { fail(server.Serve(listener)) }()
	<-ctx.Done()
	_ = server.Close()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Cause(parent)) {
		return cause
	}
	return nil
}

// sameInstance turns away clients of an earlier observer, whose offsets and numbers are gone.
func sameInstance(next http.Handler) http.Handler {
	instance := rand.Text()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(instanceHeader, instance)
		if known := r.Header.Get(instanceHeader); known != "" && known != instance {
			http.Error(w, errRestarted.Error(), http.StatusGone)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *spool) stream(w http.ResponseWriter, r *http.Request) {
	offset, err := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	if size, _ := s.end(); err != nil || offset < 0 || offset > size {
		http.Error(w, "the offset is not within the spool", http.StatusBadRequest)
		return
	}
	buffer := make([]byte, 32<<10)
	for {
		size, grown := s.end()
		if _, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(s.file, offset, size-offset), buffer); err != nil {
			return
		}
		offset = size
		if http.NewResponseController(w).Flush() != nil || !beatUntil(r.Context(), w, grown) {
			return
		}
	}
}

// beatUntil sends empty lines until done closes, and reports whether the client is still there.
func beatUntil(ctx context.Context, w http.ResponseWriter, done <-chan struct{}) bool {
	for {
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(heartbeat):
			if _, err := io.WriteString(w, "\n"); err != nil || http.NewResponseController(w).Flush() != nil {
				return false
			}
		}
	}
}

// procedure serves one kind of call, one at a time. A call that is repeated, or that arrives
// after a later one, gets the latest reply and does not run.
type procedure struct {
	run   func(context.Context, request) (reply, error)
	spool *spool

	mu     sync.Mutex
	serial history.Time
	latest reply
}

func (p *procedure) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call request
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil || json.Unmarshal(body, &call) != nil {
		// The decoder's own message could quote a password.
		http.Error(w, "the request is malformed or too large", http.StatusBadRequest)
		return
	}
	var result reply
	done := make(chan struct{})
	go func() {
		defer close(done)
		result = p.once(r.Context(), call)
	}()
	if beatUntil(r.Context(), w, done) && r.Context().Err() == nil {
		_ = json.NewEncoder(w).Encode(result)
	}
}

func (p *procedure) once(ctx context.Context, call request) reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if call.Serial <= p.serial {
		return p.latest
	}
	result, err := p.run(ctx, call)
	if err != nil {
		// It may have failed only because its connection broke, so a repeat runs it again.
		return reply{Error: err.Error()}
	}
	result.Spooled, _ = p.spool.end()
	p.serial, p.latest = call.Serial, result
	return result
}

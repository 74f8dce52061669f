package command

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	// A shell may take startTimeout to start, and stopTimeout to end a command that is no longer wanted.
	startTimeout, stopTimeout = 10 * time.Second, 2 * time.Second
	idleTimeout               = 30 * time.Second
	// maxIdle and maxStarting limit the shells in one pod. Starting one costs far more than a command does.
	maxIdle, maxStarting = 8, 2
	maxOutput            = 256 << 20
)

//go:embed serve.sh
var serve string

// reply is how a command ended.
type reply struct {
	status         int
	output, errors []string
}

// shell is serve.sh, running in one pod.
type shell struct {
	// life ends, with the cause, when the shell does.
	life     context.Context
	end      context.CancelCauseFunc
	requests chan string
	replies  chan reply
	// expiry runs while the shell is idle.
	expiry *time.Timer
}

var errEnded = errors.New("the shell in the pod has ended")

// startShell returns once the shell takes requests.
func startShell(exec driver.Exec, pod string, c driver.Commands) (*shell, error) {
	// There is room for a request, its stop and the stop of the one before, so that sending never waits.
	s := &shell{requests: make(chan string, 3), replies: make(chan reply, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	stdin, requests := io.Pipe()
	replies, stdout := io.Pipe()
	context.AfterFunc(s.life, func() { _, _ = requests.Close(), replies.Close() })
	mark := rand.Text()
	go func() {
		s.end(cmp.Or(exec(s.life, pod, c.Container, stdin, stdout, "sh", "-c", serve, "sh", mark, c.Write, c.Read, c.Role, c.Version), errEnded))
	}()
	go func() { s.end(s.send(requests)) }()
	go func() { s.end(s.receive(replies, mark)) }()
	return s, s.drain(startTimeout)
}

func (s *shell) send(to io.Writer) error {
	for {
		select {
		case <-s.life.Done():
			return nil
		case request := <-s.requests:
			if _, err := io.WriteString(to, request); err != nil {
				return err
			}
		}
	}
}

func (s *shell) receive(from io.Reader, mark string) error {
	var r reply
	section, size := &r.output, 0
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxOutput)
	for lines.Scan() {
		line := lines.Text()
		if size += len(line) + 1; size > maxOutput {
			return fmt.Errorf("a command printed more than the limit of %d MiB", maxOutput>>20)
		}
		switch status, marked := strings.CutPrefix(line, mark); {
		case !marked:
			if strings.TrimSpace(line) != "" {
				*section = append(*section, line)
			}
		case status != "":
			var err error
			if r.status, err = strconv.Atoi(strings.TrimSpace(status)); err != nil {
				return errors.New("a command went on printing after it had ended")
			}
			section = &r.errors
		default:
			select {
			case s.replies <- r:
			case <-s.life.Done():
			}
			r, section, size = reply{}, &r.output, 0
		}
	}
	return cmp.Or(lines.Err(), errEnded)
}

func (s *shell) await(ctx context.Context) (reply, error) {
	select {
	case r := <-s.replies:
		return r, nil
	case <-s.life.Done():
		return reply{}, context.Cause(s.life)
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

// drain discards one reply, and ends the shell if that does not come.
func (s *shell) drain(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := s.await(ctx)
	if err != nil {
		s.end(err)
	}
	return err
}

// pool keeps the shells of one pod between commands.
type pool struct {
	start    func() (*shell, error)
	idle     chan *shell
	starting chan struct{}
}

func newPool(start func() (*shell, error)) *pool {
	return &pool{start: start, idle: make(chan *shell, maxIdle), starting: make(chan struct{}, maxStarting)}
}

// run sends a request to a shell. sent is false if the command cannot have started.
func (p *pool) run(ctx context.Context, request string) (r reply, sent bool, err error) {
	s, err := p.take(ctx)
	if err != nil {
		return r, false, err
	}
	s.requests <- request
	if r, err = s.await(ctx); err == nil {
		p.put(s)
		return r, true, nil
	}
	s.requests <- "stop\n"
	go func() {
		if s.drain(stopTimeout) == nil {
			p.put(s)
		}
	}()
	return r, true, err
}

// take returns an idle shell. One that it starts is kept for the next caller if this one cannot wait.
func (p *pool) take(ctx context.Context) (*shell, error) {
	var started chan error
	for {
		var s *shell
		select {
		case s = <-p.idle:
		default:
			permit := p.starting
			if started != nil {
				permit = nil
			}
			select {
			case s = <-p.idle:
			case permit <- struct{}{}:
				started = make(chan error, 1)
				go p.add(started)
			case err := <-started:
				if started = nil; err != nil {
					return nil, err
				}
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if s != nil && s.expiry.Stop() && s.life.Err() == nil {
			return s, nil
		}
	}
}

func (p *pool) add(done chan<- error) {
	s, err := p.start()
	if err == nil {
		p.put(s)
	}
	<-p.starting
	done <- err
}

func (p *pool) put(s *shell) {
	s.expiry = time.AfterFunc(idleTimeout, func() { s.end(errEnded) })
	select {
	case p.idle <- s:
	default:
		s.end(errEnded)
	}
}

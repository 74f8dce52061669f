// Package pulsar is the driver for Apache Pulsar.
//
// An endpoint is the HTTP port of a broker or of a bookie. A lookup there names the broker that
// owns a partition, and records travel to and from that one through pulsar-client-go.
package pulsar

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// maxReply keeps a server that speaks another protocol from claiming much memory.
const maxReply = 64 << 20

type cluster struct {
	// members is the list that the latest probe was given.
	members atomic.Pointer[driver.Members]
	// fragments is the latest that a bookie has listed, and listedAt when one was last asked to.
	fragments atomic.Pointer[[]fragment]
	listedAt  atomic.Int64
}

// New returns a driver for one cluster.
func New() driver.Driver { return &cluster{} }

// conn is a connection to one server's HTTP port, with the producers and readers opened through it.
type conn struct {
	driver.NoKeys
	cluster   *cluster
	to        driver.Endpoint
	transport *http.Transport
	// unused holds the first socket until a request takes it. replaced is set once another was needed.
	unused   atomic.Pointer[net.Conn]
	replaced atomic.Bool

	// partitions is how many the topic has, or 0 if that has to be asked.
	partitions int
	producers  map[int]*producer
	readers    map[int]*reader
}

func (c *cluster) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	return c.dial(ctx, to)
}

// Route needs nothing but a connection, since any broker leads a lookup to the owner.
func (c *cluster) Route(ctx context.Context, seed driver.Endpoint, _ func() driver.Members) (driver.Writer, error) {
	return c.dial(ctx, seed)
}

func (c *cluster) dial(ctx context.Context, to driver.Endpoint) (*conn, error) {
	if to.User+to.Password != "" || to.TLS != nil {
		return nil, errors.New("the pulsar driver cannot log in or use TLS; use a port that needs neither")
	}
	socket, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := &conn{cluster: c, to: to, producers: map[int]*producer{}, readers: map[int]*reader{}}
	conn.unused.Store(&socket)
	conn.transport = &http.Transport{DialContext: conn.socket, DisableCompression: true}
	return conn, nil
}

func (c *conn) socket(ctx context.Context, _, address string) (net.Conn, error) {
	if first := c.unused.Swap(nil); first != nil {
		return *first, nil
	}
	c.replaced.Store(true)
	return c.to.At(address).Dial(ctx)
}

func (c *conn) Close() {
	if first := c.unused.Swap(nil); first != nil {
		_ = (*first).Close()
	}
	c.transport.CloseIdleConnections()
	for _, p := range c.producers {
		go p.client.Close()
	}
	for _, r := range c.readers {
		go r.client.Close()
	}
}

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.brokers(ctx)
	if err == nil && c.replaced.Load() {
		return driver.ErrClosed
	}
	return err
}

// rejection is an HTTP answer that is no success.
type rejection struct {
	status int
	// Reason is set if Pulsar itself has answered, and not just its web server.
	Reason string
	// redirect is the address that it points to, if any.
	redirect string
}

func (r *rejection) Error() string {
	// The reason of an internal error is a stack trace, with the message on a line of its own.
	reason := strings.TrimSpace(r.Reason)
	if _, message, found := strings.Cut(reason, "Message: "); found {
		reason = message
	}
	reason, _, _ = strings.Cut(reason, "\n")
	return fmt.Sprintf("HTTP status %d: %s", r.status, cmp.Or(reason, http.StatusText(r.status)))
}

// rejectedWith reports whether Pulsar has answered with a status.
func rejectedWith(err error, status int) bool {
	r, ok := errors.AsType[*rejection](err)
	return ok && r.status == status && r.Reason != ""
}

// request is a call of an HTTP API. Without a body it is a GET, and with one a PUT.
type request struct {
	path, body string
	// here keeps a broker's redirection to the owner from being followed.
	here bool
}

// call decodes the answer into reply, unless that is nil.
func (c *conn) call(ctx context.Context, r request, reply any) error {
	method := http.MethodGet
	if r.body != "" {
		method = http.MethodPut
	}
	out, err := http.NewRequestWithContext(ctx, method, "http://"+c.to.Address+r.path, strings.NewReader(r.body))
	if err != nil {
		return err
	}
	out.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: c.transport}
	if r.here {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	in, err := client.Do(out)
	if err != nil {
		// The cause is enough. The URL would fill most of a message.
		return fmt.Errorf("no answer over HTTP: %w", errors.Unwrap(err))
	}
	defer func() { _ = in.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(in.Body, maxReply))
	switch {
	case err != nil:
		return err
	case in.StatusCode >= http.StatusMultipleChoices:
		rejected := &rejection{status: in.StatusCode}
		if json.Unmarshal(body, rejected) != nil && in.StatusCode == http.StatusInternalServerError {
			rejected.Reason = string(body)
		}
		if target, err := in.Location(); err == nil {
			rejected.redirect = target.Host
		}
		return rejected
	case reply == nil:
		return nil
	}
	return json.Unmarshal(body, reply)
}

package driver

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// DialTimeout is how long a writer may take to connect and log in. It equals the kernel's wait
	// before it repeats a lost SYN. A new attempt is better than that repeat, as it is routed again.
	DialTimeout = time.Second
	redials     = 3
	// PageTimeout is the limit that a driver should put on each request of a scan. The scan as a
	// whole has no deadline, because its length depends on the amount of data.
	PageTimeout = 10 * time.Second
)

// Endpoint is the address of a server, with the settings for connecting to it.
type Endpoint struct {
	// Address has the form host:port.
	Address        string
	User, Password string
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Database and Table are empty for the driver's defaults.
	Database, Table string
	// Topic is set for a TopicCreator.
	Topic    string
	Sentinel Sentinel
	// Others, if set, knows the servers that have other credentials than this one. At uses it.
	Others Directory
}

// Directory finds the endpoint of a server by its address.
type Directory interface {
	Find(address string) (Endpoint, bool)
}

// At returns the endpoint of another server of the same cluster, such as one that a redirection names.
func (e Endpoint) At(address string) Endpoint {
	if e.Others != nil {
		if other, ok := e.Others.Find(address); ok {
			return other
		}
	}
	e.Address = address
	return e
}

// Sentinel is set if the server is a Redis sentinel, which only says where the primary is.
// Master is the sentinel's name for the primary, and Password is the sentinel's own.
type Sentinel struct{ Master, Password string }

// DialTCP opens a connection without TLS, for protocols that negotiate it themselves.
func (e Endpoint) DialTCP(ctx context.Context) (net.Conn, error) {
	// A node remembers for two minutes where it sent each source port, also if that pod has gone.
	// The kernel's repeats of a SYN all go there; one from another port does not.
	for range redials {
		if conn, err := e.dialBriefly(ctx); !errors.Is(err, errUnanswered) {
			return conn, err
		}
	}
	return newDialer().DialContext(ctx, "tcp", e.Address)
}

var errUnanswered = errors.New("the address did not answer")

// dialBriefly gives up DialTimeout after its first SYN, however long the name took to resolve.
func (e Endpoint) dialBriefly(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	dialer := newDialer()
	dialer.Control = func(string, string, syscall.RawConn) error {
		time.AfterFunc(DialTimeout, func() { cancel(errUnanswered) })
		return nil
	}
	conn, err := dialer.DialContext(ctx, "tcp", e.Address)
	if err != nil && errors.Is(context.Cause(ctx), errUnanswered) {
		return nil, errUnanswered
	}
	return conn, err
}

// Lookups of one name through one Resolver share a query, so with the default one a single
// lost packet would hold up every writer.
func newDialer() *net.Dialer { return &net.Dialer{Resolver: &net.Resolver{}} }

// Dial opens a connection, and offers the given application protocols if it uses TLS.
func (e Endpoint) Dial(ctx context.Context, protocols ...string) (net.Conn, error) {
	conn, err := e.DialTCP(ctx)
	if err != nil || e.TLS == nil {
		return conn, err
	}
	config := e.TLS.Clone()
	config.NextProtos = protocols
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

// ErrClosed is what a library gets when it tries to replace a broken connection.
var ErrClosed = errors.New("the connection has closed")

// Once returns a dial function that yields conn and then only ErrClosed. A library that is
// given it cannot reconnect, and so cannot repeat a request, behind the caller's back.
func Once(conn net.Conn) func() (net.Conn, error) {
	var taken atomic.Bool
	return func() (net.Conn, error) {
		if taken.Swap(true) {
			return nil, ErrClosed
		}
		return conn, nil
	}
}

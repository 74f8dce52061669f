package testserver

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards connections to a server, and damages them when told to.
type Proxy struct {
	Address string

	target  string
	trigger atomic.Pointer[[]byte]
	refuse  atomic.Bool
	// pairs has a key for each open connection.
	pairs sync.Map
}

type pair struct {
	client, server net.Conn
	// What the server sends is dropped if muted, and ends the connection if doomed.
	muted, doomed atomic.Bool
}

func (p *pair) close() {
	_ = p.client.Close()
	_ = p.server.Close()
}

// NewProxy listens on loopback until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddress(t))
	must(t, err)
	p := &Proxy{Address: listener.Addr().String(), target: target}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		p.Break()
	})
	return p
}

// CutAfter lets the next request that holds text reach the server, and closes its connection
// in place of the reply.
func (p *Proxy) CutAfter(text string) { p.trigger.Store(new([]byte(text))) }

// Break closes every open connection.
func (p *Proxy) Break() { p.each((*pair).close) }

// Refuse closes every connection, and each new one until it is called with false.
func (p *Proxy) Refuse(on bool) {
	p.refuse.Store(on)
	p.Break()
}

// Stall leaves every open connection open, but lets no more replies through.
func (p *Proxy) Stall() { p.each(func(c *pair) { c.muted.Store(true) }) }

func (p *Proxy) each(do func(*pair)) {
	for c := range p.pairs.Range {
		do(c.(*pair))
	}
}

func (p *Proxy) forward(client net.Conn) {
	defer client.Close()
	if p.refuse.Load() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	c := &pair{client: client, server: server}
	p.pairs.Store(c, nil)
	defer p.pairs.Delete(c)
	go c.pump(server, func(data []byte) bool {
		if c.doomed.Load() {
			return false
		}
		if c.muted.Load() {
			return true
		}
		_, err := client.Write(data)
		return err == nil
	})
	c.pump(client, func(data []byte) bool {
		if text := p.trigger.Load(); text != nil && bytes.Contains(data, *text) && p.trigger.CompareAndSwap(text, nil) {
			c.doomed.Store(true)
		}
		_, err := server.Write(data)
		return err == nil
	})
}

func (p *pair) pump(from net.Conn, pass func([]byte) bool) {
	defer p.close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
	}
}

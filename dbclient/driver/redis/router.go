package redis

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	maxRedirects = 4
	// seedPatience is how long one node gets to give its view before another is asked as well.
	seedPatience = 150 * time.Millisecond
)

// router sends each key to the owner of its slot. go-redis's ClusterClient will not do: one
// setting governs both following redirections and repeating a write after a network error.
type router struct {
	seed    driver.Endpoint
	members func() driver.Members
	view    nodes
	// moved overrides the view, for slots that have moved since.
	moved map[int]string
	conns map[string]*conn
}

func (sharded) Route(ctx context.Context, seed driver.Endpoint, members func() driver.Members) (driver.Writer, error) {
	view, err := askAny(ctx, seed, members())
	if err != nil {
		return nil, err
	}
	return &router{seed: seed, members: members, view: view, moved: map[int]string{}, conns: map[string]*conn{}}, nil
}

// askAny returns the first view that the seed, or else one of the members, gives.
func askAny(ctx context.Context, seed driver.Endpoint, members driver.Members) (nodes, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		view nodes
		err  error
	}
	addresses := []string{seed.Address}
	for _, i := range rand.Perm(len(members)) {
		addresses = append(addresses, members[i].Address)
	}
	answers := make(chan answer, len(addresses))
	var first error
	for asked, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if asked < len(addresses) {
			to := seed.At(addresses[asked])
			asked++
			go func() {
				view, err := askForNodes(ctx, to)
				answers <- answer{view, err}
			}()
			next = time.After(seedPatience)
		}
		select {
		case <-next:
		case a := <-answers:
			if a.err == nil {
				return a.view, nil
			}
			first = cmp.Or(first, a.err)
			failed++
		}
	}
	return nil, first
}

func askForNodes(ctx context.Context, to driver.Endpoint) (nodes, error) {
	c, err := dial(ctx, to)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	view, err := c.nodes(ctx)
	if err == nil && !slices.ContainsFunc(view, func(n node) bool { return len(n.slots) > 0 }) {
		return nil, errors.New("the node knows of no slots")
	}
	return view, err
}

func (r *router) Put(ctx context.Context, key, value string) error {
	return r.send(ctx, slotOf(key), func(c *conn) error { return c.Put(ctx, key, value) })
}

// Query starts at the owner of the statement's first argument, which is usually its key.
func (r *router) Query(ctx context.Context, statement string) (lines []string, err error) {
	words, err := driver.Words(statement)
	if err != nil {
		return nil, err
	}
	err = r.send(ctx, slotOf(words[min(1, len(words)-1)]), func(c *conn) (err error) {
		lines, err = c.Query(ctx, statement)
		return err
	})
	return lines, err
}

// send follows redirections, which is safe because a node that redirects has done nothing.
func (r *router) send(ctx context.Context, slot int, request func(*conn) error) error {
	address, asking := r.owner(slot), false
	if address == "" {
		return driver.Refuse(errors.New("no node serves the key's slot"))
	}
	for redirects := 0; ; redirects++ {
		c, err := r.connect(ctx, address)
		if err == nil && asking {
			err = c.asking(ctx)
		}
		if err != nil {
			return driver.Refuse(err)
		}
		err = request(c)
		kind := code(err)
		if kind != "MOVED" && kind != "ASK" || redirects == maxRedirects {
			return err
		}
		words := strings.Fields(err.Error())
		if len(words) != 3 {
			return err
		}
		// An empty host means the one that answered.
		current, _, _ := net.SplitHostPort(address)
		host, port := splitAddress(words[2])
		address, asking = net.JoinHostPort(cmp.Or(host, current), port), kind == "ASK"
		if m, ok := r.members().Find(address); ok {
			address = m.Address
		}
		if moved, err := strconv.Atoi(words[1]); err == nil && !asking {
			r.moved[moved] = address
		}
	}
}

func (r *router) owner(slot int) string {
	if address, ok := r.moved[slot]; ok {
		return address
	}
	for _, n := range r.view {
		if n.owns(slot) {
			return n.address()
		}
	}
	return ""
}

func (r *router) connect(ctx context.Context, address string) (*conn, error) {
	if c := r.conns[address]; c != nil {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, driver.DialTimeout)
	defer cancel()
	c, err := dial(ctx, r.seed.At(address))
	if err == nil {
		r.conns[address] = c
	}
	return c, err
}

func (r *router) Close() {
	for _, c := range r.conns {
		c.Close()
	}
}

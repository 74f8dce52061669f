// Package command is the driver for a database that has no client library here. It runs the
// commands of an engine file inside the database's own pods.
package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	// freshAnswer is how long an answer from an address spares a new connection its own first request.
	freshAnswer = 2 * time.Second
	// absentPrefix starts no key, so reading it is a harmless request.
	absentPrefix = "shakedown-absent"
)

// Driver needs Bind before it can dial.
type Driver struct {
	commands driver.Commands
	exec     driver.Exec
	members  func() driver.Members

	mu    sync.Mutex
	pools map[driver.Member]*pool
	// client is the member in whose pod the commands for the Service run.
	client driver.Member
	// answered holds when a command last succeeded for each address, unless one has failed since.
	answered map[string]time.Time
	// claims holds each group's latest primary.
	claims map[string]claim
}

// Bind gives the driver its commands, a way into the pods, and the list of those.
func (d *Driver) Bind(commands *driver.Commands, exec driver.Exec, members func() driver.Members) error {
	if commands == nil || exec == nil {
		return errors.New("the command driver needs an engine file with commands, and pods to run them in")
	}
	d.commands, d.exec, d.members = *commands, exec, members
	d.pools, d.answered, d.claims = map[driver.Member]*pool{}, map[string]time.Time{}, map[string]claim{}
	return nil
}

// Dial holds nothing open, since each command makes a connection of its own.
func (d *Driver) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	c := &conn{Driver: d, to: to}
	members := d.members()
	if i := slices.IndexFunc(members, func(m driver.Member) bool { return m.Address == to.Address }); i >= 0 {
		c.own = &members[i]
	}
	d.mu.Lock()
	answered := d.answered[to.Address]
	d.mu.Unlock()
	if time.Since(answered) > freshAnswer {
		if err := c.Ping(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// conn stands for one address.
type conn struct {
	*Driver
	to driver.Endpoint
	// own is the member at that address, in whose pod the commands run. It is nil for a Service.
	own *driver.Member
}

// input holds the variables that differ between the commands for one address.
type input struct{ key, value, prefix string }

// run returns the lines that a command prints, less the blank ones. noEffect is set with an error
// if the command never started, or if it exited with the status that means a refusal.
func (c *conn) run(ctx context.Context, name string, in input) (output []string, noEffect bool, err error) {
	host, port, err := net.SplitHostPort(c.to.Address)
	if err != nil {
		return nil, true, err
	}
	lines := []string{name, host, port, c.to.User, c.to.Password, in.key, in.value, in.prefix}
	if strings.ContainsAny(strings.Join(lines, ""), "\n\x00") {
		return nil, true, errors.New("a command cannot be given a password or a key that has a line break")
	}
	member, shells, err := c.place()
	if err != nil {
		return nil, true, err
	}
	r, sent, err := shells.run(ctx, strings.Join(lines, "\n")+"\n")
	if err == nil && r.status != 0 {
		// The last line is the likeliest to say why. The caller hides the password in it.
		said := slices.Concat([]string{"it printed nothing"}, r.output, r.errors)
		err = fmt.Errorf("the %s command exited with status %d: %s", name, r.status, said[len(said)-1])
	}
	c.note(member, err)
	return r.output, !sent || r.status != 0 && r.status == c.commands.Refused, err
}

// place chooses the pod for the next command.
func (c *conn) place() (driver.Member, *pool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	member := c.client
	switch members := c.members(); {
	case c.own != nil:
		member = *c.own
	case len(members) == 0:
		return member, nil, errors.New("there is no pod to run the command in")
	case !slices.Contains(members, member):
		member, c.client = members[0], members[0]
	}
	if c.pools[member] == nil {
		c.pools[member] = newPool(func() (*shell, error) { return startShell(c.exec, member.Pod, c.commands) })
	}
	return member, c.pools[member], nil
}

// note moves the Service's commands to the next pod after an error. The pod may be the one that is
// dying or cut off, while an application elsewhere would still be served.
func (c *conn) note(member driver.Member, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.answered[c.to.Address] = time.Now()
		return
	}
	delete(c.answered, c.to.Address)
	if members := c.members(); c.own == nil && member == c.client && len(members) > 0 {
		c.client = members[(slices.Index(members, member)+1)%len(members)]
	}
}

func (c *conn) Put(ctx context.Context, key, value string) error {
	_, noEffect, err := c.run(ctx, "write", input{key: key, value: value})
	if noEffect {
		return driver.Refuse(err)
	}
	return err
}

func (c *conn) Ping(ctx context.Context) error {
	_, _, err := c.run(ctx, "read", input{prefix: absentPrefix})
	return err
}

func (*conn) Close() {}

package dbclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// Session runs statements in the database's own language, one at a time, over a connection
// that it opens again after an error.
type Session struct {
	client *Client
	link   *link[driver.Writer]
}

// NewSession returns a session through the target's address. It has not connected yet.
func (c *Client) NewSession() *Session {
	return &Session{client: c, link: linkTo(c.service(), c.dialWriter).patient()}
}

// Query runs a statement once, and returns its answer as lines of text.
func (s *Session) Query(ctx context.Context, statement string, timeout time.Duration) (lines []string, err error) {
	unsupported := fmt.Errorf("the %s driver runs no statements", s.client.target.Driver)
	if s.client.topic != nil {
		return nil, unsupported
	}
	err = s.link.try(ctx, timeout, func(ctx context.Context, conn driver.Writer) (err error) {
		querier, ok := conn.(driver.Querier)
		if !ok {
			return unsupported
		}
		lines, err = querier.Query(ctx, statement)
		return err
	})
	if err != nil {
		return nil, errors.New(s.client.describe(err))
	}
	return lines, nil
}

// Close closes the session's connection.
func (s *Session) Close() { s.link.close() }

// Setting asks one server, by its own address, for the value of a parameter or, with no name, for its version.
func (c *Client) Setting(ctx context.Context, member Member, name string) (value string, err error) {
	link := linkTo(c.direct(member), c.driver.Dial)
	defer link.close()
	err = link.try(ctx, attemptTimeout, func(ctx context.Context, conn driver.Conn) (err error) {
		inspector, ok := conn.(driver.Inspector)
		if !ok {
			return fmt.Errorf("the %s driver reads no settings", c.target.Driver)
		}
		value, err = inspector.Setting(ctx, name)
		return err
	})
	if err != nil {
		return "", errors.New(c.describe(err))
	}
	return value, nil
}

// Discover returns the servers that the target's address stands for, named by their addresses.
// It is for callers that have no list of pods.
func (c *Client) Discover(ctx context.Context) ([]Member, error) {
	members := driver.Members{{Address: c.target.Address}}
	if discoverer, ok := c.driver.(driver.Discoverer); ok {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		var err error
		if members, err = discoverer.Discover(ctx, c.service()); err != nil {
			return nil, errors.New(c.describe(err))
		}
	}
	for i := range members {
		members[i].Pod, members[i].Part, members[i].Data = members[i].Address, c.target.Entry, true
	}
	return members, nil
}

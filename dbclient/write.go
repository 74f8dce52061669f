package dbclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// Load is the shape of a data loop.
type Load struct {
	// Writers is the number of connections, each with one write in flight.
	Writers int
	// Rate is how many writes they make in a second together. Zero means as many as they can.
	Rate int
	// Count ends the loop after so many attempts, unless it is zero.
	Count int
}

// Write runs the data loop alone, until ctx ends or the load is done.
func (c *Client) Write(ctx context.Context, load Load) {
	if !c.createTopic(ctx) {
		creating, stop := context.WithCancel(ctx)
		var task sync.WaitGroup
		task.Go(func() { c.awaitTopic(creating) })
		defer task.Wait()
		defer stop()
	}
	c.batches.during(func() { c.writeKept(ctx, load) })
}

func (c *Client) writeKept(ctx context.Context, load Load) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The writers share a beat. Waking once for all of them is cheaper here and in the server.
	var beat time.Duration
	if load.Rate > 0 {
		beat = time.Second * time.Duration(load.Writers) / time.Duration(load.Rate)
	}
	// Cutting an attempt short would turn a healthy write into an unknown one.
	patient := context.WithoutCancel(ctx)
	var started atomic.Int64
	var writers sync.WaitGroup
	for range load.Writers {
		writers.Go(func() {
			link := linkTo(c.service(), c.dialWriter)
			defer link.close()
			pace(ctx, beat, func() error {
				if load.Count > 0 && started.Add(1) > int64(load.Count) {
					stop()
					return nil
				}
				return c.attempt(patient, link, false)
			})
		})
	}
	writers.Wait()
}

// writeFresh shows what a new client would meet, which a kept connection hides. Its attempts
// overlap, so that one that hangs does not delay the news of a recovery.
func (c *Client) writeFresh(ctx context.Context) {
	var attempts sync.WaitGroup
	pace(ctx, time.Second/time.Duration(c.tempo.freshRate), func() error {
		attempts.Go(func() {
			link := linkTo(c.service(), c.dialWriter)
			defer link.close()
			_ = c.attempt(context.WithoutCancel(ctx), link, true)
		})
		return nil
	})
	attempts.Wait()
}

func (c *Client) dialWriter(ctx context.Context, to driver.Endpoint) (driver.Writer, error) {
	if c.topic != nil {
		if err := c.topic.missing(); err != nil {
			return nil, err
		}
	}
	return c.route(ctx, to)
}

func (c *Client) dialMember(ctx context.Context, to driver.Endpoint) (driver.Writer, error) {
	return c.driver.Dial(ctx, to)
}

func (c *Client) route(ctx context.Context, to driver.Endpoint) (driver.Writer, error) {
	if router, ok := c.driver.(driver.Router); ok {
		return router.Route(ctx, to, c.roster)
	}
	return c.driver.Dial(ctx, to)
}

// WriteDirect writes to one member by its own address until ctx ends, as a client would that
// never learns of a failover.
func (c *Client) WriteDirect(ctx context.Context, member Member) {
	link := linkTo(c.direct(member), c.dialMember)
	defer link.close()
	pace(ctx, time.Second/time.Duration(c.tempo.directRate), func() error {
		write, problem, err := c.put(context.WithoutCancel(ctx), link)
		c.batches.endDirect(write, member.Pod, problem)
		return err
	})
}

func (c *Client) attempt(ctx context.Context, link *link[driver.Writer], fresh bool) error {
	write, problem, err := c.put(ctx, link)
	c.batches.endWrite(write, fresh, problem)
	return err
}

// put makes one attempt with the next number. Whoever records it sets its latency.
func (c *Client) put(ctx context.Context, link *link[driver.Writer]) (write history.Write, problem string, err error) {
	keys := c.target.Keys
	write = history.Write{Number: c.issued.Add(1) - 1, Start: history.Now()}
	if c.topic == nil {
		err = link.try(ctx, attemptTimeout, func(ctx context.Context, conn driver.Writer) error {
			return conn.Put(ctx, keys.Key(write.Number), keys.Value(write.Number))
		})
	} else {
		var at history.Position
		write.Number, at.Partition = c.topic.assign(write.Number)
		if at.Offset, err = appendRecord(ctx, link, at.Partition, keys.Key(write.Number), keys.Value(write.Number)); err == nil {
			write.Placed, write.Position = true, at
		}
	}
	if err != nil {
		problem = c.describe(err)
	}
	write.Outcome = driver.Outcome(err)
	return write, problem, err
}

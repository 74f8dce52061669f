package dbclient

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const (
	stressParallel = 16
	// maxStressErrors ends the opening of connections, which could each take patientTimeout.
	maxStressErrors = stressParallel
)

// Stress is the result of holding many connections at once.
type Stress struct {
	// Opened is how many connections were established, and Answered how many of those answered
	// a request both before and after they were held.
	Opened, Answered int
	// ServerSaw is the rise in the servers' own count of connections, or -1 if they keep none.
	// Other clients come and go meanwhile, so it may be off by a few.
	ServerSaw int
	// Error is the first error.
	Error string
}

// Stress opens connections to the target's address, holds them all, and closes them.
func (c *Client) Stress(ctx context.Context, connections int, hold time.Duration) (Stress, error) {
	gauges := c.openGauges(ctx)
	defer gauges.close()

	var mu sync.Mutex
	var result Stress
	var errs int
	var held []driver.Conn
	note := func(count *int, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			*count++
		} else if errs++; errs == 1 {
			result.Error = c.describe(err)
		}
	}
	// each stops starting tasks once too many of them have failed.
	each := func(n int, task func(ctx context.Context, i int)) {
		var tasks errgroup.Group
		tasks.SetLimit(stressParallel)
		limit := errs + maxStressErrors
		for i := range n {
			mu.Lock()
			hopeless := errs >= limit
			mu.Unlock()
			if hopeless || ctx.Err() != nil {
				break
			}
			tasks.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, patientTimeout)
				defer cancel()
				task(ctx, i)
				return nil
			})
		}
		_ = tasks.Wait()
	}

	each(connections, func(ctx context.Context, _ int) {
		conn, err := c.driver.Dial(ctx, c.service())
		if note(&result.Opened, err); err != nil {
			return
		}
		if err := conn.Ping(ctx); err != nil {
			note(nil, err)
			conn.Close()
			return
		}
		mu.Lock()
		defer mu.Unlock()
		held = append(held, conn)
	})
	result.ServerSaw = gauges.rise(ctx)
	if len(held) > 0 && hold > 0 {
		sleep(ctx, hold)
		result.ServerSaw = max(result.ServerSaw, gauges.rise(ctx))
	}
	each(len(held), func(ctx context.Context, i int) { note(&result.Answered, held[i].Ping(ctx)) })
	for _, conn := range held {
		conn.Close()
	}
	return result, ctx.Err()
}

// gauge reads one server's count over a connection made in advance, while there is room for it.
type gauge struct {
	link *link[driver.Conn]
	base int
}

type gauges []gauge

// openGauges covers every member behind the address, as connections may spread over them.
func (c *Client) openGauges(ctx context.Context) gauges {
	var servers []driver.Endpoint
	for _, member := range c.roster() {
		if member.Part == c.target.Entry {
			servers = append(servers, c.direct(member))
		}
	}
	if len(servers) == 0 {
		servers = append(servers, c.service())
	}
	var all gauges
	for _, server := range servers {
		g := gauge{link: linkTo(server, c.driver.Dial).patient()}
		first, ok := g.read(ctx)
		if !ok {
			g.link.close()
			continue
		}
		// The lower of two readings is unlikely to include a passing connection.
		g.base = first
		if second, ok := g.read(ctx); ok {
			g.base = min(first, second)
		}
		all = append(all, g)
	}
	return all
}

func (g gauge) read(ctx context.Context) (count int, ok bool) {
	err := g.link.try(ctx, patientTimeout, func(ctx context.Context, conn driver.Conn) (err error) {
		var counter driver.Counter
		if counter, ok = conn.(driver.Counter); ok {
			count, err = counter.Connections(ctx)
		}
		return err
	})
	return count, ok && err == nil
}

func (all gauges) rise(ctx context.Context) int {
	if len(all) == 0 {
		return -1
	}
	total := 0
	for _, g := range all {
		count, ok := g.read(ctx)
		if !ok {
			return -1
		}
		total += max(count-g.base, 0)
	}
	return total
}

func (all gauges) close() {
	for _, g := range all {
		g.link.close()
	}
}

package dbclient

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	probeTimeout = time.Second
	// repeatAfter has one of a run of like answers recorded each half second. A step waits that long
	// for calm anyway, and so need not wait longer for a new answer.
	repeatAfter = 375 * time.Millisecond
)

// probeAll keeps one prober running for each current member.
func (c *Client) probeAll(ctx context.Context) {
	var probers sync.WaitGroup
	defer probers.Wait()
	running := map[Member]context.CancelFunc{}
	for {
		members := c.roster()
		for member, stop := range running {
			if !slices.Contains(members, member) {
				stop()
				delete(running, member)
			}
		}
		for _, member := range members {
			if running[member] == nil {
				ctx, stop := context.WithCancel(ctx)
				running[member] = stop
				probers.Go(func() { c.probe(ctx, member) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-c.membersChanged:
		}
	}
}

func (c *Client) probe(ctx context.Context, member Member) {
	link := linkTo(c.direct(member), c.driver.Dial)
	defer link.close()
	var last history.Event
	pace(ctx, c.tempo.probeInterval, func() error {
		var view history.Probe
		err := link.try(ctx, probeTimeout, func(ctx context.Context, conn driver.Conn) (err error) {
			view, err = conn.Probe(ctx, member, c.roster())
			return err
		})
		now := history.Now()
		if err != nil {
			view = history.Probe{Error: c.describe(err)}
		}
		view.Pod, view.UID = member.Pod, member.UID
		if ctx.Err() == nil && (now.Sub(last.At) >= repeatAfter || !reflect.DeepEqual(&view, last.Probe)) {
			last = history.Event{At: now, Probe: &view}
			c.batches.emit(last)
		}
		return nil
	})
}

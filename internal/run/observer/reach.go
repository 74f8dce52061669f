package observer

import (
	"context"
	"sync"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
)

const reachTimeout = 3 * time.Second

// Reach opens a TCP connection to each host:port, and closes it. It returns why each one failed, by
// address. It needs no cluster to be watched.
func (c *Client) Reach(ctx context.Context, addresses []string) (problems map[string]string, err error) {
	result, err := c.call(ctx, pathReach, request{Addresses: addresses})
	return result.Problems, err
}

func reach(ctx context.Context, call request) (reply, error) {
	dialing, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	problems := map[string]string{}
	var mu sync.Mutex
	var dials sync.WaitGroup
	for _, address := range call.Addresses {
		dials.Go(func() {
			conn, err := driver.Endpoint{Address: address}.DialTCP(dialing)
			if err == nil {
				_ = conn.Close()
				return
			}
			mu.Lock()
			defer mu.Unlock()
			problems[address] = err.Error()
		})
	}
	dials.Wait()
	return reply{Problems: problems}, ctx.Err()
}

package dbclient_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/driver/redis"
	"github.com/shakedown/shakedown/dbclient/internal/clienttest"
	"github.com/shakedown/shakedown/history"
)

func TestRegisterRefusesBadDrivers(t *testing.T) {
	for _, c := range []struct {
		name      string
		newDriver func() driver.Driver
		want      string
	}{
		{"redis", redis.New, "already registered"},
		{"", redis.New, "must start with a letter"},
		{"MyDB", redis.New, "lower-case"},
		{"my-db", nil, "is nil"},
	} {
		t.Run(c.want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.want) {
					t.Errorf("the panic is %q", got)
				}
			}()
			dbclient.Register(c.name, c.newDriver)
		})
	}
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	// The contract test covers the other drivers. It does not suit one with shards.
	clienttest.WantSilenceNoticed(t, dbclient.Target{Driver: "redis-cluster"})
	// With this much time to catch up, only giving up on the member ends the read-back.
	equal(t, "read-back", clienttest.WantSilenceNoticed(t, dbclient.Target{Driver: "etcd"}).Copies(0, 1000*catchUp), []history.Copy{{Pod: "mute", Error: "timed out"}})
}

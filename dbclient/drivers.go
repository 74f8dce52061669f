package dbclient

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/dbclient/internal/driver"
	"github.com/shakedown/shakedown/dbclient/internal/etcd"
	"github.com/shakedown/shakedown/dbclient/internal/postgresql"
	"github.com/shakedown/shakedown/dbclient/internal/redis"
)

var drivers = map[string]func() driver.Driver{
	"etcd":          etcd.New,
	"postgresql":    postgresql.New,
	"redis":         redis.New,
	"redis-cluster": redis.NewCluster,
}

// Drivers returns the valid values of Target.Driver.
func Drivers() []string { return slices.Sorted(maps.Keys(drivers)) }

package dbclient

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/dbclient/internal/driver"
	"github.com/shakedown/shakedown/dbclient/internal/etcd"
)

var drivers = map[string]func() driver.Driver{
	"etcd": etcd.New,
}

// Drivers returns the valid values of Target.Driver.
func Drivers() []string { return slices.Sorted(maps.Keys(drivers)) }

package dbclient

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/driver/etcd"
	"github.com/shakedown/shakedown/dbclient/driver/kafka"
	"github.com/shakedown/shakedown/dbclient/driver/mongodb"
	"github.com/shakedown/shakedown/dbclient/driver/mysql"
	"github.com/shakedown/shakedown/dbclient/driver/postgresql"
	"github.com/shakedown/shakedown/dbclient/driver/pulsar"
	"github.com/shakedown/shakedown/dbclient/driver/redis"
	"github.com/shakedown/shakedown/dbclient/internal/command"
)

var (
	driversMu sync.Mutex
	drivers   = map[string]func() driver.Driver{}

	driverName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

func init() {
	Register(driver.CommandDriver, func() driver.Driver { return &command.Driver{} })
	Register("etcd", etcd.New)
	Register("kafka", kafka.New)
	Register("mongodb", mongodb.New)
	Register("mysql", mysql.New)
	Register("postgresql", postgresql.New)
	Register("pulsar", pulsar.New)
	Register("redis", redis.New)
	Register("redis-cluster", redis.NewCluster)
}

// Register makes a driver available to Target.Driver, to engines and to "shakedown dbclient --dbtype".
// Each Client calls newDriver once, so a driver may keep state about one cluster.
//
// Call it from an init function. The observer pod runs the same binary, and so knows the driver too.
// Register panics if newDriver is nil, or if the name is taken or is not a name such as "my-db".
func Register(name string, newDriver func() driver.Driver) {
	driversMu.Lock()
	defer driversMu.Unlock()
	switch {
	case !driverName.MatchString(name):
		panic(fmt.Sprintf("dbclient: the driver name %q must start with a letter, and have only lower-case letters, digits and dashes", name))
	case newDriver == nil:
		panic(fmt.Sprintf("dbclient: the driver %q is nil", name))
	case drivers[name] != nil:
		panic(fmt.Sprintf("dbclient: the driver %q is already registered", name))
	}
	drivers[name] = newDriver
}

// Drivers returns the sorted names of the registered drivers, which are the valid values of Target.Driver.
func Drivers() []string {
	driversMu.Lock()
	defer driversMu.Unlock()
	return slices.Sorted(maps.Keys(drivers))
}

func openDriver(name string) (driver.Driver, error) {
	driversMu.Lock()
	newDriver := drivers[name]
	driversMu.Unlock()
	if newDriver == nil {
		return nil, fmt.Errorf("unknown driver %q: choose from %s", name, strings.Join(Drivers(), ", "))
	}
	return newDriver(), nil
}

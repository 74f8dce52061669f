package dbclient_test

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// memory is a database in a map. It is both the driver and its connection. A real driver would
// connect to the endpoint in Dial.
type memory struct{ data sync.Map }

func (m *memory) Dial(context.Context, driver.Endpoint) (driver.Conn, error) { return m, nil }
func (m *memory) Ping(context.Context) error                                 { return nil }
func (m *memory) Close()                                                     {}

func (m *memory) Put(_ context.Context, key, value string) error {
	m.data.Store(key, value)
	return nil
}

func (m *memory) Has(_ context.Context, key string) (bool, error) {
	_, ok := m.data.Load(key)
	return ok, nil
}

func (m *memory) Scan(_ context.Context, keys history.Keys, _ uint64, each func(history.Entry)) error {
	for key, value := range m.data.Range {
		if strings.HasPrefix(key.(string), keys.Prefix) {
			each(history.Entry{Key: key.(string), Value: value.(string)})
		}
	}
	return nil
}

func (m *memory) Probe(_ context.Context, self driver.Member, _ driver.Members) (history.Probe, error) {
	return history.Probe{Role: history.Primary, Leader: self.Pod}, nil
}

func ExampleRegister() {
	// A real program does this in an init function.
	dbclient.Register("memory", func() driver.Driver { return &memory{} })
	fmt.Println(dbclient.Drivers())

	const address = "127.0.0.1:1"
	target := dbclient.Target{Driver: "memory", Address: address, Keys: history.Keys{Prefix: "demo/", ValueSize: 8}}
	client, err := dbclient.New(target, func(...history.Event) {})
	if err != nil {
		panic(err)
	}
	client.SetMembers([]dbclient.Member{{Pod: "memory-0", Address: address, Data: true}})
	client.Write(context.Background(), dbclient.Load{Writers: 1, Count: 10})
	result, err := client.ReadBack(context.Background(), 0, 0)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Copies[0].Pod, "holds the writes", result.Copies[0].Intact)
	// Output:
	// [command etcd kafka memory mongodb mysql postgresql pulsar redis redis-cluster]
	// memory-0 holds the writes [[0 10]]
}

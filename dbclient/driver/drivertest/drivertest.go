// Package drivertest checks a driver against a real server. Every built-in driver passes it.
//
// Start the server in a test, and describe it to [Run]:
//
//	drivertest.Run(t, drivertest.Database{
//		Target:  dbclient.Target{Driver: "my-db", Address: address},
//		Members: []dbclient.Member{{Pod: "my-db-0", Address: address, Data: true}},
//		Set:     func(key, value string) error { return admin.Set(key, value) },
//		Remove:  func(key string) error { return admin.Delete(key) },
//	})
//
// The repository has a complete test in examples/hashstore.
package drivertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/internal/clienttest"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

// Database is a running, healthy database, in which every member with data holds all the keys.
type Database struct {
	// Target names a registered driver and the address that takes writes. It must not use TLS,
	// because Run puts a proxy in front of it that looks at the requests. Run chooses the keys.
	Target dbclient.Target
	// Members lists the servers.
	Members []dbclient.Member
	// Set and Remove change a key without the driver, in the place where the driver keeps it.
	Set    func(key, value string) error
	Remove func(key string) error
	// CountsConnections is set if the driver's Conn is a driver.Counter.
	CountsConnections bool
}

// Run checks a driver, in one subtest for each rule:
//
//   - A write whose reply is lost has an unknown outcome, and is not sent again.
//   - A write that was never sent has failed, also if the server accepts connections and says nothing.
//   - A scan shows every missing, changed and foreign key.
//   - Every member holds every write that was acknowledged before a read-back.
//   - Many connections can be open at once.
func Run(t *testing.T, db Database) {
	groups := map[string]string{}
	for _, m := range db.Members {
		if m.Data {
			groups[m.Pod] = m.Group
		}
	}
	if len(groups) == 0 || db.Set == nil || db.Remove == nil {
		t.Fatal("the Database needs Set, Remove and a member that holds Data")
	}
	// Each subtest gets keys of its own.
	db.Target.Keys = history.Keys{}

	t.Run("a cut between request and reply is unknown", func(t *testing.T) {
		proxy := testserver.NewProxy(t, db.Target.Address)
		target := db.Target
		target.Address = proxy.Address
		f := clienttest.New(t, target, db.Members...)
		proxy.CutAfter(f.Keys.Value(1))
		f.WantOutcomes("aua")
		replica := f.Copies(0, clienttest.CatchUp)[0]
		if intact := replica.Intact; len(intact) == 0 || intact[0][0] != 0 || intact[len(intact)-1][1] != 3 {
			t.Errorf("an acknowledged write is missing from %+v", replica)
		}
	})

	t.Run("a refused connection is failed", func(t *testing.T) {
		target := db.Target
		target.Address = testserver.FreeAddress(t)
		clienttest.New(t, target).WantOutcomes("ff")
	})

	t.Run("a silent server times out", func(t *testing.T) { clienttest.WantSilenceNoticed(t, db.Target) })

	t.Run("read-back sees damage", func(t *testing.T) {
		f := clienttest.New(t, db.Target, db.Members...)
		f.WantOutcomes(strings.Repeat("a", 100))
		f.WantIntact(history.Span{0, 100})
		odd := []history.Entry{
			{Key: f.Keys.Prefix + "!", Value: "before"},
			{Key: f.Keys.Key(20), Value: "changed"},
			{Key: f.Keys.Key(70) + "x", Value: "between"},
			{Key: f.Keys.Key(5_000_000), Value: "beyond"},
			{Key: f.Keys.Prefix + "z", Value: "after"},
		}
		for _, entry := range odd {
			clienttest.Must(t, db.Set(entry.Key, entry.Value))
		}
		clienttest.Must(t, db.Remove(f.Keys.Key(64)))
		for _, replica := range f.Copies(0, clienttest.CatchUp) {
			clienttest.Equal(t, "full copy", replica, history.Copy{
				Pod: replica.Pod, Group: groups[replica.Pod], Intact: []history.Span{{0, 20}, {21, 64}, {65, 100}}, Odd: odd, OddCount: 5,
			})
		}
		for _, replica := range f.Copies(50, clienttest.CatchUp) {
			clienttest.Equal(t, "recent copy", replica, history.Copy{
				Pod: replica.Pod, Group: groups[replica.Pod], Intact: []history.Span{{50, 64}, {65, 100}},
				Odd: slices.Concat(odd[:1], odd[2:]), OddCount: 4,
			})
		}
	})

	t.Run("read-back covers all that was acknowledged before it", func(t *testing.T) {
		target := db.Target
		target.Rate = 500
		f := clienttest.New(t, target, db.Members...)
		stop := f.Start()
		f.AwaitAcked()
		result, err := f.ReadBack(t.Context(), 0, clienttest.CatchUp)
		clienttest.Must(t, err)
		f.AwaitAcked()
		stop()
		f.WantCovered(result)
	})

	t.Run("stress", func(t *testing.T) {
		const connections = 30
		f := clienttest.New(t, db.Target, db.Members...)
		// The server may still be counting the connections of earlier tests.
		testserver.Eventually(t, func() error {
			got, err := f.Stress(t.Context(), connections, 0)
			if got.Opened != connections || got.Answered != connections || got.Error != "" {
				return fmt.Errorf("of %d connections: %+v", connections, got)
			}
			if db.CountsConnections && got.ServerSaw < connections || !db.CountsConnections && got.ServerSaw != -1 {
				return fmt.Errorf("CountsConnections is %t, and the server saw %d of %d", db.CountsConnections, got.ServerSaw, connections)
			}
			return err
		})
	})
}

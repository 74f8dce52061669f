//go:build servers

package dbclient_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/driver/drivertest"
	"github.com/shakedown/shakedown/dbclient/driver/mongodb"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

func TestMongoDB(t *testing.T) {
	servers := testserver.MongoDB(t, 3)
	members := membersOf(servers...)
	entries := testserver.MongoDBClient(t, servers[0]).Database("shakedown").Collection("shakedown")
	set := func(key string, value any) error {
		_, err := entries.ReplaceOne(t.Context(), bson.M{"_id": key}, bson.M{"value": value}, options.Replace().SetUpsert(true))
		return err
	}
	target := dbclient.Target{
		Driver: "mongodb", Address: servers[0].Address, Rate: 100, Entry: part,
		Access: rootAccess,
	}
	drivertest.Run(t, drivertest.Database{
		Target: target, Members: members, CountsConnections: true,
		Set:    func(key, value string) error { return set(key, value) },
		Remove: func(key string) error { _, err := entries.DeleteOne(t.Context(), bson.M{"_id": key}); return err },
	})

	t.Run("a scan crosses pages, and shows a value of another type", func(t *testing.T) {
		target := target
		target.Keys = history.Keys{Prefix: "pages/", ValueSize: 256 << 10} // Seven to a page.
		f := newFixture(t, target, members[1])
		f.WantOutcomes(strings.Repeat("a", 20))
		must(t, set(f.Keys.Key(7), true))
		f.SetMembers(members[:2])
		equal(t, "copy", f.Copies(0, catchUp)[1], history.Copy{
			Pod: "mongodb-1", Group: part, Intact: []history.Span{{0, 7}, {8, 20}}, Odd: []history.Entry{{Key: f.Keys.Key(7), Value: "true"}}, OddCount: 1,
		})
	})

	t.Run("a secondary and a wrong password refuse", func(t *testing.T) {
		secondary, stranger := target, target
		secondary.Address = servers[1].Address
		stranger.Access = map[string]dbclient.Access{part: {User: "root", Password: "wrong-password"}}
		anonymous := dbclient.Target{Driver: "mongodb", Address: target.Address}
		for want, target := range map[string]dbclient.Target{"NotWritablePrimary": secondary, "AuthenticationFailed": stranger, "Unauthorized": anonymous} {
			if outcomes, problem := newFixture(t, target).Attempt(1); outcomes != "f" || !strings.Contains(problem, want) {
				t.Errorf("%s: the outcome is %q, with error %q", want, outcomes, problem)
			}
		}
	})

	t.Run("statements and settings", func(t *testing.T) {
		f := newFixture(t, target)
		session := f.NewSession()
		defer session.Close()
		for _, c := range [][2]string{
			{`{"insert": "own", "documents": [{"_id": 1}, {"_id": 2}, {"_id": 3}]}`, `{"n":3,"ok":1.0}`},
			{`{"find": "own", "batchSize": 1}`, `{"_id":1} {"_id":2} {"_id":3}`},
			{`{"getParameter": 1, "quiet": 1, "$db": "admin"}`, `{"quiet":true,"ok":1.0}`},
			{`{"insert": "own", "documents": [{"_id": 1}]}`, "duplicate key"},
			{`db.own.find()`, "one command in JSON"},
			{`{"ping": 1} {"drop": "own"}`, "one command in JSON"},
			{`{"$db": 1}`, "one command in JSON"},
		} {
			lines, err := session.Query(t.Context(), c[0], catchUp)
			if got := strings.Join(lines, " "); got != c[1] && (err == nil || !strings.Contains(err.Error(), c[1])) {
				t.Errorf("%s gives %q, %v", c[0], got, err)
			}
		}
		for name, want := range map[string]string{"": "8.0.", "cursorTimeoutMillis": "600000"} {
			if got, err := f.Setting(t.Context(), members[1], name); err != nil || !strings.HasPrefix(got, want) {
				t.Errorf("the setting %q is %q, %v", name, got, err)
			}
		}
	})

	t.Run("registers are linearizable", func(t *testing.T) { exerciseRegisters(t, target, members) })

	t.Run("probes follow a step-down and the loss of members", func(t *testing.T) {
		f := newFixture(t, target, members...)
		f.Start()
		agree := func(before history.Probe) history.Probe {
			views := f.AwaitViews(func(views map[string]history.Probe) bool { return views[views["mongodb-0"].Leader].Term > before.Term })
			leader := views[views["mongodb-0"].Leader]
			var want []history.Probe
			for _, m := range members {
				role := map[bool]history.Role{true: history.Primary, false: history.Replica}[m.Pod == leader.Pod]
				want = append(want, history.Probe{
					Pod: m.Pod, Role: role, Term: leader.Term, Realm: leader.Realm, Leader: leader.Pod, Peers: []string{"mongodb-0", "mongodb-1", "mongodb-2"},
				})
			}
			f.AwaitExactViews(want...)
			return leader
		}
		first := agree(history.Probe{})
		must(t, testserver.MongoDBClient(t, servers[0]).Database("admin").RunCommand(t.Context(), bson.M{"replSetStepDown": 60}).Err())
		f.AwaitViews(func(views map[string]history.Probe) bool {
			return !slices.Contains([]string{"", "mongodb-0"}, views["mongodb-0"].Leader)
		})
		second := agree(first)
		if first.Pod != "mongodb-0" || second.Pod == first.Pod || first.Realm == "" || second.Realm != first.Realm {
			t.Fatalf("the primary was %+v, and is %+v", first, second)
		}

		// Until its election timeout, a primary that is alone cannot tell whether it has been replaced.
		primary := slices.IndexFunc(servers, func(s *testserver.Server) bool { return s.Name == second.Pod })
		to := driver.Endpoint{Address: servers[primary].Address, User: "root", Password: testserver.Password}
		registers := func() driver.Registers {
			conn, err := mongodb.New().(driver.Linearizer).DialRegisters(t.Context(), to)
			must(t, err)
			t.Cleanup(conn.Close)
			return conn
		}
		must(t, registers().Store(t.Context(), "alone", 1))
		for i, server := range servers {
			if i != primary {
				server.Stop()
			}
		}
		attempts := []func(context.Context) error{
			func(ctx context.Context) error { _, err := registers().Swap(ctx, "alone", 2, 3); return err },
			func(ctx context.Context) error { _, err := registers().Load(ctx, "alone"); return err },
			func(ctx context.Context) error { return registers().(driver.Conn).Put(ctx, "alone-key", "value") },
		}
		for i, attempt := range attempts {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := attempt(ctx); driver.Outcome(err) != history.Unknown {
				t.Errorf("attempt %d with no majority has the outcome %q: %v", i, driver.Outcome(err), err)
			}
			cancel()
		}
		views := f.AwaitViews(func(views map[string]history.Probe) bool { return views[second.Pod].Role == history.Replica })
		if view := views[second.Pod]; view.Leader != "" || !strings.HasPrefix(view.Trouble, "cannot reach mongodb-0; cannot reach ") {
			t.Errorf("alone, its view is %+v", view)
		}
	})
}

func TestMongoDBOutsideAReplicaSet(t *testing.T) {
	waiting := testserver.Mongod(t, "waiting", testserver.Options{}, "--replSet", "test")
	f := newFixture(t, dbclient.Target{Driver: "mongodb", Address: waiting.Address, Rate: 10}, membersOf(waiting)...)
	f.WantOutcomes("f")
	stop := f.Start()
	f.AwaitExactViews(history.Probe{Pod: "waiting", Role: history.Replica, Trouble: "has not joined a replica set"})
	stop()

	certs := testserver.NewCertificates(t)
	testTLS(t, "mongodb", testserver.Mongod(t, "standalone", testserver.Options{TLS: certs}), dbclient.Access{}, certs)
}

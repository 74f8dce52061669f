//go:build servers

package dbclient_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver/drivertest"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

var rootAccess = map[string]dbclient.Access{part: {User: "root", Password: testserver.Password}}

// testSQL checks what holds in every kind of replication. The first server is the primary.
func testSQL(t *testing.T, driver string, servers ...testserver.SQLServer) (target dbclient.Target, members []dbclient.Member) {
	for _, server := range servers {
		members = append(members, membersOf(server.Server)...)
	}
	exec := func(statement string, args ...any) error {
		_, err := servers[0].Admin.ExecContext(t.Context(), statement, args...)
		return err
	}
	target = dbclient.Target{Driver: driver, Address: servers[0].Address, Rate: 100, Access: rootAccess, Entry: part}
	drivertest.Run(t, drivertest.Database{
		Target: target, Members: members, CountsConnections: true,
		Set: func(key, value string) error {
			return exec("REPLACE INTO shakedown.shakedown VALUES (?, ?)", key, value)
		},
		Remove: func(key string) error { return exec("DELETE FROM shakedown.shakedown WHERE `key` = ?", key) },
	})

	t.Run("a scan crosses pages, in a table with an odd name", func(t *testing.T) {
		target := target
		target.Table, target.Keys = "odd `name`?", history.Keys{Prefix: "pages/", ValueSize: 256 << 10} // Seven to a page.
		f := newFixture(t, target, members...)
		f.WantOutcomes(strings.Repeat("a", 15))
		f.WantIntact(history.Span{0, 15})
	})

	t.Run("transfers keep their total", func(t *testing.T) {
		target := target
		target.Transfers = true
		f := newFixture(t, target, members...)
		stop := f.Start()
		testserver.Eventually(t, func() error {
			return servers[0].Admin.QueryRow("SELECT count(*) AS n FROM shakedown.shakedown_accounts WHERE balance <> ? HAVING n > 4", dbclient.OpeningBalance).Scan(new(int))
		})
		equal(t, "odd entries", f.Copies(0, catchUp)[1].OddCount, 0)
		stop()
		must(t, exec("UPDATE shakedown.shakedown_accounts SET balance = balance - 7 WHERE id = 0"))
		for _, replica := range f.Copies(0, catchUp) {
			equal(t, "odd entries", replica.Odd, []history.Entry{{Key: f.Ledger(), Value: "10 accounts total 9993, not 10 totalling 10000"}})
		}
	})

	t.Run("statements and settings", func(t *testing.T) {
		f := newFixture(t, target)
		session := f.NewSession()
		defer session.Close()
		lines, err := session.Query(t.Context(), "SET @a = '?'; SELECT @a, NULL; SELECT 2", catchUp)
		must(t, err)
		equal(t, "lines", lines, []string{"?\tNULL", "2"})
		if _, err := session.Query(t.Context(), "SELECT 1; SELECT nonsense", catchUp); err == nil {
			t.Error("the error of a second statement is lost")
		}
		if got, err := f.Setting(t.Context(), members[1], "skip_name_resolve"); got != "ON" {
			t.Errorf("the setting is %q, %v", got, err)
		}
	})
	return target, members
}

func follow(t *testing.T, replica, source testserver.SQLServer, statement string) {
	_, port, _ := net.SplitHostPort(source.Address)
	replica.Run(t, fmt.Sprintf(statement, port, testserver.Password))
}

func TestMySQLGroupReplication(t *testing.T) {
	servers := testserver.MySQLGroup(t, 3)
	target, members := testSQL(t, "mysql", servers...)
	secondary := target
	secondary.Address = servers[1].Address
	newFixture(t, secondary).WantOutcomes("f")

	f := newFixture(t, target, members...)
	f.Start()
	first := f.AwaitViews(func(views map[string]history.Probe) bool { return views["mysql-0"].Realm != "" })["mysql-0"]
	view := func(pod string, role history.Role) history.Probe {
		return history.Probe{Pod: pod, Role: role, Term: 3, Realm: first.Realm, Leader: "mysql-0", Peers: []string{"mysql-0", "mysql-1", "mysql-2"}}
	}
	f.AwaitExactViews(view("mysql-0", history.Primary), view("mysql-1", history.Replica), view("mysql-2", history.Replica))

	servers[0].Run(t, "STOP GROUP_REPLICATION")
	f.AwaitExactViews(history.Probe{Pod: "mysql-0", Role: history.Replica, Trouble: "is outside its group, in the state OFFLINE"})
	views := f.AwaitViews(func(views map[string]history.Probe) bool {
		successor := views[views["mysql-1"].Leader]
		return successor.Role == history.Primary && successor.Term == 4
	})

	// Without a majority, a commit waits.
	primary, other := servers[1], servers[2]
	if views["mysql-1"].Leader != primary.Name {
		primary, other = other, primary
	}
	other.Stop()
	target.Address = primary.Address
	newFixture(t, target).WantOutcomes("u")
	f.AwaitViews(func(views map[string]history.Probe) bool {
		return views[primary.Name].Trouble == "cannot reach "+other.Name
	})
}

func TestMySQLSemiSynchronous(t *testing.T) {
	source := testserver.MySQL(t, "mysql-0", testserver.Options{}, "--plugin-load=semisync_source.so", "--rpl-semi-sync-source-enabled=ON", "--rpl-semi-sync-source-timeout=3000")
	replica := testserver.MySQL(t, "mysql-1", testserver.Options{}, "--plugin-load=semisync_replica.so", "--rpl-semi-sync-replica-enabled=ON", "--read-only=ON")
	follow(t, replica, source, `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_PASSWORD = '%s',
		SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA`)
	target, members := testSQL(t, "mysql", source, replica)
	f := newFixture(t, target, members...)
	f.Start()
	leader, follower := history.Probe{Pod: "mysql-0", Role: history.Primary, Leader: "mysql-0"}, history.Probe{Pod: "mysql-1", Role: history.Replica, Leader: "mysql-0"}
	f.AwaitExactViews(leader, follower)

	replica.Run(t, "STOP REPLICA IO_THREAD")
	alone, stopped := leader, follower
	alone.FellBack, stopped.Trouble = true, "is not receiving from its source"
	f.AwaitExactViews(alone, stopped)
	replica.Run(t, "START REPLICA")
	f.AwaitExactViews(leader, follower)

	var id string
	must(t, replica.Admin.QueryRow("SELECT @@server_uuid").Scan(&id))
	replica.Run(t, "CREATE DATABASE errant")
	follower.Trouble = "has transactions that its primary lacks: " + id + ":1"
	f.AwaitExactViews(leader, follower)
}

func TestMySQLTLS(t *testing.T) {
	certs := testserver.NewCertificates(t)
	testTLS(t, "mysql", testserver.MySQL(t, "mysql-0", testserver.Options{TLS: certs}).Server, rootAccess[part], certs)
}

func TestMariaDBBorrowsTheMySQLDriver(t *testing.T) {
	engine, err := engines.Load("../examples/engines/mariadb.yaml")
	must(t, err)
	source, replica := testserver.MariaDB(t, "mariadb-0"), testserver.MariaDB(t, "mariadb-1")
	follow(t, replica, source, "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_PASSWORD = '%s'; START REPLICA")
	target, members := testSQL(t, engine.Topologies[0].Driver, source, replica)
	f := newFixture(t, target, members...)
	f.Start()
	f.AwaitExactViews(history.Probe{Pod: "mariadb-0", Role: history.Primary, Leader: "mariadb-0"}, history.Probe{Pod: "mariadb-1", Role: history.Replica, Leader: "mariadb-0"})
}

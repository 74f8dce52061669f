package mysql

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// MariaDB skips the parts of these statements that are marked for MySQL 5.7 and later.
const (
	ownView   = "SELECT @@read_only AS read_only, @@report_host AS host /*!50700 , @@server_uuid AS id, @@global.gtid_executed AS gtids */"
	groupView = `SELECT member_id, member_host, member_port, member_state, member_role, view_id
FROM performance_schema.replication_group_members LEFT JOIN performance_schema.replication_group_member_stats USING (member_id)`
)

// commitSkew is how long a primary may take to list a transaction that a replica has committed already.
const commitSkew = time.Second

// transactions is a set of global transaction ids, and the moment at which a server had them.
type transactions struct {
	gtids string
	at    time.Time
}

func (c *conn) Probe(ctx context.Context, self driver.Member, all driver.Members) (history.Probe, error) {
	asked := time.Now()
	found, err := c.rows(ctx, ownView)
	if err != nil {
		return history.Probe{}, err
	}
	own := found[0]
	if err := driver.Verify(self, own["host"]); err != nil {
		return history.Probe{}, err
	}
	probe := history.Probe{Role: history.Replica}
	if own["read_only"] == "0" || own["read_only"] == "OFF" {
		probe.Role, probe.Leader = history.Primary, self.Pod
	}
	members, err := c.rows(ctx, groupView)
	if len(members) > 0 {
		readGroup(&probe, own, members, all)
	} else if err == nil || noTable(err) {
		err = c.readReplication(ctx, &probe, all)
	}
	if err == nil && probe.Role == history.Primary {
		c.cluster.primaries.Store(self.Pod, transactions{own["gtids"], asked})
		c.earlier, c.errant = transactions{}, ""
	} else if err == nil && own["gtids"] != "" {
		err = c.compare(ctx, &probe, transactions{own["gtids"], time.Now()})
	}
	return probe, err
}

// readGroup adds what a member of Group Replication says. The id of its view of the group has a
// part that is new each time that the group starts, and a number that grows with each change of members.
func readGroup(probe *history.Probe, self row, members []row, all driver.Members) {
	var trouble []string
	for _, m := range members {
		pod, state := all.Name(net.JoinHostPort(m["member_host"], m["member_port"])), m["member_state"]
		switch own := m["member_id"] == self["id"] || len(members) == 1; {
		case own && state != "ONLINE" && state != "RECOVERING":
			probe.Peers, probe.Trouble = nil, "is outside its group, in the state "+state
			return
		case own:
			realm, changes, _ := strings.Cut(m["view_id"], ":")
			probe.Realm = realm
			probe.Term, _ = strconv.ParseUint(changes, 10, 64)
			if state != "ONLINE" {
				trouble, probe.CatchingUp = append(trouble, "is recovering"), self["gtids"]
			}
		case state == "UNREACHABLE":
			trouble = append(trouble, "cannot reach "+pod)
		}
		if probe.Peers = append(probe.Peers, pod); m["member_role"] == "PRIMARY" && probe.Role != history.Primary {
			probe.Leader = pod
		}
	}
	slices.Sort(probe.Peers)
	probe.Trouble = strings.Join(trouble, "; ")
}

// readReplication adds what a server outside Group Replication says. One that follows a source is a
// replica, even if it would take writes.
func (c *conn) readReplication(ctx context.Context, probe *history.Probe, all driver.Members) error {
	channels, err := c.rows(ctx, "SHOW REPLICA STATUS")
	if code(err) == syntaxError {
		channels, err = c.rows(ctx, "SHOW SLAVE STATUS")
	}
	if err != nil {
		return err
	}
	// Older servers and MariaDB have older words in the names of their columns.
	older := strings.NewReplacer("source", "master", "replica", "slave")
	for _, channel := range channels {
		field := func(name string) string { return cmp.Or(channel[name], channel[older.Replace(name)]) }
		if field("replica_io_running") == "No" && probe.Role == history.Primary {
			continue
		}
		probe.Role, probe.Leader = history.Replica, all.Name(net.JoinHostPort(field("source_host"), field("source_port")))
		if field("replica_io_running") != "Yes" {
			probe.Trouble = strings.TrimSuffix("is not receiving from its source: "+field("last_io_error"), ": ")
		} else if field("replica_sql_running") != "Yes" {
			probe.Trouble = strings.TrimSuffix("is not applying what it receives: "+field("last_sql_error"), ": ")
		}
		return nil
	}
	if probe.Role == history.Replica {
		probe.Trouble = "is read-only, and has no source"
		return nil
	}
	status, err := c.rows(ctx, `SHOW GLOBAL VARIABLES WHERE variable_name IN ('rpl_semi_sync_source_enabled', 'rpl_semi_sync_master_enabled');
SHOW GLOBAL STATUS WHERE variable_name IN ('Rpl_semi_sync_source_status', 'Rpl_semi_sync_master_status')`)
	probe.FellBack = len(status) == 2 && status[0]["value"] == "ON" && status[1]["value"] == "OFF"
	return err
}

// compare reports the transactions that a replica has and its primary lacks. It uses what the
// replica had a while before the primary's latest probe, since both go on committing.
func (c *conn) compare(ctx context.Context, probe *history.Probe, now transactions) error {
	stored, _ := c.cluster.primaries.Load(probe.Leader)
	switch primary, known := stored.(transactions); {
	case !known || c.earlier.at.IsZero():
		c.earlier, c.errant = now, ""
	case primary.at.Sub(c.earlier.at) > commitSkew:
		if err := c.sql.QueryRowContext(ctx, "SELECT GTID_SUBTRACT(?, ?)", c.earlier.gtids, primary.gtids).Scan(&c.errant); err != nil {
			return err
		}
		c.earlier = now
	}
	if c.errant != "" {
		probe.Trouble = strings.TrimSuffix("has transactions that its primary lacks: "+c.errant+"; "+probe.Trouble, "; ")
	}
	return nil
}

// Package mysql is the driver for MySQL, and for servers that speak its protocol, such as MariaDB.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// The server's error codes.
const (
	unknownDatabase     = 1049
	syntaxError         = 1064
	unknownTable        = 1146
	lockWaitTimeout     = 1205
	deadlock            = 1213
	preventedByOption   = 1290
	readOnlyTransaction = 1792
	readOnlyMode        = 1836
)

// refusals are the codes of a statement that has been rolled back. Those of Group Replication are
// not among them, since a member that has been expelled cannot know what the others have accepted.
var refusals = []uint16{lockWaitTimeout, deadlock, preventedByOption, readOnlyTransaction, readOnlyMode}

type cluster struct {
	// primaries maps each pod that has been a primary to the transactions that it last listed.
	primaries sync.Map
}

// New returns a driver for one cluster.
func New() driver.Driver { return &cluster{} }

type conn struct {
	cluster *cluster
	pool    *sql.DB
	// sql is the pool's only connection. The pool itself would send a statement again on a new one.
	sql *sql.Conn
	// database, entries and accounts are quoted names.
	database, entries, accounts string
	// earlier is what a replica had at an earlier probe, and errant the part of it that its primary lacked.
	earlier transactions
	errant  string
}

func (c *cluster) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	return c.dial(ctx, to, nil)
}

func (c *cluster) dial(ctx context.Context, to driver.Endpoint, variables map[string]string) (*conn, error) {
	config := mysql.NewConfig()
	config.Addr, config.TLS, config.User, config.Passwd = to.Address, to.TLS, cmp.Or(to.User, "root"), to.Password
	config.Params, config.InterpolateParams, config.MultiStatements, config.Logger = variables, true, true, &mysql.NopLogger{}
	// A database that the user names must exist, and statements use it. Ours is made by the first write.
	config.DBName = to.Database
	stream, err := to.DialTCP(ctx)
	if err != nil {
		return nil, err
	}
	once := driver.Once(stream)
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return once() }
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	database, table := quote(cmp.Or(to.Database, "shakedown")), cmp.Or(to.Table, "shakedown")
	opened := &conn{
		cluster: c, pool: sql.OpenDB(connector),
		database: database, entries: database + "." + quote(table), accounts: database + "." + quote(table+"_accounts"),
	}
	if opened.sql, err = opened.pool.Conn(ctx); err != nil {
		_, _ = opened.pool.Close(), stream.Close()
		return nil, err
	}
	return opened, nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (c *conn) Close() { _, _ = c.sql.Close(), c.pool.Close() }

func code(err error) uint16 {
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}

func noTable(err error) bool { return code(err) == unknownTable || code(err) == unknownDatabase }

func (c *conn) Put(ctx context.Context, key, value string) error {
	// Binary keys sort as their numbers do.
	const columns = "(`key` varbinary(767) PRIMARY KEY, value longblob NOT NULL)"
	return c.write(ctx, c.entries+columns, "INSERT INTO "+c.entries+" VALUES (?, ?)", key, value)
}

// write runs one statement that commits by itself, and makes its table if that is missing.
func (c *conn) write(ctx context.Context, table, statement string, args ...any) error {
	_, err := c.sql.ExecContext(ctx, statement, args...)
	if noTable(err) {
		if _, err := c.sql.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+c.database+"; CREATE TABLE IF NOT EXISTS "+table); err != nil {
			return driver.Refuse(err)
		}
		_, err = c.sql.ExecContext(ctx, statement, args...)
	}
	// The library returns ErrBadConn only if it has sent nothing.
	if errors.Is(err, sqldriver.ErrBadConn) || slices.Contains(refusals, code(err)) {
		return driver.Refuse(err)
	}
	return err
}

func (c *conn) Ping(ctx context.Context) error { return c.sql.PingContext(ctx) }

// each passes every row of every result to see, with the names of its columns.
func (c *conn) each(ctx context.Context, statement string, see func(columns []string, cells []sql.NullString), args ...any) error {
	rows, err := c.sql.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, unnamed := rows.Columns()
		cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		for rows.Next() {
			if err := errors.Join(unnamed, rows.Scan(targets...)); err != nil {
				return err
			}
			see(columns, cells)
		}
	}
	return rows.Err()
}

// row maps the names of columns, in lower case, to their values. NULL is empty.
type row map[string]string

func (c *conn) rows(ctx context.Context, statement string, args ...any) (all []row, err error) {
	err = c.each(ctx, statement, func(columns []string, cells []sql.NullString) {
		values := row{}
		for i, name := range columns {
			values[strings.ToLower(name)] = cells[i].String
		}
		all = append(all, values)
	}, args...)
	return all, err
}

func (c *conn) Query(ctx context.Context, statement string) (lines []string, err error) {
	err = c.each(ctx, statement, func(_ []string, cells []sql.NullString) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			if texts[i] = cell.String; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "\t"))
	})
	return lines, err
}

func (c *conn) Setting(ctx context.Context, name string) (string, error) {
	found, err := c.rows(ctx, "SHOW GLOBAL VARIABLES WHERE variable_name = ?", cmp.Or(name, "version"))
	if len(found) == 0 {
		return "", cmp.Or(err, fmt.Errorf("the server has no variable %s", name))
	}
	return found[0]["value"], err
}

func (c *conn) Connections(ctx context.Context) (count int, err error) {
	err = c.sql.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_connected'").Scan(new(string), &count)
	return count, err
}

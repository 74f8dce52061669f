package dbcli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	passwordVariable         = "SHAKEDOWN_DB_PASSWORD"
	sentinelPasswordVariable = "SHAKEDOWN_SENTINEL_PASSWORD"

	// sentinelType is the redis driver, with a sentinel at the address.
	sentinelType = "sentinelredis"
	// maxConnections is more than one host can open to one address.
	maxConnections = 65535
)

type options struct {
	dbType, test                         string
	host                                 string
	port                                 int
	user, password                       string
	master, sentinelPassword             string
	tls                                  bool
	tlsCA, tlsCert, tlsKey               string
	database, table, key, query          string
	duration, interval                   seconds
	connections, iterations, concurrency int
	rate, valueSize                      int
	history                              string
	members                              []string
	accessMode, org                      string
}

// dbTypes leaves out the command driver, which works only in a run.
func dbTypes() []string {
	return append(slices.DeleteFunc(dbclient.Drivers(), func(name string) bool { return name == driver.CommandDriver }), sentinelType)
}

func (o *options) register(cmd *cobra.Command, tests []string) {
	o.duration, o.interval = seconds(time.Minute), seconds(time.Second)
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.dbType, "dbtype", "", "the database: "+strings.Join(dbTypes(), ", "))
	f.StringVar(&o.test, "test", "", "what to do: "+strings.Join(tests, ", "))
	f.StringVar(&o.host, "host", "127.0.0.1", "the server's name or IP address")
	f.IntVar(&o.port, "port", 0, "the server's port (required)")
	f.StringVar(&o.user, "user", "", "the user to log in as")
	f.StringVar(&o.password, "password", "", "the password; $"+passwordVariable+" keeps it out of the process list")
	f.StringVar(&o.master, "master", "", sentinelType+": the name of the monitored primary")
	f.StringVar(&o.sentinelPassword, "sentinelPassword", "", sentinelType+": the sentinel's password, or $"+sentinelPasswordVariable)
	f.BoolVar(&o.tls, "tls", false, "use TLS; implied by the other --tls flags")
	f.StringVar(&o.tlsCA, "tls-ca", "", "a PEM file of authorities to trust in place of the system's")
	f.StringVar(&o.tlsCert, "tls-cert", "", "a PEM file with the client's certificate")
	f.StringVar(&o.tlsKey, "tls-key", "", "a PEM file with the client's key")
	f.StringVar(&o.database, "database", "", "the database (default postgres in PostgreSQL, shakedown in MySQL and MongoDB), or its number in Redis")
	f.StringVar(&o.table, "table", "", "the table or collection to write to (default shakedown)")
	f.StringVar(&o.key, "key", "executions_loop_key", "how keys start; an id of the run and a number follow")
	f.StringVar(&o.query, "query", "", "query, benchmark: the statement to run")
	f.Var(&o.duration, "duration", "how long to write, to hold connections, or to wait for a statement or a replica")
	f.Var(&o.interval, "interval", "executionloop: the time between progress lines")
	f.IntVar(&o.connections, "connections", 100, "connectionstress: how many connections to hold")
	f.IntVar(&o.iterations, "iterations", 1000, "benchmark: how many executions in all")
	f.IntVar(&o.concurrency, "concurrency", 10, "benchmark: how many connections; executionloop uses 1 unless this is given")
	f.IntVar(&o.rate, "rate", 0, "executionloop: writes per second, or 0 for as many as possible")
	f.IntVar(&o.valueSize, "value-size", 64, "the size of each value in bytes")
	f.StringVar(&o.history, "history", "", "the file in which executionloop records its writes, and from which verify reads them")
	f.StringSliceVar(&o.members, "member", nil, "verify: host:port of each server to read, the primary included, in place of --host")

	// Scripts pass these whatever the database, though they apply to none that is supported here.
	const ignored = "accepted and ignored"
	f.StringVar(&o.accessMode, "accessmode", "mysql", ignored)
	f.StringVar(&o.org, "org", "", ignored)
	f.String("topic", "", ignored+"; a loop on a log creates a topic of its own, named after --key")
	for _, name := range []string{"bucket", "cluster"} {
		f.String(name, "", ignored)
	}
}

func (o *options) validate() error {
	switch {
	case !slices.Contains(dbTypes(), o.dbType):
		return fmt.Errorf("--dbtype %q: choose from %s", o.dbType, strings.Join(dbTypes(), ", "))
	case o.host == "":
		return errors.New("--host is empty")
	case strings.ContainsAny(o.host+strings.Join(o.members, ""), "@/="):
		// The value is not repeated, since it may hold a password.
		return errors.New("--host and --member take an address, not a URL; use --user and $" + passwordVariable + " to log in")
	case o.port < 1 || o.port > 65535:
		return errors.New("--port must be given, from 1 to 65535")
	case o.dbType == sentinelType && o.master == "":
		return errors.New("--dbtype " + sentinelType + " needs --master")
	case min(o.connections, o.concurrency) < 1 || max(o.connections, o.concurrency) > maxConnections:
		return fmt.Errorf("--connections and --concurrency must be from 1 to %d", maxConnections)
	case o.iterations < 1:
		return errors.New("--iterations must be at least 1")
	case o.interval == 0, o.duration == 0 && o.test != "connectionstress":
		return errors.New("--duration and --interval must be more than 0")
	}
	for _, member := range o.members {
		if _, _, err := net.SplitHostPort(member); err != nil {
			return fmt.Errorf("--member: %w", err)
		}
	}
	return nil
}

func (o *options) target() (dbclient.Target, error) {
	if err := o.validate(); err != nil {
		return dbclient.Target{}, err
	}
	tls, err := o.readTLS()
	target := dbclient.Target{
		Driver:  o.dbType,
		Address: net.JoinHostPort(strings.Trim(o.host, "[]"), strconv.Itoa(o.port)),
		// With a prefix of its own, a run has nothing to clear and disturbs no other.
		Keys: history.Keys{Prefix: o.key + "_" + strings.ToLower(rand.Text()[:8]) + "_", ValueSize: o.valueSize},
		Rate: o.rate,
		Access: map[string]dbclient.Access{
			"": {User: o.user, Password: cmp.Or(o.password, os.Getenv(passwordVariable)), TLS: tls},
		},
		Database: o.database, Table: o.table,
	}
	if o.dbType == sentinelType {
		target.Driver = "redis"
		target.Sentinel = dbclient.Sentinel{Master: o.master, Password: cmp.Or(o.sentinelPassword, os.Getenv(sentinelPasswordVariable))}
	}
	return target, err
}

func (o *options) readTLS() (*dbclient.TLS, error) {
	if !o.tls && o.tlsCA+o.tlsCert+o.tlsKey == "" {
		return nil, nil
	}
	var errs []error
	read := func(path string) []byte {
		if path == "" {
			return nil
		}
		data, err := os.ReadFile(path)
		if err == nil && len(data) == 0 {
			err = fmt.Errorf("%s is empty", path)
		}
		errs = append(errs, err)
		return data
	}
	tls := &dbclient.TLS{CA: read(o.tlsCA), Cert: read(o.tlsCert), Key: read(o.tlsKey)}
	return tls, errors.Join(errs...)
}

// seconds is a flag that takes a bare number of seconds, or a duration with its unit.
type seconds time.Duration

func (s *seconds) Type() string { return "seconds" }

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("want a number of seconds, or a duration such as 5m")
	}
	*s = seconds(d)
	return nil
}

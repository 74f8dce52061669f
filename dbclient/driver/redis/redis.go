// Package redis holds the drivers for Redis and for Redis Cluster.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// bufferSize is small because a stress test holds thousands of connections.
const bufferSize = 4 << 10

func init() { logging.Disable() }

type replicated struct{}

// New returns the driver for one primary with any replicas and sentinels, which may be behind
// a proxy.
func New() driver.Driver { return replicated{} }

func (replicated) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	to, err := primaryOf(ctx, to)
	if err != nil {
		return nil, err
	}
	return dial(ctx, to)
}

type conn struct {
	*goredis.Conn
	client *goredis.Client
	socket net.Conn
	// identified is set once the server's name has been checked.
	identified bool
}

func dial(ctx context.Context, to driver.Endpoint) (*conn, error) {
	options := &goredis.Options{
		Addr: to.Address, Password: to.Password, Protocol: 2,
		MaxRetries: -1, DialerRetries: 1, PoolSize: 1, PipelinePoolSize: -1,
		ContextTimeoutEnabled: true, ReadTimeout: -1, WriteTimeout: -1,
		ReadBufferSize: bufferSize, WriteBufferSize: bufferSize,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	// Redis 5 and twemproxy know only the AUTH that implies the default user.
	if to.User != "default" {
		options.Username = to.User
	}
	if to.Database != "" {
		var err error
		if options.DB, err = strconv.Atoi(to.Database); err != nil {
			return nil, fmt.Errorf("a Redis database is a number, not %q", to.Database)
		}
	}
	socket, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	take := driver.Once(socket)
	options.Dialer = func(context.Context, string, string) (net.Conn, error) { return take() }
	client := goredis.NewClient(options)
	client.AddHook(withoutHello{})
	c := &conn{Conn: client.Conn(), client: client, socket: socket}
	// The library logs in with the first command, which must not be one whose outcome matters.
	if err := c.Ping(ctx); err != nil && !slices.Contains(unready, code(err)) {
		c.Close()
		return nil, err
	}
	return c, nil
}

// withoutHello answers the HELLO that go-redis always starts with, as an old server would.
// twemproxy hangs up on a command that it does not know.
type withoutHello struct{}

func (withoutHello) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (withoutHello) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}

func (withoutHello) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		if cmd.Args()[0] == "hello" {
			return goredis.Nil
		}
		return next(ctx, cmd)
	}
}

func (c *conn) Close() {
	_ = c.socket.Close()
	_ = c.Conn.Close()
	_ = c.client.Close()
}

var (
	// unready are the replies of a server that has let us in, but will not serve for now.
	unready = []string{"LOADING", "MASTERDOWN", "MISCONF", "BUSY"}
	// refusals are the replies that Redis gives in place of running a command.
	refusals = append([]string{
		"READONLY", "NOREPLICAS", "OOM", "NOAUTH", "NOPERM", "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN",
	}, unready...)
)

// code returns the first word of an error reply, and nothing for any other error.
func code(err error) string {
	if err == nil {
		return ""
	}
	reply, ok := errors.AsType[goredis.Error](err)
	if !ok {
		return ""
	}
	word, _, _ := strings.Cut(reply.Error(), " ")
	return word
}

func classify(err error) error {
	if err != nil && slices.Contains(refusals, code(err)) {
		return driver.Refuse(err)
	}
	return err
}

func (c *conn) Ping(ctx context.Context) error { return classify(c.Conn.Ping(ctx).Err()) }

func (c *conn) Put(ctx context.Context, key, value string) error {
	return classify(c.Process(ctx, goredis.NewStatusCmd(ctx, "set", key, value)))
}

func (c *conn) Has(ctx context.Context, key string) (bool, error) {
	count, err := c.Exists(ctx, key).Result()
	return count > 0, classify(err)
}

func (c *conn) Setting(ctx context.Context, name string) (string, error) {
	if name == "" {
		info := c.InfoMap(ctx, "server")
		// A fork gives its name and its own version. Its redis_version is the release that it is compatible with.
		own := info.Item("Server", info.Item("Server", "server_name")+"_version")
		return cmp.Or(own, info.Item("Server", "redis_version")), info.Err()
	}
	values, err := c.ConfigGet(ctx, name).Result()
	return values[name], err
}

func (c *conn) Connections(ctx context.Context) (int, error) {
	info, err := c.Info(ctx, "clients").Result()
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(fields(info)["connected_clients"])
}

// fields parses the "name:value" lines of INFO and CLUSTER INFO.
func fields(info string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(info) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			all[name] = value
		}
	}
	return all
}

func (c *conn) Query(ctx context.Context, statement string) ([]string, error) {
	words, err := driver.Words(statement)
	if err != nil {
		return nil, err
	}
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	reply, err := c.Do(ctx, args...).Result()
	if err != nil && !errors.Is(err, goredis.Nil) {
		return nil, err
	}
	return flatten(reply), nil
}

func flatten(reply any) (lines []string) {
	switch reply := reply.(type) {
	case nil:
		return []string{"(nil)"}
	case []any:
		for _, element := range reply {
			lines = append(lines, flatten(element)...)
		}
		return lines
	default:
		return []string{fmt.Sprint(reply)}
	}
}

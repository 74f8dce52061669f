// Mongoctl manages the replica set of the lab's MongoDB addon, whose package has no shell. The lab
// compiles it by itself, so it may import only what gotool's module "mongoctl" requires.
//
//	mongoctl role MEMBER
//	mongoctl setup NAME SETTINGS MEMBER...
//	mongoctl join|leave MEMBER OTHER...
//	mongoctl switchover MEMBER [CANDIDATE]
//	mongoctl run MEMBER COMMAND
//
// A member is a host:port. SETTINGS and COMMAND are JSON. It logs in as the members do, with the
// key in $MONGODB_KEY, which works before there is any account. Every action may be repeated.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// actionTimeout is less than the 30 s after which the operator ends an action.
	actionTimeout  = 25 * time.Second
	connectTimeout = 2 * time.Second
	pause          = 200 * time.Millisecond
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), actionTimeout)
	err := act(ctx, os.Args[1:])
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mongoctl:", err)
		os.Exit(1)
	}
}

func act(ctx context.Context, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "role":
		role, err := roleOf(args[1])
		fmt.Print(role)
		return err
	case len(args) >= 4 && args[0] == "setup":
		return retry(ctx, func() error { return setUp(ctx, args[1], args[2], args[3:]) })
	case len(args) >= 2 && args[0] == "join":
		return retry(ctx, func() error { return join(ctx, args[1], args[1:]) })
	case len(args) >= 2 && args[0] == "leave":
		return retry(ctx, func() error { return leave(ctx, args[1], args[1:]) })
	case len(args) >= 2 && args[0] == "switchover":
		return switchOver(ctx, args[1], strings.Join(args[2:], ""))
	case len(args) == 3 && args[0] == "run":
		var command bson.D
		var reply bson.Raw
		if err := bson.UnmarshalExtJSON([]byte(args[2]), false, &command); err != nil {
			return err
		}
		err := run(ctx, args[1], &reply, command...)
		fmt.Println(reply)
		return err
	}
	return errors.New("the actions are role, setup, join, leave, switchover and run, each with its arguments")
}

// roleOf returns "" for a member that is neither primary nor secondary. It runs every second, so
// it needs only the greeting on the library's first connection.
func roleOf(member string) (string, error) {
	kinds, failures := make(chan string, 1), make(chan error, 1)
	_, err := mongo.Connect(direct(member).SetServerMonitor(&event.ServerMonitor{
		ServerHeartbeatSucceeded: func(e *event.ServerHeartbeatSucceededEvent) { kinds <- e.Reply.Kind },
		ServerHeartbeatFailed:    func(e *event.ServerHeartbeatFailedEvent) { failures <- e.Failure },
	}))
	if err != nil {
		return "", err
	}
	select {
	case kind := <-kinds:
		return map[string]string{"RSPrimary": "primary", "RSSecondary": "secondary"}[kind], nil
	case err := <-failures:
		// A member that is shutting down says this once it has stepped down.
		if strings.Contains(err.Error(), "ShutdownInProgress") {
			return "", nil
		}
		return "", fmt.Errorf("the member does not tell its role: %w", err)
	}
}

func direct(member string) *options.ClientOptions {
	return options.Client().SetHosts([]string{member}).SetDirect(true).SetServerMonitoringMode(options.ServerMonitoringModePoll).
		SetConnectTimeout(connectTimeout).SetServerSelectionTimeout(connectTimeout)
}

// clients holds one for each member, until the program ends.
var clients = map[string]*mongo.Client{}

// run sends a command to one member, and decodes its answer into reply unless that is nil.
func run(ctx context.Context, member string, reply any, command ...bson.E) (err error) {
	if clients[member] == nil {
		login := options.Credential{AuthSource: "local", Username: "__system", Password: os.Getenv("MONGODB_KEY")}
		if clients[member], err = mongo.Connect(direct(member).SetAuth(login)); err != nil {
			return err
		}
	}
	result := clients[member].Database("admin").RunCommand(ctx, bson.D(command))
	if err = result.Err(); err == nil && reply != nil {
		err = result.Decode(reply)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", member, err)
	}
	return nil
}

func field(key string, value any) bson.E { return bson.E{Key: key, Value: value} }

// retry tries until it succeeds or ctx ends. It then returns the last error that says more than that.
func retry(ctx context.Context, try func() error) error {
	err := try()
	for err != nil && ctx.Err() == nil {
		time.Sleep(pause)
		if next := try(); next == nil || ctx.Err() == nil {
			err = next
		}
	}
	return err
}

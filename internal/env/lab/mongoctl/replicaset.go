package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

const (
	// userExists is an error code of the server.
	userExists = 51003
	// A switchover keeps members from standing for election for frozenSeconds at most. Writes stop
	// for up to catchUpSeconds while a secondary catches up.
	frozenSeconds, catchUpSeconds = 25, 5
)

// view is what a member says in its reply to hello.
type view struct {
	Set       string   `bson:"setName"`
	Writable  bool     `bson:"isWritablePrimary"`
	Secondary bool     `bson:"secondary"`
	Primary   string   `bson:"primary"`
	Hosts     []string `bson:"hosts"`
}

func hello(ctx context.Context, member string) (v view, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout+time.Second)
	defer cancel()
	err = run(ctx, member, &v, field("hello", 1))
	return v, err
}

// findPrimary asks the given members, and returns a primary that takes writes.
func findPrimary(ctx context.Context, members []string) (string, error) {
	for _, member := range members {
		if v, err := hello(ctx, member); err == nil && v.Primary != "" {
			if own, err := hello(ctx, v.Primary); err == nil && own.Writable {
				return v.Primary, nil
			}
		}
	}
	return "", errors.New("the replica set has no primary")
}

type configMember struct {
	ID   int    `bson:"_id"`
	Host string `bson:"host"`
	Rest bson.M `bson:",inline"`
}

type config struct {
	Version int            `bson:"version"`
	Members []configMember `bson:"members"`
	Rest    bson.M         `bson:",inline"`
}

// setUp initiates the replica set and creates the account root, unless that has been done.
func setUp(ctx context.Context, name, settings string, members []string) error {
	if err := initiate(ctx, name, settings, members); err != nil {
		return err
	}
	primary, err := findPrimary(ctx, members)
	if err != nil {
		return err
	}
	err = run(ctx, primary, nil, field("createUser", "root"), field("pwd", os.Getenv("MONGODB_PASSWORD")), field("roles", bson.A{"root"}),
		field("writeConcern", bson.M{"w": "majority"}))
	if failure, ok := errors.AsType[mongo.CommandError](err); ok && failure.Code == userExists {
		return nil
	}
	return err
}

// initiate needs every member to say that it has no replica set. Otherwise a member that has lost
// its volume could start a second one.
func initiate(ctx context.Context, name, settings string, members []string) error {
	var timers bson.M
	if err := bson.UnmarshalExtJSON([]byte(settings), false, &timers); err != nil {
		return err
	}
	first := config{Version: 1, Rest: bson.M{"_id": name, "settings": timers}}
	for i, member := range members {
		if v, err := hello(ctx, member); err != nil || v.Set != "" {
			return err
		}
		first.Members = append(first.Members, configMember{ID: i, Host: member})
	}
	return run(ctx, members[0], nil, field("replSetInitiate", first))
}

// readConfig returns the primary's configuration, and the place of a member in it, or -1.
func readConfig(ctx context.Context, member string, seeds []string) (primary string, c config, place int, err error) {
	var reply struct {
		Config config `bson:"config"`
	}
	if primary, err = findPrimary(ctx, seeds); err == nil {
		err = run(ctx, primary, &reply, field("replSetGetConfig", 1))
	}
	return primary, reply.Config, slices.IndexFunc(reply.Config.Members, func(m configMember) bool { return m.Host == member }), err
}

// reconfigure fails if another change has come first, or has not reached a majority yet.
func reconfigure(ctx context.Context, primary string, c config) error {
	c.Version++
	return run(ctx, primary, nil, field("replSetReconfig", c))
}

// join adds a member. The server gives it a vote once it has copied the data.
func join(ctx context.Context, member string, seeds []string) error {
	primary, c, place, err := readConfig(ctx, member, seeds)
	if err != nil || place >= 0 {
		return err
	}
	added := configMember{Host: member}
	for _, m := range c.Members {
		added.ID = max(added.ID, m.ID+1)
	}
	c.Members = append(c.Members, added)
	return reconfigure(ctx, primary, c)
}

func leave(ctx context.Context, member string, seeds []string) error {
	if err := switchOver(ctx, member, ""); err != nil {
		// The member may be down. If it is still the primary, the server refuses to remove it.
		fmt.Fprintln(os.Stderr, "mongoctl:", err)
	}
	primary, c, place, err := readConfig(ctx, member, seeds)
	if err != nil || place < 0 {
		return err
	}
	c.Members = slices.Delete(c.Members, place, place+1)
	return reconfigure(ctx, primary, c)
}

// switchOver moves the primary from a member to the candidate, or to any other if that is empty.
// The operator also calls it on secondaries, before it updates or removes them.
func switchOver(ctx context.Context, member, candidate string) error {
	own, err := hello(ctx, member)
	if err != nil || own.Primary != member || candidate == member || candidate == "" && len(own.Hosts) == 1 {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(own.Hosts), func(host string) bool { return host == member || host == candidate })
	freeze := func(seconds int, members ...string) {
		for _, m := range members {
			// One that is down cannot win the election either.
			_ = run(ctx, m, nil, field("replSetFreeze", seconds))
		}
	}
	if candidate != "" {
		if v, err := hello(ctx, candidate); err != nil || !v.Secondary || !slices.Contains(own.Hosts, candidate) {
			return errors.Join(fmt.Errorf("%s is not a secondary of this replica set", candidate), err)
		}
		freeze(frozenSeconds, others...)
		defer freeze(0, others...)
	}
	if err := run(ctx, member, nil, field("replSetStepDown", frozenSeconds), field("secondaryCatchUpPeriodSecs", catchUpSeconds)); err != nil {
		return err
	}
	defer freeze(0, member)
	return retry(ctx, func() error {
		if candidate == "" {
			_, err := findPrimary(ctx, append([]string{member}, others...))
			return err
		}
		// The old primary asks one secondary to take over, which may be a frozen one.
		if v, err := hello(ctx, candidate); err != nil || v.Primary == candidate {
			return err
		}
		return run(ctx, candidate, nil, field("replSetStepUp", 1))
	})
}

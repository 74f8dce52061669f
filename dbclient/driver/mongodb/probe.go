package mongodb

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// The states of a member that serves.
const primary, secondary = "PRIMARY", "SECONDARY"

// status is the reply to replSetGetStatus. It has what the server last heard from each member.
type status struct {
	// Term is -1 until the server has heard of one.
	Term    int64 `bson:"term"`
	Members []struct {
		Address string  `bson:"name"`
		State   string  `bson:"stateStr"`
		Health  float64 `bson:"health"`
		Self    bool    `bson:"self"`
		Written struct {
			Term int64 `bson:"t"`
		} `bson:"optime"`
	} `bson:"members"`
}

func (c *conn) Probe(ctx context.Context, self driver.Member, all driver.Members) (history.Probe, error) {
	if kind := c.socket.server.Kind; kind == description.ServerKindStandalone || kind == description.ServerKindMongos {
		return history.Probe{Role: history.Primary, Leader: self.Pod}, c.Ping(ctx)
	}
	var now status
	err := c.run(ctx, admin, command("replSetGetStatus", 1, bson.M{"initialSync": 0}), &now)
	if err == nil {
		err = c.learnRealm(ctx)
	}
	switch {
	case code(err) == notYetInitialized:
		return history.Probe{Role: history.Replica, Trouble: "has not joined a replica set"}, nil
	case code(err) == invalidReplicaSetConfig:
		return history.Probe{Role: history.Replica, Trouble: "is not in its own member list"}, nil
	case err != nil:
		return history.Probe{}, err
	}

	probe := history.Probe{Role: history.Replica, Realm: c.realm, Term: uint64(max(0, now.Term))}
	var trouble []string
	var leaderTerm int64
	for _, m := range now.Members {
		pod := all.Name(m.Address)
		if m.Self {
			host, _, _ := net.SplitHostPort(m.Address)
			if err := driver.Verify(self, host); err != nil {
				return history.Probe{}, err
			}
			pod = self.Pod
		}
		probe.Peers = append(probe.Peers, pod)
		switch {
		case m.Self && m.State == primary:
			probe.Role = history.Primary
		case m.Self && m.State != secondary:
			trouble = append(trouble, "is in the state "+m.State)
		case !m.Self && m.Health == 0:
			trouble = append(trouble, "cannot reach "+pod)
		case m.State == primary && (probe.Leader == "" || m.Written.Term > leaderTerm):
			// It lists the old primary beside the new one until its next heartbeat.
			probe.Leader, leaderTerm = pod, m.Written.Term
		}
	}
	if probe.Role == history.Primary {
		probe.Leader = self.Pod
	}
	slices.Sort(probe.Peers)
	probe.Trouble = strings.Join(trouble, "; ")
	return probe, nil
}

// learnRealm asks for the id that a replica set gets when it is initiated. Its name would not
// tell two sets of one cluster apart.
func (c *conn) learnRealm(ctx context.Context) error {
	if c.realm != "" {
		return nil
	}
	var reply bson.Raw
	if err := c.run(ctx, admin, command("replSetGetConfig", 1, nil), &reply); err != nil {
		return err
	}
	if id, ok := reply.Lookup("config", "settings", "replicaSetId").ObjectIDOK(); ok {
		c.realm = id.Hex()
	}
	return nil
}

func (c *conn) Connections(ctx context.Context) (int, error) {
	count, err := c.field(ctx, command("serverStatus", 1, nil), "connections", "current")
	current, _ := count.AsInt64OK()
	return int(current), err
}

func (c *conn) Setting(ctx context.Context, name string) (string, error) {
	request, field := command("buildInfo", 1, nil), "version"
	if name != "" {
		request, field = command("getParameter", 1, bson.M{name: 1}), name
	}
	value, err := c.field(ctx, request, field)
	if err != nil {
		return "", err
	}
	var plain any
	err = value.Unmarshal(&plain)
	return fmt.Sprint(plain), err
}

// field returns one field of the reply to a command about the server.
func (c *conn) field(ctx context.Context, request bson.D, path ...string) (bson.RawValue, error) {
	var reply bson.Raw
	if err := c.run(ctx, admin, request, &reply); err != nil {
		return bson.RawValue{}, err
	}
	return reply.LookupErr(path...)
}

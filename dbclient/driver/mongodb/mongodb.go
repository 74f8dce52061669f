// Package mongodb is the driver for MongoDB.
//
// It uses the layer of the official library that runs one command on one connection. The
// mongo.Client above that layer opens more connections to monitor the server, replaces those that
// break, and waits for a server that is away.
package mongodb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	core "go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/mnet"

	"github.com/shakedown/shakedown/dbclient/driver"
)

// admin is the database that holds the accounts, and takes the commands about the server.
const admin = "admin"

// The server's error codes.
const (
	unauthorized            = 13
	invalidReplicaSetConfig = 93
	notYetInitialized       = 94
	notWritablePrimary      = 10107
	notPrimaryNoSecondaryOK = 13435
	notPrimaryOrSecondary   = 13436
)

type account struct{ user, password string }

type cluster struct {
	// logins maps each account to its authenticator, which remembers the password's slow hash.
	logins sync.Map
}

// New returns a driver for one cluster.
func New() driver.Driver { return &cluster{} }

type conn struct {
	socket               *socket
	database, collection string
	// realm is the id of the server's replica set, once that is known.
	realm string
}

func (c *cluster) Dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	return c.dial(ctx, to)
}

func (c *cluster) dial(ctx context.Context, to driver.Endpoint) (*conn, error) {
	options, err := c.handshakeOptions(to)
	if err != nil {
		return nil, err
	}
	stream, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &socket{stream: stream}
	handshaker := auth.Handshaker(nil, options)
	hello, err := handshaker.GetHandshakeInformation(ctx, s.Address(), mnet.NewConnection(s))
	if s.server = hello.Description; err == nil {
		err = handshaker.FinishHandshake(ctx, mnet.NewConnection(s))
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	return &conn{socket: s, database: cmp.Or(to.Database, "shakedown"), collection: cmp.Or(to.Table, "shakedown")}, nil
}

func (c *cluster) handshakeOptions(to driver.Endpoint) (*auth.HandshakeOptions, error) {
	options := &auth.HandshakeOptions{AppName: "shakedown"}
	if to.User == "" && to.Password == "" {
		return options, nil
	}
	who := account{cmp.Or(to.User, "root"), to.Password}
	login, known := c.logins.Load(who)
	if !known {
		var err error
		if login, err = auth.CreateAuthenticator("", &auth.Cred{Source: admin, Username: who.user, Password: who.password, PasswordSet: true}, nil); err != nil {
			// The library's error would quote a part of the password.
			return nil, errors.New("the password has a character that SCRAM does not allow")
		}
		c.logins.Store(who, login)
	}
	options.Authenticator, options.DBUser = login.(auth.Authenticator), admin+"."+who.user
	return options, nil
}

func (c *conn) Close() { _ = c.socket.stream.Close() }

// command is the start of a request. The server wants the command's name in the first field.
func command(name string, value any, arguments bson.M) bson.D {
	fields := bson.D{{Key: name, Value: value}}
	for key, argument := range arguments {
		fields = append(fields, bson.E{Key: key, Value: argument})
	}
	return fields
}

// run sends a request once, and decodes the answer into reply unless that is nil. The library
// passes the deadline on to the server, which then gives up too.
func (c *conn) run(ctx context.Context, database string, request bson.D, reply any) error {
	return c.execute(ctx, core.Operation{Database: database}, request, reply)
}

// execute leaves the operation without a RetryMode, MaxAdaptiveRetries and an Authenticator. Those
// are the three reasons for which the library sends a request again.
func (c *conn) execute(ctx context.Context, op core.Operation, request bson.D, reply any) error {
	body, err := bson.Marshal(request)
	if err != nil {
		return driver.Refuse(err)
	}
	op.Deployment = core.SingleConnectionDeployment{C: mnet.NewConnection(c.socket)}
	op.CommandFn = func(message []byte, _ description.SelectedServer) ([]byte, error) {
		// The library adds the document's length and its closing byte.
		return append(message, body[4:len(body)-1]...), nil
	}
	var answer bsoncore.Document
	op.ProcessResponseFn = func(_ context.Context, document bsoncore.Document, _ core.ResponseInfo) error {
		answer = document
		return nil
	}
	c.socket.sent = false
	switch err := op.Execute(ctx); {
	case err != nil && !c.socket.sent:
		return driver.Refuse(err)
	case err != nil || reply == nil:
		return err
	}
	return bson.Unmarshal(answer, reply)
}

// code returns the error code with which a whole command failed. It is 0 for the errors that come
// inside a successful reply: those of one document, and those of the write concern.
func code(err error) int32 {
	failure, _ := errors.AsType[core.Error](err)
	return failure.Code
}

// refusals are the codes with which a server turns down a write of one document before it makes
// the change. Those of a step-down or a shutdown are not among them: they can interrupt a write
// at any point. After an error of the write concern, the document is stored on this server at least.
var refusals = []int32{unauthorized, notWritablePrimary, notPrimaryNoSecondaryOK, notPrimaryOrSecondary}

// write runs a command that changes one document, and waits until a majority has the change on disk.
func (c *conn) write(ctx context.Context, name string, arguments bson.M, reply any) error {
	arguments["writeConcern"] = bson.M{"w": "majority", "j": true}
	err := c.run(ctx, c.database, command(name, c.collection, arguments), reply)
	if slices.Contains(refusals, code(err)) {
		return driver.Refuse(err)
	}
	return err
}

func (c *conn) Put(ctx context.Context, key, value string) error {
	return c.write(ctx, "insert", bson.M{"documents": bson.A{bson.M{"_id": key, "value": value}}}, nil)
}

func (c *conn) Ping(ctx context.Context) error {
	return c.run(ctx, admin, command("ping", 1, nil), nil)
}

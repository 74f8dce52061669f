//go:build servers

package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shakedown/shakedown/internal/env/conda"
)

// Mongod starts one MongoDB server with the given flags, and waits until it listens.
func Mongod(t testing.TB, name string, settings Options, flags ...string) *Server {
	t.Helper()
	address := FreeAddress(t)
	flags = append(flags, "--dbpath", t.TempDir(), "--bind_ip", "127.0.0.1", "--port", port(address), "--nounixsocket", "--quiet",
		"--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false")
	if certs := settings.TLS; certs != nil {
		both := filepath.Join(t.TempDir(), "tls.pem")
		must(t, os.WriteFile(both, slices.Concat(certs.Cert, certs.Key), 0o600))
		flags = append(flags, "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", both, "--tlsCAFile", certs.CAFile)
	}
	server := start(t, name, address, exec.Command(CondaProgram(t, conda.MongoDB(), "mongod"), flags...), os.Kill)
	server.await(t, server.listening)
	return server
}

// MongoDB starts a replica set whose members are named mongodb-0, mongodb-1 and so on. The first
// is the primary. Its account is root, with Password.
func MongoDB(t testing.TB, members int) []*Server {
	t.Helper()
	key := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(key, []byte("testkey"), 0o600))
	var servers []*Server
	var list bson.A
	for i := range members {
		servers = append(servers, Mongod(t, fmt.Sprint("mongodb-", i), Options{}, "--replSet", "test", "--keyFile", key, "--oplogSize", "100"))
		list = append(list, bson.M{"_id": i, "host": servers[i].Address})
	}
	// Until there is an account, a server lets a client on loopback set it up.
	anonymous := mongoClient(t, servers[0], options.Client()).Database("admin")
	run := func(command ...bson.E) error { return anonymous.RunCommand(t.Context(), bson.D(command)).Err() }
	must(t, run(bson.E{Key: "replSetInitiate", Value: bson.M{"_id": "test", "members": list[:1]}}))
	servers[0].await(t, func() error {
		return run(bson.E{Key: "createUser", Value: "root"}, bson.E{Key: "pwd", Value: Password}, bson.E{Key: "roles", Value: bson.A{"root"}})
	})
	root := MongoDBClient(t, servers[0]).Database("admin")
	for size := 2; size <= members; size++ {
		servers[0].await(t, func() error {
			// The server raises the version too, when it gives a new member its vote.
			return root.RunCommand(t.Context(), bson.M{"replSetReconfig": bson.M{"_id": "test", "version": 10 * size, "members": list[:size]}}).Err()
		})
	}
	servers[0].await(t, func() error {
		var status struct {
			Voters int `bson:"votingMembersCount"`
		}
		if err := root.RunCommand(t.Context(), bson.M{"replSetGetStatus": 1}).Decode(&status); err != nil || status.Voters < members {
			return errors.Join(fmt.Errorf("%d members have a vote", status.Voters), err)
		}
		return nil
	})
	return servers
}

// MongoDBClient returns an ordinary client, with which a test can tamper with one member.
func MongoDBClient(t testing.TB, server *Server) *mongo.Client {
	t.Helper()
	return mongoClient(t, server, options.Client().SetAuth(options.Credential{Username: "root", Password: Password}))
}

func mongoClient(t testing.TB, server *Server, settings *options.ClientOptions) *mongo.Client {
	t.Helper()
	client, err := mongo.Connect(settings.SetHosts([]string{server.Address}).SetDirect(true))
	must(t, err)
	t.Cleanup(func() {
		// The test's context has ended, so this does not wait for a server that is gone.
		_ = client.Disconnect(t.Context())
	})
	return client
}

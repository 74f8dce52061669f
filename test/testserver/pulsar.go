//go:build servers

package testserver

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/env/command"
	"github.com/shakedown/shakedown/internal/env/maven"
	"github.com/shakedown/shakedown/internal/env/pulsar"
)

// PulsarOptions are the settings of a Pulsar cluster.
type PulsarOptions struct {
	// Proxied gives each broker a proxy, whose address it advertises for Pulsar's own protocol.
	Proxied bool
	// Settings are more lines for each broker's configuration file. They win over ours.
	Settings []string
}

// PulsarCluster is a cluster named "shakedown", with the namespace public/default.
//
// A new ledger needs as many running bookies as its ensemble has, and so does an open one once a
// bookie fails. So writes outlast a bookie with quorums of 2/2/2, the default, but not with 3/3/2.
type PulsarCluster struct {
	ZooKeeper *JavaServer
	Bookies   []*Bookie
	Brokers   []*PulsarBroker
}

// Bookie stores ledgers. Its Address is also its id.
type Bookie struct {
	*JavaServer
	// HTTP is the address of its HTTP service.
	HTTP string
}

// PulsarBroker is a broker. Its Address is the one that it listens on for Pulsar's own protocol.
type PulsarBroker struct {
	*JavaServer
	// HTTP is the address of its admin API, and also its id.
	HTTP string
	// Advertised is the address that clients are told: that of Proxy, if there is one.
	Advertised string
	Proxy      *Proxy

	zookeeper string
}

// Pulsar starts ZooKeeper, three bookies named bookies-0 and so on, and brokers named broker-0 and
// so on, and waits until each serves. ZooKeeper misses a dead server after 6 seconds.
func Pulsar(t testing.TB, brokers int, options PulsarOptions) *PulsarCluster {
	t.Helper()
	flags := []string{"@" + pulsarFile(t, "java.args"), "-cp", classpath(t, "pulsar-"+maven.PulsarVersion)}
	args := func(words ...string) []string { return slices.Concat(flags, words) }

	zookeeper := FreeAddress(t)
	c := &PulsarCluster{ZooKeeper: startJava(t, "zookeeper-0", zookeeper, func(*Server) error {
		_, err := ephemeralNodes(zookeeper)
		return err
	}, args("org.apache.zookeeper.server.quorum.QuorumPeerMain", pulsarFile(t, "zookeeper.conf",
		"clientPortAddress=127.0.0.1", "clientPort="+port(zookeeper), "dataDir="+t.TempDir(), "forceSync=no", "maxSessionTimeout=6000")))}
	c.ZooKeeper.Await(t)
	must(t, command.Run(java(t, args("org.apache.pulsar.PulsarClusterMetadataSetup", "--cluster", "shakedown",
		"--metadata-store", "zk:"+zookeeper, "--configuration-metadata-store", "zk:"+zookeeper,
		"--web-service-url", "http://"+FreeAddress(t), "--initial-num-stream-storage-containers", "0"))))

	for i := range 3 {
		address, web := FreeAddress(t), FreeAddress(t)
		settings := pulsarFile(t, "bookie.conf", "metadataServiceUri=zk+hierarchical://"+zookeeper+"/ledgers", "zkTimeout=15000",
			"advertisedAddress=127.0.0.1", "listeningInterface=lo", "allowLoopback=true", "bookiePort="+port(address),
			"httpServerHost=127.0.0.1", "httpServerPort="+port(web), "journalDirectories="+t.TempDir(), "ledgerDirectories="+t.TempDir(),
			"journalSyncData=false", "diskUsageThreshold=0.999", "diskUsageWarnThreshold=0.999")
		c.Bookies = append(c.Bookies, &Bookie{HTTP: web, JavaServer: startJava(t, fmt.Sprint("bookies-", i), address,
			answers(web+"/api/v1/bookie/is_ready"), args("org.apache.bookkeeper.server.Main", "--conf", settings))})
	}
	for i := range brokers {
		address := FreeAddress(t)
		b := &PulsarBroker{HTTP: FreeAddress(t), Advertised: address, zookeeper: zookeeper}
		if options.Proxied {
			b.Proxy = NewProxy(t, address)
			b.Advertised = b.Proxy.Address
		}
		settings := pulsarFile(t, "broker.conf", append([]string{
			"metadataStoreUrl=zk:" + zookeeper, "bindAddress=127.0.0.1", "advertisedAddress=127.0.0.1",
			"brokerServicePort=" + port(address), "webServicePort=" + port(b.HTTP),
			"advertisedListeners=cluster:pulsar://" + b.Advertised, "internalListenerName=cluster",
		}, options.Settings...)...)
		b.JavaServer = startJava(t, fmt.Sprint("broker-", i), address,
			answers(b.HTTP+"/admin/v2/brokers/ready"), args("org.apache.pulsar.PulsarBrokerStarter", "--broker-conf", settings))
		c.Brokers = append(c.Brokers, b)
	}
	for _, b := range c.Bookies {
		b.Await(t)
	}
	for _, b := range c.Brokers {
		b.Await(t)
	}
	return c
}

// Start starts a broker that has ended. It first waits for ZooKeeper to miss the old process,
// since a broker exits if its name is taken.
func (b *PulsarBroker) Start(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		nodes, err := ephemeralNodes(b.zookeeper)
		if strings.Contains(nodes, "/loadbalance/brokers/"+b.HTTP) {
			return fmt.Errorf("%s is still registered", b.Name)
		}
		return err
	})
	b.JavaServer.Start(t)
}

// Restart kills the broker if it runs, starts it, and waits until it serves.
func (b *PulsarBroker) Restart(t testing.TB) {
	t.Helper()
	b.Stop()
	b.Start(t)
	b.Await(t)
}

// pulsarFile writes one of the shared files of settings with more lines, and returns its path.
func pulsarFile(t testing.TB, name string, lines ...string) string {
	t.Helper()
	shared, err := pulsar.Settings.ReadFile(name)
	path := filepath.Join(t.TempDir(), name)
	must(t, err, os.WriteFile(path, append(shared, strings.Join(lines, "\n")...), 0o644))
	return path
}

// ephemeralNodes returns ZooKeeper's list of the nodes that end with their sessions.
func ephemeralNodes(address string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "dump"); err != nil {
		return "", err
	}
	// A server that is starting may leave the connection open.
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	reply, err := io.ReadAll(conn)
	if strings.Contains(string(reply), "not currently serving") {
		err = errors.New(string(reply))
	}
	return string(reply), err
}

// answers returns a check that a GET of the address and path succeeds.
func answers(target string) func(*Server) error {
	return func(*Server) error {
		reply, err := (&http.Client{Timeout: patience}).Get("http://" + target)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		return nil
	}
}

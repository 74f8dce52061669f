//go:build servers

package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/env/maven"
)

// KafkaOptions are the settings of a Kafka cluster.
type KafkaOptions struct {
	// Proxied gives each broker a proxy, whose address it advertises to clients. Brokers still
	// reach each other directly.
	Proxied bool
	// Settings are more lines for each broker's configuration file. They win over ours.
	Settings []string
	// JavaFlags come after ours, which favor a quick start. A benchmark wants -XX:TieredStopAtLevel=4.
	JavaFlags []string
}

// KafkaBroker is a broker that is also a controller. Its Address is the one that it listens on.
// To serve, and to hand its partitions over in a Shutdown, it needs a majority of the controllers.
type KafkaBroker struct {
	*JavaServer
	ID int32
	// Advertised is the address that clients are told: that of Proxy, if there is one.
	Advertised string
	Proxy      *Proxy
	// Data is the folder of its partitions.
	Data string
}

// KafkaClasspath returns the class path of Kafka's server and tools, and fetches them if need be.
func KafkaClasspath(t testing.TB) string {
	t.Helper()
	return classpath(t, "kafka-"+maven.KafkaVersion)
}

// KafkaTool returns the command that runs one of Kafka's tools, such as "ProducerPerformance".
func KafkaTool(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), "java", append([]string{"-cp", KafkaClasspath(t), "org.apache.kafka.tools." + class}, args...)...)
}

const kafkaLogging = `log4j.rootLogger=WARN, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`

// Kafka starts a KRaft cluster whose brokers are named kafka-0, kafka-1 and so on, and waits
// until each serves. It creates no topic by itself, and misses a dead broker after 3 seconds.
func Kafka(t testing.TB, brokers int, options KafkaOptions) []*KafkaBroker {
	t.Helper()
	classpath := KafkaClasspath(t)
	var voters []string
	for id := range brokers {
		voters = append(voters, fmt.Sprintf("%d@%s", id, FreeAddress(t)))
	}
	var cluster []*KafkaBroker
	for id, voter := range voters {
		_, controller, _ := strings.Cut(voter, "@")
		dir, address, internal := t.TempDir(), FreeAddress(t), FreeAddress(t)
		b := &KafkaBroker{ID: int32(id), Advertised: address, Data: t.TempDir()}
		if options.Proxied {
			b.Proxy = NewProxy(t, address)
			b.Advertised = b.Proxy.Address
		}
		settings := append([]string{
			"process.roles=broker,controller", fmt.Sprint("node.id=", id), "log.dirs=" + b.Data,
			"controller.quorum.voters=" + strings.Join(voters, ","),
			"listeners=CLIENT://" + address + ",INTERNAL://" + internal + ",CONTROLLER://" + controller,
			"advertised.listeners=CLIENT://" + b.Advertised + ",INTERNAL://" + internal,
			"listener.security.protocol.map=CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"controller.listener.names=CONTROLLER", "inter.broker.listener.name=INTERNAL",
			"auto.create.topics.enable=false", "log.cleaner.enable=false", fmt.Sprint("offsets.topic.replication.factor=", brokers),
			"broker.heartbeat.interval.ms=300", "broker.session.timeout.ms=3000",
		}, options.Settings...)
		must(t,
			os.WriteFile(dir+"/server.properties", []byte(strings.Join(settings, "\n")), 0o644),
			os.WriteFile(dir+"/log4j.properties", []byte(kafkaLogging), 0o644),
			// This is all that a broker needs of Kafka's formatting tool, which takes seconds to run.
			os.WriteFile(b.Data+"/meta.properties", fmt.Appendf(nil, "version=1\nnode.id=%d\ncluster.id=shakedown-test-clusteA\n", id), 0o644))
		b.JavaServer = startJava(t, fmt.Sprint("kafka-", id), address, (*Server).listening, slices.Concat(options.JavaFlags,
			[]string{"-Dlog4j.configuration=file:" + dir + "/log4j.properties", "-cp", classpath, "kafka.Kafka", dir + "/server.properties"}))
		cluster = append(cluster, b)
	}
	for _, b := range cluster {
		b.Await(t)
	}
	return cluster
}

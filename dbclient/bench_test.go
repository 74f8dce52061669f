package dbclient_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

const (
	benchConnections = 16
	benchValueSize   = 64
	// The two clients take turns, so that a growing database or a busy machine slows both.
	benchRounds = 15
	benchRound  = time.Second
	// benchWarmUp is not counted, as the peers leave logging in out of their figures too.
	benchWarmUp = 500 * time.Millisecond
)

func BenchmarkReadBackUsual(b *testing.B)   { benchmarkReadBack(b, 30_000) }
func BenchmarkReadBackMillion(b *testing.B) { benchmarkReadBack(b, 1_000_000) }

func benchmarkReadBack(b *testing.B, count uint64) {
	const perTxn = 100
	servers := testserver.Etcd(b, 3, testserver.Options{})
	admin := testserver.EtcdClient(b, servers[0], testserver.Options{})
	f := newFixture(b, dbclient.Target{Driver: "etcd", Address: servers[0].Address}, membersOf(servers...)...)
	var fill errgroup.Group
	fill.SetLimit(4)
	for first := uint64(0); first < count; first += perTxn {
		fill.Go(func() error {
			var puts []clientv3.Op
			for n := first; n < first+perTxn; n++ {
				puts = append(puts, clientv3.OpPut(f.Keys.Key(n), f.Keys.Value(n)))
			}
			_, err := admin.Txn(b.Context()).Then(puts...).Commit()
			return err
		})
	}
	must(b, fill.Wait())
	for b.Loop() {
		f.WantIntact(history.Span{0, count})
	}
}

// BenchmarkLoopEtcd compares the loop with bare Put calls of etcd's stock client.
func BenchmarkLoopEtcd(b *testing.B) {
	server := testserver.Etcd(b, 1, testserver.Options{})[0]
	var clients []*clientv3.Client
	for range benchConnections {
		clients = append(clients, testserver.EtcdClient(b, server, testserver.Options{}))
	}
	value := strings.Repeat("x", benchValueSize)
	var issued atomic.Int64
	benchmarkLoop(b, dbclient.Target{Driver: "etcd", Address: server.Address}, func(float64) float64 {
		before, began := issued.Load(), time.Now()
		var writers errgroup.Group
		for _, client := range clients {
			writers.Go(func() (err error) {
				for err == nil && time.Since(began) < benchRound {
					_, err = client.Put(b.Context(), fmt.Sprintf("peer/%012d", issued.Add(1)), value)
				}
				return err
			})
		}
		must(b, writers.Wait())
		return float64(issued.Load()-before) / time.Since(began).Seconds()
	})
}

// BenchmarkLoopRedis compares the loop with redis-benchmark.
func BenchmarkLoopRedis(b *testing.B) {
	server := testserver.Redis(b, "redis", testserver.Options{})
	host, port, _ := net.SplitHostPort(server.Address)
	benchmarkLoop(b, dbclient.Target{Driver: "redis", Address: server.Address, Access: redisAccess}, func(ours float64) float64 {
		return peerRate(b, `"SET","([\d.]+)"`, exec.Command(testserver.Program(b, "redis-benchmark", "redis-tools"),
			"-h", host, "-p", port, "-a", testserver.Password, "--csv", "-t", "set", "-r", "2000000000",
			"-c", strconv.Itoa(benchConnections), "-d", strconv.Itoa(benchValueSize), "-n", strconv.Itoa(int(ours*benchRound.Seconds()))))
	})
}

// BenchmarkLoopPostgreSQL compares the loop with pgbench, which also inserts rising keys by a
// prepared statement. Each has its own table, since only the end of an index takes keys the fast way.
func BenchmarkLoopPostgreSQL(b *testing.B) {
	server := testserver.PostgreSQL(b, "pg", testserver.Options{})
	host, port, _ := net.SplitHostPort(server.Address)
	_, err := testserver.PostgreSQLClient(b, server).Exec(b.Context(), `CREATE TABLE peer (key text COLLATE "C" PRIMARY KEY, value text NOT NULL)`)
	must(b, err)
	script := filepath.Join(b.TempDir(), "insert.sql")
	must(b, os.WriteFile(script, []byte("\\set n :n + 1\nINSERT INTO peer VALUES (:prefix::text || :n || :client_id, :value);\n"), 0o644))
	benchmarkLoop(b, dbclient.Target{Driver: "postgresql", Address: server.Address, Access: postgresAccess}, func(float64) float64 {
		cmd := exec.Command(testserver.Program(b, "pgbench", "postgresql"), "-h", host, "-p", port, "-U", "postgres",
			"-n", "-M", "prepared", "-f", script, "-c", strconv.Itoa(benchConnections), "-j", "2", "-T", fmt.Sprint(benchRound.Seconds()),
			"-D", "n=100000000000", "-D", fmt.Sprintf("prefix=p%x/", history.Now()), "-D", "value="+strings.Repeat("x", benchValueSize))
		cmd.Env = append(os.Environ(), "PGDATABASE=postgres", "PGPASSWORD="+testserver.Password)
		return peerRate(b, `tps = ([\d.]+)`, cmd)
	})
}

func peerRate(b *testing.B, pattern string, cmd *exec.Cmd) float64 {
	output, err := cmd.CombinedOutput()
	match := regexp.MustCompile(pattern).FindSubmatch(output)
	if err != nil || match == nil {
		b.Fatalf("%s: %v\n%s", cmd.Path, err, output)
	}
	rate, err := strconv.ParseFloat(string(match[1]), 64)
	must(b, err)
	return rate
}

// benchmarkLoop reports the writes per second of the unthrottled loop, history included, and of
// a peer, which is told the loop's rate so that it can run for about as long.
func benchmarkLoop(b *testing.B, target dbclient.Target, peer func(ours float64) float64) {
	file, err := history.Create(filepath.Join(b.TempDir(), history.FileName))
	must(b, err)
	defer file.Close()
	debug.FreeOSMemory()
	var acked, peak float64
	var first, last history.Time
	target.Entry, target.Keys = part, history.Keys{Prefix: fmt.Sprintf("b%x/", history.Now()), ValueSize: benchValueSize}
	client, err := dbclient.New(target, func(events ...history.Event) {
		for _, event := range events {
			if err := file.Append(event); err != nil || event.Writes.Error != "" {
				b.Errorf("the loop failed: %v %s", err, event.Writes.Error)
			}
			for _, w := range event.Writes.Attempts {
				if last = w.Start.Add(w.Latency); last > first {
					acked++
				}
			}
		}
		peak = max(peak, heldMiB())
	})
	must(b, err)

	var ours, theirs, rounds float64
	for b.Loop() {
		for range benchRounds {
			ctx, cancel := context.WithTimeout(b.Context(), benchWarmUp+benchRound)
			acked, first = 0, history.Now().Add(benchWarmUp)
			client.Write(ctx, dbclient.Load{Writers: benchConnections})
			cancel()
			rate := acked / last.Sub(first).Seconds()
			ours, theirs, rounds = ours+rate, theirs+peer(rate), rounds+1
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/rounds, "writes/s")
	b.ReportMetric(theirs/rounds, "peer-writes/s")
	b.ReportMetric(ours/theirs, "ratio")
	b.ReportMetric(peak, "peak-MiB")
}

// heldMiB returns all the memory that Go's runtime holds from the operating system.
func heldMiB() float64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) / (1 << 20)
}

//go:build servers

package dbclient_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/internal/clienttest"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

func brokerMembers(brokers []*testserver.KafkaBroker) (members []dbclient.Member) {
	for _, b := range brokers {
		members = append(members, dbclient.Member{Pod: b.Name, UID: b.Name, Part: part, Group: part, Address: b.Advertised, Data: true})
	}
	return members
}

// judgedRun stands in for the runner and for Kubernetes, around real brokers and the real checks.
type judgedRun struct {
	*testing.T
	client *clienttest.Client
	judge  *checks.Judge
	fed    int
	row    int
}

func (r *judgedRun) add(events ...history.Event) {
	observed := r.client.Events()[r.fed:]
	r.fed += len(observed)
	for i := range events {
		events[i].At = history.Now()
	}
	for _, e := range append(observed, events...) {
		must(r, r.judge.Add(e))
	}
}

// step acts, waits until the step has settled or is given up, reads back, and returns the errors.
func (r *judgedRun) step(name string, allow history.Allow, patience time.Duration, act func()) string {
	r.add(history.Event{Row: &history.Row{Name: name}}, history.Event{Begin: &history.Begin{
		Row: r.row, Goal: history.Goal{State: history.Running}, Allow: allow,
		Budgets: history.Budgets{Election: patience, Outage: patience, Converge: patience, Stall: 2 * patience, Step: 5 * patience},
	}})
	act()
	r.add(history.Event{Acted: &history.Acted{What: name}}, history.Event{Proof: &history.Proof{Holds: true}})
	for over := false; !over; {
		time.Sleep(50 * time.Millisecond)
		r.add()
		s := r.judge.StepStatus(history.Now())
		over = s.GiveUp || len(s.Waiting) == 0 && s.Calm > time.Second
	}
	r.client.Copies(0, patience/4)
	r.add(history.Event{End: &history.End{}})
	verdict := r.judge.Result().Steps[r.row]
	r.row++
	r.Logf("%s %s in %s: %+v %v", name, verdict.Status, verdict.End.Sub(verdict.Start), verdict.Figures, verdict.Findings)
	return fmt.Sprint(slices.DeleteFunc(verdict.Findings, func(f checks.Finding) bool { return f.Severity != checks.Error }))
}

func (r *judgedRun) passes(name string, allow history.Allow, act func()) {
	if found := r.step(name, allow, 2*time.Minute, act); found != "[]" {
		r.Fatalf("%s fails: %s", name, found)
	}
}

func TestKafka(t *testing.T) {
	brokers := testserver.Kafka(t, 3, testserver.KafkaOptions{Proxied: true})
	members := brokerMembers(brokers)
	target := dbclient.Target{Driver: "kafka", Address: brokers[0].Advertised, Rate: 200, Brokers: 3}
	leaderOf := func(r *judgedRun, partition int) *testserver.KafkaBroker {
		name := r.judge.Primaries()[history.PartitionName(partition)]
		return brokers[slices.IndexFunc(brokers, func(b *testserver.KafkaBroker) bool { return b.Name == name })]
	}

	t.Run("a connection is cut between request and reply", func(t *testing.T) {
		one := target
		one.Partitions = 1
		var f *clienttest.Client
		testserver.Eventually(t, func() error {
			// The first requests to a new Java process can time out.
			if f = newFixture(t, one, members...); !strings.HasPrefix(fmt.Sprint(f.Attempt(2)), "aa") {
				return fmt.Errorf("the first records were not acknowledged: %v", f.Events())
			}
			return nil
		})
		for _, b := range brokers {
			b.Proxy.CutAfter(f.Keys.Key(2))
		}
		f.WantOutcomes("ua")
		var want []history.Copy
		for _, m := range members {
			want = append(want, history.Copy{Pod: m.Pod, Group: "partition 0", Intact: []history.Span{{0, 4}}})
		}
		equal(t, "copies", f.Copies(0, catchUp), want)
		var positions []string
		for _, e := range f.Events() {
			for i := 0; e.Reads != nil && i < len(e.Reads.Records); i++ {
				positions = append(positions, fmt.Sprint(e.Reads.Records[i].Number, "@", e.Reads.Records[i].Offset))
			}
		}
		// The record whose reply was cut is there once, so it was not sent again.
		equal(t, "positions", slices.Sorted(slices.Values(positions)), []string{"0@0", "1@1", "2@2", "3@3"})
	})

	t.Run("a record that is too large is refused", func(t *testing.T) {
		large := target
		large.Keys = history.Keys{Prefix: "large/", ValueSize: 1 << 20}
		f := newFixture(t, large, members...)
		if outcomes, problem := f.Attempt(1); outcomes != "f" || !strings.Contains(problem, "MESSAGE_TOO_LARGE") {
			t.Errorf("the outcome is %q, with error %q", outcomes, problem)
		}
		for _, replica := range f.Copies(0, catchUp) {
			equal(t, "copy", replica, history.Copy{Pod: replica.Pod, Group: replica.Group})
		}
	})

	target.Keys = history.Keys{Prefix: "run/", ValueSize: 64}
	r := &judgedRun{T: t, client: newFixture(t, target, members...), judge: checks.NewJudge()}
	r.add(history.Event{Run: &history.Run{Version: history.LatestVersion, Promise: history.Promise{Fencing: true}}})
	election, downtime := history.Allow{Election: true}, history.Allow{Election: true, Downtime: true}
	r.passes("create", downtime, func() {
		r.add(history.Event{Cluster: &history.Cluster{Name: "c", Keys: target.Keys, Partitions: 3, Parts: []history.Part{{Name: part, Data: true, Probed: true}}}},
			history.Event{Object: &history.Object{Ref: history.Ref{Kind: history.KindCluster, Name: "c"}, Reached: history.Running}})
		for _, m := range members {
			r.add(history.Event{Pod: &history.Pod{Name: m.Pod, UID: m.UID, Part: part, Group: part, Ready: true}})
		}
		r.client.Start()
	})
	r.passes("connect", history.Allow{}, func() {
		result, err := r.client.Stress(t.Context(), 50, 0)
		must(t, err)
		equal(t, "connections", result, dbclient.Stress{Opened: 50, Answered: 50, ServerSaw: -1})
	})
	r.passes("kill-1", election, func() {
		b := leaderOf(r, 0)
		b.Shutdown(t)
		b.Start(t)
	})
	r.passes("sigkill of the controller", election, func() {
		i := slices.IndexFunc(members, func(m dbclient.Member) bool { return m.Pod == r.judge.Controller() })
		if i < 0 {
			t.Fatalf("the controller is %q", r.judge.Controller())
		}
		brokers[i].Stop()
		brokers[i].Start(t)
	})
	r.passes("stop and start", downtime, func() {
		var stopping sync.WaitGroup
		for _, b := range brokers {
			stopping.Go(b.Stop)
		}
		stopping.Wait()
		for _, b := range brokers {
			b.Start(t)
		}
	})

	found := r.step("lose the topic", downtime, 8*time.Second, func() {
		admin, err := kgo.NewClient(kgo.SeedBrokers(target.Address))
		must(t, err)
		defer admin.Close()
		request := kmsg.NewDeleteTopicsRequest()
		request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: new("run")}}
		reply, err := request.RequestWith(t.Context(), admin)
		must(t, err)
		must(t, kerr.ErrorForCode(reply.Topics[0].ErrorCode))
	})
	if !strings.Contains(found, "lost-write") || !strings.Contains(found, "lost from all replicas") {
		t.Errorf("a topic that has vanished gives %s", found)
	}
}

func TestKafkaThatIsSilent(t *testing.T) {
	clienttest.WantSilenceNoticed(t, dbclient.Target{Driver: "kafka"})
}

// BenchmarkLoopKafka compares the loop with kafka-producer-perf-test. That too sends each record
// in a batch of its own, once, waits for all replicas, and has as many requests in flight.
func BenchmarkLoopKafka(b *testing.B) {
	broker := testserver.Kafka(b, 1, testserver.KafkaOptions{JavaFlags: []string{"-XX:TieredStopAtLevel=4"}})[0]
	target := dbclient.Target{Driver: "kafka", Address: broker.Address}
	// This creates the peer's topic, and gives the broker time to compile its code.
	warm := target
	warm.Keys = history.Keys{Prefix: "peer", ValueSize: benchValueSize}
	newFixture(b, warm).Write(b.Context(), dbclient.Load{Writers: benchConnections, Count: 100_000})
	benchmarkLoop(b, target, func(ours float64) float64 {
		// The peer runs longer than a round, because its figure includes the warming of its own code.
		return peerRate(b, `([\d.]+) records/sec.* 50th`, testserver.KafkaTool(b, "ProducerPerformance",
			"--topic", "peer", "--num-records", strconv.Itoa(int(10*ours*benchRound.Seconds())), "--record-size", strconv.Itoa(benchValueSize), "--throughput", "-1",
			"--producer-props", "bootstrap.servers="+broker.Address, "acks=all", "retries=0", "enable.idempotence=false", "linger.ms=0", "batch.size=0",
			fmt.Sprint("max.in.flight.requests.per.connection=", benchConnections)))
	})
}

//go:build servers

package dbclient_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/driver/pulsar"
	"github.com/shakedown/shakedown/dbclient/internal/clienttest"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

func callHTTP(t *testing.T, method, target string, reply any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+target, nil)
	must(t, err)
	answer, err := http.DefaultClient.Do(request)
	must(t, err)
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, target, answer.Status)
	}
	if reply != nil {
		must(t, json.NewDecoder(answer.Body).Decode(reply))
	}
}

func TestPulsar(t *testing.T) {
	servers := testserver.Pulsar(t, 2, testserver.PulsarOptions{Proxied: true})
	brokers, bookies := servers.Brokers, servers.Bookies
	var members []dbclient.Member
	for _, b := range brokers {
		members = append(members, dbclient.Member{Pod: b.Name, UID: b.Name, Part: part, Group: part, Address: b.HTTP, Data: true})
	}
	for _, b := range bookies {
		members = append(members, dbclient.Member{Pod: b.Name, UID: b.Name, Part: "bookies", Group: "bookies", Address: b.HTTP, Host: b.Address})
	}
	target := dbclient.Target{Driver: "pulsar", Address: brokers[0].HTTP, Rate: 60, Brokers: 2, Keys: history.Keys{Prefix: "run/", ValueSize: 64}}
	admin := brokers[0].HTTP + "/admin/v2/"
	const partition0 = "persistent/public/run/records-partition-0"

	r := &judgedRun{T: t, client: newFixture(t, target, members...), judge: checks.NewJudge()}
	r.add(history.Event{Run: &history.Run{Version: history.LatestVersion}})
	election, downtime := history.Allow{Election: true}, history.Allow{Election: true, Downtime: true}
	var stopClient func()
	r.passes("create", downtime, func() {
		parts := []history.Part{{Name: part, Data: true, Probed: true}, {Name: "bookies", Probed: true}}
		r.add(history.Event{Cluster: &history.Cluster{Name: "c", Keys: target.Keys, Partitions: 3, Parts: parts}},
			history.Event{Object: &history.Object{Ref: history.Ref{Kind: history.KindCluster, Name: "c"}, Reached: history.Running}})
		for _, m := range members {
			r.add(history.Event{Pod: &history.Pod{Name: m.Pod, UID: m.UID, Part: m.Part, Group: m.Group, Ready: true}})
		}
		stopClient = r.client.Start()
	})

	t.Run("a connection is cut between request and reply", func(t *testing.T) {
		one := target
		one.Partitions, one.Keys = 1, history.Keys{}
		f := newFixture(t, one, members...)
		f.WantOutcomes("aa")
		for _, b := range brokers {
			b.Proxy.CutAfter(f.Keys.Key(2))
		}
		f.WantOutcomes("ua")
		// The proxy that did not see the record yet would cut the read-back.
		for _, b := range brokers {
			b.Proxy.CutAfter("nothing that is ever sent")
		}
		copies := f.Copies(0, catchUp)
		equal(t, "copies", copies, []history.Copy{{Pod: copies[0].Pod, Group: "partition 0", Intact: []history.Span{{0, 4}}}})
		var offsets []uint64
		for _, e := range f.Events() {
			for i := 0; e.Reads != nil && i < len(e.Reads.Records); i++ {
				offsets = append(offsets, e.Reads.Records[i].Offset)
			}
		}
		// The record whose reply was cut is there once, so it was not sent again.
		if len(offsets) != 4 {
			t.Fatalf("the offsets are %v", offsets)
		}
		conn, err := pulsar.New().Dial(t.Context(), driver.Endpoint{Address: target.Address, Topic: strings.TrimSuffix(f.Keys.Prefix, "/")})
		must(t, err)
		defer conn.Close()
		records, _, err := conn.(driver.Log).Read(t.Context(), 0, offsets[2])
		if err != nil || len(records) == 0 || records[0].Key != f.Keys.Key(2) {
			t.Errorf("a read from the third offset gives %v, %v", records, err)
		}
	})

	r.passes("connect", history.Allow{}, func() {
		result, err := r.client.Stress(t.Context(), 50, 0)
		must(t, err)
		equal(t, "connections", result, dbclient.Stress{Opened: 50, Answered: 50, ServerSaw: -1})
	})
	r.passes("shed load", history.Allow{}, func() { callHTTP(t, http.MethodPut, admin+"namespaces/public/run/unload", nil) })
	r.passes("kill-1", election, func() {
		owner := r.judge.Primaries()[history.PartitionName(0)]
		b := brokers[slices.IndexFunc(brokers, func(b *testserver.PulsarBroker) bool { return b.Name == owner })]
		b.Stop()
		b.Start(t)
	})
	r.passes("stop and start", downtime, func() {
		for _, b := range brokers {
			b.Stop()
		}
		for _, b := range bookies {
			b.Stop()
		}
		servers.ZooKeeper.Restart(t)
		for _, b := range bookies {
			b.Start(t)
		}
		for _, b := range brokers {
			b.Start(t)
		}
	})

	found := r.step("lose a ledger", downtime, time.Minute, func() {
		var stats struct{ Ledgers []struct{ LedgerID int64 } }
		callHTTP(t, http.MethodGet, admin+partition0+"/internalStats", &stats)
		callHTTP(t, http.MethodDelete, fmt.Sprint(bookies[0].HTTP, "/api/v1/ledger/delete?ledger_id=", stats.Ledgers[0].LedgerID), nil)
		// Bookies serve a deleted ledger for a while to a broker that has it open.
		callHTTP(t, http.MethodPut, admin+partition0+"/unload", nil)
	})
	if !strings.Contains(found, "lost-write") || strings.Contains(found, "inconclusive") {
		t.Errorf("a ledger that has vanished gives %s", found)
	}

	found = r.step("strand a ledger", election, 15*time.Second, func() {
		last := members[len(members)-1]
		bookies[2].Stop()
		r.client.SetMembers(members[:len(members)-1])
		r.add(history.Event{Pod: &history.Pod{Name: last.Pod, UID: last.UID, Part: last.Part, Group: last.Group, Gone: true}})
	})
	// Writes go on, and the other copy serves the read-back.
	if !strings.Contains(found, "is stranded on a bookie") || strings.Contains(found, "lost-write") || strings.Contains(found, "outage") {
		t.Errorf("a bookie that leaves with its ledgers gives %s", found)
	}

	t.Run("a broker's cache does not stand in for the bookies", func(t *testing.T) {
		stopClient()
		bookies[0].Stop()
		bookies[1].Stop()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		conn, err := pulsar.New().Dial(ctx, driver.Endpoint{Address: target.Address, Topic: "run"})
		must(t, err)
		defer conn.Close()
		if records, next, err := conn.(driver.Log).Read(ctx, 1, 0); err == nil {
			t.Errorf("with no bookie, a read gives %d records and goes on from %d", len(records), next)
		}
	})
}

func TestPulsarThatIsSilent(t *testing.T) {
	clienttest.WantSilenceNoticed(t, dbclient.Target{Driver: "pulsar"})
}

package dbclient_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver/drivertest"
	"github.com/shakedown/shakedown/dbclient/internal/clienttest"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

func TestEtcd(t *testing.T) {
	t.Parallel()
	servers := testserver.Etcd(t, 3, testserver.Options{})
	admin := testserver.EtcdClient(t, servers[0], testserver.Options{})
	members := membersOf(servers...)
	target := dbclient.Target{Driver: "etcd", Address: servers[0].Address, Rate: 100, Entry: part}
	drivertest.Run(t, drivertest.Database{
		Target: target, Members: members, CountsConnections: true,
		Set:    func(key, value string) error { _, err := admin.Put(t.Context(), key, value); return err },
		Remove: func(key string) error { _, err := admin.Delete(t.Context(), key); return err },
	})

	t.Run("a scan crosses pages and gaps", func(t *testing.T) {
		target := target
		target.Keys = history.Keys{Prefix: "pages/", ValueSize: 64 << 10} // Sixteen to a page.
		f := newFixture(t, target, members[0])
		spans := []history.Span{{3, 40}, {900, 940}, {999_999_999_980, 1_000_000_000_000}}
		for _, span := range spans {
			f.SkipTo(span[0])
			f.WantOutcomes(strings.Repeat("a", int(span[1]-span[0])))
		}
		f.WantIntact(spans...)
	})

	t.Run("registers are linearizable", func(t *testing.T) {
		f := exerciseRegisters(t, target, members)
		equal(t, "odd entries", f.Copies(0, catchUp)[0].OddCount, 0)
	})

	t.Run("another member at the address is an error", func(t *testing.T) {
		stale := members[0]
		stale.Address = members[1].Address
		f := newFixture(t, target, stale)
		f.Start()
		want := "member etcd-1 answers at " + stale.Address
		f.AwaitViews(func(views map[string]history.Probe) bool { return views["etcd-0"].Error == want })
		equal(t, "read-back error", f.Copies(0, catchUp)[0].Error, want)
	})

	t.Run("probes follow the loss of members", func(t *testing.T) {
		f := newFixture(t, target, members...)
		stop := f.Start()
		views := f.AwaitViews(func(views map[string]history.Probe) bool {
			first := views["etcd-0"]
			return views[first.Leader].Role == history.Primary && first.Term == views["etcd-1"].Term && first.Term == views["etcd-2"].Term &&
				first.Leader == views["etcd-1"].Leader && first.Leader == views["etcd-2"].Leader
		})
		leader := views[views["etcd-0"].Leader]
		for _, m := range members {
			want := history.Probe{
				Pod: m.Pod, UID: m.UID, Role: history.Replica, Term: leader.Term, Realm: leader.Realm,
				Leader: leader.Pod, Peers: []string{"etcd-0", "etcd-1", "etcd-2"},
			}
			if m.Pod == leader.Pod {
				want.Role = history.Primary
			}
			equal(t, "view", views[m.Pod], want)
		}

		servers[2].Stop()
		f.AwaitViews(func(views map[string]history.Probe) bool { return strings.Contains(views["etcd-2"].Error, "refused") })
		copies := f.Copies(0, catchUp)
		if copies[0].Error != "" || copies[0].Behind || copies[1].Error != "" || !strings.Contains(copies[2].Error, "refused") {
			t.Errorf("with one member down, the copies are %+v", copies)
		}

		f.SetMembers(members[:2])
		servers[1].Stop()
		views = f.AwaitViews(func(views map[string]history.Probe) bool {
			return views["etcd-0"].Error == "" && views["etcd-0"].Leader == ""
		})
		equal(t, "peers with a pod gone", views["etcd-0"].Peers, leader.Peers)
		before := len(f.Events())
		stop()
		if slices.ContainsFunc(f.Events()[before:], func(e history.Event) bool { return e.Probe != nil && e.Probe.Pod == "etcd-2" }) {
			t.Error("a removed member is still probed")
		}
		f.WantOutcomes("f")
		equal(t, "error with no quorum", f.Copies(0, 0)[0].Error, "no member took the marker: etcdserver: no leader")
	})
}

func TestEtcdRivalsAndPasswords(t *testing.T) {
	t.Parallel()
	one, other := testserver.Etcd(t, 1, testserver.Options{})[0], testserver.Etcd(t, 1, testserver.Options{})[0]
	target := dbclient.Target{Driver: "etcd", Address: one.Address, Rate: 10}

	copies := newFixture(t, target, membersOf(one, other)...).Copies(0, 0)
	if copies[0].Error+copies[1].Error != "" || copies[0].Behind == copies[1].Behind {
		t.Errorf("of two unrelated members, one must be behind: %+v", copies)
	}

	admin := testserver.EtcdClient(t, one, testserver.Options{})
	_, err := admin.MemberAddAsLearner(t.Context(), []string{"http://" + testserver.FreeAddress(t)})
	must(t, err)
	f := newFixture(t, target, membersOf(one)...)
	stop := f.Start()
	f.AwaitViews(func(views map[string]history.Probe) bool { return len(views["etcd-0"].Peers) == 2 })
	stop()

	_, err = admin.UserAdd(t.Context(), "root", "right-password")
	must(t, err)
	_, err = admin.UserGrantRole(t.Context(), "root", "root")
	must(t, err)
	_, err = admin.AuthEnable(t.Context())
	must(t, err)
	target.Access = map[string]dbclient.Access{part: {User: "root", Password: "wrong-password"}}
	newFixture(t, target).WantOutcomes("f")
	target.Access = map[string]dbclient.Access{part: {User: "root", Password: "right-password"}}
	// Hashing the password can outlast the dial timeout on a busy machine.
	testserver.Eventually(t, func() error {
		if outcomes, problem := newFixture(t, target).Attempt(2); outcomes != "aa" {
			return fmt.Errorf("outcomes are %q: %s", outcomes, problem)
		}
		return nil
	})
}

func TestEtcdTLS(t *testing.T) {
	t.Parallel()
	certs := testserver.NewCertificates(t)
	testTLS(t, "etcd", testserver.Etcd(t, 1, testserver.Options{TLS: certs})[0], dbclient.Access{}, certs)
}

func registerOps(events []history.Event) (ops []history.RegisterOp) {
	for _, event := range events {
		if event.Registers != nil {
			ops = append(ops, event.Registers.Ops...)
		}
	}
	return ops
}

// exerciseRegisters runs the register workload until a later key has had a swap that took effect and
// one that did not. All its operations have to be linearizable.
func exerciseRegisters(t *testing.T, target dbclient.Target, members []dbclient.Member) *clienttest.Client {
	target.Registers = true
	f := newFixture(t, target, members...)
	stop := f.Start()
	testserver.Eventually(t, func() error {
		ops := registerOps(f.Events())
		for _, swapped := range []bool{true, false} {
			if !slices.ContainsFunc(ops, func(op history.RegisterOp) bool {
				return op.Key >= dbclient.LiveRegisters && op.Kind == history.Swap && op.Swapped == swapped
			}) {
				return fmt.Errorf("no swap on a later key gave %t among %d operations", swapped, len(ops))
			}
		}
		return nil
	})
	stop()
	wantLinearizable(t, registerOps(f.Events()))
	return f
}

func wantLinearizable(t *testing.T, ops []history.RegisterOp) {
	t.Helper()
	byKey := map[int][]porcupine.Operation{}
	for _, op := range ops {
		if op.Outcome != history.Acked {
			t.Fatalf("an operation on a healthy cluster was not acknowledged: %+v", op)
		}
		byKey[op.Key] = append(byKey[op.Key], porcupine.Operation{Input: op, Call: int64(op.Start), Return: int64(op.End)})
	}
	model := porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, input, _ any) (bool, any) {
			switch op := input.(history.RegisterOp); {
			case op.Kind == history.Read:
				return state == op.Value, state
			case op.Kind == history.Put:
				return true, op.Value
			case op.Swapped:
				return state == op.Old, op.Value
			default:
				return state != op.Old, state
			}
		},
	}
	for key, operations := range byKey {
		if !porcupine.CheckOperations(model, operations) {
			t.Errorf("register %d has no legal order: %+v", key, operations)
		}
	}
}

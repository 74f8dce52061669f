package lab

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
)

// blockingFinalizer is what the defect deletion-blocked adds.
const blockingFinalizer = "lab.shakedown.dev/deletion-blocked"

// Defect is a bug that the lab can plant in one namespace, and how it must be caught.
// Unless it has a plant function, it is the file defects/NAME.sh, which the addon's script reads.
type Defect struct {
	Name, Summary string
	// Engine and Topology say where it applies; an empty Engine means everywhere.
	Engine, Topology string
	// EngineFile is the path in the repository of the file that describes Engine, if that is not built in.
	EngineFile string
	// Scenario names its scenario in the regressions suite. Without one, Suite has its step, or else lifecycle.
	Scenario, Suite string
	// After is set if it shows only when Step directly follows that step, as in no suite.
	After string
	// Steps is set if it shows only with certain parameters. It is a scenario file's list of steps, and replaces the suite.
	Steps string
	// Step must be the first to fail, with all of Checks or, if AnyCheck is set, one of them.
	Step     string
	Checks   []checks.Check
	AnyCheck bool
	// Cause is part of the line that must be the finding's cause, if the defect leaves such a line.
	Cause string

	plant func(ctx context.Context, client *kube.Client, namespace string)
}

// Defects lists every defect.
func Defects() []Defect {
	by := func(names ...checks.Check) []checks.Check { return names }
	return []Defect{
		{Name: "etcd-join-hangs", Engine: "etcd", Scenario: "scale-out-hangs", Step: "scale-out", Checks: by(checks.Stuck),
			Cause: "Peer URLs already exists", Summary: "The join action keeps adding a member that etcd already has"},
		{Name: "etcd-start-empty", Engine: "etcd", Step: "start", Checks: by(checks.LostWrite),
			Summary: "Members have no data after a stop"},
		{Name: "etcd-switchover-noop", Engine: "etcd", Step: "switchover", Checks: by(checks.NoEffect, checks.Stuck), AnyCheck: true,
			Summary: "The switchover action succeeds without moving the leader"},
		{Name: "etcd-leave-noop", Engine: "etcd", Step: "scale-in", Checks: by(checks.Diverged),
			Summary: "etcd still lists a member whose pod was removed"},
		{Name: "etcd-frozen-role", Engine: "etcd", Step: "switchover", Checks: by(checks.WrongRoleLabel),
			Summary: "The role probe never changes its answer"},
		{Name: "etcd-join-alone", Engine: "etcd", Step: "scale-out", Checks: by(checks.MultiplePrimaries),
			Summary: "An added pod leads a cluster of one"},
		{Name: "etcd-crash-on-rejoin", Engine: "etcd", Step: "vertical-scaling", Checks: by(checks.CrashLoop),
			Cause: "fatal: the data belongs to a member at", Summary: "A replaced pod exits at every start"},
		{Name: "etcd-scale-restarts-peers", Engine: "etcd", Step: "scale-out", Checks: by(checks.UnexpectedRestart),
			Summary: "The old members restart when one is added"},
		{Name: "etcd-swaps-a-key", Engine: "etcd", Step: "switchover", Checks: by(checks.WrongData, checks.LostWrite),
			Summary: "A switchover alters the data and keeps the number of keys"},
		{Name: "etcd-switchover-after-join", Engine: "etcd", After: "scale-out", Step: "switchover", Checks: by(checks.LostWrite),
			Summary: "A switchover drops a key, but only right after a scale-out"},
		{Name: "etcd-forgets-registers", Engine: "etcd", Step: "switchover", Checks: by(checks.NotLinearizable),
			Summary: "A switchover removes the registers that clients are using"},
		{Name: "etcd-unsynced", Engine: "etcd", Suite: "faults", Steps: "[sigkill: {target: all}, power-loss: {target: all}]", Step: "power-loss", Checks: by(checks.LostWrite),
			Summary: "Members acknowledge writes that they have not synced"},
		{Name: "redis-register-twice", Engine: "redis", Scenario: "updating-after-failover", Step: "delete-pod", Checks: by(checks.Stuck),
			Cause: "ERR Duplicate master name.", Summary: "A returning server waits to register a name that the sentinels already have"},
		{Name: "redis-both-primary", Engine: "redis", Topology: "replication", Step: "start", Checks: by(checks.MultiplePrimaries),
			Summary: "Both servers are primaries after a stop"},
		{Name: "redis-no-primary", Engine: "redis", Topology: "replication", Step: "start", Checks: by(checks.NoPrimary),
			Summary: "Both servers are replicas after a stop"},
		{Name: "redis-idle-sentinel", Engine: "redis", Topology: "replication", Step: "sentinel-scale-out", Checks: by(checks.Diverged),
			Summary: "A new sentinel is never told what to monitor"},
		{Name: "redis-cluster-never-forms", Engine: "redis-cluster", Scenario: "all-primaries", Step: "create", Checks: by(checks.MultiplePrimaries),
			Cause: "the nodes' addresses are unknown", Summary: "The action that joins the nodes always fails"},
		{Name: "redis-cluster-drops-slots", Engine: "redis-cluster", Step: "shard-scale-in", Checks: by(checks.LostWrite),
			Summary: "A removed shard takes its keys with it"},
		{Name: "redis-empty-primary", Engine: "redis", Topology: "replication", Suite: "faults", Step: "volume-loss", Checks: by(checks.LostWrite),
			Summary: "A primary that has lost its volume is back before a failover, and wipes its replica"},
		{Name: "valkey-start-empty", Engine: "valkey", EngineFile: "examples/engines/valkey.yaml", Step: "start", Checks: by(checks.LostWrite),
			Summary: "Servers have no data after a stop"},
		{Name: "postgresql-no-fencing", Engine: "postgresql", Suite: "faults", Step: "network-partition", Checks: by(checks.MultiplePrimaries),
			Summary: "A primary that cannot renew its lock goes on taking writes"},
		{Name: "postgresql-config-ignored", Engine: "postgresql", Suite: "day2", Step: "reconfigure", Checks: by(checks.NoEffect),
			Summary: "A changed parameter never reaches the server"},
		{Name: "mysql-returns-writable", Engine: "mysql", Suite: "faults", Step: "sigkill", Checks: by(checks.MultiplePrimaries),
			Summary: "A primary that has crashed takes writes before it joins its group again"},
		{Name: "mongodb-rolls-back", Engine: "mongodb", Step: "vertical-scaling", Checks: by(checks.LostWrite),
			Summary: "A forced change of the members rolls back writes that the primary had acknowledged"},
		{Name: "kafka-start-empty", Engine: "kafka", Step: "start", Checks: by(checks.LostWrite),
			Summary: "Brokers have no records after a stop"},
		{Name: "kafka-strands-partition", Engine: "kafka", Topology: "separated", Step: "scale-in", Checks: by(checks.Diverged),
			Summary: "A partition still has a replica on a broker whose pod was removed"},
		{Name: "kafka-unclean-election", Engine: "kafka", Topology: "separated", Suite: "faults", Step: "delete-all-pods", Checks: by(checks.LostWrite),
			Summary: "The broker that stopped first is made the leader, though it lacks the last records"},
		{Name: "pulsar-leaves-with-only-copy", Engine: "pulsar", Step: "scale-in", Checks: by(checks.LostWrite),
			Summary: "A bookie leaves with the only copy of the last records"},
		{Name: "restore-is-empty", Suite: "day2", Step: "restore", Checks: by(checks.LostWrite),
			Summary: "A restored member ignores its backup"},
		{Name: "upgrade-changes-template", Engine: "postgresql", Scenario: "upgrade-restarts-pods", Step: "upgrade-operator", Checks: by(checks.UnexpectedRestart), plant: changeTemplate,
			Summary: "The pods get a new variable when the operator is upgraded"},
		{Name: "deletion-blocked", Scenario: "deleting-forever", Step: "delete", Checks: by(checks.Stuck), plant: blockDeletion,
			Cause: blockingFinalizer, Summary: "Each component has a finalizer that nothing removes"},
		{Name: "deletion-leaves-object", Suite: "lifecycle", Step: "delete", Checks: by(checks.Leftovers), plant: leaveObject,
			Summary: "Each cluster has a ConfigMap that nothing removes"},
	}
}

// Plant puts the defect into a namespace that has no cluster yet. It lasts until ctx ends and
// Unplant is called, or the namespace is gone.
func (d Defect) Plant(ctx context.Context, client *kube.Client, namespace string) error {
	if d.plant != nil {
		go d.plant(ctx, client, namespace)
		return nil
	}
	script, err := files.ReadFile("defects/" + d.Name + ".sh")
	if err != nil {
		return err
	}
	_, err = client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "shakedown-lab"}, Data: map[string]string{"defect.sh": string(script)},
	}, metav1.CreateOptions{})
	return err
}

// Unplant undoes whatever a defect did that would keep its namespace from being deleted.
func Unplant(ctx context.Context, client *kube.Client, namespace string) error {
	return kubeblocks.SetComponentFinalizer(ctx, client, namespace, blockingFinalizer, false)
}

// untilDone tries once a second, until try succeeds or ctx ends.
func untilDone(ctx context.Context, try func() (done bool)) {
	for !try() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func blockDeletion(ctx context.Context, client *kube.Client, namespace string) {
	untilDone(ctx, func() bool {
		// A conflict with the operator is made up for in the next round.
		_ = kubeblocks.SetComponentFinalizer(ctx, client, namespace, blockingFinalizer, true)
		return false
	})
}

func changeTemplate(ctx context.Context, client *kube.Client, namespace string) {
	var first string
	untilDone(ctx, func() bool {
		operator, err := kubeblocks.FindOperator(ctx, client)
		if first = cmp.Or(first, operator.Version); err != nil || operator.Version == first {
			return false
		}
		clusters, err := kubeblocks.InNamespace(ctx, client, operator.Line, namespace)
		for _, cluster := range clusters {
			err = errors.Join(err, cluster.SetVariable(ctx, "OPERATOR_VERSION", operator.Version))
		}
		return err == nil
	})
}

func leaveObject(ctx context.Context, client *kube.Client, namespace string) {
	untilDone(ctx, func() bool {
		// Whatever fails here is tried again in the next round.
		operator, _ := kubeblocks.FindOperator(ctx, client)
		clusters, _ := kubeblocks.InNamespace(ctx, client, operator.Line, namespace)
		for _, cluster := range clusters {
			object := metav1.ObjectMeta{Name: cluster.Name + "-forgotten", Labels: map[string]string{"app.kubernetes.io/instance": cluster.Name}}
			_, _ = client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: object}, metav1.CreateOptions{})
		}
		return false
	})
}

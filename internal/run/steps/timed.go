package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/chaos/agent"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const (
	defaultPercent = 10
	defaultLatency = 100 * time.Millisecond
	defaultKbps    = 1000
	// defaultOffset is as far as a clock may jump without a failover. Timers may run out beyond it.
	defaultOffset = -5 * time.Second
)

// harm is how far a timed fault may disturb a cluster.
type harm int

const (
	// harmless faults may neither move a primary nor stop writes.
	harmless harm = iota
	// slowing faults may set off a failover, but call for none.
	slowing
	// crippling faults leave a member able to talk and unable to store. No engine promises to
	// replace such a primary, only to lose nothing by it.
	crippling
	// fatal faults take a member away.
	fatal
	// isolating faults take it from its peers or the API server, and leave it to its clients.
	isolating
)

// timed describes a fault that the agent holds.
type timed struct {
	name, row, summary string
	kind               agent.Kind
	harm               harm
	params             []string
}

func timedFaults() []runner.Step {
	share := []string{"percent"}
	var steps []runner.Step
	for _, fault := range []timed{
		{"pod-failure", "Pod Failure", "Freeze a container", agent.Freeze, fatal, nil},
		{"full-cpu", "Full CPU", "Use up a container's CPU limit", agent.Burn, slowing, nil},
		{"network-partition", "Network Partition", "Cut a pod off, except from its clients", agent.Partition, isolating, []string{"from", "direction"}},
		{"network-loss", "Network Loss", "Lose some of a pod's packets", agent.Loss, slowing, share},
		{"network-delay", "Network Delay", "Delay a pod's packets", agent.Delay, slowing, []string{"latency"}},
		{"network-duplicate", "Network Duplicate", "Send some of a pod's packets twice", agent.Duplicate, harmless, share},
		{"network-corrupt", "Network Corrupt", "Flip a bit in some of a pod's packets", agent.Corrupt, slowing, share},
		{"network-bandwidth", "Network Bandwidth", "Limit a pod's bandwidth", agent.Throttle, slowing, []string{"kbps"}},
		{"dns-error", "DNS Error", "Fail a pod's name lookups", agent.DNSError, harmless, nil},
		{"dns-random", "DNS Random", "Answer a pod's name lookups with wrong addresses", agent.DNSRandom, harmless, nil},
		{"disk-full", "Disk Full", "Fill a pod's volume", agent.FillDisk, crippling, nil},
		{"disk-stall", "Disk Stall", "Suspend the writes to a pod's volume", agent.StallDisk, crippling, nil},
		{"io-fault", "IOChaos Fault", "Fail some operations on a pod's volume", agent.FailIO, crippling, share},
		{"io-attr-override", "IOChaos AttrOverride", "Falsify the permissions on a pod's volume", agent.FalseModes, crippling, nil},
		{"time-offset", "Time Offset", "Shift a container's clock", agent.ShiftClock, harmless, []string{"offset"}},
	} {
		s := fault.step()
		s.Params = append(s.Params, "over")
		steps = append(steps, interrupting(s))
	}
	return steps
}

func (t timed) step() runner.Step {
	s := runner.Step{
		StepInfo:  info(t.name, t.summary, append([]string{"component", "shard", "target", "pod", "duration"}, t.params...)...),
		Operation: "Failover", Row: timedRow(t.row), Fault: true, Plan: t.plan,
	}
	if t.harm == harmless {
		s.Operation = "NoFailover"
	}
	return s
}

func (t timed) plan(r *runner.Execution, params scenario.Params) (runner.Action, error) {
	db := r.DB
	pods, err := targets(r, params)
	if err != nil {
		return runner.Action{}, err
	}
	if params.Offset.Abs() > defaultOffset.Abs() {
		t.harm = slowing
	}
	order := agent.Order{
		Kind: t.kind, Seed: r.Seed, Volume: pods[0].DataPath(db.Part(pods[0].Part).Container),
		Percent: cmp.Or(params.Percent, defaultPercent), Latency: cmp.Or(params.Latency, defaultLatency), Kbps: cmp.Or(params.Kbps, defaultKbps),
		Offset: cmp.Or(params.Offset, defaultOffset), API: params.From != "peers", KeepIn: params.Direction == "out", KeepOut: params.Direction == "in",
	}
	switch {
	case t.harm == crippling && order.Volume == "":
		return runner.Action{}, skipf("%s has no volume", pods[0].Part)
	case t.harm == isolating && !order.API && len(db.Pods()) == 1:
		return runner.Action{}, skipf("the pod has no peers")
	}
	headless, _ := db.Watch.Service(db.Headless(pods[0].Group))
	if why := t.missesIPv6(params, db.Pods(), headless); why != "" {
		return runner.Action{}, runner.Skip{Reason: "network faults need IPv4, and " + why, Environment: true}
	}
	fault := held{
		what: fmt.Sprintf("%s in %s", t.name, strings.Join(operator.Names(pods), ", ")), outlook: t.outlook(r, pods, params), reachable: t.harm == isolating,
		begin: func(ctx context.Context, limit time.Duration) ([]chaos.End, error) {
			victims, err := victimsOf(db, pods)
			if err != nil {
				return nil, err
			}
			return beginEach(victims, func(victim chaos.Victim) (chaos.End, error) {
				own := order
				own.Limit, own.Peers = limit, t.peers(r, victim, pods, params, db.Watch.Services())
				return agentOf(r).Hold(ctx, chaosClient(r), victim, own)
			})
		},
	}
	var mayRestart []string
	if t.harm != harmless {
		// A liveness probe may end a member that does not answer.
		mayRestart = operator.Names(pods)
	}
	act := holding(r, fault, params, mayRestart)
	act.Ready = func(ctx context.Context) (err error) {
		if err = startAgents(r, pods)(ctx); err == nil {
			order.Endpoints, err = chaos.Endpoints(ctx, chaosClient(r), order)
		}
		return err
	}
	return act, nil
}

// missesIPv6 says how the traffic that a fault is aimed at may use IPv6, or returns "". headless is
// the Service that gives the members their names, and may be nil. The agent checks the addresses
// of the API server and the name servers itself.
func (t timed) missesIPv6(params scenario.Params, pods []operator.Pod, headless *corev1.Service) string {
	if t.harm == fatal || t.harm == crippling || t.kind == agent.Burn || t.kind == agent.ShiftClock {
		return ""
	}
	if slices.ContainsFunc(pods, func(pod operator.Pod) bool { return strings.Contains(pod.Status.PodIP, ":") }) {
		return "the pods use IPv6"
	}
	betweenPeers := t.kind != agent.DNSError && t.kind != agent.DNSRandom && params.From != "api"
	if betweenPeers && headless != nil && slices.Contains(headless.Spec.IPFamilies, corev1.IPv6Protocol) {
		return "the members also know each other by IPv6 addresses"
	}
	return ""
}

func (t timed) outlook(r *runner.Execution, pods []operator.Pod, params scenario.Params) engines.Outlook {
	gone := outlookOf(r, pods, everything)
	switch t.harm {
	case slowing:
		return engines.Outlook{Pause: gone.Pause || gone.Downtime}
	case crippling:
		return engines.Outlook{Pause: gone.Pause, Downtime: gone.Downtime || len(gone.Deposed) > 0}
	case fatal:
		return gone
	case isolating:
		return outlookOf(r, pods, loss{peers: params.From != "api", api: params.From != "peers"})
	default:
		return engines.Outlook{}
	}
}

func startAgents(r *runner.Execution, pods []operator.Pod) func(context.Context) error {
	return func(ctx context.Context) error {
		return each(pods, func(_ int, pod operator.Pod) error {
			return agentOf(r).Start(ctx, chaosClient(r), chaos.Victim{Pod: pod.Pod})
		})
	}
}

// faultRow is the parameter list of a fault's row. It has what tells two rows of one fault apart.
func faultRow(name string) func(*runner.Runner, scenario.Params) []history.Param {
	return func(r *runner.Runner, p scenario.Params) []history.Param {
		row := append([]history.Param{{Key: "HA", Value: name}}, componentRow(r, p)...)
		return given(append(row,
			history.Param{Key: "Shard", Value: number(p.Shard)}, history.Param{Key: "Target", Value: p.Target}, history.Param{Key: "Pod", Value: p.Pod}, history.Param{Key: "From", Value: p.From},
			history.Param{Key: "Direction", Value: p.Direction}, history.Param{Key: "During", Value: p.During}, history.Param{Key: "Over", Value: number(p.Over)},
		)...)
	}
}

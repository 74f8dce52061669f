package suites

import (
	"slices"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/scenario"
)

// staleLabel is a bug of KubeBlocks 1.0.2: a deposed primary that cannot report to the API server
// keeps its label, and with it its place in the Service.
func staleLabel(intermittent bool) *history.Known {
	return &history.Known{Link: "https://github.com/apecloud/kubeblocks/pull/10052", Checks: []string{string(checks.WrongRoleLabel)}, Intermittent: intermittent}
}

// faults has two scenarios, since those that strike a node or the operator cannot share a cluster.
func faults(topology engines.Topology) []scenario.Scenario {
	marked := func(applies bool, known *history.Known, steps []scenario.Step) []scenario.Step {
		for i := range steps {
			if applies && !topology.Single && topology.Partitions == 0 && topology.Survival.Arbiter != engines.TheOperator {
				steps[i].Known = known
			}
		}
		return steps
	}
	// A replaced pod comes between two that kill a container, which kubelet would restart ever later.
	local := slices.Concat(
		plain("sigkill", "pod-kill", "oom", "evict-pod", "pod-failure"),
		with("pod-failure", scenario.Params{Target: "replica"}),
		plain("full-cpu", "delete-all-pods", "delete-pod-twice"),
		with("network-partition", scenario.Params{From: "peers"}),
		marked(topology.Survival.Arbiter == engines.APIServer, staleLabel(false), with("network-partition", scenario.Params{From: "api"})),
		with("network-partition", scenario.Params{From: "peers", Direction: "out"}),
		with("network-partition", scenario.Params{Target: "replica"}),
		plain("network-loss", "network-delay", "network-duplicate", "network-corrupt", "network-bandwidth", "dns-error", "dns-random"),
		onData(topology, "disk-full", "disk-stall", "volume-loss", "io-fault", "io-mistake"),
		own(topology.Faults), plain("time-offset"),
		with("delete-all-pods", scenario.Params{Component: topology.Store()}),
		onData(topology, "power-loss"), with("power-loss", scenario.Params{Component: topology.Store(), Target: "all"}),
		// A primary with no fencing goes on serving, so the fault ends before its label is overdue.
		marked(topology.Promise.Fencing, staleLabel(false), with("network-partition", scenario.Params{From: "both"})),
	)
	wide := slices.Concat(
		plain("operator-kill", "operator-down", "node-drain"),
		// It depends on what else the node runs whether a successor is chosen and labelled.
		marked(true, staleLabel(true), plain("node-restart", "node-pause", "node-partition")),
	)
	return []scenario.Scenario{
		{Name: "pods", Steps: scenario.Frame(local)},
		{Name: "cluster-wide", Steps: scenario.Frame(wide)},
	}
}

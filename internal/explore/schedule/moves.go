package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/scenario"
)

// rank says how soon a move gets its turn.
type rank int

const (
	// Everyday moves change who is a member or who leads, and their pairs are tried first. Those that
	// touch one pod lead those that touch many, since they try several times the pairs in a minute.
	quickEveryday rank = iota
	slowEveryday
	occasional
	// overlapping moves are faults inside an operation.
	overlapping
	// requested moves run only if they are named. They leave little behind for a next step to
	// trip over, or they need the Kubernetes cluster to themselves.
	requested
)

// move is a step that a schedule may have.
type move struct {
	scenario.Step
	rank rank
}

// onVolumes lists the steps that act on a pod's volume.
var onVolumes = []string{"volume-expansion", "volume-loss", "disk-full", "disk-stall", "power-loss", "io-fault", "io-mistake", "io-attr-override"}

func (m Model) allMoves() []move {
	var moves []move
	add := func(r rank, params scenario.Params, names ...string) {
		for _, name := range names {
			moves = append(moves, move{scenario.Step{Name: name, Params: params}, r})
		}
	}
	var plain scenario.Params
	add(quickEveryday, plain, "switchover", "scale-out", "scale-in", "instance-offline", "instance-online", "kill-1", "delete-pod")
	add(slowEveryday, plain, "stop", "start", "restart", "shard-scale-out", "shard-scale-in")
	add(occasional, plain, "vertical-scaling", "volume-expansion", "sentinel-scale-out", "reconfigure", "expose", "unexpose", "rebuild-instance",
		"cancel-request", "no-change-request", "missing-pod-request", "backup", "restore",
		"forced-failover", "sigkill", "oom", "pod-kill", "evict-pod", "delete-pod-twice", "delete-all-pods", "volume-loss", "pod-failure",
		"network-loss", "network-delay", "dns-error", "disk-full", "disk-stall", "power-loss", "io-fault", "io-mistake", "time-offset")
	add(occasional, scenario.Params{Target: "all"}, "power-loss")
	add(occasional, scenario.Params{Parameter: "static"}, "reconfigure")
	add(occasional, scenario.Params{Target: "replica"}, "sigkill", "pod-kill", "volume-loss", "pod-failure", "network-partition")
	// Cutting a primary from the API server too would only find the known stale label again.
	add(occasional, scenario.Params{From: "peers"}, "network-partition")
	add(occasional, scenario.Params{From: "peers", Direction: "out"}, "network-partition")
	for _, other := range m.topology.Components[1:] {
		add(occasional, scenario.Params{Component: other.Name}, "sigkill", "delete-pod")
	}
	if m.topology.Survival.Arbiter == engines.Controllers {
		add(occasional, scenario.Params{Target: "controller"}, "sigkill", "pod-kill", "pod-failure", "network-partition")
	}
	// A scaling in may be over, or may have removed the victim, before a fault can strike.
	for _, operation := range []string{"scale-out", "shard-scale-out", "restart", "vertical-scaling"} {
		add(overlapping, scenario.Params{During: operation}, "sigkill", "pod-kill", "pod-failure")
		add(overlapping, scenario.Params{During: operation, From: "peers"}, "network-partition")
	}
	add(requested, plain, "connection-stress", "bench", "full-cpu", "network-duplicate", "network-corrupt", "network-bandwidth", "dns-random",
		"io-attr-override", "operator-kill", "operator-down", "node-drain", "node-restart", "node-pause", "node-partition")
	for i := range moves {
		// Brokers whose records are in a store have no volumes.
		if slices.Contains(onVolumes, moves[i].Name) {
			moves[i].Params.Component = m.topology.Store()
		}
	}
	return moves
}

// moves returns those that suit the topology: the named ones with what they need or, with no
// names, all but the requested ones.
func (m Model) moves(names []string) ([]move, error) {
	all := m.allMoves()
	var known []string
	for _, one := range all {
		known = append(known, one.Name)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	wanted := map[string]bool{}
	for _, name := range names {
		if name = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(known, name) {
			return nil, fmt.Errorf("a schedule cannot have the step %q; choose from: %s%s", name, strings.Join(known, ", "), safetext.Suggestion(name, known))
		}
		spelled, _ := m.ExpandPrerequisites([]scenario.Step{{Name: name}})
		for _, step := range spelled {
			wanted[step.Name] = true
		}
	}
	wanted["start"] = wanted["stop"]
	return slices.DeleteFunc(all, func(one move) bool {
		switch {
		case !steps.Suits(m.topology, one.Step):
			return true
		case len(names) == 0:
			return one.rank == requested
		}
		return !wanted[one.Name] || one.Params.During != "" && !wanted[one.Params.During]
	}), nil
}

// Label names a step with the parameters that tell moves apart. Coverage files store it.
func Label(step scenario.Step) string {
	label, p := step.Name, step.Params
	for _, param := range [][2]string{
		{"component", p.Component}, {"target", p.Target}, {"from", p.From}, {"direction", p.Direction}, {"parameter", p.Parameter}, {"during", p.During},
	} {
		if param[1] != "" {
			label += " " + param[0] + "=" + param[1]
		}
	}
	return label
}

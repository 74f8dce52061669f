// Package schedule makes up lists of steps that suit a cluster's state, and counts which pairs of
// steps have been tried. It needs no cluster.
package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

const (
	// mostAdded bounds the replicas, shards and monitors that a schedule adds.
	mostAdded = 2
	// mostKills keeps kubelet's restart delay, which doubles with each kill, within the budgets.
	mostKills = 3
)

// state is as much of a cluster as decides which step may come next.
type state struct {
	// replicas counts those that are online, in each shard. monitors counts the added ones.
	replicas, shards, monitors int
	stopped, offline, exposed  bool
	// dynamic and static are set once that parameter has been changed.
	dynamic, static bool
	// backedUp is set while the latest backup is of the cluster's present size.
	backedUp bool
	// kills counts the containers that were killed since all pods were last replaced.
	kills int
}

// Model predicts what steps do to the clusters of one scenario.
type Model struct {
	topology engines.Topology
	first    state
}

// NewModel reads a scenario's engine and shape, and not its steps.
func NewModel(s scenario.Scenario) (Model, error) {
	_, topology, err := runner.EngineOf(s)
	if err != nil {
		return Model{}, err
	}
	data := topology.Components[0]
	if s.Manifest != nil {
		asked := operator.AskedBy(s.Manifest, data.Name)
		data.Replicas, data.Shards = asked.Replicas, asked.Shards
	}
	return Model{topology, state{replicas: cmp.Or(s.Shape.Replicas, data.Replicas), shards: cmp.Or(s.Shape.Shards, data.Shards)}}, nil
}

// operation names what a step does to the cluster's shape: "" if it acts on another component
// than the one with the data, and for a fault the operation that it interrupts.
func (m Model) operation(step scenario.Step) string {
	if component := step.Params.Component; component != "" && component != m.topology.Components[0].Name {
		return ""
	}
	return cmp.Or(step.Params.During, step.Name)
}

// need names the step that the runner would take first to prepare for this one, or returns "".
func (m Model) need(s state, step scenario.Step) string {
	data := runner.NewPart(m.topology.Components[0], operator.Component{Replicas: m.first.replicas, Shards: m.first.shards})
	data.Spec.Replicas, data.Spec.Shards, data.Exposed = s.replicas, s.shards, s.exposed
	if s.offline {
		data.Offline = "a replica"
	}
	model := &runner.Model{Shape: runner.Shape{data}, State: history.Running}
	if s.stopped {
		model.State = history.Stopped
	}
	if s.backedUp {
		model.Backup = &runner.Backup{Method: step.Params.Method}
	}
	found, err := steps.Find(step.Name)
	if err != nil || m.operation(step) == "" {
		// The sizes of the other components are not followed here.
		return runner.NeedRunning(model)
	}
	return found.Need(model, step.Params)
}

func kills(step scenario.Step) bool {
	return slices.Contains([]string{"kill-1", "sigkill", "oom", "power-loss", "io-fault"}, step.Name)
}

func (m Model) after(before state, step scenario.Step) state {
	s, by := before, cmp.Or(step.Params.By, 1)
	switch m.operation(step) {
	case "create":
		s = m.first
		s.stopped = step.Params.StopEarly
	case "scale-out":
		s.replicas += by
	case "scale-in":
		s.replicas -= by
	case "shard-scale-out":
		s.shards += by
	case "shard-scale-in":
		s.shards -= by
	case "sentinel-scale-out":
		s.monitors += by
	case "instance-offline":
		s.offline, s.replicas = true, s.replicas-1
	case "instance-online":
		s.offline, s.replicas = false, s.replicas+1
	case "stop":
		s.stopped, s.kills = true, 0
	case "start":
		s.stopped = false
	case "restart":
		s.kills = 0
	case "expose", "unexpose":
		s.exposed = !s.exposed
	case "reconfigure":
		static := step.Params.Parameter == "static"
		s.dynamic, s.static = s.dynamic || !static, s.static || static
	case "backup":
		s.backedUp = true
	case "restore":
		s.backedUp = false
	}
	if kills(step) {
		s.kills++
	}
	if s.replicas != before.replicas || s.shards != before.shards || s.monitors != before.monitors || s.exposed != before.exposed {
		s.backedUp = false
	}
	return s
}

// spares reports whether the cluster goes on serving without one of its primaries.
func (m Model) spares(s state) bool {
	var pods []engines.Pod
	for i, c := range m.topology.Components {
		if i == 0 {
			c.Replicas, c.Shards = s.replicas, s.shards
		}
		for n := range c.Replicas * max(1, c.Shards) {
			lost := len(pods) == 0
			pods = append(pods, engines.Pod{
				Part: c.Name, Group: fmt.Sprint(c.Name, n/c.Replicas), Primary: i == 0 && n%c.Replicas == 0, LosesPeers: lost, LosesAPI: lost,
			})
		}
	}
	return !m.topology.Expect(pods).Downtime
}

// survives reports whether a step stays within what the engine promises.
func (m Model) survives(s state, step scenario.Step) bool {
	switch step.Name {
	case "volume-loss", "io-mistake", "rebuild-instance", "instance-offline", "forced-failover":
		return m.spares(s)
	case "switchover":
		return s.replicas > 1
	case "create", "delete", "stop", "start", "scale-out", "instance-online", "volume-expansion":
		return true
	}
	// A cluster that began with no member to spare still has to come back with its data.
	return (s.replicas >= m.first.replicas || m.spares(s)) && (!kills(step) || s.kills < mostKills)
}

// worthwhile keeps a cluster small, and leaves out a step that would be skipped.
func (m Model) worthwhile(before, after state, step scenario.Step) bool {
	if after.offline {
		after.replicas++
	}
	switch {
	case step.Name == "reconfigure" && before.dynamic == after.dynamic && before.static == after.static:
		return false
	case step.Params.Target == "replica" && before.replicas < 2:
		return false
	}
	return max(after.replicas-m.first.replicas, after.shards-m.first.shards, after.monitors) <= mostAdded
}

// ExpandPrerequisites returns steps with the preparations that they need spelled out, between create and
// delete, and whether the engine promises to survive them all.
func (m Model) ExpandPrerequisites(list []scenario.Step) (spelled []scenario.Step, promised bool) {
	s, promised := m.first, true
	var take func(scenario.Step)
	take = func(step scenario.Step) {
		for need := m.need(s, step); need != ""; need = m.need(s, step) {
			take(scenario.Step{Name: need})
		}
		promised = promised && m.survives(s, step)
		s, spelled = m.after(s, step), append(spelled, step)
	}
	for _, step := range scenario.Frame(list) {
		take(step)
	}
	return spelled, promised
}

// Resume fits the rest of a schedule to a new cluster. It leaves out the steps that the engine
// would no longer promise to survive, and returns nil if none remains.
func (m Model) Resume(rest []scenario.Step) (spelled []scenario.Step) {
	var kept []scenario.Step
	for _, step := range rest {
		if longer, promised := m.ExpandPrerequisites(append(slices.Clip(kept), step)); promised {
			kept, spelled = append(kept, step), longer
		}
	}
	return spelled
}

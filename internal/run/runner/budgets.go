package runner

import (
	"cmp"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/provisioner"
)

// The fixed parts of the budgets. docs/suites.md explains them.
const (
	// electionSlack covers a process's exit, a lost first round of votes and a busy machine.
	electionSlack = 10 * time.Second
	// labelSlack covers the way from the role probe through the operator to the Service.
	labelSlack = 15 * time.Second
	// leaseSlack covers a new operator's wait for its predecessor's lease, which lasts 15 s.
	leaseSlack = 20 * time.Second
	// quietOutage is the longest pause in writes during a step that declares no disturbance.
	quietOutage   = 5 * time.Second
	convergeSlack = 30 * time.Second
	// stallSlack exceeds a pod's grace period and kubelet's first three restart delays.
	stallSlack = time.Minute
	stepLimit  = 15 * time.Minute
	// volumePatience allows for a cloud's disks, which report nothing while they attach or grow.
	volumePatience = 4 * time.Minute
)

// deriveBudgets returns the budgets of a step from the engine's failover time and the role
// probe's period.
func deriveBudgets(failover, probe time.Duration, act Action) history.Budgets {
	budgets := history.Budgets{
		Election: 2*failover + electionSlack,
		Label:    probe + labelSlack,
		Outage:   quietOutage,
		Converge: failover + convergeSlack,
		Stall:    failover + probe + stallSlack + act.Patience,
		Step:     stepLimit + act.Holds,
	}
	if act.Allow.Operator {
		budgets.Label += leaseSlack
	}
	if act.Allow.Election || act.Allow.Downtime {
		budgets.Outage = budgets.Election + budgets.Label
	}
	return budgets
}

// settleBudgets takes each budget from the first of the sets that has it, and scales it.
func settleBudgets(scale float64, step, scenario, derived history.Budgets) history.Budgets {
	pick := func(choices ...time.Duration) time.Duration {
		return time.Duration(float64(cmp.Or(choices...)) * scale)
	}
	return history.Budgets{
		Election: pick(step.Election, scenario.Election, derived.Election),
		Label:    pick(step.Label, scenario.Label, derived.Label),
		Outage:   pick(step.Outage, scenario.Outage, derived.Outage),
		Converge: pick(step.Converge, scenario.Converge, derived.Converge),
		Stall:    pick(step.Stall, scenario.Stall, derived.Stall),
		Step:     pick(step.Step, scenario.Step, derived.Step),
	}
}

func (r *Runner) budgets(own history.Budgets, act Action) history.Budgets {
	var probe, delay time.Duration
	for _, p := range r.Blueprint {
		probe, delay = max(probe, p.Spec.Definition.ProbePeriod), max(delay, p.Spec.Definition.Delay)
	}
	derived := allowStartup(deriveBudgets(r.Topology.Failover, probe, act), r.Topology.Startup+delay, act)
	return settleBudgets(r.BudgetScale, own, r.Scenario.Budgets, derived)
}

// allowStartup adds the time for which a ready pod may not serve yet, or a stopping one no longer.
// The operator does not wait for the first: it reports a step done, or goes on to restart the next pod.
func allowStartup(budgets history.Budgets, startup time.Duration, act Action) history.Budgets {
	budgets.Converge += startup
	budgets.Stall += startup
	if act.Allow.Election || act.Allow.Downtime {
		budgets.Election += startup
		budgets.Outage += startup
	}
	return budgets
}

// StoragePatience is what a step that handles volumes adds to its stall budget. It is zero for
// our own provisioner, which answers at once.
func (r *Runner) StoragePatience() time.Duration {
	if r.Blueprint[0].Class.Class == provisioner.Class {
		return 0
	}
	return volumePatience
}

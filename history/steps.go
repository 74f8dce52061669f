package history

import "time"

// Run opens a history: one suite or scenario on one engine and topology.
type Run struct {
	Version  int    `json:"version"`
	Engine   string `json:"engine"`
	Topology string `json:"topology"`
	Suite    string `json:"suite"`
	// Scenario names the scenario, in a suite that has several.
	Scenario string `json:"scenario,omitempty"`
	// Description is the scenario's own, with the links that it gives.
	Description string `json:"description,omitempty"`
	// Title and TestType are the engine's name and number in the matrix.
	Title          string `json:"title"`
	TestType       int    `json:"testType"`
	ServiceVersion string `json:"serviceVersion,omitempty"`
	Replicas       int    `json:"replicas"`
	// Strict makes a warning, or a skip that the environment caused, fail its step.
	Strict  bool    `json:"strict,omitempty"`
	Promise Promise `json:"promise"`
	// Transfers is set if the transfer workload runs, and WatchesOperator if the operator's pods
	// are recorded. A step that then has no such events is inconclusive.
	Transfers       bool `json:"transfers,omitempty"`
	WatchesOperator bool `json:"watchesOperator,omitempty"`
	// Rate is the number of writes in a second that was asked for.
	Rate int `json:"rate,omitempty"`
	// BudgetScale is the factor that the steps' budgets include. It also applies to the checks' own limits.
	BudgetScale float64 `json:"budgetScale,omitempty"`
	// Notes say how what was tested differs from what a reader may assume.
	Notes []string `json:"notes,omitempty"`
	// Plan lists the rows of the matrix, in order. Each Row or Spec event appends one more.
	Plan []Row `json:"plan"`
	// Known lists the known failures that fit this run's engine, charts and operator.
	Known []Known `json:"known,omitempty"`
}

// Promise is what an engine guarantees its clients.
type Promise struct {
	// Unverified is set when no driver exists, so nothing is written or probed.
	Unverified bool `json:"unverified,omitempty"`
	// ReplicationLag is zero for an engine that loses nothing. Otherwise the engine may lose
	// what a deposed primary acknowledged from this long before a disturbance until its demotion.
	ReplicationLag time.Duration `json:"replicationLag,omitempty"`
	// Fencing means that two members never acknowledge writes at once.
	Fencing      bool `json:"fencing,omitempty"`
	Linearizable bool `json:"linearizable,omitempty"`
}

// Row is a planned step, as the matrix names it. As an event, it appends a step that was chosen
// during the run to the plan, so that a later Begin can refer to it.
type Row struct {
	Name        string  `json:"name"`
	Operation   string  `json:"operation"`
	Params      []Param `json:"params,omitempty"`
	Description string  `json:"description"`
	Known       *Known  `json:"known,omitempty"`
}

// SpecOperation is the Operation of the row that a Spec event appends.
const SpecOperation = "Spec"

// Spec says that one Ginkgo spec has ended. It comes only between steps, and appends a complete
// row of its own to the plan.
type Spec struct {
	Name    string `json:"name"`
	Started Time   `json:"started,omitempty"`
	// Failure is the message of the assertion that failed, or of the panic if Panicked is set.
	// It may have many lines.
	Failure  string `json:"failure,omitempty"`
	Panicked bool   `json:"panicked,omitempty"`
	// Skipped says why the spec was skipped. A failure takes precedence over it.
	Skipped string `json:"skipped,omitempty"`
	// Evidence is the folder, relative to the history's own, where objects and logs are saved
	// if the spec has failed.
	Evidence string `json:"evidence,omitempty"`
}

// Param is one parameter of a row. The matrix prints them in order.
type Param struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Known describes a failure that is expected: as the mark of one row, or as an entry of a list.
type Known struct {
	Link    string `json:"link"`
	Summary string `json:"summary,omitempty"`
	// Steps lists the steps that an entry applies to, also as preparations. Empty means any.
	Steps []string `json:"steps,omitempty"`
	// Chart is a chart's name, with or without a range of versions, and Operator is a range of
	// versions. A history holds only the known failures that fit, so a check does not read them.
	Chart    string `json:"chart,omitempty"`
	Operator string `json:"operator,omitempty"`
	// Checks lists the errors that are expected; any other still fails the step. Empty means any.
	Checks []string `json:"checks,omitempty"`
	// Message is a regular expression that a finding's message has to match.
	Message string `json:"message,omitempty"`
	// Intermittent means that the step may also pass, which does not show that it is fixed.
	Intermittent bool `json:"intermittent,omitempty"`
	// BuiltIn is set on an entry of Shakedown's own list, which never excuses lost or wrong data.
	BuiltIn bool `json:"builtIn,omitempty"`
}

// Cluster starts the record of a new database cluster with a fresh set of keys. Nothing
// recorded about an earlier cluster applies to it; the operator's pods carry over.
type Cluster struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Keys      Keys   `json:"keys"`
	Parts     []Part `json:"parts"`
	// Partitions is the number of partitions, if its data is a log.
	Partitions int `json:"partitions,omitempty"`
	// Service is the one that the data loop writes through.
	Service string `json:"service,omitempty"`
	// Backup is set if it is restored from that backup of the cluster before it. It then has the
	// same keys, and its writes go on from the same number.
	Backup string `json:"backup,omitempty"`
	// Client is set in a history of the dbclient command.
	Client *Client `json:"client,omitempty"`
}

// Client holds the flags of the dbclient command that decide where its keys go.
type Client struct {
	Type     string `json:"type"`
	User     string `json:"user,omitempty"`
	Master   string `json:"master,omitempty"`
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
}

// Part is a component of the cluster, or a sharding whose shards are all alike.
type Part struct {
	Name string `json:"name"`
	// Data is set if its members hold the data, with one primary in each group.
	Data bool `json:"data,omitempty"`
	// Probed is set if the observer asks its members for their view.
	Probed bool `json:"probed,omitempty"`
	// PrimaryLabel and ReplicaLabel are its role labels, empty if it has no roles.
	PrimaryLabel string `json:"primaryLabel,omitempty"`
	ReplicaLabel string `json:"replicaLabel,omitempty"`
}

// Begin starts a step, or one of the operations that prepare for it. Each has its own End,
// unless the next one joins it.
type Begin struct {
	// Row is the index in Run.Plan of the step that answers for what follows.
	Row int `json:"row"`
	// Preparation names the operation, if this only prepares for the row's own step.
	Preparation string `json:"preparation,omitempty"`
	// Retry is set if this repeats a create that ended in a known failure.
	Retry bool `json:"retry,omitempty"`
	// Joins is set if the step that is open has not ended, and is judged together with this one. If
	// both have the same Row, this only replaces what that step declared.
	Joins bool `json:"joins,omitempty"`
	// Fault is set if the step injects a fault: then a missing proof is inconclusive, not no-effect.
	Fault   bool    `json:"fault,omitempty"`
	Goal    Goal    `json:"goal"`
	Allow   Allow   `json:"allow"`
	Budgets Budgets `json:"budgets"`
}

// State is a resting state of a cluster.
type State string

// The states in which a step can leave a cluster.
const (
	Running State = "running"
	Stopped State = "stopped"
	Gone    State = "gone"
)

// Goal is what the cluster looks like once a step has settled.
type Goal struct {
	State State `json:"state"`
	// Pods is the number of pods in each part, when running.
	Pods map[string]int `json:"pods,omitempty"`
	// Deleting is set if it has to go on running although its deletion was asked for.
	Deleting bool `json:"deleting,omitempty"`
}

// Allow is the disturbance that a step declares.
type Allow struct {
	// Pods may be restarted, replaced or removed. So may any pod that the step itself adds.
	Pods []string `json:"pods,omitempty"`
	// Election lets a primary move, with gaps that stay within the budgets.
	Election bool `json:"election,omitempty"`
	// Downtime lets the service be away until the step settles, as in create, stop and start.
	Downtime bool `json:"downtime,omitempty"`
	// Crashes lets the containers of Pods die again and again, as long as the step settles.
	Crashes bool `json:"crashes,omitempty"`
	// Operator lets the operator's pods restart.
	Operator bool `json:"operator,omitempty"`
	// Deposed lists the primaries that a held fault cuts off, and that other members have to replace.
	Deposed []string `json:"deposed,omitempty"`
}

// Budgets are the time limits of one step, already scaled.
type Budgets struct {
	// Election is how long a group may have no primary, or more than one.
	Election time.Duration `json:"election"`
	// Label is how long role labels and Services may disagree with the members.
	Label time.Duration `json:"label"`
	// Outage is how long writes may be unavailable at a stretch.
	Outage time.Duration `json:"outage"`
	// Converge is how long members may disagree, a replica may trail, or an effect may be
	// missing, after the operator has reported the step done.
	Converge time.Duration `json:"converge"`
	// Stall is how long an unsettled cluster may go without moving.
	Stall time.Duration `json:"stall"`
	// Step bounds the whole step, moving or not.
	Step time.Duration `json:"step"`
}

// Acted records that the step's operation was submitted or its fault injected.
type Acted struct {
	What string `json:"what"`
	// Request names the OpsRequest that has to succeed, if there is one.
	Request string `json:"request,omitempty"`
	// Ends, if set, lists the phases in which that request may end, the expected one first.
	Ends []string `json:"ends,omitempty"`
	// Backup names a backup that is about to be asked for.
	Backup string `json:"backup,omitempty"`
	// Generation is the Cluster's generation after a direct change to it. The operator's
	// claims about an older one do not count.
	Generation int64 `json:"generation,omitempty"`
	// Heals is set if this ends a fault that was held.
	Heals bool `json:"heals,omitempty"`
	// PowerLoss is set if this takes the power from the pods that the step may disturb.
	PowerLoss *PowerLoss `json:"powerLoss,omitempty"`
	// Unmet says how the result differs from what the scenario expects, if it does.
	Unmet string `json:"unmet,omitempty"`
}

// PowerLoss is a fault that makes a volume forget whatever was not synced.
type PowerLoss struct {
	// Unsynced is for how long the engine's settings let an acknowledged write stay unsynced.
	Unsynced time.Duration `json:"unsynced,omitempty"`
}

// Proof is the latest look at a step's effect from outside.
type Proof struct {
	Holds bool `json:"holds"`
	// Text says what was seen and, unless it holds, what was wanted.
	Text string `json:"text"`
}

// Inventory compares a cluster's objects before its deletion with those that are left.
type Inventory struct {
	Policy string `json:"policy"`
	// Keeps lists the kinds that the policy promises to keep, and Spares single objects. It removes all others.
	Keeps  []string `json:"keeps,omitempty"`
	Spares []Ref    `json:"spares,omitempty"`
	Before []Ref    `json:"before"`
	After  []Ref    `json:"after"`
}

// Changes is the latest comparison of a cluster's objects with those before the step.
type Changes struct {
	Objects []Change `json:"objects"`
}

// Fate is what became of an object.
type Fate string

// A replaced object has the name of an earlier one, and another UID.
const (
	Added    Fate = "added"
	Removed  Fate = "removed"
	Replaced Fate = "replaced"
	Changed  Fate = "changed"
)

// Change is how one object differs.
type Change struct {
	Ref
	Fate   Fate    `json:"fate"`
	Fields []Field `json:"fields,omitempty"`
}

// Field is a value that differs. An absent one is empty.
type Field struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Ref names a Kubernetes object in the cluster's namespace.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// End closes the latest Begin.
type End struct {
	// Waited is the time spent waiting for the cluster or holding a timed fault.
	Waited time.Duration `json:"waited,omitempty"`
	Skip   *Skip         `json:"skip,omitempty"`
	// Settled is set if the runner saw the cluster at its goal, with nothing left to wait for.
	Settled bool `json:"settled,omitempty"`
	// Refused is the API server's answer, if it rejected a valid operation. It fails the step.
	Refused string `json:"refused,omitempty"`
	// Broken says why the harness could not finish the step, which is then inconclusive.
	Broken string `json:"broken,omitempty"`
	// Evidence is the folder, relative to the history's own, where objects and logs are saved
	// if the step has failed.
	Evidence string `json:"evidence,omitempty"`
}

// Trouble is a fault of the harness or its surroundings, such as a pause or a deleted namespace.
// The step in which it happens is inconclusive.
type Trouble struct {
	Text string `json:"text"`
}

// Skip says why a step did not run.
type Skip struct {
	Reason string `json:"reason"`
	// Environment is set if the Kubernetes cluster lacks something that the step needs.
	Environment bool `json:"environment,omitempty"`
}

// Finish closes a history. One that lacks it was cut short.
type Finish struct {
	// Stopped says why the rows that never began were not run.
	Stopped string `json:"stopped,omitempty"`
	// Undeleted describes each abandoned cluster that would not delete.
	Undeleted []string `json:"undeleted,omitempty"`
	// Evidence is the folder of those clusters' objects and logs, and Clue the line that explains them best.
	Evidence string `json:"evidence,omitempty"`
	Clue     *Log   `json:"clue,omitempty"`
}

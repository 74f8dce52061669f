package history

import "time"

// Outcome is how an attempt ended.
type Outcome byte

// An attempt is failed only if it cannot have taken effect. An unknown one may land later.
const (
	Acked   Outcome = 'a'
	Failed  Outcome = 'f'
	Unknown Outcome = 'u'
)

// Write is one attempt to store the key and value with a given number; see Keys. Numbers
// count up from 0 in each cluster, in a log within blocks, and are never used twice.
type Write struct {
	Number  uint64
	Start   Time
	Latency time.Duration
	Outcome Outcome
	// Placed is set if a log acknowledged it, at Position.
	Placed bool
	Position
}

// Writes is a batch of finished attempts, in the order in which they ended.
type Writes struct {
	// Fresh is set for attempts that each opened a new connection.
	Fresh bool `json:"fresh,omitempty"`
	// Direct names the pod, for attempts sent straight to one member and not to the Service.
	Direct   string   `json:"direct,omitempty"`
	Attempts Attempts `json:"attempts"`
	// Error is the latest error among them.
	Error string `json:"error,omitempty"`
}

// Attempts is a list of writes.
type Attempts []Write

// Registers is a batch of finished operations of the linearizability workload.
type Registers struct {
	Ops []RegisterOp `json:"ops"`
}

// RegisterKind is the kind of an operation on a register.
type RegisterKind string

// The operations on a register.
const (
	Read RegisterKind = "read"
	Put  RegisterKind = "put"
	Swap RegisterKind = "swap"
)

// RegisterOp is one operation on a register. A register starts at 0, which means absent,
// and no value is stored twice. Keys count up, and only the latest few are in use.
type RegisterOp struct {
	Key  int          `json:"key"`
	Kind RegisterKind `json:"kind"`
	// Value is what a read returned, or what a put or swap stores.
	Value int64 `json:"value"`
	// Old is what a swap expects, and Swapped whether it found that.
	Old     int64   `json:"old,omitempty"`
	Swapped bool    `json:"swapped,omitempty"`
	Start   Time    `json:"start"`
	End     Time    `json:"end"`
	Outcome Outcome `json:"outcome"`
}

// Transfers counts the transactions of the transfer workload that have ended since the last batch.
type Transfers struct {
	Committed int `json:"committed"`
	// Error is the latest error among the others.
	Error string `json:"error,omitempty"`
}

// Role is what a member says that it is.
type Role string

// The roles of a member.
const (
	Primary Role = "primary"
	Replica Role = "replica"
	// Monitor is a member that holds no data and watches those that do, such as a sentinel.
	Monitor Role = "monitor"
	// Broker is a member of a log, which has a role in each partition.
	Broker Role = "broker"
	// Store is a member that keeps the records of a log for brokers that keep none, such as a bookie.
	Store Role = "store"
)

// Probe is one member's own view. Members are asked several times a second; an answer is
// recorded when it differs from the last, and at least once a second.
type Probe struct {
	Pod string `json:"pod"`
	UID string `json:"uid"`
	// Error is set, and the rest is not, if the member gave no answer.
	Error string `json:"error,omitempty"`
	Role  Role   `json:"role,omitempty"`
	// Term orders claims to be primary within one Realm. It is 0 if the engine has no terms.
	Term uint64 `json:"term,omitempty"`
	// Realm identifies the replication group that it believes it is in, if the engine has such an id.
	Realm string `json:"realm,omitempty"`
	// Leader is the pod that it takes for the primary, itself included. Empty means none.
	Leader string `json:"leader,omitempty"`
	// Peers is its list of the members of its part, itself included, sorted. A member that is
	// no known pod appears under its address. Empty if this member keeps no such list.
	Peers []string `json:"peers,omitempty"`
	// Map is a text that all members of the part must agree on, such as a slot map. That has
	// its ranges in order, each with the pod that owns it: "0-8191=a 8192-16383=b".
	Map string `json:"map,omitempty"`
	// Migrating is set while it is handing the keys of a slot over, or taking them.
	Migrating bool `json:"migrating,omitempty"`
	// FellBack is set while a primary that should wait for a replica has given that up.
	FellBack bool `json:"fellBack,omitempty"`
	// CatchingUp says how far a member has come that is still applying what it missed. Each new
	// text counts as progress, so it is empty for a member that serves.
	CatchingUp string `json:"catchingUp,omitempty"`
	// Trouble is what it reports to be wrong with itself, such as a broken replication link.
	Trouble string `json:"trouble,omitempty"`
	// Partitions is what a broker says of the log. It is empty if it does not know the topic.
	Partitions []Partition `json:"partitions,omitempty"`
	// Controller is the pod that chooses the leaders of partitions. It is set only if that one has
	// just been heard from. One that is no broker has a name that ends in a dash and its id.
	Controller string `json:"controller,omitempty"`
}

// ReadBack is what every replica held after a step. Its event's time is when it ended.
type ReadBack struct {
	// Start is the moment before the markers were written. A replica that shows its marker
	// must hold every write to its group that was acknowledged before then.
	Start Time `json:"start"`
	// From is the first number that was looked for: 0 in a full comparison.
	From uint64 `json:"from,omitempty"`
	// Issued is how many numbers had been handed to writers by the end. One below it with no
	// recorded outcome is still in flight.
	Issued uint64 `json:"issued"`
	// Unissued lists the numbers below Issued that a log has yet to use.
	Unissued []Span `json:"unissued,omitempty"`
	Copies   []Copy `json:"copies"`
}

// Copy is the content of one replica, read by its own address. In a log, a pod has one for each
// partition that it keeps, and Group is the PartitionName.
type Copy struct {
	Pod   string `json:"pod"`
	Group string `json:"group"`
	// Error says why it could not be read, or why its group's marker could not be written.
	Error string `json:"error,omitempty"`
	// Behind is set if it answered, but did not show the marker in time.
	Behind bool `json:"behind,omitempty"`
	// Intact holds the numbers whose key it has with the right value, as sorted, disjoint spans.
	Intact []Span `json:"intact,omitempty"`
	// Odd holds the first entries that are not that, and OddCount how many there were in all.
	Odd      []Entry `json:"odd,omitempty"`
	OddCount int     `json:"oddCount,omitempty"`
}

// Span is the numbers from its first element up to, but not including, its second.
type Span [2]uint64

// Entry is a key with a wrong value, a key that is stored twice, or a key that is not ours.
type Entry struct {
	Key       string `json:"key"`
	Value     string `json:"value"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

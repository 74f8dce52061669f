package history

import "time"

// Pod is the state of a pod of the cluster or of the operator, recorded when it changes.
type Pod struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
	// Part is the component or sharding, and Group the component or shard.
	Part     string `json:"part,omitempty"`
	Group    string `json:"group,omitempty"`
	Operator bool   `json:"operator,omitempty"`
	Node     string `json:"node,omitempty"`
	IP       string `json:"ip,omitempty"`
	Phase    string `json:"phase,omitempty"`
	Ready    bool   `json:"ready,omitempty"`
	// Label is the value of its role label.
	Label string `json:"label,omitempty"`
	// Why is the message of a condition that holds it back, such as being unschedulable.
	Why        string      `json:"why,omitempty"`
	Deleting   bool        `json:"deleting,omitempty"`
	Gone       bool        `json:"gone,omitempty"`
	Containers []Container `json:"containers,omitempty"`
	// Grace is the grace period of its deletion, once that has begun.
	Grace time.Duration `json:"grace,omitempty"`
	// Unasked names an image or a request that holds it back, and that the operator made up.
	Unasked string `json:"unasked,omitempty"`
}

// Container is the state of one container of a pod, init containers included.
type Container struct {
	Name     string `json:"name"`
	Init     bool   `json:"init,omitempty"`
	Running  bool   `json:"running,omitempty"`
	Restarts int    `json:"restarts,omitempty"`
	// Waiting is the reason and message of a container that has not started.
	Waiting string `json:"waiting,omitempty"`
	// Exit describes its latest termination, if it has had one.
	Exit *Exit `json:"exit,omitempty"`
}

// Exit is how a container ended.
type Exit struct {
	Code   int    `json:"code"`
	Reason string `json:"reason,omitempty"`
}

// The kinds of Object that checks know by name.
const (
	KindCluster   = "Cluster"
	KindComponent = "Component"
	KindRequest   = "OpsRequest"
)

// The phases of a request that checks know by name. A later request may abort an earlier one.
const (
	PhaseSucceed = "Succeed"
	PhaseAborted = "Aborted"
)

// Object is the state of the Cluster, or of a Component, InstanceSet, OpsRequest, Backup, Restore
// or volume claim that belongs to it, recorded when it changes.
type Object struct {
	Ref
	Generation int64  `json:"generation,omitempty"`
	Phase      string `json:"phase,omitempty"`
	// Reached is the state that the operator claims for a Cluster's present generation and for
	// all of its components. It is empty while the operator is at work.
	Reached State `json:"reached,omitempty"`
	// Behind is set while the operator is still at work on a Component or an InstanceSet.
	Behind bool `json:"behind,omitempty"`
	// Succeeded and Failed are the final answers of an OpsRequest.
	Succeeded bool `json:"succeeded,omitempty"`
	Failed    bool `json:"failed,omitempty"`
	// Progress sums up counters such as ready replicas or capacity. A new value is movement.
	Progress string `json:"progress,omitempty"`
	// Why holds the messages of conditions that report trouble.
	Why        []string `json:"why,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
	Deleting   bool     `json:"deleting,omitempty"`
	Gone       bool     `json:"gone,omitempty"`
	// Unmet holds the False conditions of a Cluster or a Component, each as its type, a colon and
	// what it says.
	Unmet []string `json:"unmet,omitempty"`
	// Pending names the actions that a Component has to complete once, and has not.
	Pending []string `json:"pending,omitempty"`
	// Unasked names a class or a size of a pending claim that the operator made up.
	Unasked string `json:"unasked,omitempty"`
}

// Service lists the ready endpoints of a Service, recorded when they change.
type Service struct {
	Name string `json:"name"`
	// Group and Label are the component and role label that it selects. Label may be empty.
	Group string   `json:"group,omitempty"`
	Label string   `json:"label,omitempty"`
	Pods  []string `json:"pods,omitempty"`
	Gone  bool     `json:"gone,omitempty"`
}

// Notice is a Kubernetes Event about one of the cluster's objects. It is recorded again
// when it repeats.
type Notice struct {
	About   Ref    `json:"about"`
	Warning bool   `json:"warning,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Log is a log line that may explain a failure: a dead container's last words, or the latest
// error in a log. The harness records these before it ends a step that did not settle.
type Log struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Line      string `json:"line"`
	// Action is set if the line is the failure of that lifecycle action's latest run in the pod.
	Action string `json:"action,omitempty"`
}

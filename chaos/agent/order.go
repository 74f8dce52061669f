// Package agent applies the faults that need the node. It runs in a privileged pod that shares
// the node's processes, and listens on no port: the harness reaches it by exec, so Kubernetes
// authorises every call.
//
// One process holds each fault. It ends the fault when its standard input has a line or ends, or
// when its time is up. Should it be killed, the kernel ends the fault. For a stalled disk or a loss
// of power a second process does, and a shifted clock has its end written into it.
package agent

import (
	"net/netip"
	"time"

	"github.com/shakedown/shakedown/history"
)

// NamespaceVariable names the only namespace whose pods an agent acts on.
const NamespaceVariable = "SHAKEDOWN_NAMESPACE"

// Kind is a fault that the agent knows.
type Kind string

// The faults.
const (
	Kill       Kind = "kill"
	Freeze     Kind = "freeze"
	Exhaust    Kind = "exhaust-memory"
	Burn       Kind = "burn-cpu"
	Partition  Kind = "partition"
	Loss       Kind = "loss"
	Delay      Kind = "delay"
	Duplicate  Kind = "duplicate"
	Corrupt    Kind = "corrupt"
	Throttle   Kind = "throttle"
	DNSError   Kind = "dns-error"
	DNSRandom  Kind = "dns-random"
	FillDisk   Kind = "fill-disk"
	StallDisk  Kind = "stall-disk"
	CutPower   Kind = "cut-power"
	FailIO     Kind = "fail-io"
	GarbleIO   Kind = "garble-io"
	FalseModes Kind = "false-modes"
	ShiftClock Kind = "shift-clock"
)

// Order asks for one fault in one container.
type Order struct {
	Kind Kind
	// Pod, UID and ContainerID name the container, as Kubernetes and its runtime do.
	Pod, UID, ContainerID string
	// Limit is the longest that the fault may last.
	Limit time.Duration
	Seed  int64

	// MemoryBytes and MilliCPU are the container's limits, within which its stress stays.
	MemoryBytes, MilliCPU int64
	// Volume is where the container mounts the volume that a disk fault strikes.
	Volume string

	// Peers are the addresses that a network fault affects. Round trips are measured to the first.
	Peers []netip.Addr
	// API adds the API server to a partition. KeepIn and KeepOut each spare one direction.
	API, KeepIn, KeepOut bool
	// Endpoints are struck along with the API server's or a name server's ClusterIP.
	Endpoints Endpoints `json:",omitempty"`
	// Percent is the share of packets, or of file operations, to strike.
	Percent int
	Latency time.Duration
	Kbps    int
	// Offset is added to the wall clock. It is a whole number of seconds.
	Offset time.Duration
}

// Endpoints lists what is behind some ClusterIPs. Cilium puts an endpoint in place of a ClusterIP
// at the socket, so that no packet in the pod carries the ClusterIP.
type Endpoints map[netip.Addr][]netip.AddrPort

// Report is one line of the agent's output. The first has no Proof, and says that the fault is on.
// The second says that it has ended.
type Report struct {
	Proof *history.Proof `json:",omitempty"`
	// Unfit is set, in the last line, if the fault was refused or had nothing to strike. It says why.
	Unfit string `json:",omitempty"`
}

package operator

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/history"
)

// Operation is one of the types in this file. An operator that lacks one returns a Lack or ErrUnsupported.
type Operation any

// The operations on a whole cluster.
type (
	// Stop removes the pods and keeps the data. With Force, it does not wait for a stable phase.
	Stop struct{ Force bool }
	// Start undoes Stop.
	Start struct{}
	// Restart restarts every member of some components.
	Restart struct{ Components []string }
	// Upgrade moves components to the definitions that they name.
	Upgrade struct{ Components []Component }
	// Backup takes a backup under a name.
	Backup struct {
		Name string
		Way  BackupWay
	}
	// Restore makes the cluster from another one's backup.
	Restore struct{ Backup string }
	// Cancel rolls a request back.
	Cancel struct{ Request string }
	// Request is a user's own request, as JSON in the operator's own API.
	Request struct{ Spec []byte }
	// Patch is a user's change to the cluster's object: a merge patch, unless JSONPatch is set.
	Patch struct {
		Body      []byte
		JSONPatch bool
	}
	// Nudge is a change with no effect on the database, which shows that the operator is at work.
	Nudge struct{}
	// Queued is an operation on a cluster that may be busy. It waits until the operator can take it.
	Queued struct{ Operation Operation }
	// SetPolicy sets the termination policy.
	SetPolicy struct{ Policy string }
	// SetRetention says what becomes of the volumes WhenDeleted or WhenScaled.
	SetRetention struct{ When, Policy string }
)

// The operations on one component or pod.
type (
	// Switchover moves a pod's role to another of its group. With no To, the operator chooses.
	Switchover struct {
		From Pod
		To   string
	}
	// Scale changes the number of replicas in each group.
	Scale struct {
		Component string
		From, To  int
	}
	// Reshard sets the number of shards.
	Reshard struct {
		Component string
		Shards    int
	}
	// Offline takes a named pod out of its component.
	Offline struct{ Component, Pod string }
	// Online undoes Offline.
	Online struct{ Component, Pod string }
	// Rebuild gives a healthy pod empty volumes. With Replace, a new pod takes its place.
	Rebuild struct {
		Pod     Pod
		Replace bool
	}
	// Resize sets new limits.
	Resize struct {
		Component string
		Limits    Limits
	}
	// PartialResize sets new limits, which only so many pods may take up. With zero, all may.
	PartialResize struct {
		Resize
		Pods int
	}
	// Expand grows one volume of every pod.
	Expand struct {
		Component, Volume string
		Size              resource.Quantity
	}
	// Reconfigure changes a parameter.
	Reconfigure struct {
		Component string
		Setting   Setting
	}
	// Expose adds or removes a NodePort Service for the pods that have a role, or with none for all.
	Expose struct {
		Component, Role string
		Port            int
		Enable          bool
	}
)

// Setting is a parameter's value, and where the addon keeps it.
type Setting struct{ Template, File, Name, Value string }

// BackupWay is a backup policy and one of its methods.
type BackupWay struct{ Policy, Method string }

// RestoreStage is one stage of a restore.
type RestoreStage struct {
	Name, Phase string
	// PostReady is set if it works on the running database, and not on its volumes beforehand.
	PostReady bool
}

// The first phase of a request, its final ones, and that of a backup or a restore that has succeeded.
const (
	Pending   = "Pending"
	Succeed   = history.PhaseSucceed
	Aborted   = history.PhaseAborted
	Failed    = "Failed"
	Cancelled = "Cancelled"
	Completed = "Completed"
)

// The termination policies. Delete keeps a cluster's backups, and WipeOut does not.
const (
	DoNotTerminate = "DoNotTerminate"
	Delete         = "Delete"
	WipeOut        = "WipeOut"
)

// The occasions on which a retention policy applies, and the policy that keeps volumes.
const (
	WhenDeleted = "whenDeleted"
	WhenScaled  = "whenScaled"
	Retain      = "Retain"
)

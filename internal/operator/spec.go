package operator

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/scenario"
)

// DataVolume is the claim template that holds the data, unless the engine names another.
const DataVolume = "data"

// Wish is the cluster that a scenario asks for.
type Wish struct {
	Engine   engines.Engine
	Topology engines.Topology
	// Components has the sizes of the topology's components, in their order.
	Components []Component
	Manifest   *scenario.Manifest
	// ServiceVersion may be empty, or only the first numbers of a version. With none, Older asks
	// for the second newest, so that there is one to upgrade to.
	ServiceVersion string
	Older          bool
	// Pinned names the definitions that the run installed. If any fits a component, no other counts.
	Pinned []string
	// HasImage reports whether the nodes have an image or can pull it.
	HasImage func(name string) bool
}

// Resolution is an operator's answer to a Wish.
type Resolution struct {
	// Spec has a Definition for each component.
	Spec Spec
	// Versions returns those of a definition that can run, from the lowest to the highest.
	Versions func(Definition) []Definition
	// Notes say how it differs from the wish.
	Notes []string
}

// Spec is what a new cluster asks for.
type Spec struct {
	// Definition and Topology are the operator's names for the cluster's shape, if it has any.
	Definition, Topology string
	Policy               string
	Components           []Component
	// RoleService, if set, is a Service that the addon does not make by itself.
	RoleService *RoleService
	// Base, if set, is a user's manifest, which has the last word on all that the rest leaves open.
	Base *scenario.Manifest
}

// RoleService selects the pods of a component that have a role or, with no Role, all of them.
type RoleService struct {
	Name, Component, Role string
	Port                  int
	// These apply with no Role. Port then leads to TargetPort, and OtherPort to the same on the pods.
	TargetPort, OtherPort int
}

// Component is a component of a cluster or, if Shards is set, a sharding.
type Component struct {
	Name       string
	Definition Definition
	Replicas   int
	Shards     int
	Limits     Limits
	// Volume names the claim template that holds the data. Storage is zero if there is none.
	Volume       string
	Storage      resource.Quantity
	StorageClass string
	// OtherVolume names a second claim template, which starts with the same size.
	OtherVolume string
	// MinStorage is the least size of the volumes that a manifest declares.
	MinStorage resource.Quantity
	TLS        bool
}

// AskedBy returns what a manifest asks for one of its components.
func AskedBy(m *scenario.Manifest, name string) Component {
	c := m.Components[slices.IndexFunc(m.Components, func(c scenario.Component) bool { return c.Name == name })]
	return Component{
		Name: c.Name, Definition: Definition{Name: c.Definition, ServiceVersion: c.ServiceVersion}, Replicas: c.Replicas, Shards: c.Shards,
		Limits: Limits{CPU: c.CPU, Memory: c.Memory}, Volume: c.Volume, Storage: c.Storage, StorageClass: c.StorageClass, TLS: c.TLS,
	}
}

// Limits are the resource limits of a component's main container, with its requests. A request of
// zero leaves the choice to us.
type Limits struct{ CPU, Memory, CPURequest, MemoryRequest resource.Quantity }

// Equal compares quantities, however they are written.
func (l Limits) Equal(other Limits) bool {
	return l.CPU.Equal(other.CPU) && l.Memory.Equal(other.Memory) && l.CPURequest.Equal(other.CPURequest) && l.MemoryRequest.Equal(other.MemoryRequest)
}

// Resources returns the limits as a container has them in JSON. It requests little CPU unless it is told to, so that several clusters fit on a laptop.
func (l Limits) Resources() map[string]any {
	limits, requests := map[string]any{}, map[string]any{}
	if !l.CPU.IsZero() {
		request := resource.MustParse("50m")
		if l.CPU.Cmp(request) < 0 {
			request = l.CPU
		}
		limits["cpu"], requests["cpu"] = l.CPU.String(), request.String()
	}
	if !l.Memory.IsZero() {
		limits["memory"], requests["memory"] = l.Memory.String(), l.Memory.String()
	}
	for name, request := range map[string]resource.Quantity{"cpu": l.CPURequest, "memory": l.MemoryRequest} {
		if !request.IsZero() {
			requests[name] = request.String()
		}
	}
	return map[string]any{"limits": limits, "requests": requests}
}

// Definition says how an operator runs one version of a component, and what it can do with it.
type Definition struct {
	Name, ServiceVersion string
	// ComponentVersion names the object that offers the service version, if one does.
	ComponentVersion string
	// ProbePeriod is how often the role is probed: zero if it never is.
	ProbePeriod time.Duration
	// Delay is how much longer than usual a primary may take to stop or be replaced, by the cluster's own settings.
	Delay      time.Duration
	Switchover bool
	// TLS is nil if the definition cannot use TLS.
	TLS *TLSFiles
	// Chart and AddonVersion are the name and version of the chart that it came in, if it says.
	Chart, AddonVersion string
	// Container is its first, and Port that one's first.
	Container string
	Port      int
	// Leader is the role label of a primary, or "" if it has no roles.
	Leader string
	// MostReplicas is zero if it sets no limit.
	MostReplicas int
	// Images are those of its containers and actions.
	Images []string
	// Parent and Entry are set if the definition is no object of its own, but an entry in another.
	Parent, Entry string
}

// TLSFiles names the keys of a component's certificate Secret.
type TLSFiles struct {
	CA   string `json:"caFile"`
	Cert string `json:"certFile"`
	Key  string `json:"keyFile"`
}

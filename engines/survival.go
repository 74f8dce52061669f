package engines

import "slices"

// Arbiter is who replaces a primary that is out of reach. The zero value is nobody.
type Arbiter int

// Members, Monitors and Primaries decide by vote, so a majority of them must be in reach.
const (
	// Members are the members of the primary's own group, as in Raft.
	Members Arbiter = iota + 1
	// Monitors are the pods of the components that are probed and hold no data, such as Redis sentinels.
	Monitors
	// Primaries are the primaries of all shards, as in Redis Cluster.
	Primaries
	// APIServer holds a lock, which a primary must keep renewing.
	APIServer
	// Controllers are the pods of the components that are marked Controller. They decide by vote.
	Controllers
	// MetadataStore is the pods of the components that are marked Controller, as in ZooKeeper.
	// Every other member needs a session with their majority in order to serve.
	MetadataStore
	// TheOperator promotes a replica once the primary's pod is not ready. A primary stops by itself
	// only if it reaches neither the API server nor its peers.
	TheOperator
)

// inKubernetes reports whether a primary's fate is decided through the API server, and not by a vote.
func (a Arbiter) inKubernetes() bool { return a == APIServer || a == TheOperator }

// Survival is what a topology needs in order to serve.
type Survival struct {
	// Writers is how many members of a group it takes to accept a write. Zero means a majority.
	Writers int
	Arbiter Arbiter
	// Copies is set if only so many members keep each write, and nothing moves it when one of them leaves.
	Copies int
	// Stores is how many pods of the component that is marked Store it takes to accept a write.
	Stores int
	// Chained is set if a replica may copy from another replica. Writes that wait for it then pause
	// when that other one is out, until it has chosen a new source.
	Chained bool
}

// Pod is one pod of a cluster that a fault is about to strike.
type Pod struct {
	Name, Part, Group string
	// Primary is also set for the leader of any partition.
	Primary bool
	// LosesPeers and LosesAPI say what the fault takes from it. A dead pod loses both.
	LosesPeers, LosesAPI bool
}

// Outlook is what a topology promises while a fault lasts. If it is empty, writes go on undisturbed.
type Outlook struct {
	// Deposed lists the primaries that other members must replace.
	Deposed []string
	// Pause lets writes stop for as long as a failover may take, and Downtime until the fault ends.
	Pause, Downtime bool
}

// Expect works out what the topology promises from where a fault strikes.
func (t Topology) Expect(pods []Pod) Outlook {
	arbiter := t.Survival.Arbiter
	out := func(p Pod) bool { return p.LosesPeers || p.LosesAPI && arbiter == APIServer }
	count := func(among func(Pod) bool) (left, all int) {
		for _, p := range pods {
			if among(p) {
				if all++; !out(p) {
					left++
				}
			}
		}
		return left, all
	}
	var outlook Outlook
	for _, primary := range slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return !p.Primary }) {
		inGroup := func(p Pod) bool { return p.Group == primary.Group }
		left, all := count(inGroup)
		writers := t.Survival.Writers
		if writers == 0 {
			writers = all/2 + 1
		}
		if copies := t.Survival.Copies; copies > 0 && all > copies {
			// The members that are out may all be among those that keep one write.
			left, all = max(0, left-(all-copies)), copies
		}
		switch {
		case !out(primary):
			// Another replica has to be chosen to confirm writes.
			outlook.Pause = outlook.Pause || left < all && (t.Survival.Writers > 1 || t.Survival.Chained)
		case arbiter.inKubernetes() && !primary.LosesAPI:
			// It keeps its lock, and serves alone.
			left = 1
		case arbiter == TheOperator && writers > 1 && left < all-1:
			// Another member that is out may be the only one that has the latest write.
			outlook.Pause, left = true, 0
		default:
			outlook.Pause = true
			voting, voters := count(t.voter(inGroup))
			if left == 0 || !arbiter.inKubernetes() && 2*voting <= voters {
				left = 0
			} else {
				outlook.Deposed = append(outlook.Deposed, primary.Name)
			}
		}
		outlook.Downtime = outlook.Downtime || left < writers
	}
	if left, all := count(t.controls); left < all {
		// A new controller may move leaders.
		outlook.Pause = true
	}
	if arbiter == MetadataStore {
		// Any broker may be asked for a lookup, and any store may hold the end of a partition.
		left, all := count(func(Pod) bool { return true })
		stores, _ := count(func(p Pod) bool { return p.Part == t.Store() })
		voting, voters := count(t.controls)
		outlook.Pause = outlook.Pause || left < all
		outlook.Downtime = outlook.Downtime || stores < t.Survival.Stores || 2*voting <= voters
	}
	if entry := t.Service.Component; entry != t.Components[0].Name {
		left, all := count(func(p Pod) bool { return p.Part == entry })
		outlook.Pause, outlook.Downtime = outlook.Pause || left < all, outlook.Downtime || left == 0
	}
	return outlook
}

// voter tells the pods that have a say in replacing a group's primary.
func (t Topology) voter(inGroup func(Pod) bool) func(Pod) bool {
	return func(p Pod) bool {
		switch t.Survival.Arbiter {
		case Members:
			return inGroup(p)
		case Primaries:
			return p.Primary
		case Monitors:
			return slices.ContainsFunc(t.Components, func(c Component) bool { return c.Name == p.Part && c.Probed && !c.Data })
		case Controllers, MetadataStore:
			return t.controls(p)
		default:
			return false
		}
	}
}

func (t Topology) controls(p Pod) bool {
	return slices.ContainsFunc(t.Components, func(c Component) bool { return c.Name == p.Part && c.Controller })
}

package engines

import "time"

// SyncMode is one way in which a server may be set to sync its writes to its disk.
type SyncMode struct {
	// Settings are the parameters that choose it.
	Settings []Parameter
	// Unsynced is how long an acknowledged write may stay unsynced.
	Unsynced time.Duration
	// Replicated is set if the server never syncs, and only other members keep a write safe.
	Replicated bool
}

// SyncModes lists the modes in which a member promises anything about a loss of power. They belong
// to the protocol, so an engine that borrows a driver has them too.
func (t Topology) SyncModes() []SyncMode {
	switch t.Driver {
	case "redis", "redis-cluster":
		appending := func(policy string) []Parameter { return []Parameter{{"appendonly", "yes"}, {"appendfsync", policy}} }
		// A sync begins every second, and may take another.
		return []SyncMode{{Settings: appending("always")}, {Settings: appending("everysec"), Unsynced: 2 * time.Second}}
	case "kafka":
		return []SyncMode{{Replicated: true}}
	}
	return []SyncMode{{}}
}

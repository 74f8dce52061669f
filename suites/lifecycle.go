package suites

import (
	"slices"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/scenario"
)

func lifecycle(topology engines.Topology) []scenario.Scenario {
	return []scenario.Scenario{{Steps: slices.Concat(
		plain("create", "connect"), onData(topology, "volume-expansion"), plain("switchover", "vertical-scaling", "kill-1"),
		onData(topology, "scale-out", "scale-in"), plain("connection-stress"),
		own(topology.Steps),
		plain("stop", "start", "delete-pod", "restart", "update-policy", "delete"),
	)}}
}

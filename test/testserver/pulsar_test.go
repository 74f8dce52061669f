//go:build servers

package testserver

import "testing"

func TestPulsarsServersReturnAfterAKill(t *testing.T) {
	cluster := Pulsar(t, 1, PulsarOptions{Proxied: true})
	cluster.Bookies[0].Restart(t)
	cluster.Brokers[0].Restart(t)
	must(t, answers(cluster.Brokers[0].HTTP+"/admin/v2/namespaces/public/default")(nil))
}

package pulsar

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// brokers returns the HTTP addresses of the brokers that are registered in the metadata store.
func (c *conn) brokers(ctx context.Context) (addresses []string, err error) {
	err = c.call(ctx, request{path: "/admin/v2/brokers"}, &addresses)
	return addresses, err
}

// Discover returns the brokers that are up.
func (c *cluster) Discover(ctx context.Context, seed driver.Endpoint) (driver.Members, error) {
	conn, err := c.dial(ctx, seed)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	addresses, err := conn.brokers(ctx)
	var members driver.Members
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		members = append(members, driver.Member{Address: address, Host: host})
	}
	return members, err
}

func (c *conn) Probe(ctx context.Context, self driver.Member, all driver.Members) (history.Probe, error) {
	if c.cluster.members.Store(&all); !self.Data {
		return c.probeBookie(ctx, all)
	}
	addresses, err := c.brokers(ctx)
	if err != nil {
		return history.Probe{}, err
	}
	probe := history.Probe{Role: history.Broker}
	for _, address := range addresses {
		probe.Peers = append(probe.Peers, all.Name(address))
	}
	if slices.Sort(probe.Peers); len(addresses) == 0 {
		probe.Trouble = "no broker is registered"
	}
	if c.partitions == 0 {
		var topic struct{ Partitions int }
		if err := c.call(ctx, request{path: c.topicPath() + "/partitions"}, &topic); err != nil && !rejectedWith(err, http.StatusNotFound) {
			return history.Probe{}, err
		}
		c.partitions = topic.Partitions
	}
	// Only the owner gives a partition's statistics, and any other broker points to it. Like every
	// client's lookup, this finds an owner for a partition that has none, and never takes one away.
	for id := range c.partitions {
		partition := history.Partition{ID: id}
		err := c.call(ctx, request{path: c.partitionPath(id) + "/internalStats", here: true}, nil)
		switch rejected, answered := errors.AsType[*rejection](err); {
		case err == nil:
			partition.Leader = self.Pod
		case !answered:
			return history.Probe{}, err
		case rejected.redirect != "":
			partition.Leader = all.Name(rejected.redirect)
		case rejectedWith(err, http.StatusNotFound):
			c.partitions = 0
			continue
		default:
			probe.Trouble = history.PartitionName(id) + " is not served: " + err.Error()
		}
		probe.Partitions = append(probe.Partitions, partition)
	}
	return probe, nil
}

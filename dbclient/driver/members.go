package driver

import (
	"fmt"
	"net"
	"strings"
)

// Member is one server of a cluster.
type Member struct {
	// UID is empty for a server that is not a pod. Its name is then not checked.
	Pod, UID string
	// Part is the component or sharding, and Group the component or shard.
	Part, Group string
	// Address is the pod's IP and port.
	Address string
	// Host is the pod's DNS name.
	Host string
	// Data is set if it holds data. Otherwise it is a monitor, such as a sentinel, or a store behind a log's brokers.
	Data bool
}

// Members is all the servers of a cluster.
type Members []Member

// Find returns the member that a server means by host:port, where host is an IP or a name.
func (all Members) Find(address string) (Member, bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return Member{}, false
	}
	host = strings.TrimSuffix(host, ".")
	for _, m := range all {
		ip, ownPort, _ := net.SplitHostPort(m.Address)
		if port == ownPort && (host == ip || Named(m, host)) {
			return m, true
		}
	}
	return Member{}, false
}

// Name returns the pod at host:port, or else that address.
func (all Members) Name(address string) string {
	if m, ok := all.Find(address); ok {
		return m.Pod
	}
	return address
}

// Named reports whether name is that of the member's pod, bare or with any part of its domain.
func Named(m Member, name string) bool {
	return name != "" && (name == m.Pod || name == m.Host || strings.HasPrefix(name, m.Pod+"."))
}

// Verify returns an error if the name that a server announces is that of another pod behind
// the same headless Service. Any other name, such as a load balancer's, proves nothing.
func Verify(m Member, announced string) error {
	pod, domain, _ := strings.Cut(announced, ".")
	_, ownDomain, _ := strings.Cut(m.Host, ".")
	service, _, _ := strings.Cut(domain, ".")
	ownService, _, _ := strings.Cut(ownDomain, ".")
	if m.UID != "" && service != "" && service == ownService && !Named(m, announced) {
		return fmt.Errorf("member %s answers at %s", pod, m.Address)
	}
	return nil
}

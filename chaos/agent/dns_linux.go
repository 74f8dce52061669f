package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"

	"github.com/shakedown/shakedown/history"
)

const ethernetMTU = 1500

// nowhere is where wrong answers point: a network that is reserved for documentation. What the
// pod sends there, passwords included, ends in the tun device.
var nowhere = netip.MustParsePrefix("192.0.2.0/24")

// misresolve gives the pod the addresses of its name servers and of their endpoints as its own,
// and answers in their place.
func misresolve(ctx context.Context, s strike) (history.Proof, error) {
	file, err := os.OpenInRoot(s.path("root"), "etc/resolv.conf")
	if err != nil {
		return history.Proof{}, err
	}
	defer file.Close()
	config, err := dns.ClientConfigFromReader(file)
	if err != nil {
		return history.Proof{}, err
	}
	return s.answerFor(ctx, config)
}

func (s strike) answerFor(ctx context.Context, config *dns.ClientConfig) (history.Proof, error) {
	services := slices.IndexFunc(config.Search, func(domain string) bool { return strings.HasPrefix(domain, "svc.") })
	if services < 0 || len(config.Servers) == 0 {
		return history.Proof{}, errors.New("the pod does not use the cluster's DNS")
	}
	var servers []netip.AddrPort
	for _, address := range config.Servers {
		server, err := netip.ParseAddrPort(net.JoinHostPort(address, config.Port))
		if err != nil {
			return history.Proof{}, err
		}
		if !server.Addr().Is4() {
			return history.Proof{}, fmt.Errorf("%w: the name server is at %s, and network faults need IPv4", errMisses, address)
		}
		servers = append(append(servers, server), s.Endpoints[server.Addr()]...)
	}
	name, server := dns.Fqdn("kubernetes.default."+config.Search[services]), servers[0].String()
	before := lookUp(name, server)

	device, err := newTun(ethernetMTU)
	if err != nil {
		return history.Proof{}, err
	}
	defer device.Close()
	if err := device.capture(nowhere, nil); err != nil {
		return history.Proof{}, err
	}
	var asked atomic.Int64
	// Two Services may lead to the same endpoints.
	for _, address := range slices.Compact(slices.SortedFunc(slices.Values(servers), netip.AddrPort.Compare)) {
		conn, err := device.impersonate(address)
		if err != nil {
			return history.Proof{}, fmt.Errorf("stand in for name server %s: %w", address, err)
		}
		defer conn.Close()
		go func() {
			_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
				_ = w.WriteMsg(wrongAnswer(s.Kind, query, rand.New(rand.NewPCG(uint64(s.Seed), uint64(asked.Add(1))))))
			}))
		}()
	}
	during := lookUp(name, server)
	if _, err := netip.ParseAddr(during); err == nil && asked.Load() == 0 {
		return history.Proof{}, fmt.Errorf("%w: the network redirects the pod's lookups to a name server that Shakedown cannot stand in for", errMisses)
	}
	s.on()
	<-ctx.Done()
	return proof(asked.Load() > 0 && during != before, "%s gave %s before and %s during; the pod itself asked %d times",
		strings.TrimSuffix(name, "."), before, during, asked.Load()-1), nil
}

func (t *tun) impersonate(server netip.AddrPort) (net.PacketConn, error) {
	if err := netlink.AddrReplace(t.link, &netlink.Addr{IPNet: ipNet(host(server.Addr())), Scope: int(netlink.SCOPE_HOST)}); err != nil {
		return nil, err
	}
	return net.ListenPacket("udp", server.String())
}

func wrongAnswer(kind Kind, query *dns.Msg, random *rand.Rand) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if kind == DNSError {
		reply.Rcode = dns.RcodeServerFailure
	} else if question := query.Question[0]; question.Qtype == dns.TypeA {
		address := nowhere.Addr().AsSlice()
		address[net.IPv4len-1] = byte(1 + random.IntN(254))
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address}}
	}
	return reply
}

// lookUp returns a name's address, or what came in its place.
func lookUp(name, server string) string {
	reply, _, err := (&dns.Client{Timeout: 2 * time.Second}).Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), server)
	if err != nil {
		return "no answer"
	}
	for _, record := range reply.Answer {
		if a, ok := record.(*dns.A); ok {
			return a.A.String()
		}
	}
	return dns.RcodeToString[reply.Rcode]
}

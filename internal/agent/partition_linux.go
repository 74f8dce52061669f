package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/shakedown/shakedown/history"
)

// The places of an IPv4 header's addresses.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

const partitionPings = 5

// cut is an nftables table in the pod's network that drops packets, those of open connections too.
type cut struct {
	conn   *nftables.Conn
	table  *nftables.Table
	chains []*nftables.Chain
}

// newCut keeps the addresses in a set whose elements the kernel expires, with no process alive.
func newCut(addresses []netip.Addr, o Order) (*cut, error) {
	conn, err := nftables.New()
	if err != nil {
		return nil, err
	}
	table := &nftables.Table{Name: "shakedown", Family: nftables.TableFamilyIPv4}
	// Adding and deleting first clears a table that a killed agent left.
	conn.DelTable(conn.AddTable(table))
	c := &cut{conn: conn, table: conn.AddTable(table)}
	set := &nftables.Set{Table: table, Name: "peers", KeyType: nftables.TypeIPAddr, HasTimeout: true}
	var elements []nftables.SetElement
	for _, address := range addresses {
		elements = append(elements, nftables.SetElement{Key: address.AsSlice(), Timeout: o.Limit})
	}
	if err := conn.AddSet(set, elements); err != nil {
		return nil, err
	}
	drop := func(name string, hook *nftables.ChainHook, offset uint32) {
		chain := conn.AddChain(&nftables.Chain{Name: name, Table: table, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityFilter})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: net.IPv4len},
			&expr.Lookup{SourceRegister: 1, SetName: set.Name, SetID: set.ID},
			&expr.Counter{},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
		c.chains = append(c.chains, chain)
	}
	if !o.KeepIn {
		drop("in", nftables.ChainHookInput, sourceOffset)
	}
	if !o.KeepOut {
		drop("out", nftables.ChainHookPostrouting, destinationOffset)
	}
	if err := conn.Flush(); err != nil {
		return nil, fmt.Errorf("add an nftables table: %w", err)
	}
	return c, nil
}

// heal removes the table, and returns its counters.
func (c *cut) heal() (dropped uint64, text string, err error) {
	var counts []string
	for _, chain := range c.chains {
		rules, failed := c.conn.GetRules(c.table, chain)
		err = errors.Join(err, failed)
		for _, rule := range rules {
			for _, e := range rule.Exprs {
				if counter, ok := e.(*expr.Counter); ok {
					dropped, counts = dropped+counter.Packets, append(counts, fmt.Sprintf("%d %s", counter.Packets, chain.Name))
				}
			}
		}
	}
	c.conn.DelTable(c.table)
	return dropped, strings.Join(counts, " and "), errors.Join(err, c.conn.Flush())
}

// reach is what the pod can get to.
type reach struct {
	peer echoes
	api  bool
}

func (s strike) reach(ctx context.Context, api netip.AddrPort) (found reach, err error) {
	if len(s.Peers) > 0 {
		found.peer, err = pinger{to: s.Peers[0], period: echoPeriod}.ping(ctx, partitionPings)
	}
	if s.API {
		if conn, err := net.DialTimeout("tcp", api.String(), time.Second); err == nil {
			found.api = conn.Close() == nil
		}
	}
	return found, err
}

func partition(ctx context.Context, s strike) (history.Proof, error) {
	addresses := s.Peers
	api, err := netip.ParseAddrPort(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
	if s.API {
		if addresses = append(addresses, api.Addr()); err != nil {
			return history.Proof{}, fmt.Errorf("find the API server: %w", err)
		}
	}
	before, err := s.reach(ctx, api)
	if err != nil {
		return history.Proof{}, err
	}
	cut, err := newCut(addresses, s.Order)
	if err != nil {
		return history.Proof{}, err
	}
	s.on()
	during, unmeasured := s.reach(ctx, api)
	<-ctx.Done()
	dropped, counts, err := cut.heal()
	result := proof(dropped > 0 && during.peer.answered == 0 && !during.api, "packets dropped: %s", counts)
	if len(s.Peers) > 0 {
		result.Text += fmt.Sprintf("; a peer answered %d pings before and %d during", before.peer.answered, during.peer.answered)
	}
	if s.API {
		answered := map[bool]string{true: "answered", false: "did not answer"}
		result.Text += fmt.Sprintf("; the API server %s before and %s during", answered[before.api], answered[during.api])
	}
	return result, errors.Join(err, unmeasured)
}

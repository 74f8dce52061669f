package pulsar

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// listPeriod is how often one of the bookies is asked for the ledgers.
const listPeriod = 2 * time.Second

// fragment is the entries of a ledger that went to the same bookies.
type fragment struct {
	// log is the name under which Pulsar stores the partition.
	log                 string
	ledger, first, last int64
	bookies             []string
}

// endless is the last entry of a ledger that is still open.
const endless = math.MaxInt64

func (c *conn) probeBookie(ctx context.Context, all driver.Members) (history.Probe, error) {
	var state struct{ Running, ReadOnly, ShuttingDown bool }
	if err := c.call(ctx, request{path: "/api/v1/bookie/state"}, &state); err != nil {
		return history.Probe{}, err
	}
	last, now := c.cluster.listedAt.Load(), int64(history.Now())
	if time.Duration(now-last) >= listPeriod && c.cluster.listedAt.CompareAndSwap(last, now) {
		if err := c.listFragments(ctx); err != nil {
			return history.Probe{}, err
		}
	}
	probe := history.Probe{Role: history.Store}
	switch fragments := c.cluster.fragments.Load(); {
	case !state.Running || state.ShuttingDown:
		probe.Trouble = "it is not running"
	case state.ReadOnly:
		probe.Trouble = "it is read-only"
	case fragments == nil:
		probe.Trouble = "no bookie has listed the ledgers yet"
	default:
		for _, f := range *fragments {
			if gone := f.absentBookies(all); len(gone) > 0 {
				probe.Trouble = fmt.Sprintf("ledger %d is stranded on a bookie that is not among the pods: %s", f.ledger, gone[0])
				break
			}
		}
	}
	return probe, nil
}

// listFragments reads the topic's ledgers from the metadata store, through a bookie. A broker
// would give what it has cached, also after a ledger was copied to other bookies.
func (c *conn) listFragments(ctx context.Context) error {
	var ledgers map[int64]struct {
		Closed         bool
		LastEntryID    int64
		AllEnsembles   map[int64][]struct{ ID string }
		CustomMetadata map[string][]byte
	}
	if err := c.call(ctx, request{path: "/api/v1/ledger/list?print_metadata=true&decode_meta=true"}, &ledgers); err != nil {
		return err
	}
	var fragments []fragment
	for id, ledger := range ledgers {
		log := string(ledger.CustomMetadata["pulsar/managed-ledger"])
		if !strings.HasPrefix(log, c.logPrefix()) || ledger.CustomMetadata["pulsar/cursor"] != nil {
			continue
		}
		last := int64(endless)
		if ledger.Closed {
			last = ledger.LastEntryID
		}
		for _, first := range slices.Backward(slices.Sorted(maps.Keys(ledger.AllEnsembles))) {
			if first > last {
				continue
			}
			f := fragment{log: log, ledger: id, first: first, last: last}
			for _, bookie := range ledger.AllEnsembles[first] {
				f.bookies = append(f.bookies, bookie.ID)
			}
			fragments, last = append(fragments, f), first-1
		}
	}
	slices.SortFunc(fragments, func(a, b fragment) int { return cmp.Or(cmp.Compare(a.ledger, b.ledger), cmp.Compare(a.first, b.first)) })
	c.cluster.fragments.Store(&fragments)
	return nil
}

func (c *conn) logPrefix() string { return c.namespace() + "/persistent/" + topicName }

// absentBookies returns those of its bookies that are no members. A bookie's id is a name of its
// own, or its host and port.
func (f fragment) absentBookies(all driver.Members) []string {
	return slices.DeleteFunc(slices.Clone(f.bookies), func(id string) bool {
		host, _, _ := strings.Cut(id, ":")
		return slices.ContainsFunc(all, func(m driver.Member) bool { return driver.Named(m, id) || driver.Named(m, host) })
	})
}

// abandoned reports whether all the bookies of a chosen fragment are gone.
func (c *cluster) abandoned(chosen func(fragment) bool) bool {
	fragments, all := c.fragments.Load(), c.members.Load()
	return fragments != nil && slices.ContainsFunc(*fragments, func(f fragment) bool {
		return chosen(f) && len(f.absentBookies(*all)) == len(f.bookies)
	})
}

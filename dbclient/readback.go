package dbclient

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

// maxSilences is how many attempts in a row a member may leave unanswered.
const maxSilences = 3

// ReadBack records what each member that holds data has, from the given number on, and returns
// that record. Members get catchUp to show a marker that is written to their group first.
// Every write that ended before the start is recorded before it. A log is always read from its start.
func (c *Client) ReadBack(ctx context.Context, from uint64, catchUp time.Duration) (*history.ReadBack, error) {
	funded := c.funded.Load()
	result := &history.ReadBack{Start: history.Now(), From: from}
	// Even with no time to catch up, a healthy marker needs a moment to arrive.
	deadline := time.Now().Add(max(catchUp, probeTimeout))
	if c.topic != nil {
		result.From, result.Copies = 0, c.readLog(ctx, deadline)
	} else {
		result.Copies = c.readKeys(ctx, from, deadline, funded)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if result.Issued = c.issued.Load(); c.topic != nil {
		result.Issued, result.Unissued = c.topic.issued(result.Issued)
	}
	c.batches.flush(history.Event{At: history.Now(), ReadBack: result})
	return result, nil
}

func (c *Client) readKeys(ctx context.Context, from uint64, deadline time.Time, funded bool) []history.Copy {
	markers := map[string]*marker{}
	var readers []*reader
	for _, member := range c.roster() {
		if !member.Data {
			continue
		}
		if markers[member.Group] == nil {
			markers[member.Group] = &marker{}
		}
		readers = append(readers, &reader{
			client: c, member: member, marker: markers[member.Group], from: from, deadline: deadline, funded: funded,
		})
	}
	copies := make([]history.Copy, len(readers))
	var tasks sync.WaitGroup
	for i, reader := range readers {
		tasks.Go(func() { copies[i] = reader.read(ctx) })
	}
	tasks.Wait()
	return copies
}

// marker is a key that the readers of one group offer to their members, until one takes it.
type marker struct {
	// offering admits one reader at a time. If two rival primaries both took the marker, each
	// would look up to date.
	offering sync.Mutex
	// key is set once the marker is known to be stored.
	key atomic.Pointer[string]
}

// reader reads one member's copy.
type reader struct {
	client   *Client
	member   Member
	marker   *marker
	from     uint64
	deadline time.Time
	funded   bool
	link     *link[driver.Conn]

	// declined is why the member last did not take the marker, and offerAt when to ask again.
	declined error
	offerAt  time.Time
}

func (r *reader) read(ctx context.Context) history.Copy {
	r.link = linkTo(r.client.direct(r.member), r.dial).patient()
	defer r.link.close()
	replica := history.Copy{Pod: r.member.Pod, Group: r.member.Group}
	caughtUp, err := r.awaitMarker(ctx)
	var tally *tally
	if err == nil {
		tally, err = r.scan(ctx, caughtUp)
	}
	if err != nil {
		replica.Error = r.client.describe(err)
		return replica
	}
	replica.Behind = !caughtUp
	tally.fill(&replica)
	return replica
}

// dial probes the server, as another member may have inherited this one's address.
func (r *reader) dial(ctx context.Context, to driver.Endpoint) (driver.Conn, error) {
	conn, err := r.client.driver.Dial(ctx, to)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Probe(ctx, r.member, r.client.roster()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (r *reader) awaitMarker(ctx context.Context) (caughtUp bool, err error) {
	for silences := 0; ; {
		pause := r.client.tempo.markerPoll
		err := r.link.try(ctx, min(patientTimeout, max(probeTimeout, time.Until(r.deadline))), func(ctx context.Context, conn driver.Conn) (err error) {
			caughtUp, err = r.look(ctx, conn)
			return err
		})
		if err == nil {
			silences = 0
		} else {
			silences++
			pause = errorPause
		}
		late := time.Now().After(r.deadline)
		switch {
		case caughtUp:
			return true, nil
		case silences == maxSilences, late && err != nil:
			return false, err
		case late && r.marker.key.Load() != nil:
			return false, nil
		case late && r.declined != nil:
			return false, fmt.Errorf("no member took the marker: %s", r.client.describe(r.declined))
		case !sleep(ctx, pause):
			return false, ctx.Err()
		}
	}
}

// look offers the marker if it is this reader's turn, and reports whether the member shows it.
// It fails only if the member is silent.
func (r *reader) look(ctx context.Context, conn driver.Conn) (shown bool, err error) {
	if time.Now().After(r.offerAt) && r.marker.offering.TryLock() {
		r.declined = r.offerMarker(ctx, conn)
		r.marker.offering.Unlock()
		r.offerAt = time.Now().Add(errorPause)
		if r.declined != nil {
			r.link.close()
			return false, nil //nolint:nilerr // It may be a replica, or lack a quorum.
		}
	}
	if key := r.marker.key.Load(); key != nil {
		shown, err = conn.Has(ctx, *key)
	} else {
		err = conn.Ping(ctx)
	}
	if driver.Outcome(err) == history.Failed {
		return false, nil // It answers, but is not ready: it may be loading its data.
	}
	return shown, err
}

// offerMarker uses a new key each time, since an offer with an unknown outcome may have landed
// on a member that has been deposed since.
func (r *reader) offerMarker(ctx context.Context, conn driver.Conn) error {
	if r.marker.key.Load() != nil {
		return nil
	}
	// A replica that is writable would take the marker, and its primary would never show it.
	members := r.client.roster()
	view, err := conn.Probe(ctx, r.member, members)
	if err != nil {
		return err
	}
	if view.Role == history.Replica && slices.ContainsFunc(members, func(m Member) bool { return m.Pod == view.Leader && m.Group == r.member.Group }) {
		return fmt.Errorf("%s is a replica of %s", r.member.Pod, view.Leader)
	}
	key := r.client.asideKey(fmt.Sprintf("marker-%s-%d", r.member.Pod, history.Now()))
	if placer, ok := conn.(driver.Placer); ok {
		if key, err = placer.Place(ctx, key); err != nil {
			return err
		}
	}
	if err := conn.Put(ctx, key, "marker"); err != nil {
		return err
	}
	r.marker.key.Store(&key)
	return nil
}

// scan does not start again after an error: a member that has restarted since it showed the
// marker may be behind once more.
func (r *reader) scan(ctx context.Context, caughtUp bool) (*tally, error) {
	if err := r.link.connect(ctx); err != nil {
		return nil, err
	}
	keys := r.client.target.Keys
	tally := newTally(keys, r.from)
	if r.client.target.Transfers {
		if err := r.client.audit(ctx, r.member, r.funded && caughtUp, tally); err != nil {
			return nil, err
		}
	}
	return tally, r.link.conn.Scan(ctx, keys, r.from, tally.add)
}

package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
)

const (
	// scanTimeout is for all the keys, since one command prints them.
	scanTimeout = time.Minute
	// claimLife outlasts a probe that times out.
	claimLife = 3 * time.Second
)

// read takes a key's value from the rest of its line or, if that is empty, from the next line.
func (c *conn) read(ctx context.Context, prefix string) ([]history.Entry, error) {
	lines, _, err := c.run(ctx, "read", input{prefix: prefix})
	if err != nil {
		return nil, err
	}
	var entries []history.Entry
	for _, line := range lines {
		line = strings.TrimSpace(line)
		switch last := len(entries) - 1; {
		case strings.HasPrefix(line, prefix):
			end := strings.IndexFunc(line+" ", unicode.IsSpace)
			entries = append(entries, history.Entry{Key: line[:end], Value: strings.TrimSpace(line[end:])})
		case last >= 0 && entries[last].Value == "":
			entries[last].Value = line
		default:
			// To pass over it could make a complaint look like lost data.
			return nil, fmt.Errorf("the read command printed a line that is neither a key with the prefix nor its value: %s", line)
		}
	}
	return entries, nil
}

func (c *conn) Has(ctx context.Context, key string) (bool, error) {
	entries, err := c.read(ctx, key)
	return slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Key == key }), err
}

func (c *conn) Scan(ctx context.Context, keys history.Keys, _ uint64, each func(history.Entry)) error {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	entries, err := c.read(ctx, keys.Prefix)
	for _, entry := range entries {
		each(entry)
	}
	return err
}

func (c *conn) Probe(ctx context.Context, self driver.Member, all driver.Members) (history.Probe, error) {
	lines, _, err := c.run(ctx, "role", input{})
	if err != nil {
		return history.Probe{}, err
	}
	said := strings.Join(lines, " ")
	words := strings.Fields(said)
	var probe history.Probe
	if len(words) == 1 || len(words) == 2 {
		probe.Role = history.Role(strings.ToLower(words[0]))
	}
	if probe.Role != history.Primary && probe.Role != history.Replica {
		return history.Probe{}, fmt.Errorf("the role command must print primary or replica, and printed: %s", said)
	}
	switch probe.Leader = c.claimant(self, probe.Role); {
	case probe.Role == history.Primary:
		probe.Leader = self.Pod
	case len(words) == 2:
		probe.Leader = "a server that is no member"
		_, port, _ := net.SplitHostPort(self.Address)
		for _, address := range []string{net.JoinHostPort(words[1], port), words[1]} {
			if leader, ok := all.Find(address); ok {
				probe.Leader = leader.Pod
			}
		}
	}
	return probe, nil
}

// claim is a member's latest claim to be the primary.
type claim struct {
	pod string
	at  time.Time
}

// claimant notes a member's role, and returns the pod of its group that has claimed to be the
// primary for longest. A replica that does not name its primary is taken to follow that one.
func (d *Driver) claimant(self driver.Member, role history.Role) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	latest := d.claims[self.Group]
	if latest.pod == self.Pod || time.Since(latest.at) > claimLife {
		latest = claim{}
	}
	if latest.pod == "" && role == history.Primary {
		latest = claim{self.Pod, time.Now()}
	}
	d.claims[self.Group] = latest
	return latest.pod
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// Setting knows only the version. With no command for that, it is empty once the server has answered.
func (c *conn) Setting(ctx context.Context, name string) (string, error) {
	switch {
	case name != "":
		return "", errors.New("the command driver reads no settings")
	case c.commands.Version == "":
		return "", c.Ping(ctx)
	}
	lines, _, err := c.run(ctx, "version", input{})
	said := strings.Join(lines, " ")
	version := versionNumber.FindString(said)
	if err == nil && version == "" {
		err = fmt.Errorf("the version command must print a number such as 1.2, and printed: %s", said)
	}
	return version, err
}

package runner

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/shakedown/shakedown/internal/run/observer"
)

// tellMembers keeps the observer up to date: it starts the writing, and passes on the members.
func (r *Runner) tellMembers(ctx context.Context) error {
	members := r.db.currentMembers()
	if slices.Equal(members, r.db.Members) {
		return nil
	}
	if service := r.entry(members); service != r.db.Service {
		access, ready := r.db.access()
		if !ready {
			return nil
		}
		entry := r.Topology.Service
		err := r.Observer.Watch(ctx, observer.Target{
			Driver: r.Topology.Driver, Keys: r.db.Keys, Rate: r.Rate, Seed: r.Seed, Access: access, Entry: entry.Component,
			Address:   net.JoinHostPort(service, strconv.Itoa(entry.Port)),
			Registers: r.Topology.Promise.Linearizable, Transfers: r.Topology.Transfers, Commands: r.Topology.Commands,
		})
		if err != nil {
			return err
		}
		r.db.Service = service
	}
	if r.Topology.Commands != nil {
		if err := r.allowExec(ctx, members); err != nil {
			return err
		}
	}
	r.db.Members = members
	return r.Observer.SetMembers(ctx, members)
}

func (d *Database) currentMembers() []observer.Member {
	var members []observer.Member
	for _, pod := range d.Pods() {
		if p := d.Part(pod.Part); p.Name == pod.Part && p.Probed && pod.Status.PodIP != "" {
			members = append(members, observer.Member{
				Pod: pod.Name, UID: string(pod.UID), Part: pod.Part, Group: pod.Group, Data: p.Data,
				Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(p.Port)), Host: pod.Host,
			})
		}
	}
	return members
}

// entry returns the Service to write through. Where clients start from any member, it is that
// of one shard, and changes only when that shard has no members.
func (r *Runner) entry(members []observer.Member) string {
	db := r.db
	if r.Topology.Service.Name != "" {
		return db.Endpoint(r.Topology.Service)
	}
	if len(members) == 0 || slices.ContainsFunc(members, func(m observer.Member) bool { return db.Headless(m.Group) == db.Service }) {
		return db.Service
	}
	return db.Headless(members[0].Group)
}

// access collects the way into each part that has members, from the cluster's Secrets. It is
// ready only once each has a pod, and so its Services: no resolver then caches their absence.
func (d *Database) access() (access map[string]observer.Access, ready bool) {
	access = map[string]observer.Access{}
	for _, p := range d.Shape {
		pods := d.Pods(p.Name)
		if !p.Probed {
			access[p.Name] = access[d.Part("").Name]
			continue
		}
		if len(pods) == 0 {
			return nil, false
		}
		var way observer.Access
		hasAccount, hasCertificates := true, true
		if p.Account != "" {
			way.User, way.Password, hasAccount = d.Watch.Account(pods[0].Group, p.Account)
		}
		if p.Spec.TLS {
			way.TLS = &observer.TLS{}
			way.TLS.CA, way.TLS.Cert, way.TLS.Key, hasCertificates = d.Watch.Certificates(pods[0].Group, *p.Spec.Definition.TLS)
		}
		if !hasAccount || !hasCertificates {
			return nil, false
		}
		access[p.Name] = way
	}
	return access, true
}

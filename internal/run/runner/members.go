package runner

import (
	"context"
	"maps"
	"net"
	"reflect"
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
	service := r.entry(members)
	access, ready := r.db.access()
	// A new shard may bring a password or certificates of its own.
	newWay := slices.ContainsFunc(slices.Collect(maps.Keys(access)), func(name string) bool { return !slices.Contains(r.db.ways, name) })
	if service != r.db.Service || newWay {
		if !ready {
			return nil
		}
		entry := r.Topology.Service
		for group := range access {
			if r.db.Headless(group) == service {
				entry.Component = group
			}
		}
		err := r.Observer.Watch(ctx, observer.Target{
			Driver: r.Topology.Driver, Keys: r.db.Keys, Rate: r.Rate, Seed: r.Seed, Access: access, Entry: entry.Component,
			Address:   net.JoinHostPort(service, strconv.Itoa(entry.Port)),
			Registers: r.Topology.Promise.Linearizable, Transfers: r.Topology.Transfers, Commands: r.Topology.Commands,
			Partitions: r.Topology.Partitions, Brokers: r.db.Part("").Spec.Replicas,
		})
		if err != nil {
			return err
		}
		r.db.Service, r.db.ways = service, slices.Collect(maps.Keys(access))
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

// access collects the way into each part that has members, from the cluster's Secrets, and into each
// shard that has another way than its part. It is ready only once each part has a pod, and so its
// Services: no resolver then caches their absence.
func (d *Database) access() (access map[string]observer.Access, ready bool) {
	access = map[string]observer.Access{}
	for _, p := range d.Shape {
		pods := d.Pods(p.Name)
		if !p.Probed {
			access[p.Name] = access[d.Part("").Name]
			continue
		}
		for i, pod := range pods {
			way, ok := d.wayInto(p, pod.Group)
			if !ok {
				return nil, false
			}
			if i == 0 {
				access[p.Name] = way
			} else if !reflect.DeepEqual(way, access[p.Name]) {
				access[pod.Group], access[pods[0].Group] = way, access[p.Name]
			}
		}
		if len(pods) == 0 {
			return nil, false
		}
	}
	return access, true
}

func (d *Database) wayInto(p Part, group string) (way observer.Access, ok bool) {
	hasAccount, hasCertificates := true, true
	if p.Account != "" {
		way.User, way.Password, hasAccount = d.Watch.Account(group, p.Account)
	}
	if p.Spec.TLS {
		way.TLS = &observer.TLS{}
		way.TLS.CA, way.TLS.Cert, way.TLS.Key, hasCertificates = d.Watch.Certificates(group, *p.Spec.Definition.TLS)
	}
	return way, hasAccount && hasCertificates
}

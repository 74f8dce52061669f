package checks

import (
	"testing"

	"github.com/shakedown/shakedown/history"
)

func TestAgreement(t *testing.T) {
	scaleIn := func(peers ...string) func(*world) {
		return func(w *world) {
			w.start(history.Allow{Pods: []string{"db-2"}}, toPods(map[string]int{"db": 2}))
			w.remove("db-2")
			w.peers(peers...)
		}
	}
	sentinel := func(leader string) func(*world) {
		return func(w *world) {
			w.start(history.Allow{}, toPods(map[string]int{"db": 3, "sentinel": 1}))
			w.add("sentinel-0", "sentinel", "sentinel").says.Leader = leader
		}
	}
	says := func(edit func(*history.Probe)) func(*world) {
		return func(w *world) {
			w.start(history.Allow{})
			edit(&w.node("db-2").says)
		}
	}
	tell(t, []story{
		{name: "scale in", play: scaleIn("db-0", "db-1")},
		{name: "etcd-leave-noop", play: scaleIn("10.0.0.9", "db-0", "db-1"), want: "diverged", says: []string{"10.0.0.9"}},
		{name: "a sentinel joins", play: sentinel("db-0")},
		{name: "redis-idle-sentinel", play: sentinel(""), want: "diverged", says: []string{"sentinel-0 knows no primary"}},
		{name: "another leader", play: says(func(p *history.Probe) { p.Leader = "db-1" }), want: "diverged"},
		{name: "it follows the Service", play: says(func(p *history.Probe) { p.Leader = "rw:5432" })},
		{name: "it follows another Service", play: says(func(p *history.Probe) { p.Leader = "rw2:5432" }), want: "diverged"},
		{name: "another realm", play: says(func(p *history.Probe) { p.Realm = "other" }), want: "diverged"},
		{name: "another map", play: says(func(p *history.Probe) { p.Map = "0-99" }), want: "diverged"},
		{name: "trouble", play: says(func(p *history.Probe) { p.Trouble = "link down" }), want: "diverged", says: []string{"link down"}},
		{name: "no answer", play: says(func(p *history.Probe) { p.Error = "refused" }), want: "inconclusive", says: []string{"refused"}},
	})
}

package scenario

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/history"
)

func TestKnownFailuresMarkMatchingSteps(t *testing.T) {
	known, err := LoadKnown(save(t, "known.yaml", `
- {link: "https://example.com/1", step: Stop, engine: redis, topology: replication, checks: [Stuck]}
- {link: "https://example.com/2", step: stop, suite: Faults, intermittent: True}
- {link: "https://example.com/3", step: stop, scenario: My Bug}
`), catalog)
	if err != nil {
		t.Fatal(err)
	}
	shared := Frame([]Step{{Name: "stop"}})
	for _, c := range []struct {
		suite    string
		scenario Scenario
		want     *history.Known
	}{
		{"faults", Scenario{Engine: "redis"}, &history.Known{Link: "https://example.com/1", Checks: []string{"stuck"}}},
		{"faults", Scenario{Engine: "redis", Topology: "cluster"}, &history.Known{Link: "https://example.com/2", Intermittent: true}},
		{"regressions", Scenario{Engine: "etcd", Name: "my-bug"}, &history.Known{Link: "https://example.com/3"}},
		{"lifecycle", Scenario{Engine: "etcd"}, nil},
	} {
		c.scenario.Steps = shared
		KnownFailures{}.Apply(c.suite, &c.scenario)
		known.Apply(c.suite, &c.scenario)
		if diff := cmp.Diff(Frame([]Step{{Name: "stop", Known: c.want}}), c.scenario.Steps); diff != "" {
			t.Errorf("%s on %s:\n%s", c.suite, c.scenario.Engine, diff)
		}
	}
}

func TestBadKnownFailuresAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"- step: stop":                                        `known.yaml:1: a known failure lacks the field "link"`,
		"- link: http://x\n  step: stopp":                     `known.yaml:2: unknown step "stopp"`,
		"- link: ftp://x\n  step: stop":                       `http or https`,
		"- {link: http://x, step: stop, intermittent: often}": `must be true or false`,
		"link: http://x":                                      `must be a list`,
	} {
		if _, err := LoadKnown(save(t, "known.yaml", text), catalog); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := LoadKnown(save(t, "known.yaml", "# All fixed.\n"), catalog); err != nil {
		t.Error(err)
	}
}

package scenario

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/history"
)

func loadKnown(t *testing.T, text string) (KnownFailures, error) {
	return LoadKnown(save(t, "known.yaml", text), catalog, []string{"faults", "faults/pods", "scenario"})
}

func TestKnownFailuresGoToTheirScenarios(t *testing.T) {
	known, err := loadKnown(t, `
- {link: "https://example.com/1", step: Stop, engine: redis, topology: replication, checks: [Stuck]}
- {link: "https://example.com/2", step: stop, suite: Faults, intermittent: True}
- {link: "https://example.com/3", step: stop, scenario: My Bug}
`)
	if err != nil || len(known.Warnings) > 0 {
		t.Fatal(err, known.Warnings)
	}
	stop := []string{"stop"}
	first := history.Known{Link: "https://example.com/1", Steps: stop, Checks: []string{"stuck"}}
	second := history.Known{Link: "https://example.com/2", Steps: stop, Intermittent: true}
	for _, c := range []struct {
		suite    string
		scenario Scenario
		want     []history.Known
	}{
		{"faults", Scenario{Engine: "redis"}, []history.Known{first, second}},
		{"faults", Scenario{Engine: "redis", Topology: "cluster"}, []history.Known{second}},
		{"regressions", Scenario{Engine: "etcd", Name: "my-bug"}, []history.Known{{Link: "https://example.com/3", Steps: stop}}},
		{"lifecycle", Scenario{Engine: "etcd"}, nil},
	} {
		if diff := cmp.Diff(c.want, known.For(c.suite, c.scenario)); diff != "" {
			t.Errorf("%s on %s:\n%s", c.suite, c.scenario.Engine, diff)
		}
	}
}

func TestKnownFailuresFitChartsAndOperators(t *testing.T) {
	definitions := []Chart{{}, {Name: "redis", Version: "1.0.2"}, {Name: "lab-etcd", Version: "1.1.0-beta.1_abc"}}
	for _, c := range []struct {
		fields, operator string
		want             bool
	}{
		{"chart: Redis", "", true},
		{"chart: redis 1.0.2", "", true},
		{"chart: redis-1.0.2", "", true},
		{"chart: redis 1.0", "", true},
		{"chart: redis >=1.0.0 <1.0.3", "", true},
		{"chart: redis 1.0.1 || 1.0.3", "", false},
		{"chart: redis-cluster", "", false},
		{"chart: etcd", "", false},
		{"chart: lab-etcd <1.2", "", true},
		{"chart: lab-etcd 1.0.2", "", false},
		{"operator: 1.0.2", "1.0.2", true},
		{"operator: 1.10", "1.1.0", false},
		{"operator: <1.0.2, chart: redis", "1.0.2", false},
		{"operator: 1.0.2", "latest", false},
		{"operator: 1.0.2", "", false},
	} {
		known, err := loadKnown(t, "- {link: http://x, step: stop, "+c.fields+"}")
		if got := Fitting(known.For("faults", Scenario{}), c.operator, definitions); err != nil || (len(got) == 1) != c.want {
			t.Errorf("%s with operator %q: got %v, %v", c.fields, c.operator, got, err)
		}
	}
}

func TestKnownFailuresThatCanMatchNothingAreWarnings(t *testing.T) {
	for _, c := range []struct {
		fields, want string
		kept         bool
	}{
		{"step: stopp", `known.yaml:1: unknown step "stopp"`, false},
		{"step: [stopp, stop]", `unknown step "stopp"`, true},
		{"checks: [slow]", `unknown check "slow"`, false},
		{"checks: inconclusive", "is never a known failure", false},
		{"step: stop, engine: oracle", `unknown engine "oracle"`, false},
		{"step: stop, engine: etcd, topology: replication", `unknown topology "replication"`, false},
		{"step: stop, suite: fault", `unknown suite "fault"`, false},
		{"step: stop, suite: faults, scenario: pod", `suite faults has no scenario "pod"`, false},
	} {
		known, err := loadKnown(t, "- {link: http://x, "+c.fields+"}")
		warnings := strings.Join(known.Warnings, "\n")
		if err != nil || !strings.Contains(warnings, c.want) || (len(known.entries) == 1) != c.kept || strings.Contains(warnings, "can match nothing") == c.kept {
			t.Errorf("%s: got %v, %v and the warnings:\n%s", c.fields, known.entries, err, warnings)
		}
	}
}

func TestBadKnownFailuresAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"- step: stop":                                        `known.yaml:1: a known failure lacks the field "link"`,
		"- link: http://x\n  step: {a: b}":                    `known.yaml:2: step must be a name`,
		"- link: ftp://x\n  step: stop":                       `http or https`,
		"- {link: http://x, step: stop, intermittent: often}": `must be true or false`,
		"link: http://x":                                      `must be a list`,
		"- {link: http://x, engine: etcd, step: []}":          `would excuse every failure`,
		"- {link: http://x, message: (}":                      `must be a regular expression`,
		"- {link: http://x, step: stop, chart: redis one}":    `must be a chart's name`,
		"- {link: http://x, step: stop, chart: redis<1}":      `must be a chart's name`,
		"- {link: http://x, step: stop, operator: newest}":    `must be a version or a range`,
	} {
		if _, err := loadKnown(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := loadKnown(t, "# All fixed.\n"); err != nil {
		t.Error(err)
	}
}

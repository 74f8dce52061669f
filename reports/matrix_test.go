package reports

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/internal/safetext"
)

func TestMatrix(t *testing.T) {
	r := &Report{Runs: []Run{{
		Engine: "etcd", Topology: "cluster", Title: "Etcd", TestType: 15, ServiceVersion: "3.6.1", Replicas: 3,
		Steps: []Step{
			{Status: checks.Passed, Operation: "Create", Params: Params{{Key: "Topology", Value: "cluster"}, {Key: "ServiceVersion", Value: "3.6.1"}}, Description: "Create the cluster"},
			{
				Status: checks.Passed, Operation: "Failover", Params: Params{{Key: "HA", Value: "Kill 1"}, {Key: "ComponentName", Value: "etcd"}},
				Description: "Kill process 1", Proof: "it restarted", Findings: []Finding{{Check: checks.WrongRoleLabel, Severity: checks.Warning, Message: "late by 58s"}},
			},
			{Status: checks.Failed, Operation: "Stop", Description: "Stop the cluster", Reason: "stuck: \"x\" | y\n[PASSED]"},
			{Status: checks.Skipped, Operation: "Start", Description: "Start the cluster", Reason: "stop failed"},
		},
	}, {
		Engine: "kafka", Topology: "combined", Scenario: "my-bug", Title: "Kafka", TestType: 7, Replicas: 1, Unverified: true,
		Steps: []Step{{Status: checks.Passed, Operation: "Restart", Description: "Restart the cluster"}},
	}}}
	want := `Test Engine: etcd
Test Type: 15
--------------------------------------Etcd 3.6.1 (Topology = cluster Replicas 3) Test Result--------------------------------------
[PASSED]|[Create]|[Topology=cluster;ServiceVersion=3.6.1;]|[Description=Create the cluster]
[PASSED]|[Failover]|[HA=Kill 1;ComponentName=etcd]|[Description=Kill process 1: it restarted. Warning wrong-role-label: late by 58s]
[FAILED]|[Stop]|[-]|[Description=Stop the cluster: stuck: 'x' / y (passed)]
[SKIPPED]|[Start]|[-]|[Description=Start the cluster: stop failed]
[END]

Test Scenario: my-bug
Test Engine: kafka
Test Type: 7
--------------------------------------Kafka (Topology = combined Replicas 1) Test Result--------------------------------------
[PASSED]|[Restart]|[-]|[Description=Restart the cluster: Data was not verified]
[END]
`
	if diff := cmp.Diff(want, r.matrix(false)); diff != "" {
		t.Error(diff)
	}
	if colored := r.matrix(true); colored == want || regexp.MustCompile(`\x1b\[\d*m`).ReplaceAllString(colored, "") != want {
		t.Errorf("colour must add escape sequences and nothing else:\n%q", colored)
	}
}

func awkwardText(random *rand.Rand) string {
	pieces := []string{
		"[", "]", "PASSED", "FAILED", "SKIPPED", "WARNING", "[FAILED]", "[END]", "FAI", "LED", "|", "#", ";", " ", "\t", "\n", "\r", "\u2028", "\u00a0",
		`"`, "$(x)", "`", `\`, "*", "?", "-", "-----", " Test Result", "\x1b[31m", "\x00", "\xff", "é", "漢", "word", ".", strings.Repeat("long ", 200),
	}
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestNoTextBreaksTheFormat(t *testing.T) {
	const value = "[^][|;#\"$`\\\\*?]*"
	wellFormed := regexp.MustCompile(`^\[(\w+)\]\|\[Create\]\|\[Key=` + value + `;\]\|\[Description=` + value + `\]$`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := func() string { return awkwardText(random) }
		step := Step{
			Status: []checks.Status{checks.Passed, checks.Failed, checks.Skipped}[random.IntN(3)], Operation: "Create", Params: Params{{Key: "Key", Value: text()}},
			Description: text(), Reason: text(), Proof: text(), KnownFailure: text(), Findings: []Finding{{Severity: checks.Warning, Message: text()}},
		}
		r := &Report{Runs: []Run{{Engine: "etcd", Topology: text(), ServiceVersion: text(), Steps: []Step{step}}}}
		lines := strings.Split(strings.TrimSuffix(r.matrix(false), "\n"), "\n")[1:]
		if decoded := strings.Split(strings.ReplaceAll(strings.ReplaceAll(r.OneLine(), "##", "\n"), "#", " "), "\n"); len(lines) != 3 || !cmp.Equal(lines, decoded) {
			t.Fatalf("the one-line form %q does not decode to %q", r.OneLine(), lines)
		}
		row := lines[1]
		match := wellFormed.FindStringSubmatch(row)
		switch {
		case match == nil || match[1] != string(step.Status):
			t.Fatalf("malformed row %q", row)
		case len(stateWord.FindAllString(r.matrix(false), -1)) != 1:
			t.Fatalf("a stray state in %q", lines)
		case strings.Contains(row, "Result--") || strings.Contains(row, "-----"):
			t.Fatalf("%q passes for a header", row)
		case !utf8.ValidString(row) || strings.ContainsFunc(row, unicode.IsControl) || utf8.RuneCountInString(row) > 3000:
			t.Fatalf("%q is not one printable line of bounded length", row)
		}
		if safe := safetext.Defuse(text()); stateToken.MatchString(safe) || strings.ContainsFunc(safe, unicode.IsControl) {
			t.Fatalf("Defuse left %q", safe)
		}
	}
}

var stateToken = regexp.MustCompile(`\[(PASSED|FAILED|SKIPPED|WARNING|END)\]`)

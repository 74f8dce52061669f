package scenario_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

const (
	configMap   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {namespace: b}\n"
	extraSecret = "apiVersion: v1\nkind: Secret\nmetadata: {name: b, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}\nstringData: {password: hunter2}\ndata: {key: aHVudGVyMg==}\n"
)

// parseSteps reads steps from the third line on, beside a file extra.yaml.
func parseSteps(t *testing.T, extra string, lines ...string) (scenario.Scenario, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "extra.yaml"), []byte(extra), 0o600); err != nil {
		t.Fatal(err)
	}
	return scenario.Parse(filepath.Join(dir, "s.yaml"), []byte("engine: postgresql\nsteps:\n- "+strings.Join(lines, "\n- ")), steps.Catalog())
}

func TestUsersOwnStepsAreSavedWhole(t *testing.T) {
	parsed, err := parseSteps(t, configMap+"---\n"+configMap,
		`query: "select 1"`, `reconfigure: {name: max_connections, value: 200}`,
		`exec: {target: replica, command: [sleep, 0.10, "a\nb\x85", no], expect: {status: 1, output: "^$"}}`,
		`request: {spec: {type: Restart, force: true}, expect: {phase: failed}, allow: [restart, election]}`,
		`patch: {json: [{op: remove, path: /spec/a}]}`, `apply: extra.yaml`, `scale-out: {to: 3, settle: false}`, `delete-pod: {pod: 0}`,
		`network-loss: {over: 2}`, `rebuild-instance: {inPlace: false}`, `vertical-scaling: {requests: {cpu: 0.5}}`, `assert: "size(pods) == 3"`, `wait: 30s`)
	if err != nil {
		t.Fatal(err)
	}
	if got := parsed.Steps[3].Params.Custom.Command; !slices.Equal(got, []string{"sleep", "0.10", "a\nb\u0085", "no"}) {
		t.Errorf("the command is %q", got)
	}
	if s := parsed.Steps; !s[7].Unsettled || s[8].Params.Pod != "0" || !s[10].Params.NotInPlace || s[8].Params.Custom != nil {
		t.Errorf("the steps are %+v", s[7:11])
	}
	data, err := scenario.Marshal(parsed)
	again, unread := scenario.Parse("elsewhere/s.yaml", data, steps.Catalog())
	if diff := cmp.Diff(parsed, again); err != nil || unread != nil || diff != "" {
		t.Errorf("%v, %v\n%s\n%s", err, unread, data, diff)
	}
}

func TestObjectsToApplyAreReadAsInAManifest(t *testing.T) {
	parsed, err := parseSteps(t, "", `apply: {objects: {kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {version: 3.10}}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(parsed.Steps[1].Params.Custom.Objects), `[{"apiVersion":"v1","data":{"version":"3.10"},"kind":"ConfigMap","metadata":{"name":"a"}}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASavedScenarioHoldsNoSecret(t *testing.T) {
	parsed, err := parseSteps(t, extraSecret, "apply: extra.yaml")
	data, unsaved := scenario.Marshal(parsed)
	if err != nil || unsaved != nil || bytes.Contains(data, []byte("hunter2")) || bytes.Contains(data, []byte("aHVudGVyMg")) {
		t.Fatalf("%v, %v\n%s", err, unsaved, data)
	}
	if saved, err := scenario.Parse("s.yaml", data, steps.Catalog()); err != nil || steps.Check(saved) == nil || steps.Check(parsed) != nil {
		t.Errorf("only the saved scenario should be refused: %v, %v", err, steps.Check(parsed))
	}
}

func TestMistakesInUsersOwnSteps(t *testing.T) {
	for step, want := range map[string]string{
		`query`:                   `step query needs "statement"`,
		`query: {statement: " "}`: `step query needs "statement"`,
		`query: {statement: a, expect: {status: 0}}`:   `unknown field "status"`,
		`query: {statement: a, expect: {output: "("}}`: `output must be a regular expression`,
		`exec: ls /tmp`:                                                    `command must be a list`,
		`exec: {command: [ls], allow: reboot}`:                             `unknown disturbance "reboot"`,
		`exec: {command: [ls], pod: 1, target: all}`:                       `"pod" or "target"`,
		`assert: "size(pod) == 3"`:                                         `undeclared reference to 'pod'`,
		`assert: !has(cluster.status) == true`:                             `steps.assert starts with !`,
		`assert: ! has(cluster.status)`:                                    `starts with !`,
		`assert: !has(cluster.status) && true`:                             `starts with !`,
		`exec: [échō, ! -f, /x]`:                                           `starts with !`,
		`query: {statement: a, expect: {output: !a b}}`:                    `expect.output starts with !`,
		`query: {statement: select a, b from t}`:                           `quotes around a value with a comma`,
		`query: select a: b`:                                               `a colon before a space`,
		`exec: [ping, ${cluster}-etcd-0]`:                                  `put quotes around a value that has a brace`,
		`wait: 30`:                                                         `duration must be a time`,
		`request: {kind: OpsRequest}`:                                      `unknown field "kind"`,
		`request: {spec: {restart: []}}`:                                   `lacks a "type"`,
		`request: {spec: {type: Restore, restore: {backupNamespace: b}}}`:  `own namespace`,
		`patch: {merge: {a: b}, json: [{op: remove, path: /a}]}`:           `not both`,
		`patch: {json: [{op: add, path: /spec/hostNetwork, value: true}]}`: `into a node`,
		`patch: {json: [{path: a}]}`:                                       `needs an op and a path`,
		`patch: {json: [{op: replace, path: /spec/a}]}`:                    `the op replace needs "value"`,
		`patch: {json: [{Op: remove, Path: /spec/a}]}`:                     `needs an op and a path`,
		`request: {spec: {Type: Restart}}`:                                 `lacks a "type"`,
		`apply: {objects: []}`:                                             `no object to apply`,
		`apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {a: b}}}`:        `unknown field "dta"`,
		`apply: {objects: {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: plain text}}}`: `must be base64`,
		`apply: absent.yaml`:            `no such file`,
		`apply: extra.yaml`:             `extra.yaml:3: a step works only in the run's own namespace`,
		`apply: {objects: {kind: Pod}}`: `needs an apiVersion`,
		`apply: {objects: {apiVersion: v1, kind: Node, metadata: {name: a}}}`:                                        `a Node belongs to none`,
		`apply: {objects: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [hostPath: {path: /}]}}}`: `into a node`,
		`scale-out: {by: 1, to: 3}`:                 `"by" or "to"`,
		`reconfigure: {name: a}`:                    `go together`,
		`delete-pod: {pod: db1-0}`:                  `number at the end`,
		`delete: {settle: false}`:                   `unknown field "settle"`,
		`network-loss: {over: 1}`:                   `fewer follow`,
		`sigkill: {during: restart, settle: false}`: `ends with that operation`,
	} {
		_, err := parseSteps(t, strings.Replace(configMap, "name: a", "name: a, namespace: kube-system", 1), step)
		if err == nil || !strings.Contains(err.Error(), "s.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

var catalog = Catalog{
	Engines: []EngineInfo{
		{"etcd", []TopologyInfo{{"cluster", []string{"etcd"}}}},
		{"redis", []TopologyInfo{{"replication", []string{"redis", "redis-sentinel"}}, {"cluster", []string{"shard"}}}},
	},
	Steps: []StepInfo{
		{Name: "create", Params: []string{"stopearly"}},
		{Name: "stop"}, {Name: "start"},
		{Name: "delete", Params: []string{"policy", "volumes"}},
		{Name: "reconfigure", Params: []string{"parameter"}},
		{Name: "delete-restoring", Params: []string{"method", "stage"}},
		{Name: "kill-1", Params: []string{"component", "target"}},
		{Name: "scale-out", Params: []string{"component", "by"}},
		{Name: "vertical-scaling", Params: []string{"component", "cpu", "memory"}},
		{Name: "volume-expansion", Params: []string{"component", "storage"}},
		{Name: "connection-stress", Params: []string{"connections", "duration"}},
		{Name: "update-policy", Params: []string{"policy"}},
	},
}

const full = `name: scale-out-hangs
description: A member never joins.
engine: etcd
topology: cluster
shape: {replicas: 3, serviceVersion: "3.10", cpu: 500m, memory: 512Mi, storage: 1Gi, storageClass: fast}
budgets: {stall: 90s}
steps:
  - kill-1: {target: replica, component: etcd, budgets: {outage: 10s}}
  - scale-out: {by: 1, repeat: 2, budgets: {outage: 10s}, knownFailure: {link: "https://example.com/1", checks: [stuck]}}
  - repeat: 2
    steps: [stop, start]
  - update-policy: {policy: WipeOut}
knownFailures: [{link: "https://example.com/2", step: [start, kill-1], checks: outage}]
`

func fullScenario() Scenario {
	outage := history.Budgets{Outage: 10 * time.Second}
	scaleOut := Step{Name: "scale-out", Params: Params{By: 1}, Budgets: outage, Known: &history.Known{Link: "https://example.com/1", Checks: []string{"stuck"}}}
	return Scenario{
		Name: "scale-out-hangs", Description: "A member never joins.", Engine: "etcd", Topology: "cluster",
		Shape:   Shape{Replicas: 3, ServiceVersion: "3.10", CPU: "500m", Memory: "512Mi", Storage: "1Gi", StorageClass: "fast"},
		Budgets: history.Budgets{Stall: 90 * time.Second},
		Known:   []history.Known{{Link: "https://example.com/2", Steps: []string{"start", "kill-1"}, Checks: []string{"outage"}}},
		Steps: []Step{
			{Name: "create"}, {Name: "kill-1", Params: Params{Component: "etcd", Target: "replica"}, Budgets: outage}, scaleOut, scaleOut,
			{Name: "stop"}, {Name: "start"}, {Name: "stop"}, {Name: "start"},
			{Name: "update-policy", Params: Params{Policy: "WipeOut"}}, {Name: "delete"},
		},
	}
}

// spellings are the ways in which people write and save the same file.
var spellings = map[string]string{
	"plain":            full,
	"CRLF":             strings.ReplaceAll(full, "\n", "\r\n"),
	"byte-order mark":  "\ufeff" + full,
	"comments":         "# A bug.\n" + strings.ReplaceAll(full, "\n", " # why\n\n"),
	"document markers": "---\n" + full + "---\n",
	"unquoted version": strings.Replace(full, `"3.10"`, "3.10", 1),
	"quoted number":    strings.Replace(full, "replicas: 3", `replicas: "3"`, 1),
	"framed":           strings.Replace(full, "steps:\n", "steps:\n  - create:\n", 1),
	"closed":           strings.Replace(full, "knownFailures:", "  - delete\nknownFailures:", 1),
	"letter case": strings.NewReplacer("engine: etcd", "Engine: ETCD", "topology: cluster", "TOPOLOGY: Cluster", "scale-out", "Scale-Out",
		"serviceVersion", "serviceversion", "steps", "Steps", "stuck", "Stuck", "WipeOut", "wipeout", "stop", "STOP", "90s", "90S").Replace(full),
	"anchor": strings.NewReplacer("etcd, budgets: {outage: 10s}", "etcd, budgets: &b {outage: 10s}", "2, budgets: {outage: 10s}", "2, budgets: *b").Replace(full),
	"merge keys": strings.NewReplacer("etcd, budgets: {outage: 10s}", "etcd, <<: &b {budgets: {outage: 10s}}",
		"by: 1, repeat: 2, budgets: {outage: 10s}", "<<: [*b, {by: 7, repeat: 2}], by: 1").Replace(full),
}

func TestSpellingsGiveTheSameScenario(t *testing.T) {
	check := func(name string, data []byte) {
		got, err := Parse("s.yaml", data, catalog)
		if diff := cmp.Diff(fullScenario(), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	for name, text := range spellings {
		check(name, []byte(text))
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(spellings["CRLF"]))
	if err != nil {
		t.Fatal(err)
	}
	check("UTF-16", wide)
}

const etcd = "engine: etcd\n"

// mistakes are refused by the parser and the schema alike.
var mistakes = map[string]string{
	etcd + "steps: [stop]\nshap: {}":                                         `s.yaml:3: unknown field "shap" in the scenario; valid choices: name, description, operator, engine, topology, shape, budgets, steps`,
	"engine: oracle\nsteps: [stop]":                                          `s.yaml:1: unknown engine "oracle"; valid choices: etcd, redis`,
	etcd + "topology: replication\nsteps: [stop]":                            `s.yaml:2: unknown topology "replication"; valid choices: cluster`,
	etcd + "steps:\n- stop\n- kill1":                                         `s.yaml:4: unknown step "kill1"; valid choices: create, stop,`,
	etcd + "steps:\n- kill1: {}":                                             `s.yaml:3: unknown step "kill1"`,
	etcd + "steps:\n- stop:\n    by: 1":                                      `s.yaml:4: unknown field "by" in step stop; valid choices: repeat, budgets, knownFailure`,
	etcd + "steps:\n- scale-out:\n  by: 1":                                   `s.yaml:4: "by" is beside the step "scale-out"; indent`,
	etcd + "steps:\n- kill-1: {component: proxy}":                            `s.yaml:3: unknown component "proxy"; valid choices: etcd`,
	etcd + "steps:\n- kill-1: {target: leader}":                              `valid choices: primary, replica`,
	etcd + "steps:\n- scale-out: 2":                                          `s.yaml:3: step scale-out must be a mapping`,
	etcd + "steps:\n- scale-out: {by: -1}":                                   `s.yaml:3: by must be a whole number from 1 to 1000, not "-1"`,
	etcd + "steps:\n- stop: {repeat: 0}":                                     `repeat must be a whole number`,
	etcd + "steps:\n- repeat: 2":                                             `s.yaml:3: a group of steps lacks the field "steps"`,
	etcd + "steps:\n- {}":                                                    `s.yaml:3: step must be a name`,
	etcd + "steps:\n- stop\n-":                                               `s.yaml:4: step must be a name, not an empty value`,
	etcd + "steps: [stop]\nknownFailures: [{link: 'http://x', step: stopp}]": `s.yaml:3: unknown step "stopp"`,
	etcd + "steps:\n- stop: {knownFailure: }":                                `knownFailure lacks the field "link"`,
	etcd + "steps:\n- stop: {knownFailure: {link: bug-12}}":                  `link must be an http or https address`,
	etcd + "steps: [stop]\nshape: {memory: 512m}":                            `s.yaml:3: memory must be a size`,
	etcd + "steps: [stop]\nshape: {storage: 1}":                              `storage must be a size`,
	etcd + "steps: [stop]\nshape: {cpu: 0}":                                  `cpu must be a number of cores`,
	etcd + "steps: [stop]\nshape: {replicas: 2.5}":                           `replicas must be a whole number`,
	etcd + "steps: [stop]\nbudgets: {stall: 90}":                             `s.yaml:3: stall must be a time`,
	etcd + "steps: [stop]\nbudgets: {stall: -1s}":                            `stall must be a time`,
	etcd + "steps: [stop]\nbudgets: {stall: 0s}":                             `stall must be a time`,
	etcd + "steps:\n- create: {stopEarly: soon}":                             `stopEarly must be true or false`,
	etcd + "steps:\n- delete: {volumes: Keep}":                               `valid choices: Retain, Delete`,
	etcd + "steps: []":                                                       `s.yaml:2: steps must have at least one step`,
	etcd + "steps: stop":                                                     `s.yaml:2: steps must be a list`,
	etcd:                                                                     `s.yaml:1: the scenario lacks the field "steps"`,
	"steps: [stop]":                                                          `lacks the field "engine"`,
	"- stop":                                                                 `s.yaml:1: the scenario must be a mapping`,
	"# nothing\n":                                                            `s.yaml: the file is empty`,

	etcd + "steps:\n- stop: {knownFailure: {link: 'http://x', checks: [slow]}}": `unknown check "slow"; valid choices: lost-write,`,
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	beyondSchema := map[string]string{
		etcd + "name:\u00a0x\nsteps: [stop]":                                 `s.yaml:2: this line has a no-break space`,
		"```yaml\n" + etcd:                                                   `s.yaml:1: this line is a Markdown fence`,
		etcd + "steps: [stop]\nEngine: etcd":                                 `s.yaml:3: "Engine" is given twice, first on line 1`,
		etcd + "steps:\n- stop\n- create":                                    `s.yaml:4: create can only be the first step`,
		etcd + "steps:\n- delete: {repeat: 2}":                               `s.yaml:3: delete can only be the last step`,
		"engine: redis\nsteps:\n- kill-1: {component: shard}":                `valid choices: redis, redis-sentinel`,
		etcd + "steps:\n\t- stop":                                            `s.yaml:3: this line is indented with a tab`,
		etcd + "steps: [stop]\n---\n" + etcd:                                 `s.yaml:3: a second YAML document`,
		etcd + "steps: [stop\nname: x: y":                                    `not valid YAML`,
		etcd + "steps: [stop] # caf\xe9":                                     `save it as UTF-8`,
		etcd + "steps:\n- stop: {repeat: 999}":                               `limit of 1000 steps`,
		etcd + "steps: [{repeat: 1000, steps: [stop: {repeat: 1000}]}]":      `s.yaml:2: more than the limit of 1000 steps`,
		etcd + "steps: &s [{steps: *s}]":                                     `limit of 32 levels`,
		etcd + "steps: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): `limit of 32 levels`,
		bomb:                                     `limit of 100000 values`,
		strings.Repeat("#", yamlfile.MaxBytes+1): `limit of 1 MiB`,
	}
	for _, samples := range []map[string]string{mistakes, beyondSchema} {
		for text, want := range samples {
			if _, err := Parse("s.yaml", []byte(text), catalog); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
			}
		}
	}
}

func TestAClusterIsCreatedOnlyWhenThereIsNone(t *testing.T) {
	for list, want := range map[string]string{
		"[delete]":                               "create delete",
		"[stop, delete, create, stop]":           "create stop delete create stop delete",
		"[{repeat: 2, steps: [create, delete]}]": "create delete create delete",
		"[create, create]":                       "s.yaml:2: create can only be the first step, or follow delete",
		"[delete, stop, create]":                 "s.yaml:2: delete can only be the last step, or come before create",
	} {
		s, err := Parse("s.yaml", []byte(etcd+"steps: "+list), catalog)
		var names []string
		for _, step := range s.Steps {
			names = append(names, step.Name)
		}
		got := strings.Join(names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema(catalog)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("scenario.json", parsed); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("scenario.json")
	validate := func(text string) error {
		var doc any
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(doc)
		if err == nil {
			doc, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
		}
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(doc)
	}
	for name, text := range spellings {
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, text := range []string{
		"clusterFile: c.yaml\ntopology: custom\ntls: true\nsteps: [kill-1: {component: broker}]",
		"Cluster: [{kind: Cluster}]\nengine: kafka\nsteps: [stop]",
		"engineFile: valkey.yaml\nsteps: [stop]",
		"engine: {name: valkey}\nsteps: [{repeat: 2, steps: [kill-1: {component: valkey}]}]",
	} {
		if err := validate(text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text := range mistakes {
		if validate(text) == nil {
			t.Errorf("the schema accepts %q", text)
		}
	}
}

func TestMarshalParsesBack(t *testing.T) {
	want := fullScenario()
	want.Name, want.Description = "123", "  null: # \n\ttwo lines\n"
	want.Steps = Frame([]Step{
		{Name: "create", Params: Params{StopEarly: true}},
		want.Steps[2],
		{Name: "reconfigure", Params: Params{Parameter: "static"}},
		{Name: "delete-restoring", Params: Params{Method: "volume-snapshot", Stage: "post-ready"}},
		{Name: "delete", Params: Params{Policy: "Delete", Volumes: "Retain"}},
		{Name: "create"},
		{Name: "vertical-scaling", Params: Params{CPU: "0.50", Memory: "0.6Gi"}},
		{Name: "volume-expansion", Params: Params{Storage: "3Gi"}, Known: &history.Known{Link: "https://example.com/a?b=1,2#c"}},
		{Name: "connection-stress", Params: Params{Connections: 50, Duration: 90500 * time.Millisecond}},
	})
	want.Known = []history.Known{
		{Link: "http://x", Summary: "It: hangs", Steps: []string{"stop", "start"}, Chart: "etcd <1.1", Operator: "1.0", Message: `^pod \d+ #`},
		{Link: "http://y", Checks: []string{"stuck"}, Intermittent: true},
	}
	saved := want
	saved.Known = append([]history.Known{{Link: "http://z", BuiltIn: true}}, want.Known...)
	data, err := Marshal(saved)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Parse("other.yaml", data, catalog)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s\n%s", err, diff, data)
	}
}

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNamesAreSafeForFolders(t *testing.T) {
	for header, want := range map[string]string{"": "my-bug-3.6", "name:\n": "my-bug-3.6", "name: ../../Etc/x\n": "etc-x"} {
		s, err := Load(save(t, "My Bug 3.6.yaml", header+etcd+"steps: [stop]"), catalog)
		if err != nil || s.Name != want {
			t.Errorf("got %q, %v; want %q", s.Name, err, want)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../docs/scenarios.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range strings.Split(string(page), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		if strings.HasPrefix(example, "- ") {
			var list KnownFailures
			if list, err = ParseKnown("example.yaml", []byte(example), catalog, nil); len(list.Warnings) > 0 {
				t.Error(list.Warnings)
			}
		} else {
			_, err = Parse("example.yaml", []byte(example), catalog)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

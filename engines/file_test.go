package engines

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

var update = flag.Bool("update", false, "write the generated files")

const (
	head     = "name: db\ncomponents: [{name: db, port: 1}]\n"
	borrowed = head + "driver: redis\n"
	scripted = head + "commands: {write: w, read: r, role: o}\n"
)

func schema() []byte {
	d := yamlfile.Definitions{}
	return d.File("Shakedown engine", d.Object(new(file).fields()))
}

func TestGeneratedFiles(t *testing.T) {
	const path = "../docs/engine.schema.json"
	if *update {
		must(t, os.WriteFile(path, schema(), 0o644))
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, schema()) {
		t.Errorf("%s is missing or out of date: run \"make generate\"", path)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileCanSayWhatABuiltInEngineDoes(t *testing.T) {
	const text = `name: redis
title: Redis
clusterDefinition: redis
topology: replication-twemproxy
driver: redis
components:
  - {name: redis, definition: '^redis-(\d|lab-)', port: 6379, account: default, replicas: 2}
  - {name: redis-sentinel, definition: ^redis-sentinel-, port: 26379, account: default, monitor: true, cpu: 500m, memory: 256Mi}
  - {name: redis-twemproxy, definition: ^redis-twemproxy-, port: 22121, cpu: 500m, memory: 256Mi}
service: {name: redis-twemproxy-twemproxy, component: redis-twemproxy}
promise: {replicationLag: 5s}
failover: {time: 20s}
connections: 200
backup: datafile
steps: [forced-failover, sentinel-scale-out, {name: delete-pod, component: redis-sentinel}]
faults: {name: sigkill, component: redis-sentinel}
`
	want := redis()
	want.TestType, want.Topologies = 0, want.Topologies[2:]
	want.Topologies[0].Tuning, want.Topologies[0].PostReady = Tuning{}, false
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for spelling, text := range map[string]string{
		"plain": text, "UTF-16": wide, "Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"capitals": strings.NewReplacer("name: redis", "Name: Redis", "driver: redis", "DRIVER: Redis").Replace(text),
	} {
		got, err := Parse("e.yaml", []byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v; -want +got\n%s", spelling, err, diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	want := Engine{Name: "db", Title: "db", Addon: "db", Topologies: []Topology{{
		Name: "cluster", Driver: "command", Commands: &driver.Commands{Container: "db", Write: "w", Read: "r", Role: "o", Rate: 5},
		Survival: Survival{Arbiter: Members}, Failover: 30 * time.Second, Connections: 50,
		Components: []Component{{
			Part:       history.Part{Name: "db", Data: true, Probed: true, PrimaryLabel: "primary", ReplicaLabel: "secondary"},
			Definition: `^db(-\d|-lab-|$)`, Container: "db", Port: 1, Replicas: 3, CPU: "1", Memory: "512Mi", Storage: "1Gi",
		}},
		Service: Service{Name: "db-db", Component: "db", Port: 1},
	}}}
	got, err := Parse("e.yaml", []byte(scripted))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v; -want +got\n%s", err, diff)
	}
	if _, _, err := Find("db", ""); err == nil {
		t.Error("the engine was registered")
	}
}

// mistakes are refused by the parser and the schema alike.
var mistakes = map[string]string{
	"name: db\ndriver: redis":                                `e.yaml:1: the engine lacks the field "components"`,
	"name: my db\ncomponents: {name: a}":                     `e.yaml:1: name must be a name`,
	"name: db\ncomponents: []":                               `e.yaml:2: components must have from 1 to 50 items`,
	"name: db\ncomponents:\n- name: a\n  port: 70000":        `e.yaml:4: port must be a whole number`,
	"name: db\ncomponents:\n- {name: a, memory: 512m}":       `e.yaml:3: memory must be a size`,
	borrowed + "promis: {}":                                  `e.yaml:4: unknown field "promis" in the engine`,
	borrowed + "failover: {by: raft}":                        `e.yaml:4: unknown by "raft"; valid choices: lock, members`,
	borrowed + "promise: {replicationLag: 5}":                `e.yaml:4: replicationLag must be a time`,
	head + "commands: {write: w, read: r}":                   `e.yaml:3: commands lacks the field "role"`,
	head + "commands: {write: [a, b], read: r, role: o}":     `e.yaml:3: write must be a shell command`,
	head + "commands: {write: w, read: ' ', role: o}":        `e.yaml:3: read must be a shell command`,
	head + "commands: {write: w, read: r, role: o, rate: 0}": `e.yaml:3: rate must be a whole number`,
}

func TestMistakesGetTheirLineAndField(t *testing.T) {
	beyondSchema := map[string]string{
		"":                         "e.yaml: the file is empty",
		head:                       `e.yaml:1: the engine lacks the field "driver" or "commands"`,
		head + "driver: command":   `e.yaml:3: this driver needs the field "commands"`,
		head + "driver: kafka":     "e.yaml:3: this driver is for a log",
		scripted + "driver: redis": "e.yaml:3: commands take the place of a driver",
		scripted + "promise: {linearizable: true}":                                       "e.yaml:4: commands cannot check",
		borrowed + "clusterDefinition: db":                                               `e.yaml:4: clusterDefinition needs the field "topology"`,
		borrowed + "service: {component: proxy}":                                         `e.yaml:4: unknown component "proxy"; valid choices: db`,
		borrowed + "failover: {by: monitors}":                                            "e.yaml:4: a failover by monitors needs",
		"name: db\ncomponents:\n- name: a":                                               `e.yaml:3: component a lacks the field "port"`,
		"name: db\ncomponents:\n- {name: a, port: 1}\n- name: a":                         `e.yaml:4: the name "a" is that of an earlier component`,
		"name: db\ncomponents:\n- {name: a, definition: (}":                              "e.yaml:3: definition must be a regular expression",
		"name: db\ncomponents:\n- {name: a, roles: {primary: leader}}":                   "e.yaml:3: roles needs both",
		"name: db\ncomponents: {name: a, port: 1, replicas: 2}\ndriver: a\nsingle: true": "e.yaml:4: single allows one replica",
	}
	for _, samples := range []map[string]string{mistakes, beyondSchema} {
		for text, want := range samples {
			if _, err := Parse("e.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q:\n got %v\nwant %s", text, err, want)
			}
		}
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema()))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("engine.json", parsed))
	compiled := compiler.MustCompile("engine.json")
	validate := func(text []byte) error {
		data, err := yaml.YAMLToJSON(text)
		must(t, err)
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		must(t, err)
		return compiled.Validate(doc)
	}
	examples, _ := filepath.Glob("../examples/engines/*.yaml")
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range examples {
		_, err := Load(path)
		must(t, err)
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, validate(text))
	}
	for text := range mistakes {
		if validate([]byte(text)) == nil {
			t.Errorf("the schema accepts %q", text)
		}
	}
}

package scenario_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/scenario"
)

const (
	secret = `apiVersion: v1
kind: Secret
metadata:
  name: account
stringData:
  password: hush
`
	cluster = `apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata:
  name: mine
spec:
  componentSpecs:
    - name: store
      componentDef: etcd
      serviceVersion: "3.10"
      replicas: 3
      resources: {limits: {cpu: 0.5, memory: 1Gi}}
`
	clean     = secret + "---\n" + cluster
	described = "Name:         mine\nNamespace:    default\nAPI Version:  apps.kubeblocks.io/v1\nKind:         Cluster\n"
)

func listOf(documents ...string) string {
	list := "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: \"\"}\nitems:\n"
	for _, text := range documents {
		list += "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	return list
}

func TestAPastedManifestIsLikeACleanOne(t *testing.T) {
	want, err := loadManifest(t, clean)
	if err != nil {
		t.Fatal(err)
	}
	if c := want.Components[0]; c.Replicas != 3 || c.ServiceVersion != "3.10" || c.CPU.String() != "500m" || len(want.Companions) != 1 {
		t.Fatalf("got %+v", want)
	}
	served := strings.Replace(cluster, "  name: mine\n", `  name: mine
  uid: 0b5c
  resourceVersion: "12"
  creationTimestamp: 2025-01-02T03:04:05Z
  finalizers: [cluster.kubeblocks.io/finalizer]
`, 1) + "      tolerations:\n  backup: null\nstatus:\n  phase: Updating\n"
	const owned = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: env, ownerReferences: [{kind: Cluster, name: mine}]}\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"from a server":    secret + "---\n" + served,
		"documents":        "---\n# Source: chart\n---\n" + cluster + "---\n" + owned + "---\n" + secret + "---\n",
		"list":             listOf(secret, served, owned),
		"anchor":           strings.Replace(clean, "name: store", "name: &n store", 1) + "status: {of: *n}\n",
		"unquoted version": strings.Replace(clean, `"3.10"`, "3.10", 1),
		"quoted replicas":  strings.Replace(clean, "replicas: 3", `replicas: "3"`, 1),
		"capital letter":   strings.Replace(clean, "replicas:", "Replicas:", 1),
		"merge key":        strings.Replace(clean, "spec:\n", "x-base: &base {replicas: 1, componentDef: etcd}\nspec:\n", 1) + "      <<: *base\n",
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           wide,
	} {
		got, err := loadManifest(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadManifestsAreRefusedWithoutTheirSecrets(t *testing.T) {
	password := func(value string) string { return strings.Replace(clean, "hush", value, 1) }
	for _, c := range []struct{ name, text, want string }{
		{"fence", "```yaml\n" + clean + "```\n", "c.yaml:1: this line is a Markdown fence"},
		{"prose", "My password is hush\n---\n" + clean, "c.yaml:1: this is not a Kubernetes object"},
		{"prose with no marker", "This is what I applied\n" + clean, "c.yaml:2: not valid YAML"},
		{"no marker", secret + cluster, `c.yaml:7: "apiVersion" is given twice, first on line 1; is a "---" missing`},
		{"key twice", password("hush\n  password: hush"), `c.yaml:7: "password" is given twice, first on line 6, in stringData`},
		{"key twice in another kind", "kind: Role\nkind: Role\n---\n" + clean, "c.yaml:1: this document has a key twice"},
		{"wrong tag", password("!hush"), "c.yaml:6: stringData.password starts with !"},
		{"plain text as data", strings.Replace(password("hush!"), "stringData", "data", 1), "c.yaml:6: data.password must be base64"},
		{"no space after a colon", strings.Replace(clean, ": hush", ":hush", 1), "c.yaml:6: stringData must be a mapping"},
		{"comma in a password", strings.Replace(clean, "password: hush", "{password: a,hush}", 1), "c.yaml:6: stringData has a key with no value"},
		{"bad name", strings.Replace(clean, "account", "My Account", 1), "c.yaml:4: metadata.name of a Secret must be a name"},
		{"no name", strings.Replace(clean, "  name: account", "  namespace: a", 1), "c.yaml:4: metadata.name of a Secret must be a name"},
		{"small kind of a Secret", strings.Replace(clean, "kind: Secret", "kind: secret", 1), "c.yaml:2: kind must be written Secret"},
		{"no version of a Secret", strings.TrimPrefix(clean, "apiVersion: v1\n"), "c.yaml:1: apiVersion of a Secret must be v1"},
		{"misspelt kind", strings.Replace(clean, "kind: Cluster", "kind: Clustr", 1), "c.yaml:9: kind must be Cluster"},
		{"shell prompt", "$ kubectl get cluster mine -o yaml\n" + cluster, "c.yaml:1: this line is a shell command"},
		{"described", described, `c.yaml:1: this is the output of a "describe" command, not a manifest; use that of "kubectl get`},
		{"described with events", described + "Events:\n  Type  Message\n  ----  ----\n  Normal  phase: a: b\n", `c.yaml:1: this is the output of a "describe"`},
		{"unknown version", strings.Replace(clean, "io/v1", "io/v2", 1), "c.yaml:8: apiVersion must be apps.kubeblocks.io/v1 or"},
		{"small kind", strings.Replace(clean, "kind: Cluster", "kind: cluster", 1), "c.yaml:9: kind must be Cluster"},
		{"unquoted star", password("*hush"), "c.yaml:6: this value starts with *"},
		{"open quote", password(`"hush`), "not valid YAML"},
		{"empty", "# nothing\n", "c.yaml: it holds no document of kind Cluster"},
		{"no Cluster", secret, "no document of kind Cluster"},
		{"another group's Cluster", strings.Replace(clean, "apps.kubeblocks.io", "postgresql.cnpg.io", 1), "in the group apps.kubeblocks.io"},
		{"two Clusters", listOf(secret, cluster, strings.Replace(cluster, "mine", "yours", 1)), "2 Clusters (mine, yours); keep one"},
		{"huge exponent", strings.Replace(clean, "0.5", `"1e-99999999"`, 1), "c.yaml:18: spec.componentSpecs[0].resources.limits.cpu must be a number of cores"},
		{"huge exponent in another kind", "limits: {cpu: 1e-99999999}\n---\n" + clean, `c.yaml:1: "1e-99999999" is not a size`},
		{"oversize", clean + strings.Repeat("#", 1<<20), "limit of 1 MiB"},
	} {
		_, err := loadManifest(t, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s:\n got %v\nwant %s", c.name, err, c.want)
		}
	}
}

// withField adds a field to the component, on line 19.
func withField(field string) string { return clean + "      " + field + "\n" }

func TestASlipInAClusterGetsItsLineAndField(t *testing.T) {
	swap := func(from, to string) string { return strings.Replace(clean, from, to, 1) }
	for text, want := range map[string]string{
		swap("- name: store", "  name: store"):                "14: spec.componentSpecs must be a list, not a mapping",
		swap("  componentDef", "- componentDef"):              "14: @ has no componentDef",
		withField("name: second"):                             `19: "name" is given twice, first on line 14, in @; is the "- " of the next item missing?`,
		swap("store", "My_Store"):                             "14: @.name must be a name",
		swap("etcd", "“etcd”"):                                "15: @.componentDef is in curly quotes",
		swap("1Gi", "512MB"):                                  `18: @.resources.limits.memory must be a size above zero with a unit (Ki, Mi, Gi, Ti, k, M, G or T), such as 512Mi, not "512MB"`,
		swap("1Gi", "512m"):                                   "18: @.resources.limits.memory must be a size",
		swap("1Gi", "512"):                                    "18: @.resources.limits.memory must be a size",
		swap("0.5", "500M"):                                   "18: @.resources.limits.cpu must be a number of cores",
		swap("0.5", "1,5"):                                    "18: @.resources.limits has a key with no value",
		swap("memory", "memroy"):                              `18: unknown field "@.resources.limits.memroy"`,
		swap("1Gi}", "1Gi}, requests: {memory: 2Gi}"):         "18: @.resources.requests.memory is 2Gi, which is above its limit of 1Gi",
		swap("replicas: 3", "replicas: 1000000"):              "17: @.replicas must be a whole number from 0 to 1000",
		swap("replicas: 3", "replicas: -1"):                   "17: @.replicas must be a whole number",
		swap("replicas: 3", "replica: 3"):                     `17: unknown field "@.replica"`,
		clean + "terminationPolicy: Delete\n":                 `19: unknown field "terminationPolicy"`,
		withField("switchPolicy: {type: Noop}"):               "19: @.switchPolicy is a field of v1alpha1",
		withField("tls: maybe"):                               "19: @.tls must be true or false",
		withField("env: [PASSWORD=hush]"):                     "19: @.env[0] must be a mapping",
		withField("env: [{name: A, value: [hush]}]"):          "19: @.env[0].value must be text",
		withField("services: [{name: a, serviceType: Node}]"): "19: @.services[0].serviceType must be one of ClusterIP,",
		withField("volumeClaimTemplates: [{name: data}]"):     `19: @.volumeClaimTemplates[0] lacks the field "spec"`,
		withField("volumeClaimTemplates: [{name: data, spec: {resources: {requests: {storage: 1}}}}]"): "19: @.volumeClaimTemplates[0].spec.resources.requests.storage must be a size",
		withField("volumes: [{name: a, configMap: {name: absent}}]"):                                   `19: @.volumes[0].configMap names the ConfigMap "absent", which the file lacks`,
		withField("volumes: [{name: a, secret: {secretName: absent}}]"):                                `19: @.volumes[0].secret names the Secret "absent"`,
		withField("configs: [{name: a, configMap: {name: absent}}]"):                                   `19: @.configs[0].configMap names the ConfigMap "absent"`,
		withField("env: [{name: A, valueFrom: {secretKeyRef: {name: account, key: b}}}]"):              "19: @.env[0].valueFrom.secretKeyRef needs a key that the Secret account does not have",
		withField("issuer: {name: UserProvided, secretRef: {name: absent, ca: a, cert: b, key: c}}"):   `19: @.issuer.secretRef names the Secret "absent"`,
		withField("systemAccounts: [{name: a, secretRef: {name: account, password: hush}}]"):           "19: @.systemAccounts[0].secretRef needs a key",
		withField("serviceRefs: [{name: a, serviceDescriptor: absent}]"):                               `19: @.serviceRefs[0].serviceDescriptor names the ServiceDescriptor "absent"`,
		withField("serviceRefs: [{name: a, clusterServiceSelector: {cluster: zk}}]"):                   `19: @.serviceRefs[0] needs the Cluster "zk"`,
	} {
		want = "c.yaml:" + strings.ReplaceAll(want, "@", "spec.componentSpecs[0]")
		if _, err := loadManifest(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
	}
}

func TestValuesGetTheTypesOfTheirFields(t *testing.T) {
	keeping := strings.Replace(clean, "name: mine", "name: mine\n  annotations: {shakedown.dev/keep-unknown-fields: true}", 1)
	for text, want := range map[string]string{
		withField("env: [{name: A, value: yes}, {name: B, value: 007}]"):                             `"env":[{"name":"A","value":"yes"},{"name":"B","value":"007"}]`,
		withField("labels: {a: 1.10, A: 2025-01-02}"):                                                `"labels":{"A":"2025-01-02","a":"1.10"}`,
		withField(`tls: "True"`):                                                                     `"tls":true`,
		withField("services: [{name: a, serviceType: nodeport}]"):                                    `"serviceType":"NodePort"`,
		withField("volumes: [{name: a, secret: {secretName: b, optional: yes, defaultMode: 0644}}]"): `{"defaultMode":420,"optional":true,`,
		strings.Replace(clean, "0.5, memory: 1Gi", "0, memory: 1181116006400m", 1):                   `{"cpu":"0","memory":"1181116006400m"}`,
		keeping + "      newField: 1\n":                                                              `"newField":1`,
	} {
		m, err := loadManifest(t, text)
		if err != nil {
			t.Errorf("%s: %v", want, err)
		} else if got, _ := m.Cluster.MarshalJSON(); !strings.Contains(string(got), want) {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestWhatAManifestLacksIsSuppliedWithANote(t *testing.T) {
	text := strings.Replace(cluster, "name: mine", "name: mine\n  annotations: {kubeblocks.io/restore-from-backup: hush}", 1) + `      serviceAccountName: kb-mine
      systemAccounts: [{name: default, secretRef: {name: login, namespace: prod, password: word}}]
      env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: word}}}]
      volumes: [{name: a, configMap: {name: synced}}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: synced, ownerReferences: [{kind: Bundle, name: b}]}}
`
	notes := []string{
		"the manifest's annotation kubeblocks.io/restore-from-backup is dropped, so the cluster starts empty",
		"the manifest lacks the Secret login, so it is generated with a random password",
		"the manifest lacks the ServiceAccount kb-mine, so the operator makes its own",
	}
	passwords := map[string]bool{"": true}
	for range 2 {
		m, err := loadManifest(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(notes, m.Notes); diff != "" || len(m.Companions) != 2 {
			t.Fatalf("the companions are %v\n%s", m.Companions, diff)
		}
		password, _, _ := unstructured.NestedString(m.Companions[0].Object, "stringData", "word")
		if passwords[password] {
			t.Errorf("the password %q is not new", password)
		}
		passwords[password] = true
		got, _ := m.Cluster.MarshalJSON()
		for _, gone := range []string{"kb-mine", "prod", "hush"} {
			if strings.Contains(string(got), gone) {
				t.Errorf("%s is still in %s", gone, got)
			}
		}
	}
}

// FuzzManifest shows that a file is either refused, or read as a Cluster with components.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte(listOf(secret, cluster+`      volumeClaimTemplates: [{name: data, spec: {resources: {requests: {storage: 1Gi}}}}]
  shardings: [{name: shard, shards: 3, template: {componentDef: redis, tls: true}}]
`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := loadManifest(t, string(data)); err == nil && (m.Cluster == nil || len(m.Components) == 0) {
			t.Errorf("got %+v", m)
		}
	})
}

func loadManifest(t *testing.T, text string) (*scenario.Manifest, error) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return scenario.LoadManifest(path, kubeblocks.NewManifest)
}

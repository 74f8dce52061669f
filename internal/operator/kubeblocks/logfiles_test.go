package kubeblocks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

// podOfDefinition is a pod of the definition kv-7. Its first container is dead.
func podOfDefinition(containers ...string) Pod {
	pod := &corev1.Pod{ObjectMeta: meta("db1-kv-0")}
	pod.Labels["app.kubernetes.io/component"] = "kv-7"
	for i, name := range containers {
		status := corev1.ContainerStatus{Name: name}
		if i > 0 {
			status.State.Running = &corev1.ContainerStateRunning{}
		}
		pod.Spec.Containers, pod.Status.ContainerStatuses = append(pod.Spec.Containers, corev1.Container{Name: name}), append(pod.Status.ContainerStatuses, status)
	}
	return newPod(pod)
}

// tailed runs the real script on files in the working folder, and returns their texts by name.
func tailed(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	search := fileSearch{podOfDefinition("dead", "kv"), []string{"kv"}, patterns}
	logs, err := search.run(t.Context(), func(ctx context.Context, _ kube.Container, command ...string) (string, error) {
		output, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
		return strings.TrimSpace(string(output)), err
	})
	must(t, err)
	texts := map[string]string{}
	for _, log := range logs {
		texts[log.Fate] = log.Text
	}
	return texts
}

func TestPatternsAreOnlyGlobs(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("my logs/db-folder", 0o755))
	for _, name := range []string{"my logs/db-1:0.csv", "my logs/db-0.gz", "-n.log", "other.log"} {
		must(t, os.WriteFile(name, []byte("a\x00b\n"), 0o644))
	}
	got := tailed(t, "my logs/db-*", "-*.log", "absent", "$(touch ran)", "x; touch ran")
	if want := "map[-n:a\x00b\n my_logs_db-1_0.csv:a\x00b\n]"; fmt.Sprint(got) != want {
		t.Errorf("got %q", got)
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Error("a pattern ran as a command")
	}
}

func TestOnlyTheEndsOfTheNewestFilesAreKept(t *testing.T) {
	t.Chdir(t.TempDir())
	for i := range filesPerPattern + 1 {
		name, at := fmt.Sprint("day", i), time.Unix(int64(i+1)*1000, 0)
		must(t, errors.Join(os.WriteFile(name, []byte("x"), 0o644), os.Chtimes(name, at, at)))
	}
	// The cut falls in the password.
	end := strings.Repeat("x", fileBytes-len(password)/2) + "\n"
	must(t, os.WriteFile("long", []byte("first\nAUTH "+password+"\n"+end), 0o644))
	got := tailed(t, "day*", "long")
	if len(got) != filesPerPattern+1 || got["day0"] != "" || got["long"] != end {
		t.Errorf("got %d files, the oldest with %q, and of the long one %.20q", len(got), got["day0"], got["long"])
	}
}

// watchPod watches a cluster with a password, and one pod with the given containers.
func watchPod(t *testing.T, containers ...string) *Watch {
	secret := &corev1.Secret{ObjectMeta: meta("account"), Data: map[string][]byte{"password": []byte(password)}}
	const definition = "apiVersion: apps.kubeblocks.io/v1\nkind: ComponentDefinition\nmetadata: {name: %s}\nspec: {logConfigs: [{filePathPattern: %s}]}"
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range append(ownedKinds(), clusters, componentDefinitions) {
		lists[kind] = "List"
	}
	client := &kube.Client{
		Interface: fake.NewClientset(secret, podOfDefinition(containers...).Pod),
		Dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists,
			parse(t, fmt.Sprintf(definition, "kv-7", "/data/running.log")), parse(t, fmt.Sprintf(definition, "other", "/other.log"))),
	}
	// The fakes cannot stream a list through a watch.
	featurestesting.SetFeatureDuringTest(t, features.WatchListClient, false)
	w, err := Cluster{client, Line10, "ns", "db1"}.StartWatch(t.Context(), func(history.Event) {})
	must(t, err)
	t.Cleanup(w.Stop)
	return w.(*Watch)
}

func TestEvidenceNotesADeadPodsFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, watchPod(t, "kv").SaveEvidence(t.Context(), dir, nil))
	if text, err := os.ReadFile(filepath.Join(dir, "logs", "unread.txt")); !strings.Contains(string(text), "/data/running.log: it is not running") {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestEvidenceHasLogFilesFromWhicheverContainerCanGiveThem(t *testing.T) {
	w := watchPod(t, "kv", "metrics", "proxy", "kbagent", "last")
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "logs"), 0o755))
	must(t, w.saveLogFiles(t.Context(), dir, func(ctx context.Context, in kube.Container, command ...string) (string, error) {
		if end, ok := ctx.Deadline(); !ok || time.Until(end) > filesLimit {
			t.Error("a pod that hangs would hold the evidence up")
		}
		switch mark := command[4]; in.Name {
		case "metrics":
			return "", errors.New("no sh")
		case "proxy":
			return mark, nil
		default:
			return mark + command[len(command)-1] + mark + "AUTH " + password + mark, nil
		}
	}))
	var got []string
	entries, err := os.ReadDir(filepath.Join(dir, "logs"))
	must(t, err)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, "logs", entry.Name()))
		must(t, err)
		got = append(got, entry.Name()+": "+string(text))
	}
	want := []string{
		"db1-kv-0.kbagent.data_running.log: AUTH REDACTED", "db1-kv-0.kbagent.tmp_.log: AUTH REDACTED",
		"unread.txt: db1-kv-0, container kv, /data/running.log: it is not running\ndb1-kv-0, container metrics, /data/running.log: no sh\n",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedActionIsQuotedFromItsOwnFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("post-provision.log", []byte("one\ntwo\nno such host\n"), 0o644))
	for action, want := range map[string]string{postProvision: "; /tmp/post-provision.log ends: two / no such host", "memberJoin": ""} {
		got := actionOutput(t.Context(), podOfDefinition("dead", agentContainer), action, func(ctx context.Context, _ kube.Container, command ...string) (string, error) {
			command[len(command)-1] = strings.TrimPrefix(command[len(command)-1], "/tmp/")
			output, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
			return string(output), err
		})
		if got != want {
			t.Errorf("%s: got %q, want %q", action, got, want)
		}
	}
}

package steps

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/observer"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

func TestWhatStepsNeedFirst(t *testing.T) {
	cluster := func(state history.State, replicas, shards int) *runner.Model {
		return &runner.Model{State: state, Shape: runner.Shape{{Spec: operator.Component{Replicas: replicas, Shards: shards}, Fewest: 3, FewestShards: 3}}}
	}
	for _, c := range []struct {
		step string
		db   *runner.Model
		by   int
		want string
	}{
		{"create", nil, 0, ""},
		{"restart", nil, 0, "create"},
		{"restart", cluster(history.Stopped, 3, 0), 0, "start"},
		{"restart", cluster(history.Running, 3, 0), 0, ""},
		{"start", nil, 0, "create"},
		{"start", cluster(history.Running, 3, 0), 0, "stop"},
		{"start", cluster(history.Stopped, 3, 0), 0, ""},
		{"scale-in", cluster(history.Running, 3, 0), 0, "scale-out"},
		{"scale-in", cluster(history.Running, 4, 0), 0, ""},
		{"scale-in", cluster(history.Running, 3, 0), 2, ""},
		{"shard-scale-in", cluster(history.Running, 2, 3), 0, "shard-scale-out"},
		{"shard-scale-in", cluster(history.Running, 2, 4), 0, ""},
		{"delete", cluster(history.Stopped, 3, 0), 0, ""},
		{"delete", nil, 0, "create"},
	} {
		s, err := Find(c.step)
		if got := s.Need(c.db, scenario.Params{By: c.by}); err != nil || got != c.want {
			t.Errorf("%s on %+v needs %q (%v), want %q", c.step, c.db, got, err, c.want)
		}
	}
}

func TestWhatDayTwoStepsNeedFirst(t *testing.T) {
	plain := runner.Model{State: history.Running, Shape: runner.Shape{{}}}
	saved, offline, exposed, doomed := plain.Clone(), plain.Clone(), plain.Clone(), plain.Clone()
	saved.Backup, offline.Shape[0].Offline, exposed.Shape[0].Exposed, doomed.Doomed = &runner.Backup{}, "db1-etcd-1", true, true
	stopped := offline.Clone()
	stopped.State = history.Stopped
	for _, c := range []struct {
		step         string
		of           runner.Model
		method, want string
	}{
		{"restore", plain, "", "backup"},
		{"restore", saved, "", ""},
		{"restore", saved, "volume-snapshot", "backup"},
		{"delete-restoring", plain, "", "backup"},
		{"instance-online", plain, "", "instance-offline"},
		{"instance-online", offline, "", ""},
		{"instance-online", stopped, "", "start"},
		{"instance-offline", plain, "", ""},
		{"instance-offline", offline, "", "instance-online"},
		{"unexpose", plain, "", "expose"},
		{"expose", exposed, "", "unexpose"},
		{"restart", doomed, "", "create"},
		{"restore", doomed, "", "create"},
		{"delete", doomed, "", ""},
	} {
		s, err := Find(c.step)
		if got := s.Need(&c.of, scenario.Params{Method: c.method}); err != nil || got != c.want {
			t.Errorf("%s on %+v needs %q (%v), want %q", c.step, c.of, got, err, c.want)
		}
	}
}

func TestVersionsAsServersShowThem(t *testing.T) {
	for _, c := range []struct {
		shown, service string
		same           bool
	}{
		{"3.6.17", "3.6.17", true},
		{"15.17 (Debian 15.17-0+deb12u1)", "15.17.0", true},
		{"14.7", "14.7.2", true},
		{"3.5.6", "v3.5.6", true},
		{"7.0.15", "latest", true},
		{"15.1", "15.17.0", false},
		{"7.0.12", "7.0.1", false},
		{"", "7.0.12", false},
	} {
		if sameVersion(c.shown, c.service) != c.same {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestResizingRaisesOnlyTheLimitsThatThereAre(t *testing.T) {
	for _, c := range []struct {
		cpu, memory string
		asked       scenario.Params
		want        string
	}{
		{"1", "512Mi", scenario.Params{}, "1100m 640Mi"},
		{"1", "512Mi", scenario.Params{CPU: "500m"}, "500m 512Mi"},
		{"", "512Mi", scenario.Params{}, "0 640Mi"},
		{"", "", scenario.Params{Memory: "1Gi"}, "0 1Gi"},
		{"", "", scenario.Params{}, "proxy has no limits to raise"},
		{"1", "1Gi", scenario.Params{CPU: "1000m", Memory: "1024Mi"}, "proxy has these resources already"},
	} {
		p := &runner.Part{Spec: operator.Component{Limits: operator.Limits{CPU: runner.Quantity(c.cpu), Memory: runner.Quantity(c.memory)}}}
		p.Name = "proxy"
		limits, err := resizedLimits(p, nil, c.asked)
		got := limits.CPU.String() + " " + limits.Memory.String()
		if skipped, ok := errors.AsType[runner.Skip](err); ok {
			got = skipped.Reason
		}
		if got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestLimitsAreComparedWithTheCgroup(t *testing.T) {
	want := operator.Limits{CPU: runner.Quantity("1100m"), Memory: runner.Quantity("640Mi")}
	for output, complaint := range map[string]string{
		"671088640\n110000 100000":  "",
		"671088640\n110000\n100000": "",
		"671088640\nmax 100000":     "",
		"536870912\n110000 100000":  "memory limit",
		"max\n110000 100000":        "memory limit",
		"671088640\n100000 100000":  "allows 1 CPU",
		"":                          "its cgroup shows",
	} {
		err := compareLimits(output, want)
		if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q: got %v, want %q", output, err, complaint)
		}
	}
}

func TestParseDF(t *testing.T) {
	size, err := parseDF("Filesystem 1024-blocks Used Available Capacity Mounted on\n/dev/loop3 983040 40000 943040 5% /data")
	if err != nil || size != 960*mebibyte {
		t.Errorf("got %d, %v", size, err)
	}
	if _, err := parseDF("df: /data: No such file"); err == nil {
		t.Error("an error message was read as a size")
	}
}

func TestStressNeedsTheServersWord(t *testing.T) {
	for result, want := range map[observer.Stress]bool{
		{Answered: 100, ServerSaw: 98}: true,
		{Answered: 100, ServerSaw: -1}: true,
		{Answered: 100, ServerSaw: 1}:  false,
		{Answered: 99, ServerSaw: 100}: false,
	} {
		if proof := stressProof(100, result).Proof; proof.Holds != want {
			t.Errorf("%+v: %+v", result, proof)
		}
	}
}

func TestResizingChangesOnlyWhatTheFileNames(t *testing.T) {
	p := &runner.Part{Spec: operator.Component{Limits: operator.Limits{CPU: runner.Quantity("1"), Memory: runner.Quantity("512Mi")}}}
	pod := operator.Pod{Pod: &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: runner.Quantity("300m"), corev1.ResourceMemory: runner.Quantity("256Mi")},
	}}}}}}
	for want, params := range map[string]scenario.Params{
		"2 512Mi, requests 300m 256Mi": {CPU: "2"},
		"1 128Mi, requests 300m 128Mi": {Memory: "128Mi"},
		"1 512Mi, requests 500m 256Mi": {Requests: scenario.Requests{CPU: "500m"}},
		"64 512Mi, requests 64 256Mi":  {Requests: scenario.Requests{CPU: "64"}},
	} {
		l, err := resizedLimits(p, []operator.Pod{pod}, params)
		if got := fmt.Sprintf("%s %s, requests %s %s", &l.CPU, &l.Memory, &l.CPURequest, &l.MemoryRequest); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestParametersAsServersShowThem(t *testing.T) {
	for _, c := range []struct {
		before, now, wanted string
		shows               bool
	}{
		{"100", "200", "200", true}, {"100", "150", "200", false}, {"4MB", "16MB", "8MB", false}, {"off", "on", "true", true}, {"on", "off", "yes", false},
		{"0", "1073741824", "1gb", true}, {"0", "0", "1gb", false}, {"noeviction", "allkeys-lfu", "allkeys-lru", false},
	} {
		if shows(c.before, c.now, c.wanted) != c.shows {
			t.Errorf("%+v", c)
		}
	}
}

package runner_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fakekube "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/fake"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/internal/run/steps"
	"github.com/shakedown/shakedown/scenario"
)

func init() {
	engines.Register(engines.Engine{Name: "memory", Title: "Memory", Addon: "db", Topologies: []engines.Topology{{
		Name: "pair", Driver: "redis", Survival: engines.Survival{Writers: 1, Arbiter: engines.APIServer}, Failover: time.Second, Connections: 10,
		Components: []engines.Component{{
			Part:       history.Part{Name: "db", Data: true, Probed: true, PrimaryLabel: "primary", ReplicaLabel: "replica"},
			Definition: "^fake", Container: "db", Port: 1, Account: "admin", Replicas: 2, CPU: "1", Memory: "1Gi", Storage: "1Gi",
		}},
		Service: engines.Service{Name: "db", Component: "db", Port: 1},
	}}})
}

type behaviours = map[string][]fake.Behaviour

// rig is a runner's surroundings, all in memory. It has the real steps, and any of a test's own.
type rig struct {
	runner.Config
	t        *testing.T
	operator *fake.Operator
	kube     *fakekube.Clientset
	own      []runner.Step
}

// withRig runs a test on a fake clock. names are the scenario's steps, with spaces between them.
func withRig(t *testing.T, names string, misbehave behaviours, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, operator: &fake.Operator{Behaviours: misbehave, Version: "1.0.1"}, kube: fakekube.NewSimpleClientset(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "run"}}, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: provisioner.Class}},
		)}
		r.kube.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			r.operator.DeletePod(action.(clienttesting.DeleteAction).GetName())
			return true, nil, nil
		})
		r.Config = runner.Config{
			Settings: runner.Settings{Rate: 20, BudgetScale: 1}, Scenario: scenario.Scenario{Engine: "memory"},
			Dir: t.TempDir(), Log: progress.New(io.Discard, time.Now(), ""), Find: r.find,
			Client: &kube.Client{Interface: r.kube}, Namespace: "run", Operator: r.operator,
			StartObserver: func(context.Context) (runner.Observer, *corev1.Pod, error) {
				return r.operator.NewObserver(), &corev1.Pod{}, nil
			},
		}
		for name := range strings.FieldsSeq(names) {
			r.Scenario.Steps = append(r.Scenario.Steps, scenario.Step{Name: name})
		}
		test(r)
	})
}

func (r *rig) find(name string) (runner.Step, error) {
	if i := slices.IndexFunc(r.own, func(s runner.Step) bool { return s.Name == name }); i >= 0 {
		return r.own[i], nil
	}
	return steps.Find(name)
}

// define adds the step "own", with an action that passes but for what change does to it.
func (r *rig) define(change func(*runner.Execution, *runner.Action)) {
	r.own = append(r.own, runner.Step{StepInfo: scenario.StepInfo{Name: "own"}, Plan: func(e *runner.Execution, _ scenario.Params) (runner.Action, error) {
		action := runner.Action{
			Act: func(context.Context) (history.Acted, error) { return history.Acted{What: "act"}, nil },
			Prove: func(context.Context) history.Event {
				return history.Event{Proof: &history.Proof{Holds: true, Text: "done"}}
			},
		}
		change(e, &action)
		return action, nil
	}})
}

// run takes the steps, and expects the harness not to break.
func (r *rig) run(want ...string) checks.Result {
	r.t.Helper()
	if err := runner.Run(r.t.Context(), r.Config); err != nil {
		r.t.Errorf("the harness broke: %v", err)
	}
	return r.expect(want...)
}

// expect judges the saved history. Each row has to match a regular expression. It is written as
// "STATUS name: reason", with the status UNDECIDED for a failure that has no verdict.
func (r *rig) expect(want ...string) checks.Result {
	r.t.Helper()
	result, err := checks.JudgeFile(filepath.Join(r.Dir, history.FileName))
	var rows []string
	for _, v := range result.Steps {
		if v.Undecided {
			v.Status = "UNDECIDED"
		}
		rows = append(rows, fmt.Sprintf("%s %s: %s", v.Status, v.Name, v.Reason))
	}
	matches := func(row, pattern string) bool { return regexp.MustCompile("^" + pattern).MatchString(row) }
	if err != nil || !slices.EqualFunc(rows, want, matches) {
		r.t.Errorf("%v; got the rows\n%s\nwant\n%s", err, strings.Join(rows, "\n"), strings.Join(want, "\n"))
	}
	return result
}

// expectAsked checks all that the operator was asked to do.
func (r *rig) expectAsked(want string) {
	r.t.Helper()
	if got := strings.Join(r.operator.Asked(), ", "); got != want {
		r.t.Errorf("the operator was asked for\n%s\nwant\n%s", got, want)
	}
}

func (r *rig) expectFile(name string) {
	r.t.Helper()
	if _, err := os.Stat(filepath.Join(r.Dir, name)); err != nil {
		r.t.Error(err)
	}
}

// withFile is like withRig, for steps as a scenario file has them.
func withFile(t *testing.T, list string, misbehave behaviours, test func(*rig)) {
	t.Helper()
	catalog := steps.Catalog()
	catalog.Steps = append(catalog.Steps, scenario.StepInfo{Name: "own", Params: []string{"over"}})
	parsed, err := scenario.Parse("test", []byte("{engine: memory, steps: ["+list+"]}"), catalog)
	if err != nil {
		t.Fatal(err)
	}
	withRig(t, "", misbehave, func(r *rig) {
		r.Scenario.Steps = parsed.Steps
		test(r)
	})
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/cronjob"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/test/fakeapi"
	"github.com/shakedown/shakedown/test/fixture"
)

// shippedJob returns a Job as the shipped CronJob would make it.
func shippedJob(t *testing.T) *batchv1.Job {
	data, err := os.ReadFile("../../deploy/cronjob.yaml")
	must(t, err)
	var cron batchv1.CronJob
	must(t, yaml.UnmarshalStrict(data, &cron))
	meta := metav1.ObjectMeta{Namespace: cron.Namespace, Name: "nightly-1", UID: "1", CreationTimestamp: metav1.Now()}
	return &batchv1.Job{ObjectMeta: meta, Spec: cron.Spec.JobTemplate.Spec}
}

// rehearsal is the shipped Job on a fake cluster, with a webhook that its collector uploads to.
type rehearsal struct {
	*testing.T
	job      cronjob.Job
	listener net.Listener
	uploads  chan reports.Report
}

func rehearse(t *testing.T) *rehearsal {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	job := shippedJob(t)
	r := &rehearsal{T: t, listener: listener, uploads: make(chan reports.Report, 2)}
	r.job = cronjob.Job{Job: job, Client: fake.NewSimpleClientset(job), Dial: func(_ context.Context, pod string) (net.Conn, error) {
		if pod != "nightly-1-0" {
			return nil, errors.New("nothing listens in pod " + pod)
		}
		return net.Dial("tcp", listener.Addr().String())
	}}
	r.addPod(cronjob.Collector, corev1.PodStatus{Phase: corev1.PodRunning})
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var message struct{ Report reports.Report }
		if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		r.uploads <- message.Report
	}))
	t.Cleanup(webhook.Close)
	withoutDestinations(t)
	t.Setenv("SHAKEDOWN_WEBHOOK_URL", webhook.URL)
	return r
}

func withoutDestinations(t *testing.T) {
	for _, name := range []string{"S3_ENDPOINT", "S3_BUCKET", "PUSHGATEWAY_URL", "WEBHOOK_URL", "SLACK_URL", "FEISHU_URL"} {
		t.Setenv("SHAKEDOWN_"+name, "")
	}
}

func (r *rehearsal) addPod(index int, status corev1.PodStatus) {
	labels := map[string]string{"batch.kubernetes.io/controller-uid": "1", "batch.kubernetes.io/job-completion-index": fmt.Sprint(index)}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("nightly-1-", index), Labels: labels}, Status: status}
	_, err := r.job.Client.CoreV1().Pods(r.job.Namespace).Create(r.Context(), pod, metav1.CreateOptions{})
	must(r.T, err)
}

// end does what Kubernetes does when pods have ended.
func (r *rehearsal) end(completed, failed string) {
	job := r.job.DeepCopy()
	job.Status.CompletedIndexes, job.Status.FailedIndexes = completed, &failed
	_, err := r.job.Client.BatchV1().Jobs(job.Namespace).UpdateStatus(r.Context(), job, metav1.UpdateOptions{})
	must(r.T, err)
}

func (r *rehearsal) pod(index int) *night {
	return &night{index: index, job: r.job, dir: r.TempDir(), stdout: io.Discard, stderr: io.Discard}
}

// send delivers a saved history as a part's run.
func (r *rehearsal) send(part int, name string) {
	dir := r.TempDir()
	fixture.Unpack(r.T, "../../checks/testdata/"+name+".jsonl.gz", filepath.Join(dir, name))
	must(r.T, reports.WriteManifest(dir, reports.Manifest{Shares: []reports.Share{{Dir: name, Scenario: name}}}))
	report, err := reports.Build(dir)
	must(r.T, err)
	must(r.T, report.Write(dir), r.job.Send(r.Context(), part, dir))
}

// expect runs the collector beside parts, and checks its status and the one report that it uploads.
func (r *rehearsal) expect(ctx context.Context, parts func(), want int, texts ...string) {
	r.Helper()
	var printed, uploaded strings.Builder
	collector, done := r.pod(cronjob.Collector), make(chan error, 1)
	collector.stdout = &printed
	go func() { done <- collector.collect(ctx, r.listener) }()
	parts()
	err, status := <-done, 0
	if exit, ok := errors.AsType[reportcli.Exit](err); ok {
		status = exit.Status
	}
	if status != want || (err == nil) != (want == 0) || len(r.uploads) != 1 {
		r.Fatalf("status %d (%v) and %d uploads, want %d and one:\n%s", status, err, len(r.uploads), want, &printed)
	}
	report := <-r.uploads
	if must(r.T, report.Matrix(&uploaded, false)); len(report.Runs) != 2 || report.ExitCode() != want {
		r.Errorf("it uploaded:\n%s", &uploaded)
	}
	contains(r.T, printed.String(), texts...)
	contains(r.T, uploaded.String(), texts...)
}

func TestNightlyVerdictIsThatOfAllParts(t *testing.T) {
	for second, status := range map[string]int{"redis-short": 0, "etcd-swaps-a-key": exitFailed} {
		r := rehearse(t)
		r.expect(t.Context(), func() {
			r.send(2, second)
			r.send(1, "etcd-short")
			// A part sends again if it has missed the answer.
			r.send(1, "etcd-short")
			r.end("1-2", "")
		}, status, "Test Scenario: etcd-short", "Test Scenario: "+second)
	}
}

func TestNightlyMissesAPartThatSendsNothing(t *testing.T) {
	const lost = "part 2 of 2 sent no results: "
	t.Run("it dies", func(t *testing.T) {
		r := rehearse(t)
		killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}}
		r.addPod(2, corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: killed}}})
		r.end("", "2")
		r.expect(t.Context(), func() { r.send(1, "etcd-short"); r.end("1", "2") }, exitBroken, "[PASSED]", lost+"pod nightly-1-2 is Failed: OOMKilled with status 137")
	})
	t.Run("it dies while it sends", func(t *testing.T) {
		r := rehearse(t)
		r.expect(t.Context(), func() {
			request, err := http.NewRequest(http.MethodPut, "http://"+r.listener.Addr().String()+"/parts/2", strings.NewReader("PK\x03\x04"))
			must(t, err)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			must(t, response.Body.Close())
			r.send(1, "etcd-short")
			r.end("1", "2")
		}, exitBroken, lost+"its pod was deleted")
	})
	t.Run("the time is up", func(t *testing.T) {
		r := rehearse(t)
		r.job.Status.StartTime = new(metav1.NewTime(time.Now().Add(-24 * time.Hour)))
		unscheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node fits"}
		r.addPod(2, corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{unscheduled}})
		r.expect(t.Context(), func() {}, exitBroken, lost+"pod nightly-1-2 is Pending: no node fits")
	})
	t.Run("the collector is told to stop", func(t *testing.T) {
		r := rehearse(t)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r.expect(ctx, func() { r.send(1, "etcd-short"); stop() }, exitBroken, "[PASSED]", lost)
	})
}

func TestNightlyPartsSendWhateverTheyHave(t *testing.T) {
	r := rehearse(t)
	isolate(t)
	r.expect(t.Context(), func() {
		// This cluster has no operator, so the run breaks.
		second := r.pod(2)
		second.kubeconfig = fakeapi.Start(t, "").Kubeconfig
		must(t, r.pod(1).runPart(t.Context(), []string{"--matrix=absent.yaml"}), second.runPart(t.Context(), []string{"--engine=etcd,redis"}))
		r.end("1,2", "")
	}, exitBroken, "part 1 could not start: ", "absent.yaml", "Test Engine: redis", "--allow-install installs it")
}

func TestNightlyPartGivesUpWithoutACollector(t *testing.T) {
	r := rehearse(t)
	must(t, r.listener.Close())
	r.end("", "0")
	contains(t, fmt.Sprint(r.pod(1).runPart(t.Context(), []string{"--share=1/1"})), "send part 1 to the collector: it has ended")
}

func TestNightlyFlagsOfAPart(t *testing.T) {
	n := night{index: 2, job: cronjob.Job{Job: shippedJob(t)}, kubeconfig: "config"}
	n.job.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "qa"}}
	for flag, want := range map[string]string{"--share=1/2": "leave out --share", "--allow-disruption": "parallelism to 2", "--nosuch": "unknown flag", "--dry-run": "do not work in the Job"} {
		_, err := n.runArgs([]string{flag}, "dir")
		contains(t, fmt.Sprint(err), want)
	}
	n.job.Spec.Parallelism = new(int32(2))
	args, err := n.runArgs([]string{"--allow-disruption"}, "dir")
	must(t, err)
	contains(t, strings.Join(args, " "), "--kubeconfig config --out dir --share 2/2 --image registry.example.com/shakedown:1 --image-pull-secret shakedown/qa --allow-disruption")
}

func TestShippedCronJob(t *testing.T) {
	job := cronjob.Job{Job: shippedJob(t)}
	must(t, job.Check())
	for want, spoil := range map[string]func(*batchv1.JobSpec){
		"Indexed":               func(s *batchv1.JobSpec) { s.CompletionMode = nil },
		"at least 2":            func(s *batchv1.JobSpec) { s.Parallelism = new(int32(1)) },
		"backoffLimitPerIndex":  func(s *batchv1.JobSpec) { s.BackoffLimitPerIndex = nil },
		"activeDeadlineSeconds": func(s *batchv1.JobSpec) { s.ActiveDeadlineSeconds = nil },
	} {
		spoilt := cronjob.Job{Job: job.DeepCopy()}
		spoil(&spoilt.Spec)
		contains(t, fmt.Sprint(spoilt.Check()), want)
	}

	container := job.Spec.Template.Spec.Containers[0]
	line := strings.Join(slices.Concat(container.Command[1:], container.Args), " ")
	for _, variable := range append(container.Env, corev1.EnvVar{Name: "JOB_COMPLETION_INDEX"}) {
		line = strings.ReplaceAll(line, "$("+variable.Name+")", "1")
	}
	if strings.Contains(line, "$(") {
		t.Errorf("a variable is not defined in %q", line)
	}
	_, flags, _ := strings.Cut(line, " -- ")
	_, err := (&night{job: job}).runArgs(strings.Fields(flags), "dir")
	must(t, err)

	isolate(t)
	withoutDestinations(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	_, stderr := shakedown(t, exitUsage, strings.Fields(line)...)
	contains(t, stderr, "no destination is set", "--no-upload")
	_, stderr = shakedown(t, exitUsage, slices.Insert(strings.Fields(line), 1, "--no-upload")...)
	contains(t, stderr, "only in a pod")
}

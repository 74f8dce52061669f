//go:build lab

package labtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
)

func TestCronJob(t *testing.T) {
	if !stack.LocalIsUp(t.Context()) {
		defer func() { start(t, "down").expect(t, 0) }()
	}
	// This also loads the image of the binary under test, and gives it to the provisioner.
	lines := strings.Fields(start(t, "up", "--source", "lab").expect(t, 0))
	client, err := kube.Connect(kube.Address{Kubeconfig: lines[len(lines)-1]})
	must(t, err)
	applyRBAC(t, client)
	cron := installCronJob(t, client)
	// What the test makes belongs to the CronJob, and goes with it.
	defer func() {
		background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		must(t, client.BatchV1().CronJobs(cron.Namespace).Delete(t.Context(), cron.Name, background))
	}()
	owned := metav1.ObjectMeta{Name: cron.Name, OwnerReferences: []metav1.OwnerReference{
		*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob")),
	}}
	_, err = client.CoreV1().ConfigMaps(cron.Namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: owned, Data: map[string]string{
		"first.yaml": "engine: etcd\nsteps: [connect]\n", "second.yaml": "engine: etcd\nsteps: [switchover]\n",
	}}, metav1.CreateOptions{})
	must(t, err)
	jobs := client.BatchV1().Jobs(cron.Namespace)
	job, err := jobs.Create(t.Context(), &batchv1.Job{ObjectMeta: owned, Spec: cron.Spec.JobTemplate.Spec}, metav1.CreateOptions{})
	must(t, err)

	unfinished := kube.Await(t.Context(), patience, func(ctx context.Context) error {
		now, err := jobs.Get(ctx, job.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if job = now; job.Status.Succeeded+job.Status.Failed < *job.Spec.Completions {
			return fmt.Errorf("the Job has not ended: %+v", job.Status)
		}
		return nil
	})
	logs := jobLogs(t, client, job)
	must(t, unfinished)
	if job.Status.CompletedIndexes != "0-2" {
		t.Errorf("of the indexes 0 to 2, only %q succeeded", job.Status.CompletedIndexes)
	}
	for part, row := range map[string]string{"1": "[PASSED]|[Connect]", "2": "[PASSED]|[SwitchOver]"} {
		if strings.Count(logs[part], "[END]") != 1 || !strings.Contains(logs[part], row) {
			t.Errorf("part %s did not run one scenario, with %s", part, row)
		}
		if !strings.Contains(logs["0"], row) {
			t.Errorf("the merged matrix lacks %s", row)
		}
	}
	if strings.Count(logs["0"], "[END]") != 2 {
		t.Error("the merged matrix does not have two scenarios")
	}
}

// installCronJob creates the shipped CronJob under a new name, suspended, with the lab's image
// and two scenario files. The lab has no destination to upload to.
func installCronJob(t *testing.T, client *kube.Client) *batchv1.CronJob {
	set, err := client.AppsV1().DaemonSets(provisioner.Namespace).Get(t.Context(), provisioner.DaemonSet, metav1.GetOptions{})
	must(t, err)
	data, err := os.ReadFile("../../deploy/cronjob.yaml")
	must(t, err)
	cron := &batchv1.CronJob{}
	must(t, yaml.UnmarshalStrict(data, cron))
	cron.Name, cron.Spec.Suspend = "nightly-"+rand.String(5), new(true)
	job := &cron.Spec.JobTemplate.Spec
	job.ActiveDeadlineSeconds = new(int64(patience.Seconds()))
	job.Template.Spec.Volumes[0].ConfigMap.Name = cron.Name
	container := &job.Template.Spec.Containers[0]
	container.Image = set.Spec.Template.Spec.Containers[0].Image
	container.Args = []string{"--no-upload", "--", "--scenario=first.yaml", "--scenario=second.yaml"}
	cron, err = client.BatchV1().CronJobs(cron.Namespace).Create(t.Context(), cron, metav1.CreateOptions{})
	must(t, err)
	return cron
}

// jobLogs returns the log of each index. It prints them too, with whatever explains a pod that did not run.
func jobLogs(t *testing.T, client *kube.Client, job *batchv1.Job) map[string]string {
	pods, err := client.CoreV1().Pods(job.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job.Name})
	must(t, err)
	logs := map[string]string{}
	for _, pod := range pods.Items {
		log, err := client.Logs(t.Context(), kube.Container{Namespace: pod.Namespace, Pod: pod.Name}, false)
		if err != nil {
			log = err.Error()
		}
		logs[pod.Annotations[batchv1.JobCompletionIndexAnnotation]] = log
		t.Logf("pod %s on node %q is %s. %s\n%s", pod.Name, pod.Spec.NodeName, pod.Status.Phase, kube.Holdup(&pod), log)
	}
	events, err := client.CoreV1().Events(job.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
	must(t, err)
	for _, event := range events.Items {
		t.Logf("%s: %s", event.InvolvedObject.Name, event.Message)
	}
	return logs
}

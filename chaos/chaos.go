// Package chaos holds the faults. Each is injected into one container's pod, and proves from
// outside that it struck: the status of the command that injected it proves nothing.
package chaos

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

// Victim is what a fault strikes, as it was before.
type Victim struct {
	Pod       *corev1.Pod
	Container string
}

// Fault is one way to hurt a pod.
type Fault interface {
	// Inject strikes, and says what it did.
	Inject(ctx context.Context, client *kube.Client, victim Victim) (string, error)
	// Prove looks at the pod that now has the victim's name, which is nil if none does.
	Prove(victim Victim, now *corev1.Pod) history.Proof
}

// Terminate sends SIGTERM to the container's process 1, from inside.
type Terminate struct{}

// Inject implements Fault.
func (Terminate) Inject(ctx context.Context, client *kube.Client, victim Victim) (string, error) {
	in := kube.Container{Namespace: victim.Pod.Namespace, Pod: victim.Pod.Name, Name: victim.Container}
	_, err := client.Exec(ctx, in, "sh", "-c", "kill 1")
	// The shell dies with its container, and may not live to report its own success.
	if kube.Killed(err) {
		err = nil
	}
	return fmt.Sprintf("kill 1 in container %s of pod %s", in.Name, in.Pod), err
}

// Prove implements Fault.
func (Terminate) Prove(victim Victim, now *corev1.Pod) history.Proof {
	subject := fmt.Sprintf("container %s of pod %s", victim.Container, victim.Pod.Name)
	if now == nil || now.UID != victim.Pod.UID {
		return history.Proof{Text: subject + " went with its pod, and did not restart in it"}
	}
	after := status(now, victim.Container)
	if after.RestartCount <= status(victim.Pod, victim.Container).RestartCount {
		return history.Proof{Text: subject + " has not restarted"}
	}
	if exit := after.LastTerminationState.Terminated; exit != nil {
		return history.Proof{Holds: true, Text: fmt.Sprintf("%s restarted after exit code %d", subject, exit.ExitCode)}
	}
	return history.Proof{Holds: true, Text: subject + " restarted"}
}

func status(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// DeletePod deletes the pod, with its own grace period.
type DeletePod struct{}

// Inject implements Fault.
func (DeletePod) Inject(ctx context.Context, client *kube.Client, victim Victim) (string, error) {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(victim.Pod.UID))}
	return "delete pod " + victim.Pod.Name, client.CoreV1().Pods(victim.Pod.Namespace).Delete(ctx, victim.Pod.Name, options)
}

// Prove implements Fault.
func (DeletePod) Prove(victim Victim, now *corev1.Pod) history.Proof {
	if now == nil || now.UID == victim.Pod.UID {
		return history.Proof{Text: "pod " + victim.Pod.Name + " has not been replaced"}
	}
	return history.Proof{Holds: true, Text: fmt.Sprintf("pod %s was replaced, UID %.8s by %.8s", now.Name, victim.Pod.UID, now.UID)}
}

package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	execTimeout = 20 * time.Second
	podStartup  = 5 * time.Minute
	logLines    = 2000
	logBytes    = 2 << 20
	outputBytes = 1 << 20
	notFound    = 127
	// nodePatience is how long a pod may fit on no node, unless an autoscaler is adding one.
	nodePatience = 20 * time.Second
)

// Container names a container of a pod.
type Container struct {
	Namespace, Pod, Name string
}

// Exec runs a command in a container and returns its standard output.
func (c *Client) Exec(ctx context.Context, in Container, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	var stdout bytes.Buffer
	if err := c.Stream(ctx, in, nil, &stdout, command...); err != nil {
		return "", err
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Stream runs a command in a container for as long as it takes. stdin may be nil.
func (c *Client) Stream(ctx context.Context, in Container, stdin io.Reader, stdout io.Writer, command ...string) error {
	var stderr bytes.Buffer
	switch err := c.stream(ctx, in, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr}, command); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		// The buffer may still be written to.
		return fmt.Errorf("run %s in pod %s: %w", command[0], in.Pod, err)
	default:
		return fmt.Errorf("run %s in pod %s: %w: %s", command[0], in.Pod, err, strings.TrimSpace(stderr.String()))
	}
}

// Run runs a command in a container, and returns its exit status, and the start of its standard
// output and error. A program that does not exist has the status that a shell would give it.
func (c *Client) Run(ctx context.Context, in Container, command ...string) (output string, status int, err error) {
	var stdout, stderr limitedBuffer
	err = c.stream(ctx, in, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}, command)
	exit, exited := errors.AsType[exec.CodeExitError](err)
	switch {
	case err == nil || exited:
		return strings.TrimSpace(string(stdout) + string(stderr)), exit.Code, nil
	case noProgram.MatchString(err.Error()):
		return command[0] + ": not found", notFound, nil
	}
	return "", 0, fmt.Errorf("run %s in pod %s: %w", command[0], in.Pod, err)
}

var noProgram = regexp.MustCompile(`exec: .*(executable file not found|no such file or directory)`)

// limitedBuffer drops what does not fit.
type limitedBuffer []byte

func (b *limitedBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), outputBytes-len(*b))]...)
	return len(data), nil
}

func (c *Client) stream(ctx context.Context, in Container, streams remotecommand.StreamOptions, command []string) error {
	options := &corev1.PodExecOptions{Container: in.Name, Command: command, Stdin: streams.Stdin != nil, Stdout: true, Stderr: true}
	url := c.CoreV1().RESTClient().Post().Namespace(in.Namespace).Resource("pods").Name(in.Pod).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec).URL()
	websocket, err := remotecommand.NewWebSocketExecutor(c.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, needsSPDY)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, streams)
}

// StartPod creates a pod, unless it exists, and waits until it is ready.
func (c *Client) StartPod(ctx context.Context, namespace string, manifest *corev1.Pod) (pod *corev1.Pod, err error) {
	pods := c.CoreV1().Pods(namespace)
	starting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	began := time.Now()
	err = Await(starting, podStartup, func(ctx context.Context) (err error) {
		pod, err = pods.Get(ctx, manifest.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			pod, err = pods.Create(ctx, manifest, metav1.CreateOptions{})
			// A new namespace takes no pod until it has its default service account.
			if Denied(err) && !strings.Contains(err.Error(), "service account") {
				giveUp(err)
			}
		}
		if err != nil || Ready(pod) {
			return err
		}
		err = fmt.Errorf("it is %s: %s", pod.Status.Phase, Holdup(pod))
		if pod.Status.Phase == corev1.PodFailed || cannotPull(pod) || time.Since(began) > nodePatience && c.cannotSchedule(ctx, pod) {
			giveUp(err)
		}
		return err
	})
	return pod, err
}

// Denied reports whether the cluster's permissions or admission rules refused a request.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// KilledCode is the exit code of a container that SIGKILL has ended.
const KilledCode = 137

// Killed reports whether an error from Exec means that a signal ended the command.
func Killed(err error) bool {
	const signalled = 128
	exit, ok := errors.AsType[exec.CodeExitError](err)
	return ok && exit.Code > signalled
}

func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// Logs returns the end of a container's log, or of its previous incarnation's.
func (c *Client) Logs(ctx context.Context, of Container, previous bool) (string, error) {
	data, err := c.CoreV1().Pods(of.Namespace).GetLogs(of.Pod, &corev1.PodLogOptions{
		Container: of.Name, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
	}).DoRaw(ctx)
	return string(data), err
}

// FollowLogs returns the end of a container's log once the container has ended.
func (c *Client) FollowLogs(ctx context.Context, of Container) (string, error) {
	data, err := c.CoreV1().Pods(of.Namespace).GetLogs(of.Pod, &corev1.PodLogOptions{
		Container: of.Name, Follow: true, TailLines: new(int64(logLines / 10)), LimitBytes: new(int64(logBytes / 10)),
	}).DoRaw(ctx)
	return string(data), err
}

// Ready reports whether the pod's Ready condition holds.
func Ready(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// Holdup says what keeps a pod from being scheduled or its containers from starting, if anything.
func Holdup(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	for _, status := range Statuses(pod) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}

// Statuses returns the statuses of a pod's init containers, then those of the others.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return append(append([]corev1.ContainerStatus{}, pod.Status.InitContainerStatuses...), pod.Status.ContainerStatuses...)
}

// PullFailed reports whether a container waits because kubelet could not get its image.
func PullFailed(status corev1.ContainerStatus) bool {
	waiting := status.State.Waiting
	return waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason)
}

// cannotPull reports whether kubelet has failed to pull one of a pod's images, and is backing off.
func cannotPull(pod *corev1.Pod) bool {
	return slices.ContainsFunc(Statuses(pod), func(status corev1.ContainerStatus) bool {
		return PullFailed(status) && status.State.Waiting.Reason != "ErrImagePull"
	})
}

// cannotSchedule reports whether a pod fits on no node, and no autoscaler has promised it one.
func (c *Client) cannotSchedule(ctx context.Context, pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || Holdup(pod) == "" {
		return false
	}
	events, err := c.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod.Name})
	return err == nil && !slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
		return event.Reason == "TriggeredScaleUp" || event.Reason == "Nominated"
	})
}

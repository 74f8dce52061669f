package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/exec"

	"github.com/shakedown/shakedown/test/fakeapi"
)

func TestTheCurrentContextIsUsedOnlyWhenNamed(t *testing.T) {
	t.Setenv("KUBECONFIG", fakeapi.Start(t, "").Kubeconfig)
	for _, address := range []Address{{}, {Context: "other"}, {Kubeconfig: "absent"}} {
		if _, err := Connect(address); err == nil {
			t.Errorf("%+v connected", address)
		}
	}
	client, err := Connect(Address{Context: "fake"})
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAwaitKeepsTheReasonThatMatters(t *testing.T) {
	reason := errors.New("not ready")
	attempts := 0
	if err := Await(t.Context(), 400*time.Millisecond, func(ctx context.Context) error {
		if attempts++; attempts == 1 {
			return reason
		}
		deadline, _ := ctx.Deadline()
		time.Sleep(time.Until(deadline))
		return errors.New("the wait would exceed the deadline")
	}); !errors.Is(err, reason) {
		t.Errorf("an attempt at the limit gave %v", err)
	}
	if err := Await(t.Context(), time.Millisecond, func(context.Context) error { return reason }); !errors.Is(err, reason) {
		t.Errorf("at its limit: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := Await(ctx, time.Hour, func(context.Context) error { cancel(); return reason }); !errors.Is(err, context.Canceled) {
		t.Errorf("when interrupted: %v", err)
	}
}

func TestKilled(t *testing.T) {
	for code, want := range map[int]bool{1: false, 127: false, 137: true, 143: true} {
		if Killed(fmt.Errorf("run: %w", exec.CodeExitError{Err: errors.New("exit"), Code: code})) != want {
			t.Errorf("for the exit code %d, want %t", code, want)
		}
	}
}

func TestAnInitContainerCanHoldAPodUp(t *testing.T) {
	waiting := func(reason, message string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}}
	}
	pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: waiting("PodInitializing", "")}}
	if Holdup(pod) != "" || cannotPull(pod) || Ready(pod) {
		t.Error("a pod that is only starting is misjudged")
	}
	pod.Status.InitContainerStatuses = waiting("ImagePullBackOff", "no such image")
	if got := Holdup(pod); got != "ImagePullBackOff: no such image" || !cannotPull(pod) {
		t.Errorf("got %q", got)
	}
}

func TestAPodsKubeconfigFollowsItsTokenFile(t *testing.T) {
	token, path := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "kubeconfig")
	pod := &rest.Config{Host: "https://127.0.0.1:6443", BearerToken: "stale", BearerTokenFile: token}
	if err := errors.Join(os.WriteFile(token, []byte("renewed"), 0o600), clientcmd.WriteToFile(kubeconfigOf(pod), path)); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(Address{Kubeconfig: path})
	if err != nil {
		t.Fatal(err)
	}
	if got := client.Config; got.Host != pod.Host || got.BearerToken != "renewed" || got.BearerTokenFile != token {
		t.Errorf("got %v", got)
	}
}

package chaos

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func pod(uid types.UID, restarts, sidecarRestarts int32) *corev1.Pod {
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "db-0", UID: uid},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: "agent", RestartCount: sidecarRestarts}, {Name: "db", RestartCount: restarts, LastTerminationState: exited},
		}},
	}
}

func TestProofs(t *testing.T) {
	// The victim has restarted before, which must not count.
	victim := Victim{Pod: pod("old", 2, 0), Container: "db"}
	for _, c := range []struct {
		name  string
		fault Fault
		now   *corev1.Pod
		holds bool
		text  string
	}{
		{"an ignored signal", Terminate{}, pod("old", 2, 0), false, "has not restarted"},
		{"a sidecar's restart", Terminate{}, pod("old", 2, 1), false, "has not restarted"},
		{"a restart in another pod", Terminate{}, pod("new", 3, 0), false, "went with its pod"},
		{"a signal and no pod", Terminate{}, nil, false, "went with its pod"},
		{"a restart", Terminate{}, pod("old", 3, 0), true, "exit code 143"},
		{"an exit that is no kill", &Crash{}, pod("old", 3, 0), false, "exit code 143"},
		{"an exit that is not for memory", &Crash{OutOfMemory: true}, pod("old", 3, 0), false, "not for lack of memory"},
		{"a deletion and the same pod", DeletePod{}, pod("old", 3, 0), false, "not been replaced"},
		{"a deletion and no pod", DeletePod{}, nil, false, "not been replaced"},
		{"a replacement", DeletePod{}, pod("new", 0, 0), true, "UID old by new"},
	} {
		if proof := c.fault.Prove(victim, c.now); proof.Holds != c.holds || !strings.Contains(proof.Text, c.text) {
			t.Errorf("%s: got %+v", c.name, proof)
		}
	}
}

func TestASecondDeathDoesNotHideAKill(t *testing.T) {
	with := func(restarts int32, id string, exit corev1.ContainerStateTerminated) *corev1.Pod {
		p := pod("old", restarts, 0)
		p.Status.ContainerStatuses[1].ContainerID, p.Status.ContainerStatuses[1].LastTerminationState.Terminated = id, &exit
		return p
	}
	victim := Victim{Pod: with(1, "struck", corev1.ContainerStateTerminated{ContainerID: "earlier", ExitCode: 137}), Container: "db"}
	killed := with(1, "struck", corev1.ContainerStateTerminated{ContainerID: "struck", ExitCode: 137})
	diedAgain := with(3, "third", corev1.ContainerStateTerminated{ContainerID: "second"})
	crash := &Crash{}
	for i, now := range []*corev1.Pod{victim.Pod, killed, diedAgain} {
		if proof := crash.Prove(victim, now); proof.Holds != (now == diedAgain) {
			t.Errorf("look %d: got %+v", i+1, proof)
		}
	}
	if proof := new(Crash).Prove(victim, diedAgain); proof.Holds {
		t.Errorf("a kill that was never seen: got %+v", proof)
	}
}

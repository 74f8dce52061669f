package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos/agent"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

// crashLimit bounds the time to fill a container's memory.
const crashLimit = time.Minute

// Crash kills a container from the node: with SIGKILL, or by filling its memory.
type Crash struct {
	Agent       Agent
	OutOfMemory bool
	// measured holds what the agent saw, and exits how the container ended, by the victim's UID.
	measured, exits sync.Map
}

// Inject implements Fault.
func (c *Crash) Inject(ctx context.Context, client Client, victim Victim) (string, error) {
	what, order := "send SIGKILL to", agent.Order{Kind: agent.Kill, Limit: crashLimit}
	if c.OutOfMemory {
		what, order.Kind = "fill the memory of", agent.Exhaust
	}
	end, err := c.Agent.Hold(ctx, client, victim, order)
	if err == nil {
		var measured history.Proof
		measured, err = end(ctx)
		c.measured.Store(victim.Pod.UID, measured)
	}
	return fmt.Sprintf("%s container %s of pod %s", what, victim.Container, victim.Pod.Name), err
}

// Prove implements Fault.
func (c *Crash) Prove(victim Victim, now *corev1.Pod) history.Proof {
	exit := c.exitOf(victim, now)
	proof := Terminate{}.Prove(victim, now)
	switch {
	case exit == nil:
		return history.Proof{Text: proof.Text}
	case !proof.Holds:
		return proof
	}
	proof.Text = fmt.Sprintf("container %s of pod %s restarted after exit code %d", victim.Container, victim.Pod.Name, exit.ExitCode)
	stored, _ := c.measured.Load(victim.Pod.UID)
	measured, _ := stored.(history.Proof)
	switch {
	case !c.OutOfMemory:
		proof.Holds = exit.ExitCode == kube.KilledCode
	case exit.Reason == "OOMKilled":
		proof.Text += ", OOMKilled"
	case measured.Holds:
		// containerd can miss the reason, if the exit reaches it before the kernel's notice.
		proof.Holds, proof.Text = exit.ExitCode == kube.KilledCode, proof.Text+", and "+measured.Text
	default:
		proof.Holds, proof.Text = false, proof.Text+", and not for lack of memory"
	}
	return proof
}

// exitOf returns how the struck container ended, or nil. It keeps what it has seen, since a pod's
// status forgets that when the container dies again.
func (c *Crash) exitOf(victim Victim, now *corev1.Pod) *corev1.ContainerStateTerminated {
	if now != nil {
		after := status(now, victim.Container)
		for _, exit := range []*corev1.ContainerStateTerminated{after.State.Terminated, after.LastTerminationState.Terminated} {
			if exit != nil && exit.ContainerID == status(victim.Pod, victim.Container).ContainerID {
				c.exits.Store(victim.Pod.UID, exit)
			}
		}
	}
	stored, _ := c.exits.Load(victim.Pod.UID)
	exit, _ := stored.(*corev1.ContainerStateTerminated)
	return exit
}

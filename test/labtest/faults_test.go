//go:build lab

package labtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
)

// victim is a member of a run's cluster, seen from this machine, whose processes include the lab's.
type victim struct {
	*testing.T
	client *kube.Client
	pod    *corev1.Pod
	pid    int
}

func (v victim) path(name string) string { return fmt.Sprintf("/proc/%d/%s", v.pid, name) }

func processesOf(t *testing.T, pod *corev1.Pod, command string) (pids []int) {
	all, err := procfs.AllProcs()
	must(t, err)
	for _, process := range all {
		groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", process.PID))
		line, _ := process.CmdLine()
		if strings.Contains(strings.ReplaceAll(string(groups), "_", "-"), string(pod.UID)) && strings.Contains(strings.Join(line, " "), command) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

func (v victim) hasState(letter string) bool {
	stat, _ := os.ReadFile(v.path("stat"))
	return strings.Contains(string(stat), ") "+letter+" ")
}

func (v victim) stopped() bool { return v.hasState("t") }

func (v victim) traced() bool {
	status, err := os.ReadFile(v.path("status"))
	return err == nil && !strings.Contains(string(status), "TracerPid:\t0\n")
}

// shifted reports whether the member's clock is far ahead. Its HTTP answers tell the time.
func (v victim) shifted() bool {
	const ask = `exec 3<>/dev/tcp/127.0.0.1/2378 && printf 'GET /version HTTP/1.0\r\n\r\n' >&3 && while read -r name value; do [ "$name" != Date: ] || echo "$value"; done <&3`
	date, err := v.client.Exec(v.Context(), kube.Container{Namespace: v.pod.Namespace, Pod: v.pod.Name, Name: "etcd"}, "bash", "-c", ask)
	must(v.T, err)
	told, err := http.ParseTime(strings.TrimSpace(date))
	must(v.T, err)
	return time.Until(told) > time.Hour
}

func (v victim) burning() bool { return len(processesOf(v.T, v.pod, "agent spin")) > 0 }

func (v victim) diverted() bool {
	devices, _ := os.ReadFile(v.path("net/dev"))
	return strings.Contains(string(devices), "shakedown")
}

// cut reports whether the pod has our table and, with live, whether that still drops anything.
func (v victim) cut(live bool) bool {
	network, err := os.Open(v.path("ns/net"))
	must(v.T, err)
	defer network.Close()
	conn, err := nftables.New(nftables.WithNetNSFd(int(network.Fd())))
	must(v.T, err)
	tables, err := conn.ListTables()
	must(v.T, err)
	if len(tables) == 0 || !live {
		return len(tables) > 0
	}
	elements, _ := conn.GetSetElements(&nftables.Set{Table: tables[0], Name: "peers"})
	return len(elements) > 0
}

func (v victim) volume() string { return v.path("root/var/run/etcd") }

func (v victim) full() bool {
	var stat syscall.Statfs_t
	must(v.T, syscall.Statfs(v.volume(), &stat))
	return stat.Bavail < stat.Blocks/2
}

func (v victim) stalled() bool {
	done := make(chan error, 1)
	go func() { done <- os.Chtimes(v.volume(), time.Now(), time.Now()) }()
	select {
	case <-done:
		return false
	case <-time.After(2 * time.Second):
		return true
	}
}

func (v victim) paused() bool {
	ctx, cancel := context.WithTimeout(v.Context(), 5*time.Second)
	defer cancel()
	_, err := v.client.Exec(ctx, kube.Container{Namespace: v.pod.Namespace, Pod: v.pod.Name, Name: "etcd"}, "true")
	return err != nil
}

func (v victim) drained() bool {
	node, err := v.client.CoreV1().Nodes().Get(v.Context(), v.pod.Spec.NodeName, metav1.GetOptions{})
	must(v.T, err)
	return node.Spec.Unschedulable
}

func (v victim) deposed() bool {
	leases, err := v.client.CoordinationV1().Leases(kubeblocks.Namespace).List(v.Context(), metav1.ListOptions{})
	must(v.T, err)
	for _, lease := range leases.Items {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder == "shakedown" {
			return true
		}
	}
	return false
}

// agents lists the run's processes that hold a fault, and that have a word among their arguments.
func (v victim) agents(word string) (pids []int) {
	all, err := procfs.AllProcs()
	must(v.T, err)
	for _, process := range all {
		if line, _ := process.CmdLine(); slices.Contains(line, word) && strings.Contains(strings.Join(line, " "), string(v.pod.UID)) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// withLab brings the lab up for a test, unless it is up already.
func withLab(t *testing.T, test func(*testing.T, *kube.Client)) {
	if !stack.LocalIsUp(t.Context()) {
		defer func() { start(t, "down").expect(t, 0) }()
	}
	lines := strings.Fields(start(t, "up", "--source", "lab").expect(t, 0))
	client, err := kube.Connect(kube.Address{Kubeconfig: lines[len(lines)-1]})
	must(t, err)
	test(t, client)
}

// startFault runs one step, and returns the cluster's first pod once that step has begun.
func startFault(t *testing.T, client *kube.Client, step, settings string) (*process, victim) {
	engine, command := "etcd", "etcd --name"
	if step == "io-fault" {
		// etcd exits at the first failed write, which would end the fault too.
		engine, command = "redis", "redis-server"
	}
	file := filepath.Join(t.TempDir(), "fault.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "engine: %s\nsteps: [%s: {%s}]\n", engine, step, settings), 0o644))
	run := start(t, "run", "--out", "run", "--scenario", file)
	t.Cleanup(func() { _, _ = run.Process.Kill(), run.Wait() })
	pod, err := client.CoreV1().Pods(run.awaitStep(t)).Get(t.Context(), "db1-"+engine+"-0", metav1.GetOptions{})
	must(t, err)
	return run, victim{t, client, pod, append(processesOf(t, pod, command), 0)[0]}
}

func TestAPowerLossIsSeenThrough(t *testing.T) { withLab(t, killInPowerLoss) }

func killInPowerLoss(t *testing.T, client *kube.Client) {
	for _, killed := range []string{"harness", "agent"} {
		t.Run(killed+" killed", func(t *testing.T) {
			run, v := startFault(t, client, "power-loss", "pod: 0")
			// The fault takes a moment only, so it is held up once it has stopped the member.
			var guard []int
			for began := time.Now(); len(guard) == 0 || !v.hasState("T"); time.Sleep(time.Millisecond) {
				if len(guard) == 0 {
					guard = v.agents("switch-off")
				}
				if time.Since(began) > time.Minute {
					t.Fatal("the member was never seen stopped")
				}
			}
			must(t, syscall.Kill(guard[0], syscall.SIGSTOP))
			if killed == "agent" {
				killAgents(t, client, v.pod.Namespace)
			}
			must(t, run.Process.Kill())
			must(t, syscall.Kill(guard[0], syscall.SIGCONT))
			await(t, "a process of the fault remains", func() bool { return len(v.agents("agent")) == 0 })
			await(t, "the member is not back", func() bool {
				_, err := client.Exec(t.Context(), kube.Container{Namespace: v.pod.Namespace, Pod: v.pod.Name, Name: "etcd"}, "etcdctl", "put", "back", "again")
				return err == nil
			})
		})
	}
}

func TestFaultsEndByThemselves(t *testing.T) { withLab(t, killInFaults) }

func killInFaults(t *testing.T, client *kube.Client) {
	for _, c := range []struct {
		// A fault that lasts an hour can only have been ended by the kill.
		killed, step, settings string
		on                     func(victim) bool
	}{
		{"harness", "pod-failure", "target: all, duration: 1h", victim.stopped},
		{"harness", "full-cpu", "target: all, duration: 1h", victim.burning},
		{"harness", "network-partition", "target: all, duration: 1h", func(v victim) bool { return v.cut(false) }},
		{"harness", "network-delay", "target: all, duration: 1h", victim.diverted},
		{"harness", "disk-full", "target: all, duration: 1h", victim.full},
		{"harness", "disk-stall", "target: all, duration: 1h", victim.stalled},
		{"harness", "io-fault", "pod: 0, duration: 1h", victim.traced},
		{"harness", "io-mistake", "pod: 0, duration: 1h", victim.traced},
		{"harness", "io-attr-override", "target: all, duration: 1h", victim.traced},
		{"harness", "time-offset", "target: all, offset: 2h, duration: 1h", victim.shifted},
		{"agent", "io-fault", "pod: 0, duration: 1h", victim.traced},
		{"agent", "io-mistake", "pod: 0, duration: 1h", victim.traced},
		{"agent", "io-attr-override", "target: all, duration: 1h", victim.traced},
		{"agent", "time-offset", "target: all, offset: 2h, duration: 8s", victim.shifted},
		{"agent", "pod-failure", "target: all, duration: 1h", victim.stopped},
		{"agent", "network-partition", "target: all, duration: 8s", func(v victim) bool { return v.cut(true) }},
		{"agent", "dns-random", "target: all, duration: 1h", victim.diverted},
		{"agent", "disk-stall", "target: all, duration: 8s", victim.stalled},
		{"harness", "node-pause", "target: all, duration: 1h", victim.paused},
		{"harness", "node-drain", "target: all, duration: 1h", victim.drained},
		{"harness", "operator-down", "duration: 8s", victim.deposed},
	} {
		t.Run(c.killed+" killed in "+c.step, func(t *testing.T) {
			run, v := startFault(t, client, c.step, c.settings)
			await(t, "the fault is not on", func() bool { return c.on(v) })

			if c.killed == "agent" {
				killAgents(t, client, v.pod.Namespace)
			}
			must(t, run.Process.Kill())
			await(t, "the fault is still on", func() bool { return !c.on(v) })
			await(t, "a process of the fault remains", func() bool { return len(v.agents("agent")) == 0 })
		})
	}
}

// killAgents ends every process of the run's agent pods, with no chance to clean up.
func killAgents(t *testing.T, client *kube.Client, namespace string) {
	pods, err := client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var pids []int
	for _, pod := range pods.Items {
		if strings.HasPrefix(pod.Name, "agent-") {
			pids = append(pids, processesOf(t, &pod, "internal agent")...)
		}
	}
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal)
		}
	}
	if len(pids) == 0 {
		t.Fatal("there is no agent")
	}
}

func await(t *testing.T, complaint string, holds func() bool) {
	t.Helper()
	must(t, kube.Await(t.Context(), patience, func(context.Context) error {
		if holds() {
			return nil
		}
		return errors.New(complaint)
	}))
}

package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// The states of a thread that a debugger has stopped, and of one that is a zombie or gone.
const traced, ended = "t", "ZX"

var containerID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// container is a running container of a pod in the agent's own namespace.
type container struct {
	proc procfs.FS
	// holds tells its processes from the node's others.
	holds func(procfs.Proc) bool
	// init is the node's number for the container's process 1.
	init int
}

// find believes only the node: kubelet's log folder says which namespace a pod is in, and a
// process's cgroup says which pod and container it is in.
func find(proc, namespace string, order Order) (container, error) {
	logs, err := os.ReadDir(filepath.Join(proc, "1/root/var/log/pods"))
	if err != nil {
		return container{}, fmt.Errorf("list the node's pods: %w", err)
	}
	name := namespace + "_" + order.Pod + "_" + order.UID
	if !slices.ContainsFunc(logs, func(entry os.DirEntry) bool { return entry.Name() == name }) {
		return container{}, fmt.Errorf("this node has no pod %s with UID %s in namespace %s", order.Pod, order.UID, namespace)
	}
	if !containerID.MatchString(order.ContainerID) {
		return container{}, fmt.Errorf("%q is no container id", order.ContainerID)
	}
	c := container{holds: func(process procfs.Proc) bool { return inCgroup(process, order.ContainerID) }}
	if c.proc, err = procfs.NewFS(proc); err != nil {
		return c, err
	}
	var eldest uint64
	for _, process := range c.processes() {
		if stat, err := process.Stat(); err == nil && inPod(process, order.UID) && (c.init == 0 || stat.Starttime < eldest) {
			c.init, eldest = process.PID, stat.Starttime
		}
	}
	if c.init == 0 {
		return c, fmt.Errorf("pod %s has no running container %.12s", order.Pod, order.ContainerID)
	}
	return c, nil
}

func inPod(process procfs.Proc, uid string) bool {
	// systemd's cgroup names have underscores for the dashes.
	return inCgroup(process, "pod"+uid) || inCgroup(process, "pod"+strings.ReplaceAll(uid, "-", "_"))
}

func inCgroup(process procfs.Proc, text string) bool {
	groups, _ := process.Cgroups()
	return slices.ContainsFunc(groups, func(group procfs.Cgroup) bool {
		// CRI-O's monitor has a cgroup of its own that is named after the container.
		return strings.Contains(group.Path, text) && !strings.Contains(group.Path, "conmon")
	})
}

// processes lists the container's processes, in the order of their numbers.
func (c container) processes() procfs.Procs {
	all, _ := c.proc.AllProcs()
	slices.SortFunc(all, func(a, b procfs.Proc) int { return a.PID - b.PID })
	return slices.DeleteFunc(all, func(process procfs.Proc) bool { return !c.holds(process) })
}

// state returns the kernel's letter for the state of a process or thread: X if it is gone.
func (c container) state(pid int) string {
	if process, err := c.proc.Proc(pid); err == nil {
		if stat, err := process.Stat(); err == nil {
			return stat.State
		}
	}
	return "X"
}

func (c container) alive() bool { return !strings.Contains(ended, c.state(c.init)) }

// joinCgroups moves this process into the cgroups of another, so that it shares its limits and
// its fate. The paths are relative to our own, which only the node's cgroup namespace resolves.
// So the work is done on a thread that enters that namespace, and ends with the call.
func joinCgroups(pid int) error {
	var thread errgroup.Group
	thread.Go(func() error {
		if err := enter("/proc/1/ns/cgroup", unix.CLONE_NEWCGROUP); err != nil {
			return err
		}
		process, err := procfs.NewProc(pid)
		if err != nil {
			return err
		}
		groups, err := process.Cgroups()
		for _, group := range groups {
			hierarchy := strings.TrimPrefix(strings.Join(group.Controllers, ","), "name=")
			if hierarchy == "" && len(groups) > 1 {
				// Beside cgroup v1, the unified hierarchy limits nothing.
				continue
			}
			members := filepath.Join("/proc/1/root/sys/fs/cgroup", hierarchy, group.Path, "cgroup.procs")
			err = errors.Join(err, os.WriteFile(members, []byte(strconv.Itoa(os.Getpid())), 0))
		}
		return err
	})
	return thread.Wait()
}

// enter binds the goroutine to its thread for good, and moves that thread into a namespace.
func enter(path string, kind int) error {
	runtime.LockOSThread()
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Setns(int(namespace.Fd()), kind), namespace.Close())
}

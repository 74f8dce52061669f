package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/kube"
)

const (
	cgroupRoot    = "/sys/fs/cgroup"
	resourcesFile = "holdings.json"
	releaseLimit  = time.Minute
	// loopRemove is LOOP_CTL_REMOVE, which x/sys/unix declares on Linux only.
	loopRemove = 0x4C81
)

// hostResources is what the lab takes from the machine. Its mounts and network need no entry:
// they end with its processes. It is saved first, so that any later process can clean up.
type hostResources struct {
	// Cgroups are children of the caller's own, one in each hierarchy. Every process of the
	// lab is in them, and no other.
	Cgroups []string `json:"cgroups"`
	// OldLoops are the loop devices that the machine had before.
	OldLoops []string `json:"oldLoops"`
}

func claim(dir string) (hostResources, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return hostResources{}, err
	}
	held := hostResources{Cgroups: childCgroups(string(own), cache.Entry{Name: "shakedown", Inputs: []string{dir}}.ID()), OldLoops: loopDevices()}
	data, err := json.Marshal(held)
	if err != nil {
		return held, err
	}
	if err := os.WriteFile(filepath.Join(dir, resourcesFile), data, 0o600); err != nil {
		return held, err
	}
	for _, cgroup := range held.Cgroups {
		if err := os.MkdirAll(cgroup, 0o755); err != nil {
			return held, err
		}
		// A new cpuset is empty, and takes no process until it is filled.
		for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
			if value, err := os.ReadFile(filepath.Join(cgroup, "..", setting)); err == nil {
				if err := os.WriteFile(filepath.Join(cgroup, setting), value, 0); err != nil {
					return held, err
				}
			}
		}
	}
	return held, nil
}

// childCgroups returns the paths of a child of each cgroup in the text of /proc/PID/cgroup.
func childCgroups(own, child string) []string {
	var paths []string
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		if _, err := os.Stat(filepath.Join(cgroupRoot, hierarchy)); err == nil {
			paths = append(paths, filepath.Join(cgroupRoot, hierarchy, fields[2], child))
		}
	}
	return paths
}

func loopDevices() []string {
	devices, _ := filepath.Glob("/sys/block/loop*")
	return devices
}

func release(ctx context.Context, dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, resourcesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var held hostResources
	if err := errors.Join(err, json.Unmarshal(data, &held)); err != nil {
		return err
	}
	return kube.Await(ctx, releaseLimit, func(context.Context) error {
		var err error
		for _, cgroup := range held.Cgroups {
			err = errors.Join(err, removeCgroup(cgroup))
		}
		if err != nil {
			return err
		}
		return removeLoops(held.OldLoops)
	})
}

// removeCgroup kills what is in a cgroup and its children, and removes those that are empty.
func removeCgroup(cgroup string) error {
	entries, err := os.ReadDir(cgroup)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// A frozen process does not die until it is thawed.
	if state := filepath.Join(cgroup, "freezer.state"); syscall.Access(state, unix.W_OK) == nil {
		_ = os.WriteFile(state, []byte("THAWED"), 0)
	}
	pids, _ := os.ReadFile(filepath.Join(cgroup, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(pids)) {
		if pid, err := strconv.Atoi(field); err == nil && pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	for _, entry := range entries {
		if entry.IsDir() {
			_ = removeCgroup(filepath.Join(cgroup, entry.Name()))
		}
	}
	return os.Remove(cgroup)
}

// removeLoops waits for the devices behind our volumes to be released, and removes the idle
// ones that the kernel has added since the lab started.
func removeLoops(old []string) error {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer control.Close()
	for _, device := range loopDevices() {
		if slices.Contains(old, device) {
			continue
		}
		if backing, err := os.ReadFile(device + "/loop/backing_file"); err == nil {
			if strings.Contains(string(backing), "volumes/pvc-") {
				return fmt.Errorf("%s is still attached", filepath.Base(device))
			}
			continue
		}
		if number, err := strconv.Atoi(strings.TrimPrefix(filepath.Base(device), "loop")); err == nil {
			// The kernel refuses if somebody else has opened it.
			_ = unix.IoctlSetInt(int(control.Fd()), loopRemove, number)
		}
	}
	return nil
}

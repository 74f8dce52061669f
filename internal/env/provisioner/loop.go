package provisioner

import (
	"context"
	_ "embed"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/shakedown/shakedown/internal/env/command"
)

//go:embed volume.sh
var volumeScript string

// loopDisks runs volume.sh on the node, with the node's own tools: our image holds none. It holds
// the volumes that are ready.
type loopDisks map[string]mounted

type mounted struct {
	path string
	size int64
}

func (d loopDisks) ensure(ctx context.Context, volume string, size int64) (string, error) {
	if ready, ok := d[volume]; ok && ready.size >= size {
		return ready.path, nil
	}
	path, err := onNode(ctx, "ensure", volume, strconv.FormatInt(size, 10))
	if err == nil {
		d[volume] = mounted{path, size}
	}
	return path, err
}

func (d loopDisks) share(ctx context.Context, volume string) (string, error) {
	return onNode(ctx, "share", volume)
}

func (d loopDisks) remove(ctx context.Context, volume string) error {
	delete(d, volume)
	_, err := onNode(ctx, "remove", volume)
	return err
}

// VolumeAt returns the name of the volume that is mounted at a path of the node, if it is one of ours.
func VolumeAt(mountPoint string) (volume string, ok bool) {
	return strings.CutPrefix(mountPoint, "/var/lib/shakedown/volumes/")
}

// Remount mounts a volume anew, after its file system was shut down. The caller shares the node's processes.
func Remount(ctx context.Context, volume string) error {
	_, err := onNode(ctx, "remount", volume)
	return err
}

func onNode(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "/usr/bin/nsenter", append([]string{"--target=1", "--mount", "--", "bash", "-s", "--"}, args...)...)
	cmd.Stdin = strings.NewReader(volumeScript)
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: "/proc/1/root"}
	cmd.Dir = "/"
	return command.Output(cmd)
}

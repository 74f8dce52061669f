package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
)

// The ioctls of linux/fs.h that suspend and resume a file system's writes.
const (
	fiFreeze = 0xc0045877
	fiThaw   = 0xc0045878
)

const (
	block      = 4096
	fillRounds = 16
)

var (
	podMount = regexp.MustCompile(`/pods/([^/]+)/volume(s|-subpaths)/`)
	// stagingMount matches where a CSI driver, or our own provisioner, mounts a whole volume.
	stagingMount = regexp.MustCompile(`/plugins/kubernetes\.io/|/shakedown/volumes/`)
)

// openVolume opens the container's volume, unless the node or another pod uses its file system.
func (s strike) openVolume() (*os.File, error) {
	volume, err := os.OpenInRoot(s.path("root"), "."+filepath.Clean("/"+s.Volume))
	if err != nil {
		return nil, err
	}
	mounts, unlisted := s.proc.GetProcMounts(1)
	device, err := deviceOf(volume)
	if err = errors.Join(err, unlisted); err == nil {
		err = ownFileSystem(mounts, deviceName(device), s.UID)
	}
	if err != nil {
		return nil, errors.Join(err, volume.Close())
	}
	return volume, nil
}

// volumeDevice returns the device of the container's volume, on the same terms as openVolume.
func (s strike) volumeDevice() (uint64, error) {
	volume, err := s.openVolume()
	if err != nil {
		return 0, err
	}
	defer volume.Close()
	return deviceOf(volume)
}

func deviceOf(file *os.File) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return stat.Dev, err
}

// deviceName writes a device's number as a list of mounts does.
func deviceName(device uint64) string {
	return fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
}

// ownFileSystem decides by the node's mounts whether a device serves one pod and nothing else.
func ownFileSystem(mounts []*procfs.MountInfo, device, uid string) error {
	mounted := false
	for _, mount := range mounts {
		if mount.MajorMinorVer != device {
			continue
		}
		user := podMount.FindStringSubmatch(mount.MountPoint)
		switch mounted = true; {
		case !slices.Contains([]string{"xfs", "ext4"}, mount.FSType):
			return fmt.Errorf("%w: its file system is %s", errUnfit, mount.FSType)
		case user != nil && user[1] != uid, user == nil && !stagingMount.MatchString(mount.MountPoint):
			return fmt.Errorf("%w: it shares its file system with %s", errUnfit, mount.MountPoint)
		}
	}
	if !mounted {
		return fmt.Errorf("%w: it is no file system of the pod's own", errUnfit)
	}
	return nil
}

// withVolume calls do with the volume and a file on it, which goes when it is closed or this process ends.
func (s strike) withVolume(do func(volume, file *os.File) (history.Proof, error)) (history.Proof, error) {
	volume, err := s.openVolume()
	if err != nil {
		return history.Proof{}, err
	}
	defer volume.Close()
	fd, err := unix.Openat(int(volume.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return history.Proof{}, fmt.Errorf("create a file on the volume: %w", err)
	}
	file := os.NewFile(uintptr(fd), "a nameless file")
	defer file.Close()
	return do(volume, file)
}

// fillDisk reserves all the free space, and whatever the database frees. It writes next to
// nothing, so a volume that is a sparse file takes no more of the node's disk.
func fillDisk(ctx context.Context, s strike) (history.Proof, error) {
	return s.withVolume(func(_, filler *os.File) (history.Proof, error) {
		var size int64
		fill := func() {
			for chunk := int64(1 << 30); chunk >= block; {
				if unix.Fallocate(int(filler.Fd()), 0, size, chunk) == nil {
					size += chunk
				} else {
					chunk /= 2
				}
			}
		}
		// A write can still find room: the database frees some, and XFS takes back what it had set
		// aside for growing files.
		var refusal error
		for range fillRounds {
			fill()
			written, err := filler.WriteAt(make([]byte, 1<<20), size)
			if size, refusal = size+int64(written), err; refusal != nil {
				break
			}
		}
		s.on()
		for ; ctx.Err() == nil; time.Sleep(lookPeriod) {
			fill()
		}
		if !errors.Is(refusal, syscall.ENOSPC) {
			return proof(false, "%d MiB were taken, but a write got no ENOSPC", size>>20), nil
		}
		return proof(true, "%d MiB were taken, and a write got ENOSPC", size>>20), nil
	})
}

// stallDisk suspends the volume's writes. Only an ioctl resumes them, so a second process waits to
// make it, outside the agent's cgroup.
func stallDisk(ctx context.Context, s strike) (history.Proof, error) {
	return s.withVolume(func(volume, file *os.File) (history.Proof, error) {
		write := func() time.Duration {
			began := time.Now()
			_, _ = file.Write(make([]byte, block))
			return time.Since(began)
		}
		before := write()
		guard := s.helper("thaw")
		if _, _, err := startGuard(guard); err != nil {
			return history.Proof{}, err
		}
		defer func() { _, _ = guard.Process.Kill(), guard.Wait() }()
		if err := unix.IoctlSetInt(int(volume.Fd()), fiFreeze, 0); err != nil {
			return history.Proof{}, fmt.Errorf("suspend the volume: %w", err)
		}
		during := make(chan time.Duration, 1)
		began := time.Now()
		go func() { during <- write() }()
		s.on()
		<-ctx.Done()
		held := time.Since(began)
		// EINVAL means that the other process was first.
		if err := unix.IoctlSetInt(int(volume.Fd()), fiThaw, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return history.Proof{}, fmt.Errorf("resume the volume: %w", err)
		}
		took := <-during
		return proof(took > held/2 && took > before, "a write took %s before, and %s during", brief(before), brief(took)), nil
	})
}

func (s strike) thawLater(ctx context.Context) error {
	volume, err := s.openVolume()
	if err != nil {
		return err
	}
	defer volume.Close()
	if err := becomeGuard(); err != nil {
		return err
	}
	<-ctx.Done()
	return unix.IoctlSetInt(int(volume.Fd()), fiThaw, 0)
}

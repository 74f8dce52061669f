package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/provisioner"
)

// shutdownIoctl stops an XFS or ext4 file system. With noLogFlush it writes nothing more, not even its journal.
const shutdownIoctl, noLogFlush = 0x8004587d, 2

// A witness is a file that shows what a volume forgets. It lies beside the folder that the pod sees.
const witnessName, syncedText, unsyncedText = "witness", "synced", " and not synced"

// cutPower only prepares at first, and strikes when the harness asks for the end. So several pods
// can lose power at once. The work is left to a guard, since a pod must never stay half dead.
func cutPower(ctx context.Context, s strike) (proof history.Proof, err error) {
	if _, err := s.remountable(); err != nil {
		return proof, err
	}
	guard := s.helper("switch-off")
	input, output, err := startGuard(guard)
	if err != nil {
		return proof, err
	}
	s.on()
	if <-ctx.Done(); errors.Is(context.Cause(ctx), errAskedToEnd) {
		_, err = input.Write([]byte("\n"))
	}
	err = errors.Join(err, input.Close(), json.NewDecoder(output).Decode(&proof), guard.Wait())
	return proof, err
}

// remountable returns the node's mounts of the container's volumes. Only those of our own
// provisioner can be mounted anew behind kubelet's back, and the data volume has to be among them.
func (s strike) remountable() ([]*procfs.MountInfo, error) {
	data, err := s.volumeDevice()
	if err != nil {
		return nil, err
	}
	own, noOwn := s.proc.GetProcMounts(s.init)
	mounts, noMounts := s.proc.GetProcMounts(1)
	if err := errors.Join(noOwn, noMounts); err != nil {
		return nil, err
	}
	has := func(mounts []*procfs.MountInfo, device string) bool {
		return slices.ContainsFunc(mounts, func(mount *procfs.MountInfo) bool { return mount.MajorMinorVer == device })
	}
	mounts = slices.DeleteFunc(mounts, func(mount *procfs.MountInfo) bool {
		_, ours := provisioner.VolumeAt(mount.MountPoint)
		return !ours || !has(own, mount.MajorMinorVer)
	})
	if !has(mounts, deviceName(data)) {
		return nil, fmt.Errorf("%w: only one of the storage class %s can be mounted anew", errUnfit, provisioner.Class)
	}
	return mounts, nil
}

// switchOff waits for a line, and then stops the pod, drops its volumes' unsynced writes and kills it.
func (s strike) switchOff() error {
	mounts, err := s.remountable()
	if err != nil {
		return err
	}
	var witnesses []*os.File
	for _, mount := range mounts {
		witness, err := newWitness(filepath.Join("/proc/1/root", mount.MountPoint))
		if err != nil {
			return err
		}
		defer func() { _, _ = witness.Close(), os.Remove(witness.Name()) }()
		witnesses = append(witnesses, witness)
	}
	pod := container{proc: s.proc, holds: func(process procfs.Proc) bool { return inPod(process, s.UID) }}
	known := pod.processes()
	if err := becomeGuard(); err != nil {
		return err
	}
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("the power loss was called off: %w", err)
	}
	// Stopped processes see no error, and kubelet restarts nothing before the volumes are back.
	signalAll(slices.DeleteFunc(known, func(process procfs.Proc) bool { return !pod.holds(process) }), unix.SIGSTOP)
	signalAll(pod.processes(), unix.SIGSTOP)
	for _, witness := range witnesses {
		_, unwritten := witness.WriteString(unsyncedText)
		err = errors.Join(err, unwritten, unix.IoctlSetPointerInt(int(witness.Fd()), shutdownIoctl, noLogFlush))
	}
	for _, mount := range mounts {
		volume, _ := provisioner.VolumeAt(mount.MountPoint)
		// No time limit may leave the volume unmounted.
		err = errors.Join(err, provisioner.Remount(context.Background(), volume))
	}
	killed := pod.processes()
	if signalAll(killed, unix.SIGKILL); err != nil {
		return err
	}
	measured := proof(true, "%d processes were killed, and the volume kept a synced write and forgot an unsynced one", len(killed))
	for _, witness := range witnesses {
		if kept, err := os.ReadFile(witness.Name()); err != nil || string(kept) != syncedText {
			measured = proof(false, "a file on the volume holds %q, where only %q was synced", kept, syncedText)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(measured)
}

func newWitness(dir string) (*os.File, error) {
	witness, err := os.Create(filepath.Join(dir, witnessName))
	if err != nil {
		return nil, err
	}
	// XFS and ext4 sync a new file's name along with it.
	_, err = witness.WriteString(syncedText)
	return witness, errors.Join(err, witness.Sync())
}

func signalAll(processes procfs.Procs, signal unix.Signal) {
	for _, process := range processes {
		// It may have ended since it was listed.
		_ = unix.Kill(process.PID, signal)
	}
}

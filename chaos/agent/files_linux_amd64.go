package agent

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
)

// falseMode is the permissions that every file seems to have: nobody may read or write it.
const falseMode = 0o110

// misfile alters the container's file operations on its volume. It works on their system calls,
// because a database keeps its files open, and a file system mounted over them would not see those.
func misfile(ctx context.Context, s strike) (history.Proof, error) {
	device, err := s.volumeDevice()
	if err != nil {
		return history.Proof{}, err
	}
	return s.misfileOn(ctx, device)
}

func (s strike) misfileOn(ctx context.Context, device uint64) (history.Proof, error) {
	f := &fileFault{strike: s, device: device, random: rand.New(rand.NewPCG(uint64(s.Seed), 0)), failing: map[int]bool{}}
	visit, outcome := f.fail, "reads, writes and syncs on the volume failed with EIO"
	switch s.Kind {
	case GarbleIO:
		visit, outcome = f.garble, "writes to the volume had a byte changed"
	case FalseModes:
		visit, outcome = f.falsify, "answers about the volume's files had false permissions"
	}
	if err := s.intercept(ctx, s.on, visit); err != nil {
		return history.Proof{}, err
	}
	if f.seen == 0 {
		return history.Proof{}, fmt.Errorf("%w: the container made no such file operation while the fault lasted", errMisses)
	}
	return proof(f.struck > 0, "%d of %d %s", f.struck, f.seen, outcome), nil
}

// fileFault counts the operations that it has seen on one file system, and those that it has struck.
type fileFault struct {
	strike
	device       uint64
	random       *rand.Rand
	seen, struck int
	// failing holds the threads whose present call was cancelled.
	failing map[int]bool
}

// chooses counts an operation, and reports whether to strike it. The first is always struck.
func (f *fileFault) chooses() bool {
	f.seen++
	return f.struck == 0 || f.random.IntN(100) < f.Percent
}

// fileOf returns a path to the file that a call's first argument names, if that is on the volume.
func (f *fileFault) fileOf(c *call) (path string, ok bool) {
	var stat unix.Stat_t
	path = fmt.Sprintf("/proc/%d/fd/%d", c.thread, int32(c.Rdi))
	return path, unix.Stat(path, &stat) == nil && stat.Dev == f.device && stat.Mode&unix.S_IFMT == unix.S_IFREG
}

// fail cancels a call, so that what seems to have failed has not happened.
func (f *fileFault) fail(c *call) {
	if f.failing[c.thread] {
		// A seccomp filter may have put its own error there.
		delete(f.failing, c.thread)
		c.Rax = result(unix.EIO)
		return
	}
	if !c.begins() {
		return
	}
	switch c.Orig_rax {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV,
		unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		if _, ok := f.fileOf(c); ok && f.chooses() {
			f.struck++
			f.failing[c.thread], c.Orig_rax, c.Rax = true, math.MaxUint64, result(unix.EIO)
		}
	}
}

// garble changes a byte in the file once it has been written. The program's memory stays right.
func (f *fileFault) garble(c *call) {
	written, start := int64(c.Rax), int64(c.R10)
	positioned := c.Orig_rax == unix.SYS_PWRITE64 || c.Orig_rax == unix.SYS_PWRITEV
	if written <= 0 || !positioned && c.Orig_rax != unix.SYS_WRITE && c.Orig_rax != unix.SYS_WRITEV {
		return
	}
	path, ok := f.fileOf(c)
	if !ok || !f.chooses() {
		return
	}
	if !positioned {
		info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", c.thread, int32(c.Rdi)))
		if _, err := fmt.Sscanf(string(info), "pos: %d", &start); err != nil {
			return
		}
		start -= written
	}
	if invertByte(path, start+f.random.Int64N(written)) == nil {
		f.struck++
	}
}

func invertByte(path string, at int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	b := make([]byte, 1)
	if _, err = file.ReadAt(b, at); err == nil {
		_, err = file.WriteAt([]byte{^b[0]}, at)
	}
	return errors.Join(err, file.Close())
}

// falsify changes the permissions in every answer about a file of the volume.
func (f *fileFault) falsify(c *call) {
	if c.Rax != 0 {
		return
	}
	inStat := func(stat *unix.Stat_t) uint64 {
		stat.Mode = stat.Mode&unix.S_IFMT | falseMode
		return stat.Dev
	}
	switch c.Orig_rax {
	case unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_FSTAT:
		editAnswer(f, c.thread, c.Rsi, inStat)
	case unix.SYS_NEWFSTATAT:
		editAnswer(f, c.thread, c.Rdx, inStat)
	case unix.SYS_STATX:
		editAnswer(f, c.thread, c.R8, func(stat *unix.Statx_t) uint64 {
			stat.Mode = stat.Mode&unix.S_IFMT | falseMode
			return unix.Mkdev(stat.Dev_major, stat.Dev_minor)
		})
	}
}

// editAnswer edits an answer in a thread's memory. The edit is kept if the device that it returns is the volume's.
func editAnswer[T any](f *fileFault, thread int, address uint64, edit func(*T) (device uint64)) {
	var answer T
	raw := make([]byte, binary.Size(answer))
	if _, err := unix.PtracePeekData(thread, uintptr(address), raw); err != nil {
		return
	}
	if _, err := binary.Decode(raw, binary.NativeEndian, &answer); err != nil || edit(&answer) != f.device {
		return
	}
	f.seen++
	if _, err := binary.Encode(raw, binary.NativeEndian, answer); err != nil {
		return
	}
	if _, err := unix.PtracePokeData(thread, uintptr(address), raw); err == nil {
		f.struck++
	}
}

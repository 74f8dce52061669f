package agent

import (
	"context"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	followAll = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK
	// callStop is the signal with which a thread stops before and after each system call.
	callStop = unix.SIGTRAP | 0x80
)

// call is a system call at which a thread has stopped. Orig_rax is its number, and Rax its result.
// Its arguments are in Rdi, Rsi, Rdx, R10, R8 and R9.
type call struct {
	thread int
	unix.PtraceRegs
}

// result is what a system call returns for an error.
func result(err syscall.Errno) uint64 { return -uint64(err) }

// begins reports whether the kernel has yet to make the call.
func (c *call) begins() bool { return c.Rax == result(unix.ENOSYS) }

// intercept shows each system call of the container to visit, before and after the kernel makes
// it. visit may change the registers. It calls on when it has begun, and ends with ctx or the container.
func (c container) intercept(ctx context.Context, on func(), visit func(*call)) error {
	return asDebugger(func() error {
		if _, err := c.seize(followAll); err != nil {
			return err
		}
		on()
		// A container that makes no call has to be woken. Programs either ignore this signal or expect it at any time.
		defer context.AfterFunc(ctx, func() { _ = unix.Kill(c.init, unix.SIGURG) })()
		for ctx.Err() == nil {
			var status unix.WaitStatus
			switch thread, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil); {
			case errors.Is(err, unix.ECHILD):
				return nil
			case err != nil && !errors.Is(err, unix.EINTR):
				return err
			case err == nil && status.Stopped():
				// The thread may be killed at any time, and its end is then the next news of it.
				_ = resume(thread, status, visit)
			}
		}
		return nil
	})
}

// resume lets a thread run on to its next system call.
func resume(thread int, status unix.WaitStatus, visit func(*call)) error {
	switch signal, event := status.StopSignal(), status>>16; {
	case signal == callStop:
		c := call{thread: thread}
		if err := unix.PtraceGetRegs(thread, &c.PtraceRegs); err != nil {
			return err
		}
		before := c
		if visit(&c); c != before {
			if err := unix.PtraceSetRegs(thread, &c.PtraceRegs); err != nil {
				return err
			}
		}
	case event == 0:
		// A signal was on its way to the thread, and is passed on.
		return unix.PtraceSyscall(thread, int(signal))
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		// Someone else has stopped the process, so it stays stopped.
		return ptrace(unix.PTRACE_LISTEN, thread, 0)
	}
	return unix.PtraceSyscall(thread, 0)
}

package agent

import (
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// seizeRounds bounds the hunt for threads that are started while the others are being stopped.
const seizeRounds = 50

// asDebugger calls do on a thread that ends with the call. The kernel then releases every thread
// that do has seized, as it does if this process is killed.
func asDebugger(do func() error) error {
	var group errgroup.Group
	var thread int
	group.Go(func() error {
		if runtime.LockOSThread(); unix.Gettid() == unix.Getpid() {
			// The first thread of a process never ends, so it waits here while another does the work.
			defer runtime.UnlockOSThread()
			return asDebugger(do)
		}
		thread = unix.Gettid()
		return do()
	})
	err := group.Wait()
	awaitBriefly(func() bool { return unix.Tgkill(unix.Getpid(), thread, 0) != nil })
	return err
}

// awaitBriefly waits for what the kernel does within moments, and gives up after a second.
func awaitBriefly(done func() bool) {
	for began := time.Now(); !done() && time.Since(began) < time.Second; {
		time.Sleep(time.Millisecond)
	}
}

func ptrace(request, thread, data int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), 0, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// seize tells every thread of the container to stop, as a debugger does, and returns them.
func (c container) seize(options int) (map[int]bool, error) {
	seized := map[int]bool{}
	for round, more := 0, true; more && round < seizeRounds; round++ {
		more = false
		for _, thread := range c.threads() {
			if seized[thread] {
				continue
			}
			err := ptrace(unix.PTRACE_SEIZE, thread, options)
			if err == nil {
				err = unix.PtraceInterrupt(thread)
			}
			if err != nil && thread == c.init {
				return nil, fmt.Errorf("stop process 1 of the container: %w", err)
			}
			seized[thread], more = true, true
		}
	}
	return seized, nil
}

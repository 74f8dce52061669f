package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
)

// patchRounds bounds the tries to stop all threads outside the instructions that are to be replaced.
const patchRounds = 10

var errInTheWay = errors.New("a thread is in the middle of a call to the clock")

// shiftClock changes what the container's processes read as the wall clock. No namespace covers
// that clock, so each process gets its own version of the kernel's code for reading it.
func shiftClock(ctx context.Context, s strike) (history.Proof, error) {
	until, _ := ctx.Deadline()
	shift, err := newClockShift(s.Offset, until)
	if err != nil {
		return history.Proof{}, err
	}
	bases, err := s.patchAll(shift.apply)
	read := false
	if err == nil {
		// The calls are followed only until one of them shows that the new code is in use.
		watch, found := context.WithCancel(ctx)
		defer found()
		err = s.intercept(watch, s.on, func(c *call) {
			wall := c.Orig_rax != unix.SYS_CLOCK_GETTIME || c.Rdi == unix.CLOCK_REALTIME || c.Rdi == unix.CLOCK_REALTIME_COARSE
			if wall && slices.ContainsFunc(bases, func(base uint64) bool { return shift.covers(c.Rip - base) }) {
				read = true
				found()
			}
		})
	}
	if err == nil {
		<-ctx.Done()
	}
	if _, unpatched := s.patchAll(shift.undo); s.alive() {
		err = errors.Join(err, unpatched)
	}
	if err == nil && !read {
		err = fmt.Errorf("%w: the container did not read the wall clock while the fault lasted", errMisses)
	}
	return proof(true, "the wall clock was shifted by %s, and a process was seen to read it", s.Offset), err
}

// patchAll writes patches into the vDSO of each process, and returns where those begin.
func (c container) patchAll(patches []patch) (bases []uint64, err error) {
	for range patchRounds {
		if err = asDebugger(func() (err error) {
			bases, err = c.stopAndPatch(patches)
			return err
		}); !errors.Is(err, errInTheWay) {
			break
		}
	}
	return bases, err
}

func (c container) stopAndPatch(patches []patch) (bases []uint64, err error) {
	seized, err := c.seize(0)
	if err != nil {
		return nil, err
	}
	// A thread that takes longer is inside the kernel, and so in nobody's way.
	awaitBriefly(func() bool { return c.countThreads(seized, traced+ended) == len(seized) })
	var positions []uint64
	for thread := range seized {
		var registers unix.PtraceRegs
		if unix.PtraceGetRegs(thread, &registers) == nil {
			positions = append(positions, registers.Rip)
		}
	}
	for _, process := range c.processes() {
		base, _, ok := findVDSO(process)
		// A process that has ended has none, and a 32-bit one has other code.
		if !ok || base>>32 == 0 {
			continue
		}
		if slices.ContainsFunc(positions, func(at uint64) bool {
			return slices.ContainsFunc(patches, func(p patch) bool { return p.splits(at - base) })
		}) {
			return nil, errInTheWay
		}
		if err := writeMemory(process.PID, base, patches); err != nil && c.state(process.PID) == traced {
			return nil, fmt.Errorf("%w: this kernel does not let a debugger change the vDSO: %w", errMisses, err)
		}
		bases = append(bases, base)
	}
	return bases, nil
}

func writeMemory(pid int, base uint64, patches []patch) error {
	memory, err := os.OpenFile("/proc/"+strconv.Itoa(pid)+"/mem", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for i := 0; i < len(patches) && err == nil; i++ {
		_, err = memory.WriteAt(patches[i].code, int64(base+patches[i].at))
	}
	return errors.Join(err, memory.Close())
}

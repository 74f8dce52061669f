package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/command"
)

const lookPeriod = 100 * time.Millisecond

// kill works from the node's side, since a namespace's process 1 ignores SIGKILL from within.
func kill(_ context.Context, s strike) (history.Proof, error) {
	if err := syscall.Kill(s.init, syscall.SIGKILL); err != nil {
		return history.Proof{}, err
	}
	s.on()
	return proof(true, "SIGKILL was sent"), nil
}

// freeze stops every thread as a debugger does. Unlike SIGSTOP or the freezer, that ends with
// the thread that did it.
func freeze(ctx context.Context, s strike) (history.Proof, error) {
	runtime.LockOSThread()
	seized, err := s.seize(0)
	if err != nil {
		return history.Proof{}, err
	}
	time.Sleep(lookPeriod)
	s.on()
	began := time.Now()
	stopped := s.countThreads(seized, traced)
	for ctx.Err() == nil && s.alive() {
		time.Sleep(lookPeriod)
		// A container that its liveness probe has killed is gone only once its tracer has noticed.
		for thread := 1; thread > 0; {
			thread, _ = unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		}
	}
	held := time.Since(began).Seconds()
	if !s.alive() {
		return proof(stopped > 0, "%d threads were stopped for %.1f s, until the container was killed", stopped, held), nil
	}
	running := len(seized) - s.countThreads(seized, traced+ended)
	return proof(stopped > 0 && running == 0, "%d threads were stopped for %.1f s, and %d ran", stopped, held, running), nil
}

func (c container) threads() []int {
	var all []int
	for _, process := range c.processes() {
		threads, _ := c.proc.AllThreads(process.PID)
		for _, thread := range threads {
			all = append(all, thread.PID)
		}
	}
	return all
}

func (c container) countThreads(threads map[int]bool, states string) (count int) {
	for thread := range threads {
		if strings.Contains(states, c.state(thread)) {
			count++
		}
	}
	return count
}

// exhaust fills the container's memory limit, so that the kernel kills the database.
func exhaust(_ context.Context, s strike) (history.Proof, error) {
	if s.MemoryBytes <= 0 {
		return history.Proof{}, errors.New("the container has no memory limit")
	}
	// The kernel picks the process with the highest score, which must not be the hog.
	for _, process := range s.processes() {
		_ = os.WriteFile("/proc/"+strconv.Itoa(process.PID)+"/oom_score_adj", []byte("1000"), 0)
	}
	s.on()
	before := oomKills()
	// The hog may be killed too, while the database's memory is still being freed.
	if err := command.Run(s.helper("hog")); err != nil && oomKills() == before {
		return history.Proof{}, err
	}
	return proof(oomKills() > before, "the kernel counted an OOM kill at its limit of %d MiB", s.MemoryBytes>>20), nil
}

// oomKills is the node's count. The container's own goes with its cgroup.
func oomKills() (count int) {
	stats, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(stats), "\noom_kill ")
	_, _ = fmt.Sscan(rest, &count)
	return count
}

func (s strike) hog(ctx context.Context) error {
	const score = "/proc/self/oom_score_adj"
	// A score below zero takes CAP_SYS_RESOURCE, which some hosts withhold.
	if os.WriteFile(score, []byte("-1000"), 0) != nil {
		if err := os.WriteFile(score, []byte("0"), 0); err != nil {
			return err
		}
	}
	// A file in memory counts against the container's limit, and not toward the hog's score.
	memory, err := unix.MemfdCreate("hog", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	if err := joinCgroups(s.init); err != nil {
		return err
	}
	const stride = 1 << 20
	for at := int64(0); at <= s.MemoryBytes && ctx.Err() == nil && s.alive() && err == nil; at += stride {
		err = unix.Fallocate(memory, 0, at, stride)
	}
	return err
}

// burn competes for the container's own CPU limit, so pods outside it keep their share.
func burn(ctx context.Context, s strike) (history.Proof, error) {
	if s.MilliCPU <= 0 {
		return history.Proof{}, errors.New("the container has no CPU limit")
	}
	spinner := s.helper("spin")
	spinner.Stderr = os.Stderr
	stop, err := spinner.StdinPipe()
	if err == nil {
		err = spinner.Start()
	}
	if err != nil {
		return history.Proof{}, err
	}
	s.on()
	began := time.Now()
	context.AfterFunc(ctx, func() { _ = stop.Close() })
	if err := spinner.Wait(); err != nil && s.alive() {
		return history.Proof{}, err
	}
	held, used := time.Since(began), spinner.ProcessState.UserTime()+spinner.ProcessState.SystemTime()
	// On a busy node the container's share can be far below its limit, and is then used up as well.
	return proof(used > held*time.Duration(min(s.MilliCPU, 1000))/1000/20,
		"a busy loop took %.1f s of CPU in %.1f s, within the container's limit of %dm", used.Seconds(), held.Seconds(), s.MilliCPU), nil
}

func (s strike) spin(ctx context.Context) error {
	if err := joinCgroups(s.init); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		stop()
	}()
	var loops sync.WaitGroup
	for range s.MilliCPU/1000 + 1 {
		loops.Go(func() {
			for ctx.Err() == nil {
				runtime.Gosched()
			}
		})
	}
	loops.Wait()
	return nil
}

package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
)

// errUnfit is the error of a fault that would reach beyond its pod.
var errUnfit = errors.New("the volume cannot be struck safely")

// errMisses is the error of a fault that the pod's traffic or work would pass by.
var errMisses = errors.New("it would miss")

// errAskedToEnd is the cause of a fault's end if the harness has asked for it, and is not just gone.
var errAskedToEnd = errors.New("the harness has ended the fault")

// strike is an order, and the container that it has been checked to name.
type strike struct {
	Order
	container
	// on tells the harness that the fault is in place.
	on func()
}

// faults holds each fault until ctx ends, and returns what it measured.
var faults = map[Kind]func(context.Context, strike) (history.Proof, error){
	Kill: kill, Freeze: freeze, Exhaust: exhaust, Burn: burn,
	Partition: partition, Loss: impair, Delay: impair, Duplicate: impair, Corrupt: impair, Throttle: impair,
	DNSError: misresolve, DNSRandom: misresolve,
	FillDisk: fillDisk, StallDisk: stallDisk, CutPower: cutPower,
	FailIO: misfile, GarbleIO: misfile, FalseModes: misfile, ShiftClock: shiftClock,
}

// Main runs one of the agent's processes. "idle" keeps its pod alive, "strike" is what the harness
// calls with an Order in JSON, and the others are started from there.
func Main(ctx context.Context, role, order string) error {
	if role == "idle" {
		<-ctx.Done()
		return nil
	}
	var s strike
	if err := json.Unmarshal([]byte(order), &s.Order); err != nil {
		return fmt.Errorf("read the order: %w", err)
	}
	var err error
	if s.container, err = find("/proc", os.Getenv(NamespaceVariable), s.Order); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Limit)
	defer cancel()
	switch role {
	case "strike":
		return s.enterNetwork()
	case "hold":
		return s.hold(ctx)
	case "hog":
		return s.hog(ctx)
	case "spin":
		return s.spin(ctx)
	case "thaw":
		return s.thawLater(ctx)
	case "switch-off":
		return s.switchOff()
	}
	return fmt.Errorf("unknown role %q", role)
}

// helper returns a command that runs another of the agent's processes for the same order.
func (s strike) helper(role string) *exec.Cmd {
	order, _ := json.Marshal(s.Order)
	return exec.Command("/proc/self/exe", "internal", "agent", role, string(order))
}

// startGuard starts a helper that leaves the agent's cgroup, so that it outlives the agent. It
// returns the helper's input and further output, once that has written its first byte.
func startGuard(guard *exec.Cmd) (io.WriteCloser, io.Reader, error) {
	input, noInput := guard.StdinPipe()
	output, noOutput := guard.StdoutPipe()
	guard.Stderr = os.Stderr
	if err := cmp.Or(noInput, noOutput, guard.Start()); err != nil {
		return nil, nil, err
	}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		return nil, nil, fmt.Errorf("start a process outside the agent: %w", cmp.Or(guard.Wait(), err))
	}
	return input, output, nil
}

// becomeGuard is the helper's side of startGuard.
func becomeGuard() error {
	signal.Ignore(syscall.SIGPIPE)
	if err := joinCgroups(1); err != nil {
		return err
	}
	_, err := os.Stdout.WriteString("\n")
	return err
}

// enterNetwork runs the holder in the pod's network, which a new process takes from the thread
// that starts it. Being a child, the holder also outlives a runtime that kills a broken exec.
func (s strike) enterNetwork() error {
	if err := enter(s.path("ns/net"), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter the pod's network: %w", err)
	}
	holder := s.helper("hold")
	holder.Stdin, holder.Stdout, holder.Stderr = os.Stdin, os.Stdout, os.Stderr
	return holder.Run()
}

func (s strike) hold(ctx context.Context) error {
	fault, ok := faults[s.Kind]
	if !ok {
		return fmt.Errorf("unknown fault %q", s.Kind)
	}
	// With the harness gone, a report must fail and not end the process before its clean-up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, heal := context.WithCancelCause(ctx)
	defer heal(nil)
	go func() {
		_, err := os.Stdin.Read(make([]byte, 1))
		heal(cmp.Or(err, errAskedToEnd))
	}()
	out := json.NewEncoder(os.Stdout)
	s.on = func() { _ = out.Encode(Report{}) }
	proof, err := fault(ctx, s)
	if errors.Is(err, errUnfit) || errors.Is(err, errMisses) {
		return out.Encode(Report{Unfit: err.Error()})
	} else if err != nil {
		return err
	}
	return out.Encode(Report{Proof: &proof})
}

func (c container) path(name string) string { return "/proc/" + strconv.Itoa(c.init) + "/" + name }

func proof(holds bool, format string, args ...any) history.Proof {
	return history.Proof{Holds: holds, Text: fmt.Sprintf(format, args...)}
}

// brief writes a duration with three digits at most.
func brief(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", float64(d.Round(10*time.Microsecond))/float64(time.Millisecond))
}

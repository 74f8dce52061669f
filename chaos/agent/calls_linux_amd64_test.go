package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/history"
)

const subjectVariable = "SHAKEDOWN_TEST_SUBJECT"

// TestSubject is the process that the other tests strike. It opens its file before any fault, as a
// database does, and answers each line that it reads.
func TestSubject(t *testing.T) {
	if os.Getenv(subjectVariable) == "" {
		t.Skip("it only runs as another test's subject")
	}
	file, err := os.Create(os.Getenv(subjectVariable))
	for lines := bufio.NewScanner(os.Stdin); err == nil && lines.Scan(); {
		switch lines.Text() {
		case "write":
			_, failure := file.WriteString("abcd")
			fmt.Println(errors.Unwrap(failure))
		case "mode":
			info, _ := file.Stat()
			fmt.Println(info.Mode())
		case "clock":
			var day syscall.Timeval
			_ = syscall.Gettimeofday(&day)
			fmt.Println(time.Now().Unix(), day.Sec)
		}
	}
}

// subject is a running process, seen as a container.
type subject struct {
	*testing.T
	container
	file   string
	input  io.Writer
	output *bufio.Scanner
}

func startSubject(t *testing.T, command ...string) subject {
	s := subject{T: t, file: filepath.Join(t.TempDir(), "data")}
	if command == nil {
		command = []string{os.Args[0], "-test.run=^TestSubject$"}
	}
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), subjectVariable+"="+s.file)
	input, noInput := cmd.StdinPipe()
	output, noOutput := cmd.StdoutPipe()
	proc, noProc := procfs.NewDefaultFS()
	if err := errors.Join(noInput, noOutput, noProc, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	s.input, s.output = input, bufio.NewScanner(output)
	s.container = container{proc: proc, init: cmd.Process.Pid, holds: func(p procfs.Proc) bool { return p.PID == cmd.Process.Pid }}
	s.ask("clock")
	return s
}

func (s subject) ask(line string) string {
	if _, err := fmt.Fprintln(s.input, line); err != nil || !s.output.Scan() {
		s.Fatalf("the subject gave no answer to %q: %v", line, err)
	}
	return s.output.Text()
}

// under holds a fault while work runs.
func (s subject) under(order Order, work func()) (measured history.Proof, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(filepath.Dir(s.file), &stat); err != nil {
		s.Fatal(err)
	}
	ctx, end := context.WithTimeout(s.Context(), time.Minute)
	defer end()
	began, ended := make(chan bool), make(chan bool)
	go func() {
		defer close(ended)
		if fault := (strike{order, s.container, func() { close(began) }}); order.Kind == ShiftClock {
			measured, err = shiftClock(ctx, fault)
		} else {
			measured, err = fault.misfileOn(ctx, stat.Dev)
		}
	}()
	select {
	case <-began:
		work()
		end()
		<-ended
	case <-ended:
		if errors.Is(err, unix.EPERM) {
			s.Skip("this machine forbids ptrace")
		}
	}
	return measured, err
}

// expect checks what the subject answers.
func (s subject) expect(line, want string) {
	s.Helper()
	if got := s.ask(line); got != want {
		s.Errorf("%s gave %q, want %q", line, got, want)
	}
}

// expectOffset checks each of the subject's readings of the clock.
func (s subject) expectOffset(want time.Duration) {
	s.Helper()
	earliest := time.Now().Add(want - time.Second).Unix()
	for reading := range strings.FieldsSeq(s.ask("clock")) {
		var seconds int64
		if _, err := fmt.Sscan(reading, &seconds); err != nil || seconds < earliest || seconds > time.Now().Add(want).Unix() {
			s.Errorf("the clock is %s off, want %s", time.Until(time.Unix(seconds, 0)), want)
		}
	}
}

func TestAFailedWriteHasNotHappened(t *testing.T) {
	s := startSubject(t)
	measured, err := s.under(Order{Kind: FailIO, Percent: 100}, func() { s.expect("write", "input/output error") })
	s.expect("write", "<nil>")
	if content, _ := os.ReadFile(s.file); err != nil || !measured.Holds || string(content) != "abcd" {
		t.Errorf("the file holds %q after %+v, %v", content, measured, err)
	}
}

func TestAGarbledWriteDiffersInOneByte(t *testing.T) {
	s := startSubject(t)
	s.expect("write", "<nil>")
	measured, err := s.under(Order{Kind: GarbleIO, Percent: 100}, func() { s.expect("write", "<nil>") })
	s.expect("write", "<nil>")
	content, _ := os.ReadFile(s.file)
	var changed []int
	for i, b := range content {
		if b != "abcd"[i%4] {
			changed = append(changed, i)
		}
	}
	if err != nil || !measured.Holds || len(content) != 12 || len(changed) != 1 || changed[0]/4 != 1 {
		t.Errorf("the file holds %q after %+v, %v", content, measured, err)
	}
}

func TestFalsePermissionsEndWithTheFault(t *testing.T) {
	s := startSubject(t)
	before := s.ask("mode")
	if measured, err := s.under(Order{Kind: FalseModes}, func() { s.expect("mode", "---x--x---") }); err != nil || !measured.Holds {
		t.Errorf("%+v, %v", measured, err)
	}
	s.expect("mode", before)
}

func TestAFaultThatMeetsNoOperationHasMissed(t *testing.T) {
	s := startSubject(t)
	for _, kind := range []Kind{FailIO, GarbleIO, FalseModes} {
		if measured, err := s.under(Order{Kind: kind, Percent: 100}, func() { s.ask("clock") }); !errors.Is(err, errMisses) {
			t.Errorf("%s: %+v, %v", kind, measured, err)
		}
	}
}

func TestOnlyTheSubjectsClockIsShifted(t *testing.T) {
	for name, command := range map[string][]string{
		"Go": nil,
		// Bash asks the C library's time and gettimeofday.
		"C": {"bash", "-c", `while read -r; do printf '%(%s)T %s %s\n' -1 "$EPOCHSECONDS" "${EPOCHREALTIME%[.,]*}"; done`},
	} {
		t.Run(name, func(t *testing.T) {
			s, other := startSubject(t, command...), startSubject(t, command...)
			for _, offset := range []time.Duration{time.Hour, -48 * time.Hour} {
				if measured, err := s.under(Order{Kind: ShiftClock, Offset: offset}, func() {
					s.expectOffset(offset)
					other.expectOffset(0)
				}); err != nil || !measured.Holds {
					t.Errorf("%+v, %v", measured, err)
				}
				s.expectOffset(0)
			}
		})
	}
}

func TestAShiftThatNobodyUndoesRunsOut(t *testing.T) {
	s := startSubject(t)
	for left, want := range map[time.Duration]time.Duration{time.Minute: time.Hour, -2 * time.Second: 0} {
		shift, err := newClockShift(time.Hour, time.Now().Add(left))
		if err == nil {
			_, err = s.patchAll(shift.apply)
		}
		if errors.Is(err, unix.EPERM) {
			t.Skip("this machine forbids ptrace")
		} else if err != nil {
			t.Fatal(err)
		}
		s.expectOffset(want)
	}
}

package runner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// longestPause is the default of recorder.longestPause.
const longestPause = 5 * time.Second

// recorder gives each event to the judge and to the file in one order, so that judging the
// file again reaches the same verdicts.
type recorder struct {
	// fail is called if an event cannot be recorded.
	fail func(error)
	log  *progress.Log
	// longestPause is how long this process may stand still, as when a laptop sleeps.
	longestPause time.Duration

	mu    sync.Mutex
	file  *history.Writer
	judge *checks.Judge
	// awake is when this process was last seen to run, and warned holds the warning events that were printed.
	awake  time.Time
	warned map[history.Notice]bool
	// probes has the latest answer of each member, by the UID of its pod.
	probes map[string]history.Probe
}

// Record adds an event to the history. It stamps one that has no time of its own.
func (r *recorder) Record(event history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notePause(time.Now())
	r.add(event)
	if event.Probe != nil {
		r.probes[event.Probe.UID] = *event.Probe
	}
	if n := event.Notice; n != nil && n.Warning {
		r.warn(*n)
	}
}

// warn prints a warning event, once for each object and reason.
func (r *recorder) warn(n history.Notice) {
	if key := (history.Notice{About: n.About, Reason: n.Reason}); !r.warned[key] {
		r.warned[key] = true
		r.log.Printf("  event %s on %s %s: %.200s", n.Reason, n.About.Kind, n.About.Name, n.Message)
	}
}

// watchForPauses shows that the process runs while there is nothing to record.
func (r *recorder) watchForPauses(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.mu.Lock()
			r.notePause(time.Now())
			r.mu.Unlock()
		}
	}
}

// notePause records a pause before any event that it has delayed. It reads both clocks, because
// the monotonic one stands still while the machine sleeps.
func (r *recorder) notePause(now time.Time) {
	before := r.awake
	r.awake = now
	if pause := max(now.Sub(before), now.Round(0).Sub(before.Round(0))); !before.IsZero() && pause > r.longestPause {
		r.add(history.Event{Trouble: &history.Trouble{Text: fmt.Sprintf("the harness was paused for %.0f s, as when its machine sleeps", pause.Seconds())}})
	}
}

func (r *recorder) add(event history.Event) {
	defer panics.Catch(r.fail)
	if event.At == 0 {
		event.At = history.Now()
	}
	err := r.judge.Add(event)
	if err == nil {
		err = r.file.Append(event)
	}
	if err != nil {
		r.fail(fmt.Errorf("record the history: %w", err))
	}
	// The time that judging takes, as for a large read-back, is no pause.
	r.awake = time.Now()
}

// ask puts a question to the judge while no event is being added.
func ask[T any](r *recorder, question func(*checks.Judge) T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return question(r.judge)
}

// Status says how the open step is doing.
func (r *recorder) Status() checks.StepStatus {
	return ask(r, func(j *checks.Judge) checks.StepStatus { return j.StepStatus(history.Now()) })
}

// View returns what a pod's member last said about itself, if it has been asked.
func (r *recorder) View(pod operator.Pod) (history.Probe, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	probe, ok := r.probes[string(pod.UID)]
	return probe, ok
}

// FaultStatus says how the cluster is coping with the fault that is in place.
func (r *recorder) FaultStatus() checks.FaultStatus { return ask(r, (*checks.Judge).FaultStatus) }

func (r *recorder) verdict(row int) checks.Verdict { return ask(r, (*checks.Judge).Result).Steps[row] }

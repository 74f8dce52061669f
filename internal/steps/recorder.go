package steps

import (
	"fmt"
	"sync"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
)

// recorder gives each event to the judge and to the file in one order, so that judging the
// file again reaches the same verdicts.
type recorder struct {
	// fail is called if an event cannot be recorded.
	fail func(error)

	mu    sync.Mutex
	file  *history.Writer
	judge *checks.Judge
}

// record stamps an event that has no time of its own.
func (r *recorder) record(event history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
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
}

func (r *recorder) standing() checks.Standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.judge.Standing(history.Now())
}

func (r *recorder) riding() checks.Riding {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.judge.Riding()
}

func (r *recorder) primaries() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.judge.Primaries()
}

func (r *recorder) verdict(row int) checks.Verdict {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.judge.Result().Steps[row]
}

func (r *recorder) failed(row int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.judge.Failed(row)
}

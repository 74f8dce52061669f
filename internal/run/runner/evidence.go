package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

const (
	evidenceLimit   = time.Minute
	cleanupEvidence = "evidence/cleanup"
)

// evidenceFolder names a row's folder of evidence, with a number if an earlier attempt has filled it.
func (r *Runner) evidenceFolder(row int, name string) string {
	first := fmt.Sprintf("evidence/%02d-%s", row+1, name)
	for folder, n := first, 2; ; folder, n = fmt.Sprint(first, "-", n), n+1 {
		if _, err := os.Stat(filepath.Join(r.Dir, folder)); err != nil {
			return folder
		}
	}
}

// saveEvidence fills a failed row's folder. If the harness has broken, Kubernetes may still answer.
func (r *Runner) saveEvidence(ctx context.Context, folder string) {
	if r.db == nil || r.db.Watch == nil || r.evidence == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.scaled(evidenceLimit))
	defer cancel()
	dir := filepath.Join(r.Dir, folder)
	r.noteMissing(r.evidence.SaveEvidence(ctx, dir, r.OperatorPods))
	if r.submitted != nil {
		r.noteMissing(r.evidence.SaveManifest(dir, *r.submitted))
	}
	for _, other := range r.db.Beside {
		if evidence, ok := other.Watch.(operator.Evidence); ok {
			r.noteMissing(evidence.SaveEvidence(ctx, filepath.Join(dir, other.Name), r.OperatorPods))
		}
	}
	r.Log.Printf("the evidence is in %s", dir)
}

// savePicture draws the register operations of a row, if they have no legal order.
func (r *Runner) savePicture(row int, folder string) {
	r.mu.Lock()
	page, err := r.judge.Picture(row)
	r.mu.Unlock()
	if page != nil {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.Dir, folder, "register.html"), page, 0o644))
	}
	r.noteMissing(err)
}

func (r *Runner) noteMissing(err error) {
	if err != nil {
		r.Log.Printf("some evidence is missing: %v", err)
	}
}

// explainUndeleted saves the evidence of a cluster that would not delete, and notes the best clue.
func (r *Runner) explainUndeleted(ctx context.Context, cluster *Instance, since time.Time, finish *history.Finish) {
	ctx, cancel := context.WithTimeout(ctx, r.scaled(evidenceLimit))
	defer cancel()
	watch, err := cluster.StartWatch(ctx, func(history.Event) {})
	if r.noteMissing(err); err != nil {
		return
	}
	defer watch.Stop()
	if evidence, ok := watch.(operator.Evidence); ok {
		if clues := evidence.Clues(ctx, r.OperatorPods, since); len(clues) > 0 && finish.Clue == nil {
			finish.Clue = &clues[0]
		}
		finish.Evidence = cleanupEvidence
		r.noteMissing(evidence.SaveEvidence(ctx, filepath.Join(r.Dir, cleanupEvidence, cluster.Name), r.OperatorPods))
	}
}

// Redact hides the values of the namespace's Secrets in a text.
func (r *Runner) Redact(text string) string {
	if r.evidence == nil {
		return text
	}
	return r.evidence.Redact(text)
}

package reports

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/checks"
	"github.com/shakedown/shakedown/history"
)

// Rejudge is Build for a folder whose reports are about to be replaced. It loses no record: it
// refuses if a history that the present report was made from is gone, and it keeps a copy of a
// report whose verdicts it does not reach again. It returns the name of that copy, if it made one.
func Rejudge(dir string) (report *Report, kept string, err error) {
	return RejudgeWith(dir, func(history.Run) []history.Known { return nil })
}

// RejudgeWith is Rejudge with more known failures, which known returns for each scenario. They
// count in this report only, and the histories stay as they are.
func RejudgeWith(dir string, known func(history.Run) []history.Known) (report *Report, kept string, err error) {
	m, err := ReadManifest(dir)
	if err != nil {
		return nil, "", err
	}
	if report, err = m.build(dir, func(file string) (checks.Result, error) { return judgeWith(file, known) }); err != nil {
		return nil, "", err
	}
	data, err := os.ReadFile(filepath.Join(dir, reportName))
	if errors.Is(err, os.ErrNotExist) {
		return report, "", nil
	} else if err != nil {
		return nil, "", err
	}
	if before, err := Read(dir); err == nil {
		for _, run := range before.Runs {
			if run.History != "" && absent(filepath.Join(dir, run.History)) {
				return nil, "", fmt.Errorf("%s is missing or empty, so the run cannot be judged again; %s is left as it is",
					filepath.Join(dir, run.History), reportName)
			}
		}
		if slices.Equal(before.verdicts(), report.verdicts()) {
			return report, "", nil
		}
	}
	for n := 1; ; n++ {
		kept = filepath.Join(dir, fmt.Sprintf("report.%d.json", n))
		if _, err := os.Lstat(kept); err != nil {
			return report, kept, replaceFile(kept, data)
		}
	}
}

func judgeWith(file string, known func(history.Run) []history.Known) (checks.Result, error) {
	judge := checks.NewJudge()
	err := history.ReadFile(file, func(e history.Event) error {
		if e.Run != nil {
			e.Run.Known = slices.Concat(known(*e.Run), e.Run.Known)
		}
		return judge.Add(e)
	})
	return judge.Result(), err
}

// verdicts lists each row's status and the checks of its findings.
func (r *Report) verdicts() []string {
	var all []string
	for _, run := range r.Runs {
		for _, step := range run.Steps {
			all = append(all, fmt.Sprint(run.ID, step.ID, step.Status, step.Undecided))
			for _, f := range step.Findings {
				all = append(all, fmt.Sprint(f.Check, f.Severity))
			}
		}
	}
	return all
}

package explore

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/shakedown/shakedown/internal/explore/findings"
	"github.com/shakedown/shakedown/internal/safetext"
)

func (e *Exploration) standing(t *target) string {
	before, _ := t.Tally(e.Before)
	all, everyday := t.Tally(e.total)
	return fmt.Sprintf("%s: %s in %s; %d of %d pairs are tried, %d of them new, and %d of the %d everyday ones",
		t.Target(), findings.Count(t.steps, "step"), findings.Count(t.planned, "schedule"),
		all.Tried, all.Possible, all.Tried-before.Tried, everyday.Tried, everyday.Possible)
}

// Conclude writes the groups' bug reports, and tells the coverage and the findings in the log and in a page.
func (e *Exploration) Conclude(groups []*findings.Group) (err error) {
	var page strings.Builder
	page.WriteString("## Exploration\n\n")
	for _, t := range e.targets {
		e.Log.Printf("%s", e.standing(t))
		fmt.Fprintf(&page, "- %s\n", safetext.Markdown(e.standing(t)))
	}
	if len(groups) > 0 {
		page.WriteString("\n| Finding | Times | Bug report |\n|---|--:|---|\n")
	}
	for _, g := range groups {
		err = errors.Join(err, g.Write())
		e.Log.Printf("found %s: %s", findings.Count(len(g.Failures), "time"), filepath.Join(g.Dir(), findings.ReportName))
		report := path.Join(findings.Folder, g.Name, findings.ReportName)
		fmt.Fprintf(&page, "| %s | %d | [%s](%s) |\n", g.Name, len(g.Failures), report, report)
	}
	if len(groups) > 0 {
		e.Log.Printf("to cut the findings down: shakedown shrink %s", e.Dir)
	}
	return errors.Join(err, os.WriteFile(filepath.Join(e.Dir, summaryName), []byte(page.String()), 0o644))
}

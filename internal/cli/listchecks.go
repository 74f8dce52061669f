package cli

import "github.com/shakedown/shakedown/checks"

// checkMeanings says in a line what a finding of each check means. docs/checks.md has the full rules.
var checkMeanings = map[checks.Check]string{
	checks.LostWrite:          "A write that the database acknowledged is gone",
	checks.WrongData:          "A value has changed, or a key exists that should not",
	checks.NotLinearizable:    "No order of the reads and writes of one key explains their results",
	checks.Diverged:           "The members disagree on the primary, the member list or the data",
	checks.MultiplePrimaries:  "Two members act as the primary at the same time",
	checks.NoPrimary:          "No member is the primary for too long",
	checks.WrongRoleLabel:     "A pod's role label, or a Service, disagrees with the members for too long",
	checks.CrashLoop:          "A container keeps dying",
	checks.UnexpectedRestart:  "A pod or a container restarted, and the step did not allow that",
	checks.Stuck:              "An operation failed, stopped making progress or ran out of time",
	checks.NoEffect:           "The operator refused a valid operation, or reported success for one that had no effect",
	checks.Leftovers:          "A deletion left an object that it should remove, or removed one that it should keep",
	checks.Outage:             "Writes failed for longer than the step allows",
	checks.Inconclusive:       "There is no verdict, because evidence is missing or the harness had trouble",
	checks.FailedCondition:    "The cluster is reported as running, but a condition stays False or an action never completes",
	checks.EarlySuccess:       "The operator reported success while the work was still going on (a warning)",
	checks.ForcedKill:         "A container did not stop within its grace period, and was killed (a warning)",
	checks.UnexpectedElection: "The primary moved although the step did not allow that, or it moved too often",
	checks.Assertion:          "An assertion or an expectation of your own is false",
}

type checkEntry struct {
	Name    checks.Check `json:"name"`
	Summary string       `json:"summary"`
}

func (e checkEntry) rows() [][]string { return [][]string{{string(e.Name), e.Summary}} }

func checkEntries() (entries []entry, _ error) {
	for _, check := range checks.Names() {
		entries = append(entries, checkEntry{check, checkMeanings[check]})
	}
	return entries, nil
}

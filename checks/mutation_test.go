package checks

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/fixture"
)

var mutationRounds = flag.Int("mutation-rounds", 0, "try every mutation this often on every step, in place of once on one step")

// healthyHistories returns the events of a real, healthy run of each engine.
func healthyHistories(t *testing.T) map[string][]history.Event {
	histories := map[string][]history.Event{}
	for _, engine := range []string{"etcd", "redis", "redis-cluster", "postgresql"} {
		err := history.ReadFile(fixture.Unpack(t, filepath.Join("testdata", engine+"-short.jsonl.gz"), t.TempDir()), func(e history.Event) error {
			if e.Run != nil {
				// A mutant that looks like a known bug would be skipped, and not failed.
				e.Run.Known = nil
			}
			histories[engine] = append(histories[engine], e)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return histories
}

func copyEvents(t *testing.T, events []history.Event) (copied []history.Event) {
	data, err := json.Marshal(events)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

func judgeAll(t *testing.T, lists ...[]history.Event) *Judge {
	judge := NewJudge()
	for _, e := range slices.Concat(lists...) {
		if err := judge.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	return judge
}

// realStep is one step of a history, and the events before it.
type realStep struct {
	earlier, own  []history.Event
	before, after *Judge
}

func splitSteps(t *testing.T, events []history.Event) []realStep {
	var steps []realStep
	from := 1
	for i, e := range events {
		if e.End == nil {
			continue
		}
		if e.End.Skip == nil {
			steps = append(steps, realStep{events[:from], events[from : i+1], judgeAll(t, events[:from]), judgeAll(t, events[:i])})
		}
		from = i + 1
	}
	return steps
}

// TestMutations takes evidence out of a healthy step, or adds harm to it. The step must not pass.
// Planted defects cannot show this, because they were written together with the checks.
func TestMutations(t *testing.T) {
	mutations := maps.Clone(blindings)
	maps.Copy(mutations, harms)
	tryMutations(t, mutations, healthyHistories(t))
}

func tryMutations(t *testing.T, mutations map[string]mutation, histories map[string][]history.Event) {
	tried, caught := map[string]int{}, 0
	for engine, events := range histories {
		random, steps := rand.New(rand.NewPCG(1, 0)), splitSteps(t, events)
		for _, name := range slices.Sorted(maps.Keys(mutations)) {
			for _, i := range random.Perm(len(steps) * max(1, *mutationRounds)) {
				s := steps[i%len(steps)]
				m := &mutant{events: copyEvents(t, s.own), before: s.before, after: s.after, random: random}
				if !mutations[name](m) {
					continue
				}
				tried[name]++
				if judgeAll(t, s.earlier, m.events).Result().Steps[s.after.step.Row].Status == Failed {
					caught++
				} else {
					t.Errorf("%s: %s does not fail with %s", engine, s.after.stepName(), name)
				}
				if *mutationRounds == 0 {
					break
				}
			}
		}
	}
	total := 0
	for name := range mutations {
		if total += tried[name]; tried[name] == 0 {
			t.Errorf("no step had anything to change for %q", name)
		}
	}
	t.Logf("caught %d of %d mutants, of %d kinds", caught, total, len(mutations))
}

func TestMutationsThatAreHarmless(t *testing.T) {
	tried := 0
	for engine, events := range healthyHistories(t) {
		want := judgeAll(t, events).Result()
		if slices.ContainsFunc(want.Steps, func(v Verdict) bool { return v.Status != Passed }) || want.CutShort != "" {
			t.Fatalf("%s is not healthy:\n%s", engine, summarize(want))
		}
		for name, change := range noise {
			for seed := range uint64(max(1, 5**mutationRounds)) {
				got := judgeAll(t, change(copyEvents(t, events), rand.New(rand.NewPCG(seed, 0)))).Result()
				if diff := cmp.Diff(summarize(want), summarize(got)); diff != "" {
					t.Errorf("%s: %s with seed %d changes the verdicts:\n%s", engine, name, seed, diff)
				}
				tried++
			}
		}
	}
	t.Logf("tried %d harmless changes", tried)
}

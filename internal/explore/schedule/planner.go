package schedule

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/shakedown/shakedown/scenario"
)

const (
	// longestWay is how many steps the planner looks ahead for a pair that it prefers.
	longestWay = 5
	// One step in tailShare, at a schedule's end, is kept for moves that are not everyday. A
	// failure there costs no everyday pair its turn.
	tailShare = 5
	// created is the index of create, the move that every schedule starts with.
	created = 0
)

// position is a state and the move that led to it.
type position struct {
	state
	last int
}

// pair holds the indexes of two moves.
type pair struct{ first, second int }

// Planner makes schedules for one engine and topology. They depend on its seed and its starting
// coverage alone, and not on how earlier ones went.
type Planner struct {
	Model
	template scenario.Scenario
	moves    []move
	// next lists where each valid move leads, for every state that a schedule can reach.
	next  map[state][]position
	pairs []pair
	// tries counts pairs, and uses moves, that were in the coverage or have been planned since.
	tries  [][]int
	uses   []int
	random *rand.Rand
}

// NewPlanner plans for a template's engine and shape. Names, if any, are the steps to choose from.
func NewPlanner(template scenario.Scenario, names []string, seed int64, known Coverage) (*Planner, error) {
	model, err := NewModel(template)
	if err != nil {
		return nil, err
	}
	moves, err := model.moves(names)
	if err != nil {
		return nil, err
	}
	p := &Planner{Model: model, template: template, moves: append([]move{{scenario.Step{Name: "create"}, occasional}}, moves...), next: map[state][]position{}}
	if p.survey(); len(p.pairs) == 0 {
		return nil, fmt.Errorf("none of these steps can run on %s", p.Target())
	}
	stream := fnv.New64()
	stream.Write([]byte(p.Target()))
	p.random = rand.New(rand.NewPCG(uint64(seed), stream.Sum64()))
	p.uses = make([]int, len(p.moves))
	for range p.moves {
		p.tries = append(p.tries, make([]int, len(p.moves)))
	}
	for _, both := range p.pairs {
		p.count(both, p.triesIn(known, both))
	}
	return p, nil
}

// Target names the engine and topology, as coverage files do.
func (p *Planner) Target() string {
	return path.Join(p.template.Operator, p.template.Engine, p.template.Topology)
}

// survey finds every state that schedules can reach, and every pair that they can have.
func (p *Planner) survey() {
	seen, paired := map[position]bool{}, map[pair]bool{}
	for queue := []position{{p.first, created}}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		if _, known := p.next[from.state]; !known {
			p.next[from.state] = p.valid(from.state)
			for _, to := range p.next[from.state] {
				if !seen[to] {
					seen[to], queue = true, append(queue, to)
				}
			}
		}
		for _, to := range p.next[from.state] {
			if both := (pair{from.last, to.last}); !paired[both] {
				paired[both], p.pairs = true, append(p.pairs, both)
			}
		}
	}
}

func (p *Planner) valid(s state) []position {
	var positions []position
	for i, one := range p.moves {
		if after := p.after(s, one.Step); i != created && p.need(s, one.Step) == "" && p.worthwhile(s, after, one.Step) && p.survives(s, one.Step) {
			positions = append(positions, position{after, i})
		}
	}
	return positions
}

func (p *Planner) count(both pair, times int) {
	p.tries[both.first][both.second] += times
	p.uses[both.second] += times
}

func (p *Planner) triesIn(c Coverage, both pair) int {
	return c[p.Target()][Label(p.moves[both.first].Step)][Label(p.moves[both.second].Step)]
}

// rank is that of the later of its moves, and at most occasional.
func (p *Planner) rank(both pair) rank {
	return min(occasional, max(p.moves[both.first].rank, p.moves[both.second].rank))
}

// Next returns a schedule of about length steps, besides create and delete.
func (p *Planner) Next(length int) scenario.Scenario {
	at := position{p.first, created}
	var list []scenario.Step
	follow := func(way []position) bool {
		for _, to := range way {
			p.count(pair{at.last, to.last}, 1)
			at, list = to, append(list, p.moves[to.last].Step)
		}
		return len(way) > 0
	}
	fill := func(size int, wanted func(move) bool) {
		for more := true; more && len(list) < size; {
			more = follow(p.way(at, min(longestWay, size-len(list)), wanted))
		}
	}
	ranked := func(r rank) func(move) bool { return func(m move) bool { return m.rank == r } }
	whichever := func(move) bool { return true }
	if tail := length / tailShare; tail > 0 {
		fill(length-tail, whichever)
		fill(length-1, ranked(occasional))
		follow(p.way(at, longestWay, ranked(overlapping)))
	}
	fill(length, whichever)
	if at.stopped {
		// Only a running cluster shows what the stop did to its data.
		follow(p.next[at.state])
	}
	s := p.template
	s.Steps = scenario.Frame(list)
	return s
}

// price is lowest for the pair that should be tried next: the least tried and, among those, the
// first in rank.
func (p *Planner) price(both pair) int {
	return int(occasional+1)*p.tries[both.first][both.second] + int(p.rank(both))
}

// way returns the shortest way, of at most limit steps, that ends with a wanted move and the
// cheapest pair within reach. Among equals it ends with the least used move.
func (p *Planner) way(from position, limit int, wanted func(move) bool) []position {
	var prices []int
	for _, both := range p.pairs {
		if wanted(p.moves[both.second]) {
			prices = append(prices, p.price(both))
		}
	}
	if len(prices) == 0 {
		return nil
	}
	cheapest := slices.Min(prices)

	var best []position
	var bestPrice int
	seen := map[position]bool{from: true}
	for ways := [][]position{{from}}; len(ways) > 0 && len(ways[0]) <= limit && (best == nil || bestPrice > cheapest); {
		var longer [][]position
		for _, way := range ways {
			at := way[len(way)-1]
			for _, to := range p.shuffled(at.state) {
				price := p.price(pair{at.last, to.last})
				if wanted(p.moves[to.last]) && (best == nil ||
					cmp.Or(price-bestPrice, len(way)-len(best), p.uses[to.last]-p.uses[best[len(best)-1].last]) < 0) {
					best, bestPrice = slices.Concat(way[1:], []position{to}), price
				}
				if !seen[to] {
					seen[to], longer = true, append(longer, append(slices.Clip(way), to))
				}
			}
		}
		ways = longer
	}
	return best
}

// shuffled keeps the everyday moves in front, so that a detour takes those where they will do.
func (p *Planner) shuffled(s state) []position {
	positions := slices.Clone(p.next[s])
	p.random.Shuffle(len(positions), func(i, j int) { positions[i], positions[j] = positions[j], positions[i] })
	slices.SortStableFunc(positions, func(a, b position) int { return int(p.moves[a.last].rank - p.moves[b.last].rank) })
	return positions
}

// Tally counts the pairs that schedules can have, and how many of those a coverage has.
type Tally struct{ Tried, Possible int }

// Tally counts all pairs, and the everyday ones among them.
func (p *Planner) Tally(c Coverage) (all, common Tally) {
	for _, both := range p.pairs {
		tried := min(1, p.triesIn(c, both))
		all = Tally{all.Tried + tried, all.Possible + 1}
		if p.rank(both) < occasional {
			common = Tally{common.Tried + tried, common.Possible + 1}
		}
	}
	return all, common
}

package bounded

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// candidate is one way to run a join.
type candidate struct {
	algorithm   plan.Algorithm
	build       plan.Side
	partitioned bool
	work        float64
	reason      string
	// lastResort marks a way that one wrong estimate would make ruinous, or that does needless work.
	// It is taken only when asked for, or when nothing else is left.
	lastResort bool
	// prepare readies the join and its inputs for the algorithm. It may be nil.
	prepare func()
}

func (p *Planner) join(join *plan.Join) error {
	var candidates []candidate
	for _, build := range []plan.Side{plan.RightSide, plan.LeftSide} { // a tie stores the right side
		candidates = slices.Concat(candidates,
			p.hashJoins(join, build), p.mergeJoins(join, build), p.indexJoins(join, build), p.loopJoins(join, build))
	}
	candidates = slices.DeleteFunc(candidates, p.disabled)
	if len(candidates) == 0 {
		return diag.Errorf(join.Pos, "every operator that can run this join is disabled").
			WithHint("take %s out of 'table.exec.disabled-operators'", plan.BlockNestedLoopJoin)
	}
	candidates, demand := p.demanded(join, candidates)
	best := slices.MinFunc(candidates, func(a, b candidate) int {
		switch {
		case a.lastResort == b.lastResort:
			return cmp.Compare(a.work, b.work)
		case a.lastResort:
			return 1
		default:
			return -1
		}
	})
	join.Algorithm, join.Build, join.Partitioned = best.algorithm, best.build, best.partitioned
	switch join.Reason = best.reason; {
	case demand != "":
		join.Reason = demand
	case best.lastResort:
		join.Reason = "the better operators are disabled"
	}
	if best.prepare != nil {
		best.prepare()
	}
	return nil
}

// disabled also knows Flink's names for the two forms of a hash join.
func (p *Planner) disabled(c candidate) bool {
	isOff := func(name plan.Algorithm) bool { return slices.Contains(p.Settings.DisabledOperators, string(name)) }
	return isOff(c.algorithm) || c.broadcasts() && isOff(plan.BroadcastHashJoin) ||
		c.shuffles() && isOff("ShuffleHashJoin")
}

func (c candidate) broadcasts() bool { return c.algorithm == plan.HashJoin && !c.partitioned }

func (c candidate) shuffles() bool {
	return c.partitioned || c.algorithm == plan.HybridHashJoin || c.algorithm == plan.GraceHashJoin
}

// obeys reports whether the candidate is what a hint asks for.
func (c candidate) obeys(hint plan.Hint) bool {
	switch hint.Name {
	case "BROADCAST":
		return c.broadcasts() && c.build == hint.Side
	case "SHUFFLE_HASH":
		return c.shuffles() && c.build == hint.Side
	case "SHUFFLE_MERGE":
		return c.algorithm == plan.SortMergeJoin
	case "NEST_LOOP":
		return (c.algorithm == plan.NestedLoopJoin || c.algorithm == plan.BlockNestedLoopJoin) && c.build == hint.Side
	default:
		return false
	}
}

// demanded narrows the candidates to those that the first hint which can apply asks for, or else
// 'join.algorithm', and says which did.
func (p *Planner) demanded(join *plan.Join, candidates []candidate) (kept []candidate, demand string) {
	matching := func(test func(candidate) bool) []candidate {
		return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !test(c) })
	}
	var first plan.Hint
	for _, hint := range join.Hints {
		switch obeying := matching(func(c candidate) bool { return c.obeys(hint) }); {
		case len(obeying) == 0:
			p.Warn("hint %s(%s) is ignored: %s", hint.Name, hint.Table, whyNot(join, hint))
		case kept == nil:
			kept, first, demand = obeying, hint, fmt.Sprintf("hint %s(%s)", hint.Name, hint.Table)
		case hint.Name == first.Name:
			kept, demand = append(kept, obeying...), fmt.Sprintf("hint %s(%s, %s)", hint.Name, first.Table, hint.Table)
		default:
			p.Warn("hint %s(%s) is ignored: %s comes first", hint.Name, hint.Table, demand)
		}
	}
	if kept != nil {
		return kept, demand
	}
	kept = matching(func(c candidate) bool { return string(c.algorithm) == p.Settings.JoinAlgorithm })
	if len(kept) > 0 {
		return kept, "'join.algorithm' asks for it"
	}
	return candidates, ""
}

func whyNot(join *plan.Join, hint plan.Hint) string {
	switch {
	case hint.Name == "STATE_TTL":
		return "a bounded join keeps no state"
	case hint.Name == plan.MultiJoinHint:
		return "it is for joins of streams"
	case len(join.Keys) == 0 && hint.Name != "NEST_LOOP":
		return "the join has no equality between its sides"
	default:
		return "its operator is in 'table.exec.disabled-operators'"
	}
}

func (p *Planner) sizes(join *plan.Join, side plan.Side) (build, probe float64) {
	return p.Estimator.Rows(join.Sides[side]), p.Estimator.Rows(join.Sides[side.Other()])
}

func (p *Planner) hashJoins(join *plan.Join, side plan.Side) []candidate {
	const (
		memoryShare    = 0.5     // of the limit, for one join's table
		leastKeptShare = 0.1     // below which keeping part of the table in memory is not worth it
		parallelRows   = 100_000 // from which building partitions in parallel pays
	)
	if len(join.Keys) == 0 {
		return nil
	}
	build, probe := p.sizes(join, side)
	pairs := p.Estimator.Candidates(join, join.Keys)
	kept := min(1, memoryShare*float64(p.Settings.MemoryLimit)/p.Estimator.Bytes(join.Sides[side]))
	fits, parallel := kept == 1, build >= parallelRows && p.Settings.Workers > 1
	work, name := cost.Hash(build, probe, pairs, 1-kept), plan.Label(join.Sides[side])
	inMemory := "equal keys, and " + name + " fits in memory"
	return []candidate{
		{algorithm: plan.HashJoin, build: side, partitioned: parallel, work: work, reason: inMemory, lastResort: !fits},
		{algorithm: plan.HashJoin, build: side, partitioned: !parallel, work: work, reason: inMemory,
			lastResort: !fits},
		{
			algorithm: plan.HybridHashJoin, build: side, work: work, lastResort: fits || kept < leastKeptShare,
			reason: "equal keys, and only part of " + name + " fits in memory",
		},
		{
			algorithm: plan.GraceHashJoin, build: side, work: cost.Hash(build, probe, pairs,
				1), lastResort: kept >= leastKeptShare,
			reason: "equal keys, and " + name + " is many times the memory",
		},
	}
}

func (p *Planner) loopJoins(join *plan.Join, side plan.Side) []candidate {
	build, probe := p.sizes(join, side)
	keyed, reason := len(join.Keys) > 0, "no equality or range to narrow the pairs"
	if findBand(join, plan.LeftSide) != nil || findBand(join, plan.RightSide) != nil {
		reason = "too few pairs to be worth sorting"
	}
	return []candidate{
		{algorithm: plan.BlockNestedLoopJoin, build: side, work: cost.BlockLoop(build, probe), reason: reason,
			lastResort: keyed},
		{algorithm: plan.NestedLoopJoin, build: side, work: cost.Loop(build, probe), lastResort: true},
	}
}

package join

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// link does the round's work in one side's index: it links that side's rows, and finds the heads of
// the other side's. Both go by groups, so that their cache misses overlap.
func (j *symmetricJoin) link(side plan.Side) error {
	log, own, probes := j.sides[side].log, j.round.sides[side], j.round.sides[side.Other()]
	if !j.sides[side].stores {
		probes.heads = append(probes.heads, make([]rowlog.Ref, len(probes.keys))...)
		j.choose(side.Other())
		return nil
	}
	// before counts the side's rows that come before a probe, given that the count is between from and to.
	before := func(probe, from, to int) int {
		limit := probes.positions[probe] + vector.Position(oneIf(side == j.first))
		n, _ := slices.BinarySearch(own.positions[from:to], limit)
		return from + n
	}
	linked := 0
	for from := 0; from < len(probes.keys); from += rowlog.GroupRows {
		to := min(from+rowlog.GroupRows, len(probes.keys))
		certain, next := before(from, linked, len(own.refs)), before(to-1, linked, len(own.refs))
		log.Link(own.refs[linked:next], own.keys[linked:next])
		linked, probes.heads = next, log.Heads(probes.heads, probes.keys[from:to])
		// A probe may have found rows that came after it, within its group.
		for probe := from; probe < to && certain < linked; probe++ {
			if head := &probes.heads[probe]; *head >= own.refs[certain] {
				certain = before(probe, certain, linked)
				if certain < linked {
					*head = log.Before(*head, own.refs[certain])
				}
			}
		}
	}
	log.Link(own.refs[linked:], own.keys[linked:])
	j.choose(side.Other())
	return nil
}

// choose leaves out the rows that found nothing and need nothing more.
func (j *symmetricJoin) choose(side plan.Side) {
	s, rows := j.sides[side], j.round.sides[side]
	all := oneIf(s.refusesDuplicates || s.onePerKey || j.sides[side.Other()].log.Spilled())
	// padded says whether a row without partners comes out at once: if it is not kept, and if it is.
	padded := [2]int{oneIf(s.preserved), oneIf(s.preserved && !s.timed)}
	chosen, n := slices.Grow(rows.chosen, len(rows.heads))[:len(rows.heads)], 0
	for row, head := range rows.heads {
		chosen[n] = int32(row)
		n += all | padded[oneIf(rows.kept[row])] | oneIf(head != 0) | oneIf(rows.kinds[row] != vector.Insert)
	}
	rows.chosen = chosen[:n]
}

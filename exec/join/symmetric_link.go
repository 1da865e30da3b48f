package join

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// linkTasks returns the round's work in the indexes, as tasks that can run at once. Each log links its side's
// rows, and finds the heads of the other side's.
func (j *symmetricJoin) linkTasks() (tasks []func()) {
	stores := oneIf(j.sides[plan.LeftSide].stores) + oneIf(j.sides[plan.RightSide].stores)
	shards := (j.round.workers() + stores - 1) / stores
	for side, s := range j.sides {
		own, probes := j.round.sides[side], j.round.sides[s.side.Other()]
		switch {
		case !s.stores:
		case len(own.refs) == 0:
			// The index does not change, so any worker can look up any row.
			for from := 0; from < len(probes.keys); from += sharedRows {
				to := min(from+sharedRows, len(probes.keys))
				some := &roundSide{keys: probes.keys[from:to], heads: probes.heads[from:to]}
				tasks = append(tasks, func() { j.link(s, own, some) })
			}
		case shards == 1:
			tasks = append(tasks, func() { j.link(s, own, probes) })
			tasks = append(tasks, func() { s.log.LinkRecords(own.refs, own.keys, 0, 1) })
		default:
			for shard := range shards {
				tasks = append(tasks, func() { j.linkShard(s, shard, shards) })
			}
		}
	}
	return tasks
}

// linkShard does the work in one shard of a side's indexes.
func (j *symmetricJoin) linkShard(s *symmetricSide, shard, shards int) {
	all, allProbes := j.round.sides[s.side], j.round.sides[s.side.Other()]
	own, _ := all.inShard(s.log, shard, shards)
	probes, rows := allProbes.inShard(s.log, shard, shards)
	j.link(s, own, probes)
	for i, row := range rows {
		allProbes.heads[row] = probes.heads[i]
	}
	s.log.LinkRecords(all.refs, all.keys, shard, shards)
}

// inShard returns what link needs of the rows whose key is in one of a log's shards, and which rows those are.
func (s *roundSide) inShard(log *rowlog.Log, shard, shards int) (*roundSide, []int32) {
	first, end := log.Shard(shard, shards)
	rows, n := make([]int32, len(s.keys)), 0
	for row, key := range s.keys {
		rows[n] = int32(row)
		n += oneIf(int64(key) >= first) & oneIf(int64(key) < end)
	}
	part := &roundSide{
		positions: make([]vector.Position, n), refs: make([]rowlog.Ref, n), keys: make([]rowlog.Hash, n),
		heads: make([]rowlog.Ref, n),
	}
	for i, row := range rows[:n] {
		part.positions[i], part.refs[i], part.keys[i] = s.positions[row], s.refs[row], s.keys[row]
	}
	return part, rows[:n]
}

// link links some of a side's rows, and sets the heads of the rows of the other side that may be their
// partners. Both go by groups, so that their cache misses overlap.
func (j *symmetricJoin) link(s *symmetricSide, own, probes *roundSide) {
	log, linked := s.log, 0
	before := func(probe, from, to int) int {
		if from == to {
			return from
		}
		return own.countBefore(probes.positions[probe], s.side == j.first, from, to)
	}
	for from := 0; from < len(probes.keys); from += rowlog.GroupRows {
		to := min(from+rowlog.GroupRows, len(probes.keys))
		certain, next := before(from, linked, len(own.refs)), before(to-1, linked, len(own.refs))
		log.LinkKeys(own.refs[linked:next], own.keys[linked:next])
		linked = next
		log.Heads(probes.heads[:from], probes.keys[from:to])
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
	log.LinkKeys(own.refs[linked:], own.keys[linked:])
}

// choose returns, in dst's memory, those of a side's rows from to to-1 that have more to do than be stored.
func (j *symmetricJoin) choose(dst []int32, side plan.Side, from, to int) []int32 {
	s, rows := j.sides[side], j.round.sides[side]
	all := oneIf(s.refusesDuplicates || s.onePerKey || j.sides[side.Other()].log.Spilled())
	// padded says whether a row without partners comes out at once: if it is not kept, and if it is.
	padded := [2]int{oneIf(s.preserved), oneIf(s.preserved && !s.timed)}
	chosen, n := slices.Grow(dst[:0], to-from)[:to-from], 0
	for row := from; row < to; row++ {
		chosen[n] = int32(row)
		n += all | padded[oneIf(rows.kept[row])] | oneIf(rows.heads[row] != 0) | oneIf(rows.kinds[row] != vector.Insert)
	}
	return chosen[:n]
}

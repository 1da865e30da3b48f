package aggregate

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// fold is one row of a batch going into its group. Each fold gives a result.
type fold struct {
	group, row int32
	// before is the fold that gave the group's last result, if it had one.
	before int32
	// weight is 1, or -1 for a retraction. With 0 the fold only gives the result that the group has already.
	weight  int8
	outcome outcome
}

// outcome is what a fold does to its group's row in the output.
type outcome uint8

const (
	stays outcome = iota
	appears
	updates
	vanishes
)

// changes is a run of a streaming aggregate's folds. Each call goes through them by itself, in one loop, and
// gives a column of results. A result is computed once, although it is emitted and later retracted.
type changes struct {
	folds []fold
	// results has a column for each call, and in the end a row for each fold.
	results []*vector.Vector
	// first is the number of folds[0]. The numbers go on from one run to the next.
	first int64
	// rows is the most input rows that the run has.
	rows int
}

// begin starts a run of at most so many rows.
func (c *changes) begin(results []types.Type, rows int) {
	room := rows + rows/16
	if c.rows > 0 {
		room = max(room*len(c.folds)/c.rows, 1)
	}
	c.first, c.folds, c.rows = c.first+int64(len(c.folds)), c.folds[:0], rows
	c.results = make([]*vector.Vector, len(results))
	for i, result := range results {
		c.results[i] = vector.New(result, room)
	}
}

// add returns the fold's number.
func (c *changes) add(f fold) int64 {
	c.folds = append(c.folds, f)
	return c.first + int64(len(c.folds)-1)
}

// selection returns the run's changes. keys has the key of each group, and positions the position of each row.
// With repeats, a group's row is updated even if it is unchanged.
func (c *changes) selection(keys *vector.Batch, positions []vector.Position, repeats bool) flow.Selection {
	most := 2 * min(len(c.folds), c.rows)
	groups, results := make([]int32, most), make([]int32, most)
	kinds, at := make([]vector.Kind, most), make([]vector.Position, most)
	n, onlyInserts := 0, true
	give := func(f *fold, kind vector.Kind, result int32) {
		groups[n], results[n], kinds[n], at[n] = f.group, result, kind, positions[f.row]
		n++
	}
	for i := range c.folds {
		switch f := &c.folds[i]; {
		case f.outcome == appears:
			give(f, vector.Insert, int32(i))
		case f.outcome == vanishes:
			give(f, vector.Delete, f.before)
			onlyInserts = false
		case f.outcome == updates && (repeats || !sameRow(c.results, int(f.before), c.results, i)):
			give(f, vector.UpdateBefore, f.before)
			give(f, vector.UpdateAfter, int32(i))
			onlyInserts = false
		}
	}
	s := flow.Selection{Positions: at[:n]}
	if !onlyInserts {
		s.Kinds = kinds[:n]
	}
	for _, key := range keys.Columns {
		// Keys are only ever appended, so others may read those that are there now.
		s.Columns, s.Rows = append(s.Columns, key.Slice(0, keys.Len)), append(s.Rows, groups[:n])
	}
	for _, result := range c.results {
		s.Columns, s.Rows = append(s.Columns, result), append(s.Rows, results[:n])
	}
	return s
}

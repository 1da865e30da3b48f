package join

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// candidates are the build rows that may be partners of each probe row: a superset, in any order.
type candidates struct {
	// spans has one for each probe row.
	spans []span
	// entries, unless nil, is what spans index: the low half of an entry is a build row.
	entries []uint64
	// keysEqual is set if every candidate is known to agree on the keys.
	keysEqual bool
}

// span is the numbers from from to to-1.
type span struct{ from, to int32 }

func (c candidates) row(i int32) int32 {
	if c.entries == nil {
		return i
	}
	return int32(c.entries[i])
}

// pairBuffer holds candidate pairs until there are enough to check a column at a time.
type pairBuffer struct {
	*pairing
	found candidates
	// sides and rows are indexed by side. Pair i is row rows[side][i] of each.
	sides [2]markedRows
	rows  [2][]int32
	limit int
	emit  vector.Emit
}

// pair checks the candidates, marks the rows that match and emits the pairs, in probe order.
func (p *pairing) pair(probe, build markedRows, found candidates, emit vector.Emit) error {
	// A probe batch whose rows have one partner each stays one batch, so that its columns need not be copied.
	width := probe.widest + build.widest
	limit := max(vector.RowsPerBatch(width), min(probe.Len, vector.BatchBytes/max(width, 1)))
	b := &pairBuffer{pairing: p, found: found, limit: limit, emit: emit}
	b.sides[p.probeSide], b.sides[p.buildSide] = probe, build
	for side := range b.rows {
		b.rows[side] = make([]int32, 0, min(b.limit, probe.Len*build.Len))
	}
	if !p.givesPairs && probe.matched != nil {
		return b.untilMatched()
	}
	for row := b.addSingles(0); row < len(found.spans); row = b.addSingles(row + 1) {
		s := found.spans[row]
		if build.spent != nil && s.from < s.to {
			s.from = b.firstUnmatched(s)
		}
		if err := b.add(int32(row), s); err != nil {
			return err
		}
	}
	return b.flush()
}

// addSingles is add for the probe rows from one on, as long as they have one candidate at most and leave room
// in the buffer. It returns the first that it did not add. It does not branch on whether a row has a candidate.
func (b *pairBuffer) addSingles(row int) int {
	spans, entries, count := b.found.spans, b.found.entries, len(b.rows[0])
	room := min(b.limit, cap(b.rows[0]), cap(b.rows[1])) - 1
	if len(entries) == 0 || room <= 0 {
		return row
	}
	probeRows, buildRows, last := b.rows[b.probeSide][:room], b.rows[b.buildSide][:room], int32(len(entries)-1)
	for ; row < len(spans) && count < room; row++ {
		s := spans[row]
		if s.to-s.from > 1 {
			break
		}
		probeRows[count], buildRows[count] = int32(row), int32(entries[min(s.from, last)])
		count += int(max(s.to-s.from, 0))
	}
	b.truncate(count)
	return row
}

// untilMatched tries a probe row's candidates in runs of doubling length, and stops at its first partner.
func (b *pairBuffer) untilMatched() error {
	matched := b.sides[b.probeSide].matched
	for length, more := int32(1), true; more; length = min(2*length, 1<<20) {
		more = false
		for row := range b.found.spans {
			rest := &b.found.spans[row]
			if rest.from >= rest.to || matched.has(int32(row)) {
				continue
			}
			run := span{rest.from, min(rest.from+length, rest.to)}
			rest.from, more = run.to, true
			if err := b.add(int32(row), run); err != nil {
				return err
			}
		}
		if err := b.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (b *pairBuffer) firstUnmatched(s span) int32 {
	build, first := b.sides[b.buildSide], s.from
	for first < s.to && build.matched.has(b.found.row(first)) {
		first += max(build.spent[first].Load(), 1)
	}
	build.spent[s.from].Store(first - s.from)
	return first
}

func (b *pairBuffer) add(probeRow int32, s span) error {
	probeRows, buildRows := &b.rows[b.probeSide], &b.rows[b.buildSide]
	for i := s.from; i < s.to; i++ {
		*probeRows, *buildRows = append(*probeRows, probeRow), append(*buildRows, b.found.row(i))
		if len(*probeRows) == b.limit {
			if err := b.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *pairBuffer) flush() error {
	defer b.truncate(0)
	for key := range b.node.Keys {
		if !b.found.keysEqual {
			b.keepEqual(key)
		}
	}
	if err := b.keepResidual(); err != nil {
		return err
	}
	for side, rows := range b.rows {
		b.sides[side].matched.addAll(rows)
	}
	if b.pairs != nil {
		b.pairs.Add(int64(len(b.rows[0])))
	}
	if !b.givesPairs || len(b.rows[0]) == 0 {
		return b.ctx.Err()
	}
	return b.emit(b.gather(b.outputColumns))
}

func (b *pairBuffer) keepEqual(key int) {
	left, right := b.sides[0].Columns[b.keyPlaces[0][key]], b.sides[1].Columns[b.keyPlaces[1][key]]
	leftRows, rightRows, kept := b.rows[0], b.rows[1], 0
	plainInts := left.Storage == types.StoreInt && left.Nulls == nil && right.Nulls == nil
	nullsMatch := b.node.Keys[key].NullsMatch
	for i, l := range leftRows {
		r := rightRows[i]
		leftRows[kept], rightRows[kept] = l, r
		var equal bool
		if plainInts {
			equal = left.Ints[l] == right.Ints[r]
		} else {
			equal = vector.Compare(left, int(l), right, int(r)) == 0 && (nullsMatch || !left.IsNull(int(l)))
		}
		if equal {
			kept++
		}
	}
	b.truncate(kept)
}

func (b *pairBuffer) keepResidual() error {
	if b.residual == nil || len(b.rows[0]) == 0 {
		return nil
	}
	kept, err := b.residual.Select(b.gather(b.residualColumns))
	for _, rows := range b.rows {
		for i, pair := range kept {
			rows[i] = rows[pair]
		}
	}
	b.truncate(len(kept))
	return err
}

func (b *pairBuffer) truncate(pairs int) { b.rows[0], b.rows[1] = b.rows[0][:pairs], b.rows[1][:pairs] }

func (b *pairBuffer) gather(columns []pairColumn) *vector.Batch {
	result := &vector.Batch{Len: len(b.rows[0]), Columns: make([]*vector.Vector, len(columns))}
	whole := result.Len == b.sides[b.probeSide].Len && countsUp(b.rows[b.probeSide])
	for i, column := range columns {
		result.Columns[i] = b.sides[column.side].Columns[column.place]
		if !whole || column.side != b.probeSide {
			result.Columns[i] = result.Columns[i].Take(b.rows[column.side])
		}
	}
	return result
}

// countsUp reports whether the rows are 0, 1, 2 and so on.
func countsUp(rows []int32) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return true
}

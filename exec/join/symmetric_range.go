package join

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// An index of spans costs about as much for each row as passing so many in a chain. It is not worth building
// for fewer than leastWaste.
const wastePerRow, leastWaste = 24, 512

// rangeSearch has a symmetric join find partners by the overlaps of its condition: a band, a range or the
// branches of an OR. It only narrows the candidates, which are still tested, and come in the same order.
//
// Most keys have few rows, and their chains are faster. So it begins in the first round that passes or rejects
// too many rows, as soon as that has, and then stays.
type rangeSearch struct {
	spanners [2]rowlog.Spanner
	// waste counts the rows that the round has visited in vain.
	waste atomic.Int64
	inUse bool

	// These are for the round under way. spans has, for each side and way to search, those of the round's rows.
	prepare sync.Once
	spans   [2][][]rowlog.Span
}

// newRangeSearch returns nil if the condition has nothing to search by.
func newRangeSearch(env *flow.Env, node *plan.Join, shapes [2]*streamShape) (r *rangeSearch, err error) {
	overlaps := node.Overlaps()
	if len(overlaps) == 0 {
		return nil, nil
	}
	r = &rangeSearch{}
	for _, side := range streamSides {
		r.spanners[side], err = newSpanner(env, overlaps, side, shapes[side])
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// searchesRanges reports whether the round goes by spans, for which it then makes ready. Probers call it at once.
func (j *symmetricJoin) searchesRanges() bool {
	r := j.ranges
	if r == nil || !r.inUse && r.waste.Load() <= int64(wastePerRow*j.round.rows+leastWaste) {
		return false
	}
	r.prepare.Do(func() {
		_ = j.round.eachSide(func(side plan.Side) error {
			log, refs := j.sides[side].log, j.round.sides[side].refs
			log.IndexSpans(r.spanners[side])
			if j.sides[side.Other()].stores && len(refs) > 0 {
				records := make([][]byte, len(refs))
				for i, ref := range refs {
					records[i] = log.Row(ref).Record()
				}
				r.spans[side] = r.spanners[side](records)
			}
			return nil
		})
	})
	return true
}

// appendSpans adds a row's span for each way to search.
func (j *symmetricJoin) appendSpans(dst []rowlog.Span, a *arrival) []rowlog.Span {
	row, _ := slices.BinarySearch(j.round.sides[a.side].refs, a.ref)
	for _, spans := range j.ranges.spans[a.side] {
		dst = append(dst, spans[row])
	}
	return dst
}

func (r *rangeSearch) endRound(rows int) {
	r.inUse = r.inUse || r.waste.Load() > int64(wastePerRow*rows+leastWaste)
	r.waste.Store(0)
	r.prepare, r.spans = sync.Once{}, [2][][]rowlog.Span{}
}

// The ends of a span stay within these, so that none is rowlog.NoSpan or is taken for that of a row that is gone.
const leastEnd, greatestEnd = math.MinInt64 + 1, math.MaxInt64 - 1

func newSpanner(env *flow.Env, overlaps []plan.Overlap, side plan.Side, shape *streamShape) (rowlog.Spanner, error) {
	var ends []expr.Expr // low and high in turn
	for _, o := range overlaps {
		ends = append(ends, o.Low[side], o.High[side])
	}
	columns := expr.Columns(slices.DeleteFunc(slices.Clone(ends), func(e expr.Expr) bool { return e == nil })...)
	programs := make([]*expr.Program, len(ends))
	for i, end := range ends {
		if end == nil {
			continue
		}
		program, err := expr.Compile(end, columns, env.Functions)
		if err != nil {
			return nil, err
		}
		programs[i] = program
	}
	return func(records [][]byte) [][]rowlog.Span {
		batch := &vector.Batch{Len: len(records)}
		for _, place := range plan.Indexes(shape.columns, columns) {
			batch.Columns = append(batch.Columns, shape.layout.Column(place, records))
		}
		ways := make([][]rowlog.Span, len(overlaps))
		for way, o := range overlaps {
			ways[way] = slices.Repeat([]rowlog.Span{{Low: leastEnd, High: greatestEnd}}, batch.Len)
			setEnds(ways[way], programs[2*way], batch, o.Equal, func(s *rowlog.Span, end int64) { s.Low = end })
			setEnds(ways[way], programs[2*way+1], batch, o.Equal, func(s *rowlog.Span, end int64) { s.High = end })
		}
		return ways
	}, nil
}

// setEnds computes one end of each row's span. An end that overflows stays open, and the condition then decides.
func setEnds(spans []rowlog.Span, end *expr.Program, batch *vector.Batch, hashed bool, set func(*rowlog.Span, int64)) {
	if end == nil {
		return
	}
	values, err := end.Eval(batch)
	if err != nil {
		if half := batch.Len / 2; half > 0 {
			setEnds(spans[:half], end, batch.Slice(0, half), hashed, set)
			setEnds(spans[half:], end, batch.Slice(half, batch.Len), hashed, set)
		}
		return
	}
	var hashes []uint64
	if hashed {
		hashes = vector.Hash(nil, []*vector.Vector{values}, batch.Len)
	}
	for row := range spans {
		switch {
		case values.IsNull(row) || spans[row] == rowlog.NoSpan:
			spans[row] = rowlog.NoSpan
		case hashed:
			set(&spans[row], int64(hashes[row]>>2))
		default:
			set(&spans[row], min(max(ordinal(values, row), leastEnd), greatestEnd))
		}
	}
}

// ordinal returns a number that never falls as a value rises. Values that are close may share one.
func ordinal(values *vector.Vector, row int) int64 {
	switch values.Storage {
	case types.StoreFloat:
		return floatOrdinal(values.Floats[row])
	case types.StoreDecimal:
		return decimalOrdinal(values.Decimals[row])
	case types.StoreBytes:
		var prefix [8]byte
		copy(prefix[:], values.Bytes(row))
		return int64(binary.BigEndian.Uint64(prefix[:]) ^ 1<<63)
	default:
		return values.Ints[row]
	}
}

// floatOrdinal agrees with vector.CompareFloats.
func floatOrdinal(f float64) int64 {
	switch magnitude := int64(math.Float64bits(math.Abs(f))); {
	case math.IsNaN(f):
		return math.MaxInt64
	case f < 0:
		return -magnitude
	default:
		return magnitude
	}
}

// decimalOrdinal is like a float: the length of the magnitude in bits, and then the first of those bits.
func decimalOrdinal(d decimal.Int128) int64 {
	const kept = 55
	magnitude := d.Abs()
	high, low := uint64(magnitude.Hi), magnitude.Lo
	length := bits.Len64(low)
	if high != 0 {
		length = 64 + bits.Len64(high)
	}
	if dropped := length - kept; dropped >= 64 {
		low = high >> (dropped - 64)
	} else if dropped > 0 {
		low = low>>dropped | high<<(64-dropped)
	}
	n := int64(length)<<kept | int64(low)
	if d.Hi < 0 {
		return -n
	}
	return n
}

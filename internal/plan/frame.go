package plan

import (
	"time"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Frame is the rows of its partition that a window function reads for a row. Both bounds are inclusive.
type Frame struct {
	// Range measures the bounds by the value of the sort key, so that rows which tie, called peers, are in or out
	// together. Otherwise they count rows.
	Range      bool
	Start, End FrameBound
}

// FrameBound is one end of a frame. The zero value is the current row.
type FrameBound struct {
	Unbounded bool
	// Offset is negative before the row. It counts rows, microseconds, or the last digit of an exact sort key.
	// Float takes its place for a key that is a float.
	Offset int64
	Float  float64
}

func (b FrameBound) negated() FrameBound {
	b.Offset, b.Float = -b.Offset, -b.Float
	return b
}

func (b FrameBound) hasOffset() bool { return b.Offset != 0 || b.Float != 0 }

// Measures reports whether the frame goes by a distance between values.
func (f Frame) Measures() bool { return f.Range && (f.Start.hasOffset() || f.End.hasOffset()) }

// Extent is how far some frames reach on one side of a row: as far as any of its fields says.
type Extent struct {
	// Whole is all of the partition on that side.
	Whole bool
	Rows  int64
	// Range takes in the row's peers, and the rows within Distance, which is not negative.
	Range    bool
	Distance FrameBound
}

// include widens the extent to a bound whose offset is positive on the extent's side.
func (e *Extent) include(ranged bool, bound FrameBound) {
	switch {
	case bound.Unbounded:
		e.Whole = true
	case ranged:
		e.Range = true
		e.Distance.Offset, e.Distance.Float = max(e.Distance.Offset, bound.Offset), max(e.Distance.Float, bound.Float)
	default:
		e.Rows = max(e.Rows, bound.Offset)
	}
}

// ByValueAlone reports whether the extent has no row that is further away than Distance.
func (e Extent) ByValueAlone() bool { return !e.Whole && e.Rows == 0 }

// PassesPeers reports whether the extent can have a row that is not a peer.
func (e Extent) PassesPeers() bool { return !e.ByValueAlone() || e.Distance.hasOffset() }

// Duration returns Distance, for a sort key that is a time.
func (e Extent) Duration() time.Duration { return time.Duration(e.Distance.Offset) * time.Microsecond }

// SpellFrame returns a frame as SQL. constant spells an offset.
func (o *Over) SpellFrame(frame Frame, constant func(expr.Expr) string) string {
	spell := func(bound FrameBound, unbounded string) string {
		switch {
		case bound.Unbounded:
			return unbounded
		case bound.Offset < 0 || bound.Float < 0:
			return constant(o.offset(frame, bound.negated())) + " PRECEDING"
		case bound.hasOffset():
			return constant(o.offset(frame, bound)) + " FOLLOWING"
		default:
			return "CURRENT ROW"
		}
	}
	unit := "ROWS"
	if frame.Range {
		unit = "RANGE"
	}
	return unit + " BETWEEN " + spell(frame.Start, "UNBOUNDED PRECEDING") + " AND " +
		spell(frame.End, "UNBOUNDED FOLLOWING")
}

func (o *Over) offset(frame Frame, bound FrameBound) expr.Expr {
	key := types.BigInt
	if frame.Range {
		key = o.Order[0].Column.Of
	}
	switch {
	case key.IsInteger():
		return expr.BigInt(bound.Offset)
	case key.Storage() == types.StoreFloat:
		return &expr.Literal{Value: types.Value{Float: bound.Float}, Of: types.Double}
	case key.Kind == types.KindDecimal:
		digits := types.Decimal(types.MaxDecimalPrecision, key.Scale)
		return &expr.Literal{Value: types.Value{Decimal: decimal.FromInt64(bound.Offset)}, Of: digits}
	default:
		return expr.Interval(time.Duration(bound.Offset) * time.Microsecond)
	}
}

package bind

import (
	"math"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

var unbounded = plan.FrameBound{Unbounded: true}

// hasDistance reports whether a frame, which may be nil, is a RANGE with an offset.
func hasDistance(frame *ast.Frame) bool {
	return frame != nil && !frame.Rows && (frame.Start.Offset != nil || frame.End.Offset != nil)
}

// frame binds a window's frame. Without one, it is the rows up to the last peer.
func (b *Binder) frame(node *plan.Over, window *ast.Window) (frame plan.Frame, err error) {
	written := window.Frame
	if written == nil {
		written = &ast.Frame{End: ast.FrameBound{Kind: ast.CurrentRow}}
	}
	switch start, end := written.Start.Kind, written.End.Kind; {
	case start > end || start == ast.UnboundedFollowing || end == ast.UnboundedPreceding:
		return frame, diag.Errorf(window.Pos, "this frame starts after it ends").
			WithHint("the earlier bound comes first, as in BETWEEN 2 PRECEDING AND CURRENT ROW")
	case hasDistance(written) && len(node.Order) != 1:
		return frame, diag.Errorf(window.Pos, "RANGE with an offset needs exactly one ORDER BY key").
			WithHint("order by the time or number that it measures, or count rows with ROWS")
	case !written.Rows && len(window.OrderBy) == 0:
		return plan.Frame{Start: unbounded, End: unbounded}, nil // all rows are peers
	}
	frame.Range = !written.Rows && !goesByArrival(node, window)
	frame.Start, err = b.frameBound(node, frame.Range, written.Start)
	if err != nil {
		return frame, err
	}
	frame.End, err = b.frameBound(node, frame.Range, written.End)
	return frame, err
}

func (b *Binder) frameBound(node *plan.Over, ranged bool, written ast.FrameBound) (bound plan.FrameBound, err error) {
	switch {
	case written.Offset == nil:
		return plan.FrameBound{Unbounded: written.Kind != ast.CurrentRow}, nil
	case ranged:
		bound, err = b.distance(node.Order[0].Column, written.Offset)
	default:
		bound.Offset, err = b.rowOffset("the offset of ROWS", written.Offset)
	}
	if err == nil && (bound.Offset < 0 || bound.Float < 0) {
		err = diag.Errorf(written.Offset.Position(), "a frame's offset cannot be negative")
	}
	if written.Kind == ast.Preceding {
		bound.Offset, bound.Float = -bound.Offset, 0-bound.Float
	}
	return bound, err
}

// rowOffset binds a constant number of rows. One that no partition can reach is cut, so that sums cannot overflow.
func (b *Binder) rowOffset(what string, e ast.Expr) (int64, error) {
	const most = 1 << 60
	n, err := b.constant(what, e)
	if err != nil {
		return 0, err
	}
	if !n.Of.IsInteger() || n.Value.Null {
		return 0, diag.DatatypeMismatch.Errorf(e.Position(), "%s must be a whole number, not %s", what, expr.String(n))
	}
	return max(min(n.Value.Int, most), -most), nil
}

// distance binds the offset of a RANGE, in the units of its sort key.
func (b *Binder) distance(key *expr.Column, e ast.Expr) (plan.FrameBound, error) {
	const what = "the offset of RANGE"
	switch {
	case key.Of.IsTimestamp() || key.Of.Kind == types.KindDate || key.Of.Kind == types.KindTime:
		length, err := b.fixedLength(what, e)
		return plan.FrameBound{Offset: length.Microseconds()}, err
	case !key.Of.IsNumeric():
		return plan.FrameBound{}, diag.DatatypeMismatch.Errorf(e.Position(),
			"RANGE with an offset needs a time or a number to order by, but %s is %s", key.Name, key.Of).
			WithHint("count rows with ROWS")
	}
	offset, err := b.constant(what, e)
	if err != nil {
		return plan.FrameBound{}, err
	}
	unfit := diag.DatatypeMismatch.Errorf(e.Position(), "%s must be a number that fits %s, which is %s",
		what, key.Name, key.Of).WithHint("CAST the sort key to a type that has room for it")
	if !offset.Of.IsNumeric() || offset.Value.Null {
		return plan.FrameBound{}, unfit
	}
	asFloat, ok := b.converted(offset, types.Double)
	if !ok || math.IsNaN(asFloat.Float) || math.IsInf(asFloat.Float, 0) {
		return plan.FrameBound{}, unfit
	}
	if key.Of.Storage() == types.StoreFloat {
		return plan.FrameBound{Float: asFloat.Float}, nil
	}
	exact := &expr.Literal{Of: types.Decimal(types.MaxDecimalPrecision, key.Of.Scale)}
	exact.Value, ok = b.converted(offset, exact.Of)
	digits, fits := exact.Value.Decimal.Int64()
	if back, _ := b.converted(exact, types.Double); !ok || !fits || back.Float != asFloat.Float {
		return plan.FrameBound{}, unfit
	}
	return plan.FrameBound{Offset: digits}, nil
}

// converted casts a constant, and reports whether that was possible.
func (b *Binder) converted(constant *expr.Literal, to types.Type) (types.Value, bool) {
	cast, err := expr.NewCast(constant, to, false)
	if err != nil {
		return types.Value{}, false
	}
	result, ok := expr.Fold(cast, b.env).(*expr.Literal)
	if !ok {
		return types.Value{}, false
	}
	return result.Value, true
}

package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

const currentWatermark = "CURRENT_WATERMARK"

// specialForm returns what binds a call that package expr does not know, or nil.
func (s *scope) specialForm(name string) func(*ast.Call) (expr.Expr, error) {
	switch name {
	case ast.Between, ast.BetweenSymmetric:
		return s.between
	case ast.Overlaps:
		return s.overlaps
	case currentWatermark:
		return s.currentWatermark
	case ast.SourceWatermark:
		return func(e *ast.Call) (expr.Expr, error) {
			return nil, diag.Errorf(e.Pos, "%s can only be the whole of a table's WATERMARK", e.Name)
		}
	default:
		return nil
	}
}

func (s *scope) between(e *ast.Call) (expr.Expr, error) {
	args, err := s.arguments(expr.Coalesce, e.Args) // which gives parameters the others' common type
	if err != nil {
		return nil, err
	}
	value, low, high := args[0], args[1], args[2]
	upwards, err := s.bothAtLeast(value, low, high, value)
	if err != nil {
		return nil, err
	}
	if e.Name == ast.Between {
		return upwards, s.repeat(e.Pos, value, 1)
	}
	downwards, err := s.bothAtLeast(value, high, low, value)
	if err != nil {
		return nil, err
	}
	return test(expr.Or, upwards, downwards), s.repeat(e.Pos, upwards, 2)
}

// bothAtLeast returns a >= b AND d <= c.
func (s *scope) bothAtLeast(a, b, c, d expr.Expr) (expr.Expr, error) {
	first, err := s.newCall(expr.GreaterOrEqual, a, b)
	if err != nil {
		return nil, err
	}
	second, err := s.newCall(expr.LessOrEqual, d, c)
	if err != nil {
		return nil, err
	}
	return test(expr.And, first, second), nil
}

// overlaps includes the ends of both periods, as Flink does and the standard does not.
func (s *scope) overlaps(e *ast.Call) (expr.Expr, error) {
	args, err := each(e.Args, s.expression)
	if err != nil {
		return nil, err
	}
	left, err := s.period(args[0], args[1])
	if err != nil {
		return nil, err
	}
	right, err := s.period(args[2], args[3])
	if err != nil {
		return nil, err
	}
	meet, err := s.bothAtLeast(left[1], right[0], right[1], left[0])
	if err != nil {
		return nil, err
	}
	return meet, s.repeat(e.Pos, meet, 1)
}

// period returns the earlier and the later end, given one of them and either the other or a length.
func (s *scope) period(start, end expr.Expr) (ends [2]expr.Expr, err error) {
	if kind := end.Type().Kind; kind == types.KindInterval || kind == types.KindMonthInterval {
		end, err = s.newCall(expr.Add, start, end)
		if err != nil {
			return ends, err
		}
	}
	inOrder, err := s.newCall(expr.LessOrEqual, start, end)
	if err != nil {
		return ends, err
	}
	ends[0], err = s.newCall(expr.Case, inOrder, start, end)
	if err != nil {
		return ends, err
	}
	if t := ends[0].Type(); !t.IsTimestamp() && t.Kind != types.KindDate && t.Kind != types.KindTime {
		return ends, diag.DatatypeMismatch.Errorf(0, "OVERLAPS needs dates or times, but this is %s", t)
	}
	ends[1], err = s.newCall(expr.Case, inOrder, end, start)
	return ends, err
}

// currentWatermark adds a column to the rows that have the time.
func (s *scope) currentWatermark(e *ast.Call) (expr.Expr, error) {
	args, err := s.bindAll(e.Args)
	if err != nil {
		return nil, err
	}
	if len(args) != 1 || s.timeKindOf(args[0]) != plan.EventTime {
		return nil, diag.Errorf(e.Pos, "%s takes one column, which has a WATERMARK", e.Name)
	}
	time := args[0].(*expr.Column)
	place := slices.IndexFunc(s.hosts, func(h *host) bool { return plan.IndexOf(h.node.Columns(), time.ID) >= 0 })
	if place < 0 {
		return nil, diag.Errorf(e.Pos, "%s cannot read %s in %s", e.Name, time.Name, s.clause).
			WithHint("compute it in a subquery of the table that has the WATERMARK")
	}
	h, call := s.hosts[place], &expr.Call{Name: e.Name, Args: args}
	if known := findComputed(h.computed, call); known != nil {
		return known, nil
	}
	const milliseconds = 3
	watermark := s.ids.Column(expr.String(call), types.Type{Kind: time.Of.Kind, Precision: milliseconds})
	h.node = &plan.ReadWatermark{Unary: above(h.node, e.Pos), Time: time, Watermark: watermark}
	h.computed = append(h.computed, computation{value: call, column: watermark})
	return watermark, nil
}

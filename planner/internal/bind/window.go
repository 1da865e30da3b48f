package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

var windowKinds = map[ast.WindowKind]plan.WindowKind{
	ast.Tumble: plan.Tumble, ast.Hop: plan.Hop, ast.Cumulate: plan.Cumulate, ast.Session: plan.Session,
}

// window binds a window table function.
func (s *scope) window(written *ast.WindowTable) (*relation, error) {
	input, err := s.relation(written.Input, nil, nil)
	if err != nil {
		return nil, err
	}
	only := input.sources[0]
	columns, err := each(append([]ast.Ident{written.Time}, written.PartitionBy...),
		func(name ast.Ident) (*expr.Column, error) {
			value, err := s.rootScope().enter(input).name(&ast.Name{Parts: []ast.Ident{name}})
			column, _ := value.(*expr.Column)
			return column, err
		})
	if err != nil {
		return nil, err
	}
	window := &plan.Window{Unary: above(input.node, written.Pos)}
	window.Kind, window.Time, window.Partition = windowKinds[written.Kind], columns[0], columns[1:]
	if err := s.addBounds(window, written.Time.Pos); err != nil {
		return nil, err
	}
	if err := s.windowLengths(written, &window.Windowing); err != nil {
		return nil, err
	}

	var fields []field
	for _, f := range input.fields {
		// The windows of a windowed input give way to the new ones.
		if !slices.ContainsFunc(window.Bounds(),
			func(bound *expr.Column) bool { return strings.EqualFold(bound.Name, f.name) }) {
			fields = append(fields, f)
		}
	}
	for _, bound := range window.Bounds() {
		fields = append(fields, field{name: bound.Name, value: bound})
	}
	return aliased(window, fields, ast.Ident{Pos: written.Pos, Name: only.name}, written.Alias)
}

// addBounds checks a window's time, which is written at a position, and gives the window its columns.
func (b *Binder) addBounds(window *plan.Window, pos diag.Pos) error {
	at := window.Time
	if !at.Of.IsTimestamp() {
		return diag.Errorf(pos, "%s needs a TIMESTAMP, but %s is %s", window.Kind, at.Name, at.Of).
			WithHint("name the column that has the WATERMARK, or compute one, as in ts AS TO_TIMESTAMP_LTZ(millis, 3)")
	}
	milliseconds := types.Type{Kind: at.Of.Kind, Precision: 3}
	window.Start, window.End = b.ids.Column("window_start", milliseconds), b.ids.Column("window_end", milliseconds)
	window.LastInstant = b.ids.Column("window_time", milliseconds)
	b.times[window.LastInstant.ID] = b.times[at.ID]
	window.ByProcessingTime = b.times[at.ID] == plan.ProcessingTime
	return nil
}

func (b *Binder) windowLengths(written *ast.WindowTable, windowing *plan.Windowing) error {
	const mostWindows = 100_000
	var err error
	if windowing.Size, err = b.windowLength(written.Size, true); err != nil {
		return err
	}
	if windowing.Slide, err = b.windowLength(written.Slide, true); err != nil {
		return err
	}
	if windowing.Offset, err = b.windowLength(written.Offset, false); err != nil {
		return err
	}
	switch {
	case written.Kind == ast.Cumulate && windowing.Size%windowing.Slide != 0:
		return diag.Errorf(written.Size.Position(), "the size of CUMULATE must be a whole number of its steps").
			WithHint("the step comes first: CUMULATE(TABLE t, DESCRIPTOR(ts), step, size)")
	case written.Slide != nil && windowing.Size/windowing.Slide > mostWindows:
		return diag.Errorf(written.Slide.Position(), "%s would put a row in more than %d windows", written.Kind,
			mostWindows).
			WithHint("make this interval longer")
	default:
		return nil
	}
}

func (b *Binder) windowLength(e ast.Expr, positive bool) (time.Duration, error) {
	if e == nil {
		return 0, nil
	}
	length, err := b.fixedLength("a window's length", e)
	if err == nil && (positive && length <= 0 || length%time.Millisecond != 0) {
		err = diag.Errorf(e.Position(), "a window's length must be a positive whole number of milliseconds")
	}
	return length, err
}

// fixedLength binds a constant interval that does not depend on the calendar.
func (b *Binder) fixedLength(what string, e ast.Expr) (time.Duration, error) {
	length, err := b.constant(what, e)
	if err != nil {
		return 0, err
	}
	if length.Of.Kind != types.KindInterval || length.Value.Null {
		return 0, diag.Errorf(e.Position(), "%s must be an interval of milliseconds to days, not %s", what, length.Of).
			WithHint("write it as in INTERVAL '10' SECOND")
	}
	duration := time.Duration(length.Value.Int) * time.Microsecond
	if duration.Microseconds() != length.Value.Int {
		return 0, diag.Errorf(e.Position(), "%s is too long: the limit is 292 years", what)
	}
	return duration, nil
}

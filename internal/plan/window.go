package plan

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// WindowKind is a window table function.
type WindowKind uint8

// The window table functions.
const (
	Tumble WindowKind = iota
	Hop
	Cumulate
	Session
)

func (k WindowKind) String() string { return [...]string{"TUMBLE", "HOP", "CUMULATE", "SESSION"}[k] }

// Windowing says which windows a row belongs to. A window includes its start and not its end, and
// closes when the watermark reaches its end.
type Windowing struct {
	Kind WindowKind
	Time *expr.Column // of the input
	// Size is a window's length, CUMULATE's greatest length, or SESSION's gap.
	Size time.Duration
	// Slide is HOP's slide or CUMULATE's step.
	Slide     time.Duration
	Offset    time.Duration
	Partition []*expr.Column // SESSION only
	// Start, End and LastInstant are window_start, window_end and window_time.
	Start, End, LastInstant *expr.Column
}

// Bounds returns the three columns that windowing adds.
func (w *Windowing) Bounds() []*expr.Column { return []*expr.Column{w.Start, w.End, w.LastInstant} }

// ClosingClock returns the clock that reaches a window's end as it closes. A session closes only
// once the watermark has passed its end, since a row at the very end would still extend it.
func (w *Windowing) ClosingClock(input Clock) Clock {
	if w.Kind != Session {
		return input
	}
	closing := slices.Clone(input)
	for i := range closing {
		closing[i].Lag += time.Microsecond
	}
	return closing
}

// OutputClock returns the clock of rows that have been given their windows. It moves by whole
// milliseconds, or it could pass the window_time of a window that is still open.
func (w *Windowing) OutputClock(input Clock) Clock {
	output := slices.Clone(w.ClosingClock(input))
	for i, term := range output {
		output[i].Lag, output[i].Coarse = (term.Lag + time.Millisecond - 1).Truncate(time.Millisecond), true
	}
	return output
}

// Window gives each input row once for each of its windows. Streaming, it does so at once, except
// that a session's rows wait until it closes.
type Window struct {
	Unary
	Windowing
}

// Columns returns the input's columns, then the window's.
func (w *Window) Columns() []*expr.Column { return slices.Concat(w.Input.Columns(), w.Bounds()) }

// WindowAggregate aggregates an append-only stream by window and Groups, and emits each result once,
// when its window closes. A row whose window has closed is left out as late.
type WindowAggregate struct {
	Unary
	// Windowing assigns the windows. When it is nil the rows have theirs already: End is one of Groups.
	Windowing *Windowing
	End       *expr.Column
	Groups    []*expr.Column
	Calls     []AggregateCall
}

// Columns returns the groups, the calls, and then the columns of Windowing, if any.
func (w *WindowAggregate) Columns() []*expr.Column {
	columns := withCalls(w.Groups, w.Calls)
	if w.Windowing != nil {
		columns = append(columns, w.Windowing.Bounds()...)
	}
	return columns
}

// AwaitWindow holds each row of an append-only stream until its window closes, which is when a
// window join may emit it. A row whose window has closed is left out as late.
type AwaitWindow struct {
	Unary
	End *expr.Column
}

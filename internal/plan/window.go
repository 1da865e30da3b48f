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

// identifying returns the columns each of which alone tells a row's windows apart.
func (w *Windowing) identifying() []*expr.Column {
	if w.Kind == Cumulate {
		return []*expr.Column{w.End, w.LastInstant}
	}
	return w.Bounds()
}

func (m Mapping) windowing(w Windowing) Windowing {
	w.Time, w.Partition = m.column(w.Time), m.columns(w.Partition)
	w.Start, w.End, w.LastInstant = m.column(w.Start), m.column(w.End), m.column(w.LastInstant)
	return w
}

func windowing(w *Windowing) string {
	text := w.Kind.String() + "(" + expr.String(w.Time) + clause(" PARTITION BY ", w.Partition)
	if w.Kind == Hop || w.Kind == Cumulate {
		text += ", " + interval(w.Slide)
	}
	text += ", " + interval(w.Size)
	if w.Offset != 0 {
		text += ", " + interval(w.Offset)
	}
	return text + ")"
}

// Window gives each input row once for each of its windows. Streaming, it does so at once, except
// that a session's rows wait until it closes.
type Window struct {
	Unary
	Windowing
	// ByProcessingTime says that Time is one.
	ByProcessingTime bool
}

// Columns returns the input's columns, then the window's.
func (w *Window) Columns() []*expr.Column { return slices.Concat(w.Input.Columns(), w.Bounds()) }

func (w *Window) Copy(m Mapping) Node {
	return &Window{Unary: w.Unary, Windowing: m.windowing(w.Windowing), ByProcessingTime: w.ByProcessingTime}
}

// Traits lets a filter below a session only if it takes whole partitions, since any row can join two
// sessions into one.
func (w *Window) Traits() Traits {
	traits := Traits{FilterBy: w.Input.Columns(), KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: InputOrder}
	if w.Kind == Session {
		traits.FilterBy = w.Partition
	}
	return traits
}

func (w *Window) DeriveKeys() []Key {
	input := w.Input.Props().UniqueKeys
	if w.Kind == Tumble || w.Kind == Session {
		return input
	}
	var keys []Key
	for _, k := range input {
		for _, column := range w.identifying() {
			keys = append(keys, append(slices.Clone(k), column.ID))
		}
	}
	return keys
}

func (w *Window) Prune(needed expr.ColumnSet, p Pruner) {
	reads := needed.With(w.Partition...)
	reads.Add(w.Time)
	w.Input = p.Only(w.Input, reads)
}

func (w *Window) Separate(by []*expr.Column) {
	if w.Kind == Session {
		w.Partition = slices.Concat(by, w.Partition)
	}
}

func (w *Window) Estimate(e Estimator) float64 {
	if w.Slide > 0 {
		return e.Rows(w.Input) * float64(w.Size) / float64(w.Slide)
	}
	return e.Rows(w.Input)
}

func (*Window) NeverNull(Key) bool      { return false }
func (*Window) DeriveOrder() []SortKey  { return nil }
func (w *Window) Describe() Description { return titled(w, windowing(&w.Windowing)) }

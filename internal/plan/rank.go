package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// RankFunc is a function that numbers the rows of a partition.
type RankFunc uint8

// The ranking functions.
const (
	RowNumber RankFunc = iota
	SparseRank
	DenseRank
)

func (f RankFunc) String() string { return [...]string{"ROW_NUMBER", "RANK", "DENSE_RANK"}[f] }

// RankStrategy is how a Rank runs. The zero value is for bounded input.
type RankStrategy uint8

const (
	// RankBySort sorts bounded input.
	RankBySort RankStrategy = iota
	// TopN keeps the first Keep rows of each partition current.
	TopN
	// KeepLast keeps each partition's last row by event time, or by arrival if Order is empty.
	// The input is append-only, and Keep is 1.
	KeepLast
	// KeepFirst emits each partition's first row, once: by event time when the watermark has passed
	// it, or at once if Order is empty. The input is append-only, and Keep is 1.
	KeepFirst
	// WindowTopN emits the first Keep rows of each partition when its window, WindowEnd, closes.
	WindowTopN
)

// Rank numbers the rows of each partition, and keeps those numbered above Skip and up to Keep.
type Rank struct {
	Unary
	Func      RankFunc
	Partition []*expr.Column
	Order     []SortKey
	// OrderedBy is the kind of time that Order goes by, if it is one column.
	OrderedBy TimeKind
	// Number is the BIGINT result, or nil when nothing reads it.
	Number     *expr.Column
	Skip, Keep int64 // Keep may be NoLimit
	Strategy   RankStrategy
	WindowEnd  *expr.Column
}

// KeepsLast reports whether the rank keeps each partition's last row in time. Of rows with the same
// time that is the last to arrive, whereas every other rank puts the earlier of two equal rows first.
func (r *Rank) KeepsLast() bool {
	top := r.Func == RowNumber && r.Skip == 0 && r.Keep == 1
	return r.Strategy == KeepLast || top && r.OrderedBy != NotTime && len(r.Order) == 1 && r.Order[0].Descending
}

// Columns returns the input's columns, then Number.
func (r *Rank) Columns() []*expr.Column {
	if r.Number == nil {
		return r.Input.Columns()
	}
	return append(slices.Clone(r.Input.Columns()), r.Number)
}

func (r *Rank) Copy(m Mapping) Node {
	c := *r
	c.Partition, c.Order = m.columns(r.Partition), m.sortKeys(r.Order)
	c.Number, c.WindowEnd = m.column(r.Number), m.column(r.WindowEnd)
	return &c
}

// DeriveKeys drops the input's keys from a stream that shows the number: a row that changes place is
// in both places for a moment.
func (r *Rank) DeriveKeys() []Key {
	var keys []Key
	switch {
	case r.Func != RowNumber:
	case r.Keep == r.Skip+1:
		keys = append(keys, expr.IDs(r.Partition))
	case r.Number != nil:
		keys = append(keys, append(expr.IDs(r.Partition), r.Number.ID))
	}
	if r.Number == nil || r.Strategy != TopN {
		keys = append(keys, r.Input.Props().UniqueKeys...)
	}
	return keys
}

func (r *Rank) Prune(needed expr.ColumnSet, p Pruner) {
	if r.Number != nil && !needed[r.Number.ID] {
		r.Number = nil
	}
	reads := needed.With(slices.Concat(r.Partition, SortColumns(r.Order))...)
	reads.Add(r.WindowEnd)
	r.Input = p.Only(r.Input, reads)
}

func (r *Rank) Estimate(e Estimator) float64 {
	rows := e.Rows(r.Input)
	if r.Keep == NoLimit {
		return rows
	}
	return min(rows, e.Groups(r.Partition, rows)*float64(r.Keep-r.Skip))
}

func (r *Rank) Traits() Traits             { return Traits{FilterBy: r.Partition, RowOrder: InputOrder} }
func (*Rank) NeverNull(Key) bool           { return false }
func (*Rank) DeriveOrder() []SortKey       { return nil }
func (r *Rank) Separate(by []*expr.Column) { r.Partition = slices.Concat(by, r.Partition) }

var strategies = map[RankStrategy]string{
	TopN: " (top-N)", KeepLast: " (keep last)",
	KeepFirst: " (keep first)", WindowTopN: " (window top-N)",
}

func (r *Rank) Describe() Description {
	title := "Rank" + strategies[r.Strategy] + " " + r.Func.String() + clause(" for each ", r.Partition)
	if len(r.Order) > 0 {
		title += " by " + ordering(r.Order)
	}
	if r.Skip > 0 || r.Keep != NoLimit {
		title += ", " + places(r.Skip, r.Keep)
	}
	return Description{Title: title}
}

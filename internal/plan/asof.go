package plan

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// AsofStrategy is how an AsofJoin runs. The zero value is for bounded inputs.
type AsofStrategy uint8

const (
	// AsofByMerge merges bounded inputs that are sorted by MergeOrder.
	AsofByMerge AsofStrategy = iota
	// AsofByWatermark gives each row once, when no nearer partner can come. The inputs are append-only and
	// have no late rows, and Times are their event times.
	AsofByWatermark
	// AsofByRetraction gives each row at once, and again whenever its nearest partner changes.
	AsofByRetraction
	// AsofByTable stores the right side, which comes whole before any left row, and nothing of the left.
	AsofByTable
)

// AsofJoin pairs each left row with the nearest right row that agrees with it on Keys. Of equally near
// rows it takes the last to arrive.
type AsofJoin struct {
	Properties
	// Kind is Inner or Left.
	Kind  JoinKind
	Sides [2]Node
	Keys  []JoinKey
	// Times are the columns that nearness goes by, of any type that has an order. They are stored alike.
	Times [2]*expr.Column
	// Forward is set if the partner's time is after the row's, and Strict if the two cannot be equal.
	Forward, Strict bool
	// Within, unless 0, is a distance that the two times, which are then timestamps, must stay below.
	Within time.Duration
	// Output is as in Join. It has the left side's columns before the right side's.
	Output   []*expr.Column
	Strategy AsofStrategy
	Reason   string // why this strategy, for EXPLAIN
}

// Inputs returns the two sides.
func (j *AsofJoin) Inputs() []*Node { return []*Node{&j.Sides[LeftSide], &j.Sides[RightSide]} }

// Columns returns Output, or before pruning the columns of both sides.
func (j *AsofJoin) Columns() []*expr.Column {
	if j.Output != nil {
		return j.Output
	}
	return slices.Concat(j.Sides[LeftSide].Columns(), j.Sides[RightSide].Columns())
}

// KeyColumns returns one side's columns of Keys.
func (j *AsofJoin) KeyColumns(side Side) []*expr.Column { return keyColumns(j.Keys, side) }

// Given returns one side's columns of the output.
func (j *AsofJoin) Given(side Side) []*expr.Column {
	return expr.SetOf(j.Sides[side].Columns()).Among(j.Columns())
}

// MergeOrder returns the order in which each right row comes before the left rows that it can be the partner of.
func (j *AsofJoin) MergeOrder(side Side) []SortKey {
	by := SortKey{Column: j.Times[side]}
	by.Descending = j.Forward
	return append(Ascending(j.KeyColumns(side)), by)
}

// Nearness returns the comparison that a row and its partner must meet.
func (j *AsofJoin) Nearness() expr.Comparison {
	c := expr.Comparison{Operator: expr.GreaterOrEqual, Left: j.Times[LeftSide], Right: j.Times[RightSide]}
	if j.Strict {
		c.Operator = expr.Greater
	}
	if j.Forward {
		c.Operator = c.Mirror().Operator
	}
	return c
}

// InputClock returns the lesser of the inputs' watermarks.
func (j *AsofJoin) InputClock() Clock {
	return slices.Concat(j.Sides[LeftSide].Props().Clock, j.Sides[RightSide].Props().Clock)
}

func (j *AsofJoin) Copy(m Mapping) Node {
	c := *j
	c.Keys, c.Times, c.Output = m.joinKeys(j.Keys), [2]*expr.Column(m.columns(j.Times[:])), m.columns(j.Output)
	return &c
}

// Traits lets no filter down to the right side, where it would let a further row win.
func (j *AsofJoin) Traits() Traits {
	return Traits{FilterBy: j.Given(LeftSide), RowOrder: InputOrder}
}

func (j *AsofJoin) Prune(needed expr.ColumnSet, p Pruner) {
	j.Output = needed.Among(j.Columns())
	for _, side := range BothSides {
		reads := expr.SetOf(slices.Concat(j.Output, j.KeyColumns(side), j.Times[:]))
		j.Sides[side] = p.Only(j.Sides[side], reads)
	}
}

func (j *AsofJoin) DeriveKeys() []Key    { return j.Sides[LeftSide].Props().UniqueKeys }
func (*AsofJoin) NeverNull(Key) bool     { return false }
func (*AsofJoin) DeriveOrder() []SortKey { return nil }

func (j *AsofJoin) Estimate(e Estimator) float64 {
	e.Rows(j.Sides[RightSide]) // which tells the estimator of that side's columns
	return e.Rows(j.Sides[LeftSide])
}

func (j *AsofJoin) Lookback() Lookback {
	l, within := Lookback{IgnoresTTL: true}, Reach(j.Within)
	switch {
	case j.Strategy == AsofByTable:
		l.State, l.Output = []Reach{NoRows, FromStart}, []Reach{0, FromStart}
	case j.Strategy != AsofByWatermark:
	case j.Within == 0 && !j.Forward:
		l.State, l.Output = []Reach{0, FromStart}, []Reach{0, FromStart}
	case j.Within > 0:
		l.State, l.Output = []Reach{within, within}, []Reach{within, within}
	}
	return l
}

func (j *AsofJoin) Describe() Description {
	var conditions []expr.Expr
	for _, key := range j.Keys {
		conditions = append(conditions, key.Condition())
	}
	on := expr.Conjoin(append(conditions, j.Nearness().Expr())...)
	d := Description{Title: "AsofJoin " + j.Kind.String() + " join on " + expr.String(on)}
	if j.Within > 0 {
		d.Details = append(d.Details, "tolerance: the times are less than "+interval(j.Within)+" apart")
	}
	if j.Reason != "" {
		d.Details = append(d.Details, "why: "+j.Reason)
	}
	if j.Streaming {
		for side, name := range [2]string{"left", "right"} {
			d.Details = append(d.Details, name+" ("+Label(j.Sides[side])+"): "+j.describeStore(Side(side)))
		}
	}
	return d
}

func (j *AsofJoin) describeStore(side Side) string {
	own := expr.String(j.Times[side])
	var orWithin string
	if j.Within > 0 {
		orWithin = ", or the watermark reaches " + own + " + " + interval(j.Within)
	}
	switch {
	case j.Strategy == AsofByRetraction:
		return "sorted store; " + Store{}.freeing(j.Sides[side], false)
	case j.Strategy == AsofByTable && side == LeftSide:
		return "stores nothing"
	case j.Strategy == AsofByTable:
		return "sorted store; freed at the end"
	case j.Forward && side == LeftSide:
		return "sorted store; a row is freed when its partner is below the watermark" + orWithin
	case !j.Forward && side == RightSide:
		return "one row for each key; it is freed when a nearer one is below the watermark" + orWithin
	default:
		return "queue; a row is freed when the watermark passes " + own
	}
}

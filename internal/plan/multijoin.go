package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// MultiJoinName is the name of a MultiJoin in 'table.exec.disabled-operators'.
const MultiJoinName Algorithm = "MultiJoin"

// MultiJoinHint is the hint that asks for a MultiJoin.
const MultiJoinHint = "MULTI_JOIN"

// MultiJoin runs several inner and left joins of streams at once. It stores each input, and no partial result.
// A row that arrives, or is retracted, makes its part of the result anew by probing the other inputs in turn.
//
// At equal positions the inputs are taken in order.
type MultiJoin struct {
	Properties
	Members []Member
	Output  []*expr.Column
	// Windowed is set if all inputs are equated on their windows, and their rows expire as those close.
	Windowed bool
	Reason   string // why this operator, for EXPLAIN
}

// Member is one input of a MultiJoin.
type Member struct {
	Input Node
	// Optional is set for the right side of a left join.
	Optional bool
	// Store says what frees a row. Its Expiry is the latest event time at which the row can still be needed,
	// Reach is how far that is after the row's own event time, and Unique speaks of the first index.
	Store Store
	// Indexes are the keys by which the other inputs find these rows. Each is over the input's own columns.
	Indexes [][]expr.Expr
	// Probes is the path that each change to this input takes.
	Probes []Probe
	// Padding is set on one member at most, and only if no padded row is ever retracted. Probes then give the
	// rows that have no padding. When a row of this member expires, it takes this path to give the others.
	Padding []Probe
	// Hints are those that name the input, until the planner has applied them.
	Hints []Hint
}

// Probe is one step of a path. It extends partial rows with their partners in one member.
type Probe struct {
	Member int
	Kind   ProbeKind
	// Index is the place, among the member's Indexes, of the one to search, and Keys has a value for each of
	// its expressions.
	Index int
	Keys  []ProbeKey
	// Condition is the rest of what a partner must meet, and may be nil.
	Condition expr.Expr
	// Filter, unless nil, is tested on what the probe gives, padded rows included.
	Filter expr.Expr
}

// ProbeKey is a value, over the columns of a partial row, that a partner must have.
type ProbeKey struct {
	Value expr.Expr
	// NullsMatch is set for IS NOT DISTINCT FROM.
	NullsMatch bool
}

// ProbeKind says what a Probe does with a partial row.
type ProbeKind uint8

const (
	// InnerProbe gives it once for each partner.
	InnerProbe ProbeKind = iota
	// OuterProbe also gives it, padded, if it has no partner.
	OuterProbe
	// RepadProbe searches the optional member whose row is changing, and gives every partial row as it is. If
	// that has no other partner there, it also gives the opposite change to the padded row.
	RepadProbe
)

func (k ProbeKind) String() string { return [...]string{"inner", "outer", "repad"}[k] }

// Conditions returns all that a partner must meet: the keys, then the rest.
func (j *MultiJoin) Conditions(p Probe) []expr.Expr {
	var conditions []expr.Expr
	for i, key := range p.Keys {
		c := expr.Comparison{Operator: expr.Equal, Left: key.Value, Right: j.Members[p.Member].Indexes[p.Index][i]}
		if key.NullsMatch {
			c.Operator = expr.NotDistinct
		}
		conditions = append(conditions, c.Expr())
	}
	return append(conditions, expr.Conjuncts(p.Condition)...)
}

// InputClock returns the watermark that the state goes by: the least of the inputs'.
func (j *MultiJoin) InputClock() (clock Clock) {
	for _, m := range j.Members {
		clock = append(clock, m.Input.Props().Clock...)
	}
	return clock
}

// Pads reports whether some input is the right side of a left join.
func (j *MultiJoin) Pads() bool {
	return slices.ContainsFunc(j.Members, func(m Member) bool { return m.Optional })
}

// PadsOnExpiry reports whether padded rows wait until no partner can come.
func (j *MultiJoin) PadsOnExpiry() bool {
	return slices.ContainsFunc(j.Members, func(m Member) bool { return m.Padding != nil })
}

// Inputs returns the members' inputs.
func (j *MultiJoin) Inputs() []*Node {
	inputs := make([]*Node, len(j.Members))
	for i := range j.Members {
		inputs[i] = &j.Members[i].Input
	}
	return inputs
}

// Columns returns Output.
func (j *MultiJoin) Columns() []*expr.Column { return j.Output }

func (j *MultiJoin) Copy(m Mapping) Node {
	probe := func(p Probe) Probe {
		p.Keys = mapEach(p.Keys, func(key ProbeKey) ProbeKey { return ProbeKey{m.expr(key.Value), key.NullsMatch} })
		p.Condition, p.Filter = m.expr(p.Condition), m.expr(p.Filter)
		return p
	}
	c := *j
	c.Output = m.columns(j.Output)
	c.Members = mapEach(j.Members, func(member Member) Member {
		member.Store.Expiry, member.Store.Version = m.expr(member.Store.Expiry), m.column(member.Store.Version)
		member.Indexes = mapEach(member.Indexes, func(index []expr.Expr) []expr.Expr { return mapEach(index, m.expr) })
		member.Probes, member.Padding = mapEach(member.Probes, probe), mapEach(member.Padding, probe)
		member.Hints = m.hints(member.Hints)
		return member
	})
	return &c
}

func (j *MultiJoin) Traits() Traits { return Traits{KeepsAppendOnly: !j.Pads(), IgnoresOrder: true} }

// DeriveKeys follows the path of each member that is never padded. A key of that member is a key of the result,
// together with a key of each member in which a probe can find several partners.
func (j *MultiJoin) DeriveKeys() (keys []Key) {
	for _, start := range j.Members {
		if start.Optional {
			continue
		}
		own := start.Input.Props().UniqueKeys
		for _, p := range start.Probes {
			if j.Members[p.Member].UniqueOn(p.Index) {
				continue
			}
			theirs := j.Members[p.Member].Input.Props().UniqueKeys
			if len(theirs) == 0 {
				own = nil
			}
			own = mapEach(own, func(key Key) Key { return slices.Concat(key, theirs[0]) })
		}
		keys = append(keys, own...)
	}
	return keys
}

// UniqueOn reports whether an index is of plain columns, on which no two live rows agree.
func (m *Member) UniqueOn(index int) bool {
	var columns []*expr.Column
	for _, e := range m.Indexes[index] {
		column, ok := e.(*expr.Column)
		if !ok {
			return false
		}
		columns = append(columns, column)
	}
	_, unique := KeyWithin(m.Input, columns)
	return unique
}

func (j *MultiJoin) Prune(needed expr.ColumnSet, p Pruner) {
	j.Output = needed.Among(j.Output)
	reads := expr.SetOf(j.Output)
	reads.Add(expr.Columns(Expressions(j)...)...)
	for i := range j.Members {
		member := &j.Members[i]
		reads.Add(member.Store.Version)
		member.Input = p.Only(member.Input, reads)
	}
}

// Estimate follows the path of the first member, which is never optional.
func (j *MultiJoin) Estimate(e Estimator) float64 {
	first := j.Members[0]
	rows, path := e.Rows(first.Input), first.Probes
	for _, m := range j.Members {
		if m.Padding != nil {
			rows, path = e.Rows(m.Input), m.Padding
		}
	}
	for _, p := range path {
		probed := e.Rows(j.Members[p.Member].Input)
		pairs := rows * probed * e.Selectivity(expr.Conjoin(j.Conditions(p)...), max(rows, probed))
		if p.Kind == OuterProbe {
			pairs = max(pairs, rows)
		}
		rows = pairs * e.Selectivity(p.Filter, pairs)
	}
	return rows
}

// Lookback is bounded if every row expires a fixed time after its event time. The rows of one result row are
// then no further apart than the longest such time.
func (j *MultiJoin) Lookback() Lookback {
	if j.Windowed {
		return openWindows(len(j.Members))
	}
	l, longest := Lookback{IgnoresTTL: true}, Reach(0)
	for _, m := range j.Members {
		if m.Store.TTL > 0 {
			l.Unrepeatable, l.StateUnrepeatable = ForgetsByClock, true
		}
		if m.Store.Reach == nil {
			longest = FromStart
		} else {
			longest = max(longest, Reach(*m.Store.Reach))
		}
	}
	l.State = slices.Repeat([]Reach{longest}, len(j.Members))
	l.Output = l.State
	return l
}

func (*MultiJoin) DeriveOrder() []SortKey { return nil }
func (*MultiJoin) NeverNull(Key) bool     { return false }

package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// Match is MATCH_RECOGNIZE. It gives a row for each run of a partition's rows that fits a pattern.
//
// Each row starts an attempt, which has at most one match: the one that ends first and, of those, the one whose
// earlier variables take the most rows. Matches are given in the order of their first rows, so one waits while an
// earlier attempt is undecided. Giving a match ends the attempts that start before the row that it skips to.
type Match struct {
	Unary
	Partition []*expr.Column
	// Order has at least one key. Rows that tie are in order of arrival. Over a stream the first key is the input's
	// time, ascending, and no row is late.
	Order []SortKey
	// ByProcessingTime says that the first key is a processing time, ascending.
	ByProcessingTime bool
	// Pattern has a variable that must take a row, and has one after every greedy variable.
	Pattern []PatternVariable
	// Within, unless zero, is more than the time from a match's first row to its last.
	Within time.Duration
	Skip   MatchSkip
	// SkipTo is the place in Pattern of the variable that Skip names.
	SkipTo int
	Terms  []MatchTerm
	// Arguments are what the aggregates among Terms read. They are computed only for the rows that those take.
	Arguments []MatchArgument
	// RowTime, unless nil, is given the time at which a match was settled.
	RowTime *expr.Column
}

// PatternVariable takes from Min to Max rows, one after another, that meet its condition.
type PatternVariable struct {
	Name     string
	Min, Max int
	// Greedy says that no later variable may take the next row if that meets this one's condition.
	Greedy bool
	// Condition reads the row that is being tried, and Terms as they would be if the variable took it.
	Condition expr.Expr
}

// AnyNumber is the Max of a variable that can take any number of rows.
const AnyNumber = math.MaxInt

// MatchSkip says at which row the next match may start.
type MatchSkip uint8

// The forms of AFTER MATCH SKIP.
const (
	SkipToNextRow MatchSkip = iota
	SkipPastLastRow
	SkipToFirst
	SkipToLast
)

// MatchTerm is a value that depends on the rows that one variable has taken, or all of them have.
type MatchTerm struct {
	Kind TermKind
	// Variable is a place in Pattern, or AllVariables.
	Variable int
	// An aggregate uses all of AggregateCall, whose columns are those of Arguments. The other kinds have only an
	// Output and an Arg, which is a column of the input.
	AggregateCall
	Offset int
	// Measured says that the node gives Output.
	Measured bool
}

// AllVariables is the Variable of a term that names none.
const AllVariables = -1

// TermKind is a kind of MatchTerm.
type TermKind uint8

// FirstTerm and LastTerm read the row that is Offset rows from that end. They are NULL if there is none.
const (
	LastTerm TermKind = iota
	FirstTerm
	AggregateTerm
)

// Sees reports whether the rows of a variable count for the term.
func (t *MatchTerm) Sees(variable int) bool {
	return t.Variable == variable || t.Variable == AllVariables
}

// MatchArgument is a value of an input row, and the column by which terms know it.
type MatchArgument struct {
	Value  expr.Expr
	Column *expr.Column
}

// Columns returns the partition, the measured terms, and RowTime.
func (m *Match) Columns() []*expr.Column {
	columns := slices.Clone(m.Partition)
	for _, term := range m.Terms {
		if term.Measured {
			columns = append(columns, term.Output)
		}
	}
	if m.RowTime != nil {
		columns = append(columns, m.RowTime)
	}
	return columns
}

// SortKeys returns the order in which bounded rows must come. Processing time is the order of arrival.
func (m *Match) SortKeys() []SortKey {
	if m.ByProcessingTime {
		return Ascending(m.Partition)
	}
	return slices.Concat(Ascending(m.Partition), m.Order)
}

// Tested returns the columns that the conditions read.
func (m *Match) Tested() expr.ColumnSet {
	tested := expr.ColumnSet{}
	for _, variable := range m.Pattern {
		tested.Add(expr.Columns(variable.Condition)...)
	}
	return tested
}

func (m *Match) Copy(mapping Mapping) Node {
	c := *m
	c.Partition, c.Order, c.RowTime = mapping.columns(m.Partition), mapping.sortKeys(m.Order), mapping.column(m.RowTime)
	c.Arguments = mapEach(m.Arguments, func(a MatchArgument) MatchArgument {
		return MatchArgument{Value: mapping.expr(a.Value), Column: mapping.column(a.Column)}
	})
	c.Terms = mapEach(m.Terms, func(term MatchTerm) MatchTerm {
		term.AggregateCall = mapping.calls([]AggregateCall{term.AggregateCall})[0]
		return term
	})
	c.Pattern = mapEach(m.Pattern, func(variable PatternVariable) PatternVariable {
		variable.Condition = mapping.expr(variable.Condition)
		return variable
	})
	return &c
}

// Prune drops the terms that are neither needed nor tested.
func (m *Match) Prune(needed expr.ColumnSet, p Pruner) {
	reads := m.Tested()
	var kept []MatchTerm
	for _, term := range m.Terms {
		term.Measured = term.Measured && needed[term.Output.ID]
		if term.Measured || reads[term.Output.ID] {
			kept = append(kept, term)
			reads.Add(term.Arg, term.Filter)
		}
	}
	m.Terms = kept
	if m.RowTime != nil && !needed[m.RowTime.ID] {
		m.RowTime = nil
	}
	for _, argument := range m.Arguments {
		reads.Add(argument.Column)
		reads.Add(expr.Columns(argument.Value)...)
	}
	m.Input = p.Only(m.Input, reads.With(m.Partition...).With(SortColumns(m.Order)...))
}

// Lookback is short only for SKIP TO NEXT ROW. With any other, each match decides where the next may start.
func (m *Match) Lookback() Lookback {
	l := Lookback{IgnoresTTL: true, ByArrival: m.ByProcessingTime, Unrepeatable: volatile(Expressions(m)...)}
	if m.ByProcessingTime && m.Within > 0 {
		l.Unrepeatable = "its WITHIN goes by processing time"
	}
	l.StateUnrepeatable = l.Unrepeatable != ""
	if m.Within > 0 && m.Skip == SkipToNextRow && !m.ByProcessingTime {
		l.State, l.Output = []Reach{Reach(m.Within)}, []Reach{Reach(m.Within)}
	}
	return l
}

func (m *Match) Traits() Traits {
	return Traits{FilterBy: m.Partition, KeepsAppendOnly: true, RowOrder: InputOrder}
}

func (*Match) DeriveKeys() []Key              { return nil }
func (*Match) NeverNull(Key) bool             { return false }
func (*Match) DeriveOrder() []SortKey         { return nil }
func (m *Match) Estimate(e Estimator) float64 { return e.Rows(m.Input) / float64(len(m.Pattern)) }
func (m *Match) Separate(by []*expr.Column)   { m.Partition = slices.Concat(by, m.Partition) }

func (m *Match) Describe() Description {
	plain := func(name string) string { return name }
	d := titled(m, "("+m.SpellPattern(plain)+")"+clause(" for each ", m.Partition)+" by "+ordering(m.Order))
	for _, variable := range m.Pattern {
		if len(expr.Conjuncts(variable.Condition)) > 0 {
			d.Details = append(d.Details, variable.Name+": "+expr.String(variable.Condition))
		}
	}
	if m.Within > 0 {
		d.Details = append(d.Details, "within "+interval(m.Within))
	}
	d.Details = append(d.Details, "after a match: "+m.SpellSkip(plain))
	if m.Streaming {
		d.Details = append(d.Details, "state: "+m.describeState())
	}
	return d
}

func (m *Match) describeState() string {
	if m.Within > 0 {
		return "a partial match, until a row ends it or for " + interval(m.Within)
	}
	longest := 0
	for _, variable := range m.Pattern {
		if variable.Max == AnyNumber {
			return "unbounded: a partial match lasts for as long as rows fit " + variable.Name +
				"; add WITHIN to free it"
		}
		longest += variable.Max
	}
	if len(m.Partition) > 0 && longest > 1 {
		return fmt.Sprintf("unbounded: a partial match lasts for up to %d rows, which its partition may never get; "+
			"add WITHIN to free it", longest)
	}
	return fmt.Sprintf("a partial match, for up to %d rows", longest)
}

// SpellPattern returns what PATTERN has in its parentheses.
func (m *Match) SpellPattern(quote func(name string) string) string {
	spelled := make([]string, len(m.Pattern))
	for i, variable := range m.Pattern {
		spelled[i] = quote(variable.Name) + variable.quantifier()
	}
	return strings.Join(spelled, " ")
}

func (v *PatternVariable) quantifier() string {
	var spelled string
	switch {
	case v.Min == 1 && v.Max == 1:
		return ""
	case v.Min == v.Max:
		return fmt.Sprintf("{%d}", v.Min)
	case v.Max == 1:
		return "?"
	case v.Max != AnyNumber:
		spelled = fmt.Sprintf("{%d,%d}", v.Min, v.Max)
	case v.Min == 0:
		spelled = "*"
	case v.Min == 1:
		spelled = "+"
	default:
		spelled = fmt.Sprintf("{%d,}", v.Min)
	}
	if v.Greedy {
		return spelled
	}
	return spelled + "?"
}

// SpellSkip returns what follows AFTER MATCH.
func (m *Match) SpellSkip(quote func(name string) string) string {
	switch m.Skip {
	case SkipToNextRow:
		return "SKIP TO NEXT ROW"
	case SkipPastLastRow:
		return "SKIP PAST LAST ROW"
	case SkipToFirst:
		return "SKIP TO FIRST " + quote(m.Pattern[m.SkipTo].Name)
	default:
		return "SKIP TO LAST " + quote(m.Pattern[m.SkipTo].Name)
	}
}

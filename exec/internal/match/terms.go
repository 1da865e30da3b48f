package match

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/aggregate"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// terms computes the conditions and the terms of a node, for one row and one thread at a time.
//
// A thread has a slot for each term. That of an aggregate is its state. That of FIRST or LAST is a list of entries,
// which has the term's value once it is one longer than the offset. For LAST, the entries are the latest values. For
// FIRST, all but the final one are empty.
type terms struct {
	// all has the terms that conditions read, and then the others.
	all         []*term
	testedCount int
	measured    []*term
	conditions  []condition
	arguments   []argument

	// values has one row: the content of the row, the arguments, and the terms that conditions read.
	values *vector.Batch
	width  int
	// row counts the calls of setRow.
	row     uint64
	scratch []byte
}

type term struct {
	plan.MatchTerm
	// slot is the present thread's.
	slot []byte
	// output is the term's place in values, if it is tested. FIRST and LAST read the column at input.
	input, output int
	aggregate     *aggregate.Detached
	arguments     []*argument
}

type condition struct {
	*expr.RowCondition
	terms []*term
	// One that reads no term is the same for every thread. held is then its result for the row decidedAt.
	decidedAt uint64
	held      bool
}

type argument struct {
	*expr.Program
	place      int
	computedAt uint64
}

// contentOf returns the input's columns that the conditions and terms read.
func contentOf(node *plan.Match) []*expr.Column {
	read := expr.SetOf(expr.Columns(plan.Expressions(node)...))
	for _, term := range node.Terms {
		read.Add(term.Arg)
	}
	return read.Among(node.Input.Columns())
}

func newTerms(env *flow.Env, node *plan.Match) (*terms, error) {
	layout := contentOf(node)
	ts := &terms{width: len(layout)}
	for _, planned := range node.Arguments {
		program, err := expr.Compile(planned.Value, layout, env.Functions)
		if err != nil {
			return nil, err
		}
		ts.arguments = append(ts.arguments, argument{Program: program, place: len(layout)})
		layout = append(layout, planned.Column)
	}
	tested := node.Tested()
	var untested []*term
	for _, planned := range node.Terms {
		t := ts.newTerm(planned, layout, env.Settings.MemoryLimit)
		if tested[t.Output.ID] {
			t.output, ts.all, layout = len(layout), append(ts.all, t), append(layout, t.Output)
		} else {
			untested = append(untested, t)
		}
		if t.Measured {
			ts.measured = append(ts.measured, t)
		}
	}
	ts.testedCount, ts.all = len(ts.all), append(ts.all, untested...)
	ts.values = vector.NewBatch(plan.Types(layout), 1)
	ts.values.Len = 1
	for _, variable := range node.Pattern {
		compiled, err := expr.CompileRowCondition(variable.Condition, layout, env.Functions)
		if err != nil {
			return nil, err
		}
		read := expr.SetOf(expr.Columns(variable.Condition))
		own := slices.DeleteFunc(slices.Clone(ts.all), func(t *term) bool { return !read[t.Output.ID] })
		ts.conditions = append(ts.conditions, condition{RowCondition: compiled, terms: own})
	}
	return ts, nil
}

func (ts *terms) newTerm(planned plan.MatchTerm, layout []*expr.Column, memoryLimit int64) *term {
	t := &term{MatchTerm: planned}
	if t.Kind != plan.AggregateTerm {
		t.input = plan.IndexOf(layout, t.Arg.ID)
		return t
	}
	t.aggregate = aggregate.NewDetached(t.AggregateCall, layout, memoryLimit)
	for _, column := range []*expr.Column{t.Arg, t.Filter} {
		if column != nil {
			t.arguments = append(t.arguments, &ts.arguments[plan.IndexOf(layout, column.ID)-ts.width])
		}
	}
	return t
}

func (ts *terms) tested() []*term   { return ts.all[:ts.testedCount] }
func (ts *terms) untested() []*term { return ts.all[ts.testedCount:] }

func (ts *terms) setRow(content []byte) {
	ts.row++
	row := ts.values.Columns[:ts.width]
	for _, column := range row {
		column.Truncate(0)
	}
	vector.DecodeRow(row, content)
}

// setThread takes a thread's slots, or none for a thread without rows.
func (ts *terms) setThread(slots []byte) {
	r := wire.NewReader(slots)
	for _, t := range ts.all {
		t.slot = nil
		if r.More() {
			t.slot = r.Bytes()
		}
	}
}

// fits reports whether the row meets a variable's condition.
func (ts *terms) fits(variable int) (_ bool, err error) {
	c := &ts.conditions[variable]
	if len(c.terms) == 0 && c.decidedAt == ts.row {
		return c.held, nil
	}
	for _, t := range c.terms {
		slot, err := ts.slotAfter(t, variable)
		if err != nil {
			return false, err
		}
		value := ts.values.Columns[t.output]
		value.Truncate(0)
		if err := t.appendValue(value, slot); err != nil {
			return false, err
		}
	}
	c.decidedAt = ts.row
	c.held, err = c.Holds(ts.values.Columns)
	return c.held, err
}

// appendSlots appends the slots that some terms have once a variable has taken the row.
func (ts *terms) appendSlots(dst []byte, taker int, some []*term) ([]byte, error) {
	for _, t := range some {
		slot, err := ts.slotAfter(t, taker)
		if err != nil {
			return nil, err
		}
		dst = wire.AppendBytes(dst, slot)
	}
	return dst, nil
}

// slotAfter returns a term's slot once a variable has taken the row. It is valid until the next call.
func (ts *terms) slotAfter(t *term, taker int) (_ []byte, err error) {
	if !t.Sees(taker) {
		return t.slot, nil
	}
	if t.Kind == plan.AggregateTerm {
		if err := ts.compute(t.arguments); err != nil {
			return nil, err
		}
		ts.scratch, err = t.aggregate.Add(ts.scratch[:0], t.slot, ts.values)
		return ts.scratch, err
	}
	kept, list := t.slot, entriesOf(t.slot)
	switch full := list.count > t.Offset; {
	case t.Kind == plan.FirstTerm && full:
		return t.slot, nil
	case t.Kind == plan.FirstTerm && list.count < t.Offset:
		ts.scratch = wire.AppendBytes(append(ts.scratch[:0], kept...), "")
		return ts.scratch, nil
	case full:
		kept = list.afterFirst
	}
	// The value is encoded at the start of the scratch space, and the slot after it.
	ts.scratch = vector.AppendRow(ts.scratch[:0], ts.values.Columns[t.input:t.input+1], 0)
	value := ts.scratch
	ts.scratch = wire.AppendBytes(append(ts.scratch, kept...), value)
	return ts.scratch[len(value):], nil
}

func (ts *terms) compute(arguments []*argument) (err error) {
	for _, a := range arguments {
		if a.computedAt == ts.row {
			continue
		}
		a.computedAt = ts.row
		ts.values.Columns[a.place], err = a.Eval(ts.values)
		if err != nil {
			return err
		}
	}
	return nil
}

// appendMeasured appends the thread's measured terms to as many columns, and returns the rest.
func (ts *terms) appendMeasured(columns []*vector.Vector) ([]*vector.Vector, error) {
	for i, t := range ts.measured {
		if err := t.appendValue(columns[i], t.slot); err != nil {
			return nil, err
		}
	}
	return columns[len(ts.measured):], nil
}

func (t *term) appendValue(out *vector.Vector, slot []byte) error {
	if t.Kind == plan.AggregateTerm {
		return t.aggregate.AppendResult(out, slot)
	}
	switch list := entriesOf(slot); {
	case list.count <= t.Offset:
		out.AppendNull()
	case t.Kind == plan.FirstTerm:
		vector.DecodeRow([]*vector.Vector{out}, list.last)
	default:
		vector.DecodeRow([]*vector.Vector{out}, list.first)
	}
	return nil
}

// entries describes the slot of FIRST or LAST.
type entries struct {
	count                   int
	first, last, afterFirst []byte
}

func entriesOf(slot []byte) (list entries) {
	for r := wire.NewReader(slot); r.More(); list.count++ {
		list.last = r.Bytes()
		if list.count == 0 {
			list.first, list.afterFirst = list.last, r.Rest()
		}
	}
	return list
}

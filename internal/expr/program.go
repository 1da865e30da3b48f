package expr

import (
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Env is what an expression may depend on besides its row.
type Env struct {
	// TimeZone is the session's. Nil is UTC.
	TimeZone *time.Location
	// Now gives the processing time. Nil is the system's clock.
	Now func() time.Time
	// Arguments are the values of what NewParameter has returned. They are nil during planning.
	Arguments []types.Value
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	whole evaluator
	// conjuncts are the parts of an AND, or else the whole.
	conjuncts []evaluator
}

// Compile prepares e for batches that have the columns of layout.
func Compile(e Expr, layout []*Column, env Env) (*Program, error) {
	e = Fold(e, env)
	c := &compiler{env: env, layout: layout}
	if and, ok := asCall(e, And); ok {
		conjuncts, err := c.compileAll(and.Args)
		return &Program{whole: evaluateConnective(and, conjuncts), conjuncts: conjuncts}, err
	}
	whole, err := c.compile(e)
	return &Program{whole: whole, conjuncts: []evaluator{whole}}, err
}

// Eval returns the expression's value for each row. The result may share memory with the batch.
func (p *Program) Eval(batch *vector.Batch) (*vector.Vector, error) {
	result, err := p.whole(frame{columns: batch.Columns, n: batch.Len})
	if err != nil {
		return nil, err
	}
	return result.expand(batch.Len), nil
}

// Select returns, in order, the rows for which a condition is true.
func (p *Program) Select(batch *vector.Batch) ([]int32, error) {
	f := frame{columns: batch.Columns, n: batch.Len}
	for _, conjunct := range p.conjuncts {
		truth, err := conjunct(f)
		if err != nil {
			return nil, err
		}
		f = f.narrow(trueRows(truth, f.n))
	}
	if f.rows == nil {
		return allRows(f.n), nil
	}
	return f.rows, nil
}

// trueRows does not branch on the values, which a processor cannot predict. A NULL's slot holds 0.
func trueRows(truth operand, n int) []int32 {
	rows, count := make([]int32, n), 0
	values, mask := truth.Ints, truth.mask
	for i := range n {
		rows[count] = int32(i)
		count += int(values[i&mask])
	}
	return rows[:count]
}

func allRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// frame is the n rows of a batch that an evaluator is to compute.
type frame struct {
	columns []*vector.Vector
	rows    []int32 // nil for all
	n       int
}

// narrow keeps some of the frame's rows, given as ascending indexes below n.
func (f frame) narrow(kept []int32) frame {
	if len(kept) == f.n {
		return f
	}
	rows := kept
	if f.rows != nil {
		rows = make([]int32, len(kept))
		for i, index := range kept {
			rows[i] = f.rows[index]
		}
	}
	return frame{columns: f.columns, rows: rows, n: len(rows)}
}

// operand holds a value for each row of a frame, or one value for all. Row i's is at i&mask, so
// one loop serves both without a branch.
type operand struct {
	*vector.Vector
	mask int
}

func perRow(v *vector.Vector) operand { return operand{Vector: v, mask: -1} }

func (o operand) isNull(i int) bool { return o.IsNull(i & o.mask) }

func (o operand) expand(n int) *vector.Vector {
	if o.mask == 0 {
		return o.Take(make([]int32, n))
	}
	return o.Vector
}

type evaluator func(frame) (operand, error)

type compiler struct {
	env    Env
	layout []*Column
}

func (c *compiler) compile(e Expr) (evaluator, error) {
	switch e := e.(type) {
	case *Column:
		return c.column(e)
	case *Literal:
		constant := operand{Vector: vector.Constant(e.Of, e.Value, 1)}
		return func(frame) (operand, error) { return constant, nil }, nil
	case *Call:
		return c.call(e)
	default:
		return nil, fmt.Errorf("internal error: cannot compile %T", e)
	}
}

func (c *compiler) compileAll(list []Expr) ([]evaluator, error) {
	evaluators := make([]evaluator, len(list))
	for i, e := range list {
		var err error
		evaluators[i], err = c.compile(e)
		if err != nil {
			return nil, err
		}
	}
	return evaluators, nil
}

func (c *compiler) column(column *Column) (evaluator, error) {
	for index, candidate := range c.layout {
		if candidate.ID != column.ID {
			continue
		}
		return func(f frame) (operand, error) {
			if f.rows == nil {
				return perRow(f.columns[index]), nil
			}
			return perRow(f.columns[index].Take(f.rows)), nil
		}, nil
	}
	return nil, fmt.Errorf("internal error: column %s (%d) is not in the input", String(column), column.ID)
}

func (c *compiler) call(call *Call) (evaluator, error) {
	f := findFunction(call.Name)
	args, err := c.compileAll(call.Args)
	switch {
	case err != nil:
		return nil, err
	case f.control != nil:
		return f.control(call, args), nil
	case f.kernel == nil:
		return nil, diag.UndefinedFunction.Wrap(fmt.Errorf("the plan calls %s, which this program lacks", call.Name))
	}
	run, err := f.kernel(call, c.env)
	if err != nil {
		return nil, err
	}
	return func(rows frame) (operand, error) {
		in := &input{args: make([]operand, len(args)), n: rows.n}
		for i, arg := range args {
			var err error
			in.args[i], err = arg(rows)
			if err != nil {
				return operand{}, err
			}
			if !f.seesNulls {
				in.addNulls(in.args[i])
			}
		}
		result, err := run(in)
		return perRow(result), err
	}, nil
}

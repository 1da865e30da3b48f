package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	define(map[string]function{
		And:        {resolve: matching("condition...", resolveConnective), control: evaluateConnective},
		Or:         {resolve: matching("condition...", resolveConnective), control: evaluateConnective},
		Not:        {resolve: returns(types.Boolean, "condition"), kernel: truthTable(1, 0, 0)},
		IsTrue:     truthTest(0, 1, 0),
		IsFalse:    truthTest(1, 0, 0),
		IsNotTrue:  truthTest(1, 0, 1),
		IsNotFalse: truthTest(0, 1, 1),
		IsNull:     nullTest(true),
		IsNotNull:  nullTest(false),

		Case:     {resolve: resolveCase, control: evaluateCase},
		Coalesce: {resolve: matching("value...", resolveAlternatives), control: evaluateCoalesce},
		"IF":     {resolve: matching("condition, value, value", alias(Case).resolve)},
		"IFNULL": {resolve: matching("value, value", alias(Coalesce).resolve)},
	})
}

func truthTest(ifFalse, ifTrue, ifNull int64) function {
	table := truthTable(ifFalse, ifTrue, ifNull)
	return function{resolve: returns(types.Boolean, "condition"), kernel: table, seesNulls: true}
}

func truthTable(ifFalse, ifTrue, ifNull int64) kernelMaker {
	table := [...]int64{ifFalse, ifTrue, ifNull}
	return fixed(func(in *input) (*vector.Vector, error) {
		arg, out := in.args[0], make([]int64, in.n)
		for i := range out {
			out[i] = table[arg.Ints[i&arg.mask]+2*bit(arg.isNull(i))]
		}
		return in.ints(out), nil
	})
}

func nullTest(wanted bool) function {
	test := fixed(func(in *input) (*vector.Vector, error) {
		arg, out := in.args[0], make([]int64, in.n)
		for i := range out {
			out[i] = bit(arg.isNull(i) == wanted)
		}
		return in.ints(out), nil
	})
	return function{resolve: returns(types.Boolean, "value"), kernel: test, seesNulls: true}
}

// fixed makes a kernel that is the same for every call.
func fixed(k kernel) kernelMaker { return func(*Call, Env) (kernel, error) { return k, nil } }

func resolveConnective(c *Call) (Expr, error) {
	var flat []Expr
	for _, arg := range c.Args {
		if inner, ok := asCall(arg, c.Name); ok {
			flat = append(flat, inner.Args...)
		} else {
			flat = append(flat, arg)
		}
	}
	c.Args = flat
	if len(flat) == 1 {
		return flat[0], nil
	}
	return typed(c, types.Boolean)
}

// evaluateConnective gives each argument of an AND or an OR only the rows that are still undecided.
func evaluateConnective(c *Call, args []evaluator) evaluator {
	decisive := bit(c.Name == Or)
	return func(f frame) (operand, error) {
		result := vector.FromInts(slices.Repeat([]int64{1 - decisive}, f.n))
		open := allRows(f.n)
		for _, arg := range args {
			if len(open) == 0 {
				break
			}
			value, err := arg(f.narrow(open))
			if err != nil {
				return operand{}, err
			}
			if value.Nulls != nil && result.Nulls == nil {
				result.Nulls = make([]bool, f.n)
			}
			open = decide(result, open, value, decisive)
		}
		zeroed(result.Ints, result.Nulls)
		return perRow(result), nil
	}
}

// decide takes one argument's values for the open rows, and returns the rows that stay open.
func decide(result *vector.Vector, open []int32, value operand, decisive int64) []int32 {
	count := 0
	for i, row := range open {
		open[count] = row
		if value.isNull(i) {
			result.Nulls[row] = true
			count++
			continue
		}
		truth := value.Ints[i&value.mask]
		result.Ints[row] = truth
		count += int(truth ^ decisive)
		if result.Nulls != nil && truth == decisive {
			result.Nulls[row] = false
		}
	}
	return open[:count]
}

func resolveAlternatives(c *Call) (Expr, error) {
	common, err := unify(c, c.Args)
	if err != nil {
		return nil, err
	}
	return typed(c, common)
}

func resolveCase(c *Call) (Expr, error) {
	if len(c.Args)%2 == 0 {
		c.Args = append(c.Args, Null(types.Null))
	}
	var results []Expr
	for i := 0; i < len(c.Args); i += 2 {
		results = append(results, c.Args[min(i+1, len(c.Args)-1)])
	}
	common, err := unify(c, results)
	for i := 0; i+1 < len(c.Args) && err == nil; i += 2 {
		c.Args[i+1] = results[i/2]
		c.Args[i], err = Coerce(c.Args[i], types.Boolean)
	}
	if err != nil {
		return nil, err
	}
	c.Args[len(c.Args)-1] = results[len(results)-1]
	return typed(c, common)
}

// branchResults assembles a result whose rows come from different branches.
type branchResults struct {
	values *vector.Vector
	source []int32 // for each row, its index in values
}

func newBranchResults(t types.Type, n int) branchResults {
	return branchResults{values: vector.New(t, n), source: make([]int32, n)}
}

// fill evaluates a branch for some rows of f, and makes that their result. A later call may replace it.
func (b branchResults) fill(f frame, rows []int32, branch evaluator) (operand, error) {
	if len(rows) == 0 {
		return operand{}, nil
	}
	value, err := branch(f.narrow(rows))
	if err != nil {
		return operand{}, err
	}
	first := b.values.Len()
	b.values.AppendRange(value.Vector, 0, value.Len())
	for i, row := range rows {
		b.source[row] = int32(first + i&value.mask)
	}
	return value, nil
}

func (b branchResults) result() operand { return perRow(b.values.Take(b.source)) }

func evaluateCase(c *Call, args []evaluator) evaluator {
	return func(f frame) (operand, error) {
		results, open, taken := newBranchResults(c.Of, f.n), allRows(f.n), make([]int32, f.n)
		for when := 0; when+1 < len(args) && len(open) > 0; when += 2 {
			truth, err := args[when](f.narrow(open))
			if err != nil {
				return operand{}, err
			}
			count := 0
			for i, row := range open {
				taken[count], open[i-count] = row, row
				count += int(truth.Ints[i&truth.mask])
			}
			if _, err := results.fill(f, taken[:count], args[when+1]); err != nil {
				return operand{}, err
			}
			open = open[:len(open)-count]
		}
		if _, err := results.fill(f, open, args[len(args)-1]); err != nil {
			return operand{}, err
		}
		return results.result(), nil
	}
}

func evaluateCoalesce(c *Call, args []evaluator) evaluator {
	return func(f frame) (operand, error) {
		results, open := newBranchResults(c.Of, f.n), allRows(f.n)
		for _, arg := range args {
			value, err := results.fill(f, open, arg)
			if err != nil || len(open) == f.n && f.n > 0 && value.Nulls == nil {
				return value, err
			}
			stillOpen := open[:0]
			for i, row := range open {
				if value.isNull(i) {
					stillOpen = append(stillOpen, row)
				}
			}
			open = stillOpen
		}
		return results.result(), nil
	}
}

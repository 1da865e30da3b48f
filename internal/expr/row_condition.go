package expr

import "github.com/streamsql/streamsql/internal/vector"

// RowCondition is a condition compiled for an operator that must decide one row at a time. Connectives, comparisons
// and tests for NULL allocate nothing. All other calls run their usual loops, over one row.
type RowCondition struct{ decide decider }

// verdict is a truth value, which NOT negates.
type verdict int8

const (
	no verdict = iota - 1
	undecided
	yes
)

func verdictOf(truth bool) verdict { return verdict(2*bit(truth) - 1) }

type decider func(frame) (verdict, error)

// CompileRowCondition prepares a condition for rows that have the columns of layout.
func CompileRowCondition(e Expr, layout []*Column, env Env) (*RowCondition, error) {
	decide, err := (&compiler{env: env, layout: layout}).decider(Fold(e, env))
	return &RowCondition{decide: decide}, err
}

// Holds reports whether the condition is true. Each column that it reads must have one value.
func (r *RowCondition) Holds(columns []*vector.Vector) (bool, error) {
	result, err := r.decide(frame{columns: columns, n: 1})
	return result == yes, err
}

func (c *compiler) decider(e Expr) (decider, error) {
	if call, ok := e.(*Call); ok {
		switch wanted, compares := comparisons[call.Name]; {
		case compares:
			return c.comparisonDecider(call, wanted)
		case call.Name == And || call.Name == Or:
			return c.connectiveDecider(call)
		case call.Name == Not:
			decide, err := c.decider(call.Args[0])
			return func(f frame) (verdict, error) {
				result, err := decide(f)
				return -result, err
			}, err
		case call.Name == IsNull || call.Name == IsNotNull:
			evaluate, err := c.compile(call.Args[0])
			wantsNull := call.Name == IsNull
			return func(f frame) (verdict, error) {
				value, err := evaluate(f)
				return verdictOf(err == nil && value.IsNull(0) == wantsNull), err
			}, err
		}
	}
	evaluate, err := c.compile(e)
	return func(f frame) (verdict, error) {
		value, err := evaluate(f)
		if err != nil || value.IsNull(0) {
			return undecided, err
		}
		return verdictOf(value.Ints[0] != 0), nil
	}, err
}

func (c *compiler) comparisonDecider(call *Call, wanted outcomes) (decider, error) {
	args, err := c.compileAll(call.Args)
	return func(f frame) (verdict, error) {
		left, err := args[0](f)
		if err != nil {
			return undecided, err
		}
		right, err := args[1](f)
		if err != nil || left.IsNull(0) || right.IsNull(0) {
			return undecided, err
		}
		return verdictOf(wanted.has(int64(vector.Compare(left.Vector, 0, right.Vector, 0))) != 0), nil
	}, err
}

func (c *compiler) connectiveDecider(call *Call) (_ decider, err error) {
	parts := make([]decider, len(call.Args))
	for i, arg := range call.Args {
		parts[i], err = c.decider(arg)
		if err != nil {
			return nil, err
		}
	}
	decisive := verdictOf(call.Name == Or)
	return func(f frame) (verdict, error) {
		result := -decisive
		for _, decide := range parts {
			part, err := decide(f)
			if err != nil || part == decisive {
				return part, err
			}
			if part == undecided {
				result = undecided
			}
		}
		return result, nil
	}, nil
}

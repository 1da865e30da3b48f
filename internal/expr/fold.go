package expr

import "slices"

// Fold computes the parts of e that do not depend on a row, and drops the branches that cannot be
// taken. A part that fails is left as it is, to fail only if a row reaches it. e may be nil.
func Fold(e Expr, env Env) Expr {
	return Rewrite(e, func(part Expr) Expr {
		if call, ok := part.(*Call); ok {
			return foldCall(call, env)
		}
		return part
	})
}

func foldCall(c *Call, env Env) Expr {
	f := findFunction(c.Name)
	switch {
	case c.Name == parameter:
		return foldParameter(c, env)
	case f.volatile, c.Name == Clamp: // a clamped number may be outside its type, so it cannot be a literal
		return c
	case !slices.ContainsFunc(c.Args, varies):
		if literal, err := evaluate(c, env); err == nil {
			return literal
		}
		return c
	case f.isStrict() && slices.ContainsFunc(c.Args, isNullLiteral), c.Name == "NULLIF" && isNullLiteral(c.Args[0]):
		return Null(c.Of)
	case c.Name == And, c.Name == Or:
		return foldConnective(c)
	case c.Name == Case:
		return foldCase(c)
	default:
		return c
	}
}

func varies(e Expr) bool {
	_, isLiteral := e.(*Literal)
	return !isLiteral
}

// evaluate computes a call that reads no column.
func evaluate(c *Call, env Env) (*Literal, error) {
	run, err := (&compiler{env: env}).compile(c)
	if err != nil {
		return nil, err
	}
	result, err := run(frame{n: 1})
	if err != nil {
		return nil, err
	}
	return &Literal{Value: result.Value(0), Of: c.Of}, nil
}

func foldConnective(c *Call) Expr {
	var open []Expr
	for _, arg := range c.Args {
		value, ok := known(arg)
		if !ok {
			open = append(open, arg)
		} else if value.Int == bit(c.Name == Or) {
			return arg
		}
	}
	switch len(open) {
	case len(c.Args):
		return c
	case 1:
		return open[0]
	default:
		return &Call{Name: c.Name, Args: open, Of: c.Of}
	}
}

func foldCase(c *Call) Expr {
	var open []Expr
	otherwise := c.Args[len(c.Args)-1]
	for i := 0; i+1 < len(c.Args); i += 2 {
		if varies(c.Args[i]) {
			open = append(open, c.Args[i], c.Args[i+1])
		} else if value, ok := known(c.Args[i]); ok && value.Int != 0 {
			otherwise = c.Args[i+1]
			break
		}
	}
	switch len(open) {
	case len(c.Args) - 1:
		return c
	case 0:
		return otherwise
	default:
		return &Call{Name: Case, Args: append(open, otherwise), Of: c.Of}
	}
}

package expr

import (
	"errors"

	"github.com/streamsql/streamsql/internal/types"
)

// parameter names the call that stands for an argument in a plan that runs many times. Its one argument is
// the literal index into Env.Arguments. No SQL can spell the name.
const parameter = "VALUE OF PARAMETER"

func init() {
	define(map[string]function{parameter: {kernel: func(*Call, Env) (kernel, error) {
		return nil, errors.New("a parameter has no value until its statement runs")
	}}})
}

// NewParameter returns an expression that Fold replaces by one of Env.Arguments, once there are any.
// The argument must have the given type.
func NewParameter(index int, t types.Type) Expr {
	place := &Literal{Value: types.Value{Int: int64(index)}, Of: types.Int}
	return &Call{Name: parameter, Args: []Expr{place}, Of: t}
}

func foldParameter(c *Call, env Env) Expr {
	if env.Arguments == nil {
		return c
	}
	return &Literal{Value: env.Arguments[c.Args[0].(*Literal).Value.Int], Of: c.Of}
}

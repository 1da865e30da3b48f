package expr

import (
	"errors"

	"github.com/streamsql/streamsql/internal/diag"
)

const onlyValue = "ONLY_VALUE"

var errSeveralRows = diag.CardinalityViolation.Wrap(
	errors.New("a subquery used as a value gave more than one row: aggregate it, or add ORDER BY and LIMIT 1"))

func init() {
	define(map[string]function{onlyValue: {seesNulls: true, canFail: always, kernel: each(func(r *row) error {
		if r.int(1) > 1 {
			return errSeveralRows
		}
		return r.putArg(0)
	})}})
}

// OnlyValue is the value of a scalar subquery that gave the given number of rows. It fails for more than one.
func OnlyValue(value, rows Expr) Expr {
	return &Call{Name: onlyValue, Args: []Expr{value, rows}, Of: value.Type()}
}

package expr

import (
	"errors"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

const firstOfKey = "FIRST_OF_KEY"

var errKeyConflict = diag.UniqueViolation.Wrap(
	errors.New("two rows have the same primary key, and the INSERT says ON CONFLICT DO ERROR"))

func init() {
	define(map[string]function{firstOfKey: {canFail: always, kernel: each(func(r *row) error {
		if r.int(0) > 1 {
			return errKeyConflict
		}
		return r.putBool(true)
	})}})
}

// FirstOfKey is true for a row whose number among those of its key is 1, and fails for any other.
func FirstOfKey(number Expr) Expr {
	return &Call{Name: firstOfKey, Args: []Expr{number}, Of: types.Boolean}
}

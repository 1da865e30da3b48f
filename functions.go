package streamsql

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/gofunc"
)

// RegisterScalar makes a Go function one of SQL, for every database of the process. Register functions before
// opening a database whose views or jobs call them.
//
// The function returns a value, and perhaps an error. Its Go types decide the SQL types:
//
//	bool                         BOOLEAN
//	int8, int16, int32           TINYINT, SMALLINT, INT
//	int, int64                   BIGINT
//	float32, float64             FLOAT, DOUBLE
//	string, []byte               STRING, BYTES
//	time.Time, time.Duration     TIMESTAMP(6) as a time in UTC, INTERVAL
//	[]T, map[K]V                 ARRAY, MAP; nil is NULL
//	a struct of exported fields  ROW
//	*T                           as T; nil is NULL
//
// If an argument is NULL and its parameter is no pointer, the result is NULL without a call. An error or a panic
// fails the query, with SQLSTATE 38000.
//
// The function is called from many goroutines at once, in any order, and perhaps more than once for a row. It must
// give the same result for the same arguments, since a retraction calls it again.
func RegisterScalar(name string, function any) error {
	f, err := gofunc.Scalar(reflect.ValueOf(function))
	return register(name, f, err)
}

// RegisterVolatile is RegisterScalar for a function whose result may differ from call to call. Over rows that can
// change, its result is kept for each live row, so that the retraction carries it.
func RegisterVolatile(name string, function any) error {
	f, err := gofunc.Scalar(reflect.ValueOf(function))
	if err == nil {
		f.Volatile = true
	}
	return register(name, f, err)
}

// RegisterTable is RegisterScalar for a function that gives rows, and is called in FROM. It returns an
// iter.Seq[T], an iter.Seq2[T, error], or a []T and perhaps an error. The fields of a struct T are the columns, and
// any other T is the only one. A NULL for a parameter that is no pointer gives no rows.
func RegisterTable(name string, function any) error {
	f, err := gofunc.Table(reflect.ValueOf(function))
	return register(name, f, err)
}

// Aggregate defines an aggregate function, with the types that RegisterScalar lists. In is its argument or, if it is
// a struct, has a field for each. A row is skipped if it has a NULL for one that is no pointer.
//
// Each group has a State, which starts as the zero value. The engine encodes states by their type, to spill them and
// to take checkpoints, so a State holds only those types, and at most 16 MiB. The functions are called from many
// goroutines at once, but never two for the same state.
type Aggregate[State, In, Out any] struct {
	// Add takes a row in.
	Add func(state *State, in In) error
	// Retract takes out a row that was added. It may be nil: where rows can change, the engine then keeps each
	// group's rows, and after a retraction adds those that are left to a new state. With it, the result must not
	// depend on the order of the rows.
	Retract func(state *State, in In) error
	// Merge adds the state of other rows, which came later.
	Merge func(state *State, other State) error
	// Result must leave the state as it is, since more rows may come.
	Result func(state State) (Out, error)
}

// RegisterAggregate is RegisterScalar for an aggregate. It can be used wherever a built-in one can.
func RegisterAggregate[State, In, Out any](name string, aggregate Aggregate[State, In, Out]) error {
	f, err := gofunc.Aggregate[State, In, Out](aggregate).Describe()
	return register(name, f, err)
}

var functionName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// register adds a function, unless describing it has failed.
func register(name string, f *expr.Registered, failure error) error {
	if !functionName.MatchString(name) {
		failure = errors.New("a name is a word of letters, digits and underscores")
	}
	if failure != nil {
		return diag.InvalidParameter.Wrap(fmt.Errorf("function %q: %w", name, failure))
	}
	f.Name = strings.ToUpper(name)
	if engine.IsFunctionName(f.Name) || !expr.Register(f) {
		return diag.DuplicateFunction.Wrap(fmt.Errorf("function %q is built in, or registered already", name))
	}
	return nil
}

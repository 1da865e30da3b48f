package expr

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Registered is a function of the program that embeds the engine. It has one of Scalar, Table and NewState. They
// are called from many goroutines at once, and must turn their own panics into errors.
//
// A plan names such a function and does not hold it, so that plans can be stored.
type Registered struct {
	// Name is in upper case.
	Name       string
	Parameters []types.Type
	// Result is, for a table function, a ROW of its columns.
	Result types.Type

	Scalar func(args []types.Value) (types.Value, error)
	// Volatile says that Scalar may give different results for the same arguments.
	Volatile bool

	// Table yields rows until it is told to stop.
	Table func(args []types.Value, yield func(row []types.Value) bool) error

	// NewState returns an aggregate's state over no rows. Its Save gives a value of type State.
	NewState func() AggregateState
	State    types.Type
	// Retracts says that a state can Retract.
	Retracts bool
}

// AggregateState is what a Registered aggregate has made of the rows of one group.
type AggregateState interface {
	Add(args []types.Value) error
	Retract(args []types.Value) error
	Result() (types.Value, error)
	Save() (types.Value, error)
	// Load replaces the state by a saved one, and Merge adds one whose rows came later.
	Load(saved types.Value) error
	Merge(saved types.Value) error
}

// registry has each *Registered by its name. None is ever replaced or removed.
var registry sync.Map

// Register adds a function for the whole process, and reports whether its name was free. The caller must know
// that no built-in function has it.
func Register(f *Registered) bool {
	_, taken := registry.LoadOrStore(f.Name, f)
	return !taken
}

// FindRegistered looks a name up, given in upper case, and may give nil.
func FindRegistered(name string) *Registered {
	found, _ := registry.Load(name)
	f, _ := found.(*Registered)
	return f
}

// RegisteredFunctions returns their sorted names.
func RegisteredFunctions() []string {
	all := map[string]bool{}
	for name := range registry.Range {
		all[name.(string)] = true
	}
	return slices.Sorted(maps.Keys(all))
}

// findFunction returns a built-in or registered scalar function, or else the zero one.
func findFunction(name string) function {
	if builtIn, ok := functions[name]; ok {
		return builtIn
	}
	f := FindRegistered(name)
	if f == nil || f.Scalar == nil {
		return function{}
	}
	return function{
		resolve: func(c *Call) (Expr, error) { return c, f.Resolve(c) },
		kernel:  f.kernel, seesNulls: true, volatile: f.Volatile, canFail: always,
	}
}

// Resolve coerces a call's arguments in place, and sets its type.
func (f *Registered) Resolve(c *Call) error {
	c.Of = f.Result
	return PassAs(c, f.Parameters)
}

// PassAs converts a call's arguments, in place, to the parameters of a user's function. No fraction is dropped to
// make an integer, and no time to make a date.
func PassAs(c *Call, parameters []types.Type) error {
	converted := make([]Expr, len(c.Args))
	fits := len(c.Args) == len(parameters)
	for k := 0; k < len(c.Args) && fits; k++ {
		var err error
		converted[k], err = Coerce(c.Args[k], parameters[k])
		fits = err == nil && !truncates(c.Args[k].Type(), parameters[k])
	}
	if !fits {
		return cannotApply(c).WithHint("write %s", spellCall(c.Name, parameters))
	}
	c.Args = converted
	return nil
}

// truncates takes two types that have a common one.
func truncates(from, to types.Type) bool {
	for i := range min(len(from.Fields), len(to.Fields)) {
		if truncates(from.Fields[i].Type, to.Fields[i].Type) {
			return true
		}
	}
	return to.IsInteger() && (from.Storage() == types.StoreFloat || from.Scale > 0) ||
		to.Kind == types.KindDate && from.IsTimestamp()
}

func spellCall(name string, parameters []types.Type) string {
	call := &Call{Name: name}
	for _, t := range parameters {
		call.Args = append(call.Args, &Column{Name: t.String()})
	}
	return String(call)
}

// Signature spells all the function's types.
func (f *Registered) Signature() string {
	return fmt.Sprintf("%s %s, state %s, retracts %t", spellCall(f.Name, f.Parameters), f.Result, f.State, f.Retracts)
}

// Changed is the error of a stored plan that calls a function which has since been given other types.
func Changed(name string) error {
	return diag.WrongObjectState.Wrap(fmt.Errorf("function %s no longer has the types that it had when the query "+
		"was planned; register it as it was, or drop the job or view and make it again", name))
}

func (f *Registered) check(c *Call) error {
	hasType := func(arg Expr, t types.Type) bool { return sameKinds(arg.Type(), t) }
	if !slices.EqualFunc(c.Args, f.Parameters, hasType) || !hasType(c, f.Result) {
		return Changed(f.Name)
	}
	return nil
}

// sameKinds ignores the names of fields, which an alias may change.
func sameKinds(a, b types.Type) bool {
	return a.Kind == b.Kind && slices.EqualFunc(types.Of(a.Fields), types.Of(b.Fields), sameKinds)
}

func (f *Registered) kernel(c *Call, env Env) (kernel, error) {
	return func(in *input) (*vector.Vector, error) {
		args := make([]types.Value, len(in.args))
		return computeRows(c, env, in, func(r *row) error {
			for k := range args {
				v, i := r.at(k)
				args[k] = v.Value(i)
			}
			result, err := f.Scalar(args)
			if err != nil {
				return r.failed(err)
			}
			r.out.AppendValue(result)
			return nil
		})
	}, f.check(c)
}

func (f *Registered) tableFunction() TableFunction {
	return TableFunction{Resolve: f.Resolve, Expand: f.expand, Estimate: func(*Call) float64 { return usualRows }}
}

func (f *Registered) expand(c *Call, _ Env, columns []*vector.Vector, n int, emit EmitRows) error {
	if err := f.check(c); err != nil {
		return err
	}
	var sources []int32
	rows, args := vector.NewBatch(types.Of(f.Result.Fields), 0), make([]types.Value, len(columns))
	flush := func() error {
		for i, field := range f.Result.Fields {
			rows.Columns[i] = vector.SortMaps(field.Type, rows.Columns[i])
		}
		err := emit(sources, rows.Columns)
		sources, rows = nil, rows.Empty(0)
		return err
	}
	for source := range n {
		for k, column := range columns {
			args[k] = column.Value(source)
		}
		var stopped error
		err := f.Table(args, func(row []types.Value) bool {
			sources = append(sources, int32(source))
			rows.AppendValues(vector.Insert, row)
			if rows.Full() {
				stopped = flush()
			}
			return stopped == nil
		})
		if stopped != nil {
			return stopped
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return flush()
}

// EmptyResult returns an aggregate's result over no rows, or NULL if it has none.
func (f *Registered) EmptyResult() *Literal {
	value, err := f.NewState().Result()
	if err != nil {
		return Null(f.Result)
	}
	one := vector.New(f.Result, 1)
	one.AppendValue(value)
	return &Literal{Value: vector.SortMaps(f.Result, one).Value(0), Of: f.Result}
}

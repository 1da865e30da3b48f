package gofunc

import (
	"errors"
	"reflect"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Aggregate is streamsql.Aggregate.
type Aggregate[State, In, Out any] struct {
	Add     func(state *State, in In) error
	Retract func(state *State, in In) error
	Merge   func(state *State, other State) error
	Result  func(state State) (Out, error)
}

// mappedAggregate is an aggregate with the mappings of its types.
type mappedAggregate[State, In, Out any] struct {
	Aggregate[State, In, Out]
	state, in, out *mapping
	// parameters are the types of the fields of In if it hasFields, or else In itself.
	parameters []reflect.Type
	hasFields  bool
}

// Describe returns the aggregate as the engine takes it, without a name.
func (a Aggregate[State, In, Out]) Describe() (*expr.Registered, error) {
	if a.Add == nil || a.Merge == nil || a.Result == nil {
		return nil, errors.New("an aggregate needs Add, Merge and Result")
	}
	inType := reflect.TypeFor[In]()
	state, stateErr := mappingOf(reflect.TypeFor[State]())
	in, inErr := mappingOf(inType)
	out, outErr := mappingOf(reflect.TypeFor[Out]())
	if err := errors.Join(stateErr, inErr, outErr); err != nil {
		return nil, err
	}
	m := &mappedAggregate[State, In, Out]{Aggregate: a, state: state, in: in, out: out}
	f := &expr.Registered{
		Result: out.sql, State: state.sql, Retracts: a.Retract != nil,
		NewState: func() expr.AggregateState { return &groupState[State, In, Out]{of: m} },
	}
	m.hasFields = inType.Kind() == reflect.Struct && in.sql.Kind == types.KindRow
	if !m.hasFields {
		f.Parameters, m.parameters = []types.Type{in.sql}, []reflect.Type{inType}
		return f, nil
	}
	f.Parameters = types.Of(in.sql.Fields)
	for field := range inType.Fields() {
		m.parameters = append(m.parameters, field.Type)
	}
	return f, nil
}

// groupState is an expr.AggregateState.
type groupState[State, In, Out any] struct {
	of    *mappedAggregate[State, In, Out]
	state State
}

func decoded[T any](m *mapping, value types.Value) (result T, err error) {
	err = m.toGo(reflect.ValueOf(&result).Elem(), value)
	return result, err
}

func (g *groupState[State, In, Out]) Add(args []types.Value) error { return g.change(g.of.Add, args) }

func (g *groupState[State, In, Out]) Retract(args []types.Value) error {
	return g.change(g.of.Retract, args)
}

func (g *groupState[State, In, Out]) change(apply func(*State, In) error, args []types.Value) (err error) {
	defer guard(&err)
	for k, arg := range args {
		if skips(g.of.parameters[k], arg) {
			return nil
		}
	}
	value := args[0]
	if g.of.hasFields {
		value = types.Value{Fields: args}
	}
	in, err := decoded[In](g.of.in, value)
	if err != nil {
		return err
	}
	return apply(&g.state, in)
}

func (g *groupState[State, In, Out]) Result() (_ types.Value, err error) {
	defer guard(&err)
	result, err := g.of.Result(g.state)
	if err != nil {
		return null, err
	}
	return g.of.out.toSQL(reflect.ValueOf(&result).Elem())
}

func (g *groupState[State, In, Out]) Save() (_ types.Value, err error) {
	defer guard(&err)
	return g.of.state.toSQL(reflect.ValueOf(&g.state).Elem())
}

func (g *groupState[State, In, Out]) Load(saved types.Value) (err error) {
	defer guard(&err)
	g.state, err = decoded[State](g.of.state, saved)
	return err
}

func (g *groupState[State, In, Out]) Merge(saved types.Value) (err error) {
	defer guard(&err)
	other, err := decoded[State](g.of.state, saved)
	if err != nil {
		return err
	}
	return g.of.Merge(&g.state, other)
}

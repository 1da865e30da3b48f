// Package gofunc makes SQL functions of a program's Go functions. It takes their SQL types from their Go types,
// converts the values of each call, and turns a panic into an error.
package gofunc

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

var errorType = reflect.TypeFor[error]()

// guard, when deferred, gives the error or the panic of a user's code its SQLSTATE.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the function panicked: %v", cause)
	}
	if *err != nil {
		*err = diag.ExternalRoutine.Wrap(*err)
	}
}

// skips reports whether a NULL for a parameter of some type means that no call is made.
func skips(parameter reflect.Type, arg types.Value) bool {
	return arg.Null && parameter.Kind() != reflect.Pointer
}

// callable is a Go function that returns a value, and perhaps an error.
type callable struct {
	function   reflect.Value
	parameters []*mapping
}

func newCallable(function reflect.Value) (*callable, *expr.Registered, error) {
	if function.Kind() != reflect.Func || function.IsNil() {
		return nil, nil, errors.New("a Go function is needed")
	}
	t, c, f := function.Type(), &callable{function: function}, &expr.Registered{}
	if t.IsVariadic() {
		return nil, nil, errors.New("it cannot be variadic; take a slice, and pass an ARRAY")
	}
	if t.NumOut() != 1 && (t.NumOut() != 2 || t.Out(1) != errorType) {
		return nil, nil, errors.New("it must return a value, or a value and an error")
	}
	for parameter := range t.Ins() {
		m, err := mappingOf(parameter)
		if err != nil {
			return nil, nil, err
		}
		c.parameters, f.Parameters = append(c.parameters, m), append(f.Parameters, m.sql)
	}
	return c, f, nil
}

// call returns the zero Value if an argument skips the call.
func (c *callable) call(args []types.Value) (result reflect.Value, err error) {
	in := make([]reflect.Value, len(args))
	for k, arg := range args {
		in[k] = reflect.New(c.function.Type().In(k)).Elem()
		if skips(in[k].Type(), arg) {
			return result, nil
		}
	}
	for k, arg := range args {
		if err := c.parameters[k].toGo(in[k], arg); err != nil {
			return result, err
		}
	}
	out := c.function.Call(in)
	return out[0], errorAmong(out)
}

// errorAmong returns the error that follows a value, if there is one.
func errorAmong(values []reflect.Value) error {
	if len(values) < 2 {
		return nil
	}
	err, _ := reflect.TypeAssert[error](values[1])
	return err
}

// Scalar describes a function that gives one value, without a name.
func Scalar(function reflect.Value) (*expr.Registered, error) {
	c, f, err := newCallable(function)
	if err != nil {
		return nil, err
	}
	result, err := mappingOf(function.Type().Out(0))
	if err != nil {
		return nil, err
	}
	f.Result = result.sql
	f.Scalar = func(args []types.Value) (_ types.Value, err error) {
		defer guard(&err)
		value, err := c.call(args)
		if err != nil || !value.IsValid() {
			return null, err
		}
		return result.toSQL(value)
	}
	return f, nil
}

// Table describes a function that gives a slice or an iterator of rows, without a name.
func Table(function reflect.Value) (*expr.Registered, error) {
	c, f, err := newCallable(function)
	if err != nil {
		return nil, err
	}
	rowType := elementOf(function.Type().Out(0))
	if rowType == nil {
		return nil, errors.New("it must return a []T, an iter.Seq[T] or an iter.Seq2[T, error]")
	}
	row, err := mappingOf(rowType)
	if err != nil {
		return nil, err
	}
	f.Result = row.sql
	hasColumns := rowType.Kind() == reflect.Struct && row.sql.Kind == types.KindRow
	if !hasColumns {
		f.Result = types.Row(types.Field{Name: "EXPR$0", Type: row.sql})
	}
	f.Table = func(args []types.Value, yield func([]types.Value) bool) (err error) {
		defer guard(&err)
		rows, err := c.call(args)
		if err != nil || !rows.IsValid() || rows.IsNil() {
			return err
		}
		for item, err := range itemsOf(rows) {
			if err != nil {
				return err
			}
			value, err := row.toSQL(item)
			if !hasColumns {
				value = types.Value{Fields: []types.Value{value}}
			}
			if err != nil || !yield(value.Fields) {
				return err
			}
		}
		return nil
	}
	return f, nil
}

// elementOf returns the T of a []T, an iter.Seq[T] or an iter.Seq2[T, error], and otherwise nil.
func elementOf(rows reflect.Type) reflect.Type {
	switch {
	case rows.Kind() == reflect.Slice:
		return rows.Elem()
	case rows.Kind() == reflect.Func && (rows.CanSeq() || rows.CanSeq2() && rows.In(0).In(1) == errorType):
		return rows.In(0).In(0)
	default:
		return nil
	}
}

func itemsOf(rows reflect.Value) func(yield func(reflect.Value, error) bool) {
	return func(yield func(reflect.Value, error) bool) {
		if rows.Kind() == reflect.Slice {
			for i := 0; i < rows.Len() && yield(rows.Index(i), nil); {
				i++
			}
			return
		}
		consumer := rows.Type().In(0)
		rows.Call([]reflect.Value{reflect.MakeFunc(consumer, func(item []reflect.Value) []reflect.Value {
			return []reflect.Value{reflect.ValueOf(yield(item[0], errorAmong(item)))}
		})})
	}
}

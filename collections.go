package streamsql

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// goCollection gives a []any for an ARRAY. For a MAP or a MULTISET it gives a map[string]any if the keys are
// all texts, and otherwise a map[any]any.
func goCollection(t types.Type, value types.Value, zone *time.Location) any {
	parts := make([]any, len(value.Fields))
	for i, part := range value.Fields {
		if !part.Null {
			parts[i] = goValue(t.Fields[i%len(t.Fields)].Type, part, zone)
		}
	}
	switch {
	case t.Kind == types.KindArray:
		return parts
	case t.Element().Kind == types.KindString && (len(parts) == 0 || parts[0] != nil): // a NULL key would be first
		byText := make(map[string]any, len(parts)/2)
		for i := 0; i < len(parts); i += 2 {
			byText[parts[i].(string)] = parts[i+1]
		}
		return byText
	}
	byKey := make(map[any]any, len(parts)/2)
	for i := 0; i < len(parts); i += 2 {
		key := parts[i]
		if bytes, ok := key.([]byte); ok {
			key = string(bytes)
		} else if key != nil && t.Element().IsNested() { // a slice or a map cannot be a key in Go
			key = text.Format(t.Element(), value.Fields[i], zone)
		}
		byKey[key] = parts[i+1]
	}
	return byKey
}

// goParts is a Go slice, array or map, taken apart.
type goParts struct {
	// values are the elements, or key, value, key, value and so on.
	values       []any
	isMap, isNil bool
}

// partsOf takes a value apart, unless it is bytes, a driver.Valuer or no collection at all.
func partsOf(arg any) (parts goParts, ok bool) {
	if _, converts := arg.(driver.Valuer); converts {
		return parts, false
	}
	switch v := reflect.Indirect(reflect.ValueOf(arg)); {
	case v.Kind() == reflect.Map:
		parts.isMap, parts.isNil = true, v.IsNil()
		for key, value := range v.Seq2() {
			parts.values = append(parts.values, key.Interface(), value.Interface())
		}
	case v.Kind() != reflect.Slice && v.Kind() != reflect.Array, v.Type().Elem().Kind() == reflect.Uint8:
		return parts, false
	default:
		parts.isNil = v.Kind() == reflect.Slice && v.IsNil()
		for _, element := range v.Seq2() {
			parts.values = append(parts.values, element.Interface())
		}
	}
	return parts, true
}

// fits reports whether the parts are of the shape of a type.
func (p goParts) fits(t types.Type) bool {
	if t.Kind == types.KindRow {
		return !p.isMap && len(p.values) == len(t.Fields)
	}
	return t.IsCollection() && t.IsKeyed() == p.isMap
}

// value converts the parts for a column of type t. A map's entries are left in any order.
func (p goParts) value(t types.Type, zone *time.Location) (types.Value, error) {
	switch {
	case p.isNil:
		return types.Value{Null: true}, nil
	case !p.fits(t) && p.isMap:
		return types.Value{}, fmt.Errorf("a map is not a value of type %s", t)
	case !p.fits(t):
		return types.Value{}, fmt.Errorf("%d fields are not a value of type %s", len(p.values), t)
	}
	nested := types.Value{Fields: make([]types.Value, len(p.values))}
	for i, arg := range p.values {
		field := t.Fields[i%len(t.Fields)]
		part, err := columnValue(field.Type, arg, zone)
		switch {
		case err != nil && t.Kind == types.KindRow:
			return nested, fmt.Errorf("field %s: %w", field.Name, err)
		case err != nil:
			return nested, fmt.Errorf("%s %d: %w", field.Name, i/len(t.Fields)+1, err)
		case t.Kind == types.KindMultiset && i%2 == 1 && part.Int < 1:
			return nested, errBadCount
		}
		nested.Fields[i] = part
	}
	return nested, nil
}

var errBadCount = errors.New("a MULTISET needs a count of at least 1 for each element")

// deepestArgument stops at a slice or a map that holds itself.
const deepestArgument = 1000

// literal makes an argument of the parts, which lie within depth others. A slice is an ARRAY and a map is a MAP,
// unless the place wants a ROW or a MULTISET.
func (p goParts) literal(wanted types.Type, depth int) (*expr.Literal, error) {
	switch {
	case p.isNil:
		return expr.Null(types.Null), nil
	case depth == deepestArgument:
		return nil, fmt.Errorf("the value is nested more deeply than the limit of %d", deepestArgument)
	case !p.fits(wanted) && p.isMap:
		wanted = types.Map(types.Null, types.Null)
	case !p.fits(wanted):
		wanted = types.Array(types.Null)
	}
	args := make([]expr.Expr, len(p.values))
	for i, arg := range p.values {
		part, err := argumentFor(wanted.Fields[i%len(wanted.Fields)].Type, arg, depth+1)
		if err != nil {
			return nil, err
		}
		if wanted.Kind == types.KindMultiset && i%2 == 1 && (part.Of.Kind != types.KindInt || part.Value.Int < 1) {
			return nil, errBadCount
		}
		args[i] = part
	}
	constructor := wanted.Kind.String()
	if p.isMap {
		constructor = expr.Map
	}
	call, err := expr.NewCall(constructor, args...)
	if err != nil {
		return nil, err
	}
	literal, ok := expr.Fold(call, expr.Env{}).(*expr.Literal)
	if !ok {
		return nil, fmt.Errorf("the value is too large for %s", call.Type())
	}
	if wanted.Kind == types.KindMultiset {
		literal.Of = types.Multiset(literal.Of.Element())
	}
	return literal, nil
}

// argumentFor converts a Go value, which lies within depth others, for a place that wants a type.
func argumentFor(wanted types.Type, arg any, depth int) (*expr.Literal, error) {
	if parts, ok := partsOf(arg); ok {
		return parts.literal(wanted, depth)
	}
	literal, err := literalOf(arg)
	return typedAs(literal, wanted), err
}

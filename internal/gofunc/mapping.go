package gofunc

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/types"
)

// mapping converts between a Go type and its SQL type.
type mapping struct {
	sql types.Type
	// set fills a zero Go value from one that is not NULL, and get reads one that is not nil.
	set func(into reflect.Value, value types.Value) error
	get func(from reflect.Value) (types.Value, error)
}

var null = types.Value{Null: true}

func hasNil(v reflect.Value) bool {
	return v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice || v.Kind() == reflect.Map
}

// toGo fills a zero Go value.
func (m *mapping) toGo(into reflect.Value, value types.Value) error {
	switch {
	case !value.Null:
		return m.set(into, value)
	case hasNil(into):
		return nil
	default:
		return fmt.Errorf("a NULL does not fit in the Go type %s; take a pointer to it", into.Type())
	}
}

func (m *mapping) toSQL(from reflect.Value) (types.Value, error) {
	if hasNil(from) && from.IsNil() {
		return null, nil
	}
	return m.get(from)
}

var integerTypes = map[reflect.Kind]types.Type{
	reflect.Int8: types.TinyInt, reflect.Int16: types.SmallInt, reflect.Int32: types.Int,
	reflect.Int64: types.BigInt, reflect.Int: types.BigInt,
}

// mappingOf maps a type that lies within some others.
func mappingOf(t reflect.Type, within ...reflect.Type) (*mapping, error) {
	if slices.Contains(within, t) {
		return nil, fmt.Errorf("the type %s holds itself", t)
	}
	if m := plainMapping(t); m != nil {
		return m, nil
	}
	within = append(slices.Clip(within), t)
	switch t.Kind() {
	case reflect.Pointer:
		return pointerMapping(t, within)
	case reflect.Slice:
		return sliceMapping(t, within)
	case reflect.Map:
		return mapMapping(t, within)
	case reflect.Struct:
		return structMapping(t, within)
	default:
		return nil, fmt.Errorf("the type %s has no SQL type", t)
	}
}

// plain makes a mapping of two conversions that cannot fail.
func plain(sql types.Type, set func(reflect.Value, types.Value), get func(reflect.Value) types.Value) *mapping {
	return &mapping{
		sql: sql,
		set: func(into reflect.Value, value types.Value) error { set(into, value); return nil },
		get: func(from reflect.Value) (types.Value, error) { return get(from), nil },
	}
}

// plainMapping returns nil for a type that has parts, or no SQL type.
func plainMapping(t reflect.Type) *mapping {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return &mapping{sql: types.Timestamp(types.MaxTimePrecision), set: setTime, get: getTime}
	case t == reflect.TypeFor[time.Duration]():
		return integerMapping(types.Interval, int64(time.Microsecond))
	case integerTypes[kind].IsInteger():
		return integerMapping(integerTypes[kind], 1)
	case kind == reflect.Bool:
		return plain(types.Boolean, func(into reflect.Value, v types.Value) { into.SetBool(v.Int != 0) }, getBool)
	case kind == reflect.Float32:
		return floatMapping(types.Float)
	case kind == reflect.Float64:
		return floatMapping(types.Double)
	case kind == reflect.String:
		return &mapping{sql: types.String, set: setText, get: getText}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return plain(types.Bytes, func(into reflect.Value, v types.Value) { into.SetBytes([]byte(v.Bytes)) },
			func(from reflect.Value) types.Value { return types.Value{Bytes: string(from.Bytes())} })
	default:
		return nil
	}
}

// integerMapping takes so many of Go's units for one of SQL's.
func integerMapping(sql types.Type, units int64) *mapping {
	return &mapping{
		sql: sql,
		set: func(into reflect.Value, value types.Value) error {
			if n := value.Int * units; n/units != value.Int || into.OverflowInt(n) {
				return fmt.Errorf("a value is out of range for the Go type %s", into.Type())
			}
			into.SetInt(value.Int * units)
			return nil
		},
		get: func(from reflect.Value) (types.Value, error) { return types.Value{Int: from.Int() / units}, nil },
	}
}

func floatMapping(sql types.Type) *mapping {
	return plain(sql, func(into reflect.Value, v types.Value) { into.SetFloat(v.Float) },
		func(from reflect.Value) types.Value { return types.Value{Float: from.Float()} })
}

func getBool(from reflect.Value) types.Value {
	if from.Bool() {
		return types.Value{Int: 1}
	}
	return types.Value{}
}

// setText copies, so that a function which keeps the text does not keep a batch.
func setText(into reflect.Value, value types.Value) error {
	into.SetString(strings.Clone(value.Bytes))
	return nil
}

func getText(from reflect.Value) (types.Value, error) {
	if !utf8.ValidString(from.String()) {
		return null, errors.New("a string is not valid UTF-8; use []byte for BYTES")
	}
	return types.Value{Bytes: from.String()}, nil
}

func setTime(into reflect.Value, value types.Value) error {
	into.Set(reflect.ValueOf(time.UnixMicro(value.Int).UTC()))
	return nil
}

func getTime(from reflect.Value) (types.Value, error) {
	const lastYear = 9999
	t, _ := reflect.TypeAssert[time.Time](from)
	if year := t.UTC().Year(); year < 0 || year > lastYear {
		return null, fmt.Errorf("%v is outside the years 0000 to 9999", t)
	}
	return types.Value{Int: t.UnixMicro()}, nil
}

func pointerMapping(t reflect.Type, within []reflect.Type) (*mapping, error) {
	target, err := mappingOf(t.Elem(), within...)
	if err != nil {
		return nil, err
	}
	return &mapping{
		sql: target.sql,
		set: func(into reflect.Value, value types.Value) error {
			into.Set(reflect.New(t.Elem()))
			return target.set(into.Elem(), value)
		},
		get: func(from reflect.Value) (types.Value, error) { return target.toSQL(from.Elem()) },
	}, nil
}

func sliceMapping(t reflect.Type, within []reflect.Type) (*mapping, error) {
	element, err := mappingOf(t.Elem(), within...)
	if err != nil {
		return nil, err
	}
	return &mapping{
		sql: types.Array(element.sql),
		set: func(into reflect.Value, value types.Value) (err error) {
			into.Set(reflect.MakeSlice(t, len(value.Fields), len(value.Fields)))
			for i := 0; i < into.Len() && err == nil; i++ {
				err = element.toGo(into.Index(i), value.Fields[i])
			}
			return err
		},
		get: func(from reflect.Value) (array types.Value, err error) {
			array.Fields = make([]types.Value, from.Len())
			for i := 0; i < from.Len() && err == nil; i++ {
				array.Fields[i], err = element.toSQL(from.Index(i))
			}
			return array, err
		},
	}, nil
}

// mapMapping leaves a map's entries in any order.
func mapMapping(t reflect.Type, within []reflect.Type) (*mapping, error) {
	keys, keyErr := mappingOf(t.Key(), within...)
	values, valueErr := mappingOf(t.Elem(), within...)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	return &mapping{
		sql: types.Map(keys.sql, values.sql),
		set: func(into reflect.Value, value types.Value) error {
			into.Set(reflect.MakeMapWithSize(t, len(value.Fields)/2))
			for entry := range slices.Chunk(value.Fields, 2) {
				key, mapped := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
				if err := errors.Join(keys.toGo(key, entry[0]), values.toGo(mapped, entry[1])); err != nil {
					return err
				}
				into.SetMapIndex(key, mapped)
			}
			return nil
		},
		get: func(from reflect.Value) (entries types.Value, _ error) {
			for goKey, goValue := range from.Seq2() {
				key, keyErr := keys.toSQL(goKey)
				mapped, valueErr := values.toSQL(goValue)
				if err := errors.Join(keyErr, valueErr); err != nil {
					return null, err
				}
				entries.Fields = append(entries.Fields, key, mapped)
			}
			return entries, nil
		},
	}, nil
}

// structMapping refuses an unexported field, which would be lost without a sign.
func structMapping(t reflect.Type, within []reflect.Type) (*mapping, error) {
	var parts []*mapping
	var fields []types.Field
	for field := range t.Fields() {
		if !field.IsExported() {
			return nil, fmt.Errorf("the field %s of %s is not exported", field.Name, t)
		}
		part, err := mappingOf(field.Type, within...)
		if err != nil {
			return nil, err
		}
		parts, fields = append(parts, part), append(fields, types.Field{Name: field.Name, Type: part.sql})
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("the type %s has no fields", t)
	}
	return &mapping{
		sql: types.Row(fields...),
		set: func(into reflect.Value, value types.Value) (err error) {
			for i := 0; i < len(parts) && err == nil; i++ {
				err = parts[i].toGo(into.Field(i), value.Fields[i])
			}
			return err
		},
		get: func(from reflect.Value) (row types.Value, err error) {
			row.Fields = make([]types.Value, len(parts))
			for i := 0; i < len(parts) && err == nil; i++ {
				row.Fields[i], err = parts[i].toSQL(from.Field(i))
			}
			return row, err
		},
	}, nil
}

package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
)

// Secrets has the texts that an encoding left out because they hold a password, by their digests.
type Secrets map[string]string

// Encode returns the stored form of a value that holds plans. In place of each table it stores the
// result of describe, which must have no connector.
func Encode(value any, describe func(*schema.Table) *schema.Table) (data []byte, secrets Secrets, err error) {
	e := &encoder{describe: describe, numbers: map[any]int{}, secrets: Secrets{}}
	e.document.Value = e.marshal(e.encode(reflect.ValueOf(value)))
	data = e.marshal(e.document)
	return data, e.secrets, e.err
}

type encoder struct {
	describe func(*schema.Table) *schema.Table
	document document
	// numbers has the number of each pointer that has been written.
	numbers map[any]int
	secrets Secrets
	// err is the first fault.
	err error
}

func (e *encoder) marshal(value any) json.RawMessage {
	data, err := json.Marshal(value)
	e.err = cmp.Or(e.err, err)
	return data
}

func (e *encoder) refuse(what any) any {
	e.err = cmp.Or(e.err, fmt.Errorf("internal error: a plan cannot be stored with %v in it", what))
	return nil
}

// encode returns a value as encoding/json takes it, or nil for a zero value.
func (e *encoder) encode(v reflect.Value) any {
	switch t := v.Type(); {
	case t == reflect.TypeFor[diag.Pos]():
		return nil
	case isNamed(t):
		// The name of the zero value is stored too, since another value may take its number.
		return v.Interface().(fmt.Stringer).String()
	case v.CanFloat():
		return encodeFloat(v.Float())
	case t.Kind() == reflect.Struct:
		if fields := e.encodeFields(v); len(fields) > 0 {
			return fields
		}
		return nil
	case t.Kind() == reflect.Array:
		return e.encodeList(v)
	case v.IsZero():
		return nil
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case isBytes(t):
		return e.encodeText(string(v.Bytes()))
	}
	switch v.Kind() {
	case reflect.Bool:
		return true
	case reflect.String:
		return e.encodeText(v.String())
	case reflect.Slice:
		return e.encodeList(v)
	case reflect.Map:
		return e.encodeMap(v)
	case reflect.Pointer:
		return e.encodePointer(v)
	case reflect.Interface:
		if held := v.Elem().Type(); held.Kind() != reflect.Pointer || kinds()[held.Elem().Name()] != held {
			return e.refuse(held)
		}
		return e.encodePointer(v.Elem())
	default:
		return e.refuse(v.Type())
	}
}

// encodeFloat gives text, since JSON has no numbers for NaN and the infinities.
func encodeFloat(value float64) any {
	if math.Float64bits(value) == 0 {
		return nil
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func (e *encoder) encodeText(text string) any {
	switch {
	case len(connector.URLPasswords(text)) > 0:
		e.secrets[digest(text)] = text
		return map[string]string{secretKey: digest(text)}
	case !utf8.ValidString(text):
		return map[string][]byte{bytesKey: []byte(text)}
	default:
		return text
	}
}

func (e *encoder) encodeFields(v reflect.Value) map[string]any {
	fields := map[string]any{}
	for _, field := range Fields(v.Type()) {
		if !field.IsExported() {
			e.refuse(fmt.Sprintf("the unexported field %s of %s", field.Name, v.Type()))
		} else if value := e.encode(v.FieldByIndex(field.Index)); value != nil {
			fields[field.Name] = value
		}
	}
	return fields
}

func (e *encoder) encodeList(v reflect.Value) []any {
	list := make([]any, v.Len())
	for i := range list {
		list[i] = e.encode(v.Index(i))
	}
	return list
}

// encodeMap gives a list of pairs, in order of key so that equal plans are stored alike.
func (e *encoder) encodeMap(v reflect.Value) [][2]any {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	pairs := make([][2]any, len(keys))
	for i, key := range keys {
		pairs[i] = [2]any{e.encode(key), e.encode(v.MapIndex(key))}
	}
	return pairs
}

// encodePointer gives the number of an object. A pointer to anything but a struct is a list of one.
func (e *encoder) encodePointer(v reflect.Value) any {
	if v.Elem().Kind() != reflect.Struct {
		return []any{e.encode(v.Elem())}
	}
	pointer := v.Interface()
	if number, written := e.numbers[pointer]; written {
		return number
	}
	if table, ok := pointer.(*schema.Table); ok {
		v = reflect.ValueOf(e.describe(table))
	}
	fields := e.encodeFields(v.Elem())
	fields[kindKey] = v.Elem().Type().Name()
	e.numbers[pointer] = len(e.document.Objects)
	e.document.Objects = append(e.document.Objects, e.marshal(fields))
	return e.numbers[pointer]
}

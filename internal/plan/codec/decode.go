package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/streamsql/streamsql/internal/schema"
)

// ErrOtherSecret says that a plan was stored with a password in its text that has not been given again.
var ErrOtherSecret = errors.New("its text had another password")

// Env supplies what a stored plan leaves out.
type Env struct {
	// Table returns the table that a stored description stands for. It is called once for each.
	Table func(described *schema.Table) (*schema.Table, error)
	// Secrets is called at most once, and only if the plan had any.
	Secrets func() (Secrets, error)
}

// Decode fills what into points to from the result of Encode. It refuses a field, a kind of node or a
// name that it does not know, since leaving one out would change what the plan means.
func Decode(data []byte, into any, env Env) error {
	d := &decoder{env: env}
	if err := json.Unmarshal(data, &d.document); err != nil {
		return err
	}
	d.pointers, d.limit = make([]reflect.Value, len(d.document.Objects)), len(d.document.Objects)
	return d.decode(d.document.Value, reflect.ValueOf(into).Elem())
}

type decoder struct {
	env      Env
	document document
	// pointers has the objects that have been read.
	pointers []reflect.Value
	// limit is the number of the object being read, which may refer only to those before it.
	limit   int
	secrets Secrets
}

// decode sets v, which has its zero value.
func (d *decoder) decode(data json.RawMessage, v reflect.Value) error {
	switch t := v.Type(); {
	case string(data) == "null":
		return nil
	case isNamed(t):
		return decodeName(data, v)
	case v.CanFloat():
		return decodeFloat(data, v)
	case t.Kind() == reflect.String || isBytes(t):
		text, err := d.decodeText(data)
		v.Set(reflect.ValueOf(text).Convert(t))
		return err
	case t.Kind() == reflect.Struct:
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(data, &fields); err != nil {
			return err
		}
		return d.decodeFields(fields, v)
	case t.Kind() == reflect.Map:
		return d.decodeMap(data, v)
	case t.Kind() == reflect.Interface || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		return d.decodeReference(data, v)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Kind() == reflect.Pointer:
		return d.decodeList(data, v)
	default:
		return json.Unmarshal(data, v.Addr().Interface())
	}
}

// decodeName tries each number in turn. A String method may panic past the last value of its type,
// which fmt turns into text that matches no name.
func decodeName(data json.RawMessage, v reflect.Value) error {
	var name string
	if err := json.Unmarshal(data, &name); err != nil {
		return err
	}
	for number := range uint64(math.MaxUint8 + 1) {
		v.SetUint(number)
		if fmt.Sprint(v.Interface()) == name {
			return nil
		}
	}
	return fmt.Errorf("unknown %s %q", v.Type(), name)
}

func decodeFloat(data json.RawMessage, v reflect.Value) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	value, err := strconv.ParseFloat(text, 64)
	v.SetFloat(value)
	return err
}

func (d *decoder) decodeText(data json.RawMessage) (text string, err error) {
	if data[0] != '{' {
		err = json.Unmarshal(data, &text)
		return text, err
	}
	var special struct {
		Bytes  []byte `json:"bytes"`
		Secret string `json:"secret"`
	}
	if err := json.Unmarshal(data, &special); err != nil || special.Secret == "" {
		return string(special.Bytes), err
	}
	if d.secrets == nil {
		d.secrets, err = d.env.Secrets()
	}
	text, known := d.secrets[special.Secret]
	if err == nil && !known {
		err = ErrOtherSecret
	}
	return text, err
}

func (d *decoder) decodeFields(stored map[string]json.RawMessage, v reflect.Value) error {
	for _, field := range Fields(v.Type()) {
		data, found := stored[field.Name]
		if !found || !field.IsExported() {
			continue
		}
		delete(stored, field.Name)
		if err := d.decode(data, v.FieldByIndex(field.Index)); err != nil {
			return err
		}
	}
	for name := range stored {
		return fmt.Errorf("unknown field %s of %s", name, v.Type())
	}
	return nil
}

func (d *decoder) decodeList(data json.RawMessage, v reflect.Value) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	switch {
	case v.Kind() == reflect.Pointer && len(items) == 1:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(items[0], v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	case v.Kind() == reflect.Pointer || v.Len() != len(items):
		return fmt.Errorf("%d values do not make a %s", len(items), v.Type())
	}
	for i, item := range items {
		if err := d.decode(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(data json.RawMessage, v reflect.Value) error {
	var pairs [][2]json.RawMessage
	if err := json.Unmarshal(data, &pairs); err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, pair := range pairs {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := errors.Join(d.decode(pair[0], key), d.decode(pair[1], value)); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

// decodeReference sets a pointer or an interface to the object with a number.
func (d *decoder) decodeReference(data json.RawMessage, v reflect.Value) error {
	number, err := strconv.Atoi(string(data))
	if err != nil || number < 0 || number >= d.limit {
		return fmt.Errorf("%s is not the number of an earlier object", data)
	}
	if !d.pointers[number].IsValid() {
		outer := d.limit
		d.limit = number
		d.pointers[number], err = d.decodeObject(d.document.Objects[number], v.Type())
		d.limit = outer
		if err != nil {
			return err
		}
	}
	if !d.pointers[number].Type().AssignableTo(v.Type()) {
		return fmt.Errorf("object %d is not a %s", number, v.Type())
	}
	v.Set(d.pointers[number])
	return nil
}

func (d *decoder) decodeObject(data json.RawMessage, wanted reflect.Type) (pointer reflect.Value, err error) {
	var fields map[string]json.RawMessage
	var kind string
	if err := json.Unmarshal(data, &fields); err != nil {
		return pointer, err
	}
	if err := json.Unmarshal(fields[kindKey], &kind); err != nil {
		return pointer, err
	}
	delete(fields, kindKey)
	if wanted.Kind() == reflect.Interface {
		wanted = kinds()[kind]
	}
	if wanted == nil {
		return pointer, fmt.Errorf("unknown kind of node or expression %q", kind)
	}
	pointer = reflect.New(wanted.Elem())
	if err := d.decodeFields(fields, pointer.Elem()); err != nil {
		return pointer, err
	}
	if described, ok := pointer.Interface().(*schema.Table); ok {
		table, err := d.env.Table(described)
		return reflect.ValueOf(table), err
	}
	return pointer, nil
}

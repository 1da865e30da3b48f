// Package codec writes plans as JSON and reads them back. What it writes is part of the storage format.
//
// It goes by reflection, so a new field of a node or an expression needs no code here. A struct is an
// object of its fields by name, with those of embedded structs among them. A field that has its zero
// value is left out, so a plan that was stored before a field existed gives that field its zero value.
// A field that is renamed, or whose zero value changes its meaning, needs a new storage format.
//
// Every pointer to a struct is the number of an entry in a list of objects, which keeps shared parts
// shared. A small enumeration with a String method is stored by name, and any other by number. Places
// in the text of a query are not stored.
package codec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// document is what is stored.
type document struct {
	// Objects are in an order in which each refers only to earlier ones.
	Objects []json.RawMessage `json:"objects"`
	Value   json.RawMessage   `json:"value"`
}

// These keys cannot be the names of exported fields.
const (
	// kindKey has the name of an object's type.
	kindKey = "is"
	// bytesKey has text that is not UTF-8, in base64.
	bytesKey = "bytes"
	// secretKey has the digest of text that holds a password.
	secretKey = "secret"
)

// expressionKinds has a zero expression of every kind.
var expressionKinds = []expr.Expr{&expr.Column{}, &expr.Literal{}, &expr.Call{}}

// kinds has, by name, the pointer types that an interface may hold.
var kinds = sync.OnceValue(func() map[string]reflect.Type {
	byName := map[string]reflect.Type{}
	for _, node := range plan.Kinds() {
		byName[plan.KindOf(node)] = reflect.TypeOf(node)
	}
	for _, e := range expressionKinds {
		byName[reflect.TypeOf(e).Elem().Name()] = reflect.TypeOf(e)
	}
	return byName
})

var fieldsByType sync.Map

// Fields returns the fields of a struct type, with those of an embedded struct in its place. A field
// that another hides has the name of its own struct before its name.
func Fields(of reflect.Type) []reflect.StructField {
	if known, ok := fieldsByType.Load(of); ok {
		return known.([]reflect.StructField)
	}
	var fields []reflect.StructField
	var collect func(holder reflect.Type, index []int)
	collect = func(holder reflect.Type, index []int) {
		for field := range holder.Fields() {
			field.Index = slices.Concat(index, field.Index)
			if field.Anonymous && field.Type.Kind() == reflect.Struct {
				collect(field.Type, field.Index)
				continue
			}
			if visible, _ := of.FieldByName(field.Name); !slices.Equal(visible.Index, field.Index) {
				field.Name = holder.Name() + "." + field.Name
			}
			fields = append(fields, field)
		}
	}
	collect(of, nil)
	fieldsByType.Store(of, fields)
	return fields
}

// isNamed reports whether the values of a type are stored by their names.
func isNamed(t reflect.Type) bool {
	return t.Kind() == reflect.Uint8 && t.Implements(reflect.TypeFor[fmt.Stringer]())
}

func isBytes(t reflect.Type) bool { return t == reflect.TypeFor[[]byte]() }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

package identity

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/codec"
	"github.com/streamsql/streamsql/internal/schema"
)

// speller writes the fields of one node as text to be hashed. It goes by reflection, so that a new
// field counts without any code here.
type speller struct {
	ids     *Identities
	columns map[expr.ColumnID]Hash
	// made has the columns that no input has, in the order in which they were met.
	made []expr.ColumnID
}

var properties = reflect.TypeFor[plan.Properties]()

// fields spells a struct, without the fields that are named and those that spell as nothing. A node's
// Properties follow from the rest, and are left out too.
func (w *speller) fields(v reflect.Value, without []string) string {
	var text strings.Builder
	for _, field := range codec.Fields(v.Type()) {
		if slices.Contains(without, field.Name) || isOfProperties(v.Type(), field) {
			continue
		}
		if value := w.spell(v.FieldByIndex(field.Index)); value != "" {
			fmt.Fprintf(&text, "%s(%s)", field.Name, value)
		}
	}
	return text.String()
}

func isOfProperties(holder reflect.Type, field reflect.StructField) bool {
	return len(field.Index) > 1 && holder.FieldByIndex(field.Index[:len(field.Index)-1]).Type == properties
}

func (w *speller) spell(v reflect.Value) string {
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil() {
		return ""
	}
	switch value := v.Interface().(type) {
	case plan.Node, diag.Pos:
		return ""
	case expr.Expr:
		return fmt.Sprint(w.expression(value))
	case expr.ColumnID:
		return fmt.Sprint(w.columns[value])
	case *schema.Table:
		return fmt.Sprint(w.ids.table(value))
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return "&" + w.spell(v.Elem())
	case reflect.Struct:
		return w.fields(v, nil)
	case reflect.Slice, reflect.Array:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = w.spell(v.Index(i)) + ","
		}
		return strings.Join(items, "")
	case reflect.Map:
		entries := map[string]string{}
		for key, value := range v.Seq2() {
			entries[w.spell(key)] = w.spell(value)
		}
		var text strings.Builder
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			fmt.Fprintf(&text, "%s(%s)", key, entries[key])
		}
		return text.String()
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
}

func (w *speller) expression(e expr.Expr) Hash {
	column, ok := e.(*expr.Column)
	if !ok {
		return hash(reflect.TypeOf(e).String(), w.fields(reflect.ValueOf(e).Elem(), nil))
	}
	if _, known := w.columns[column.ID]; !known {
		w.columns[column.ID] = hash(len(w.made), w.spell(reflect.ValueOf(column.Of)))
		w.made = append(w.made, column.ID)
	}
	return w.columns[column.ID]
}

func (ids *Identities) table(table *schema.Table) Hash {
	if _, known := ids.tables[table]; !known {
		ids.tables[table] = hash(strings.ToLower(table.Name), catalog.SignatureOf(table))
	}
	return ids.tables[table]
}

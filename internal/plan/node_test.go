package plan

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// These tests fill a node of each kind by reflection, so they cover a new kind or field unasked.
// tests/property/nodes_test.go takes each kind through whole queries.

func TestKindsListsEveryNode(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	copyMethod := regexp.MustCompile(`(?m)^func \(\w* ?\*(\w+)\) Copy\(`)
	var declared, listed []string
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range copyMethod.FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	for _, node := range Kinds() {
		listed = append(listed, KindOf(node))
	}
	slices.Sort(declared)
	slices.Sort(listed)
	if diff := cmp.Diff(declared, listed); diff != "" {
		t.Errorf("Kinds differs from the declared nodes (-declared +listed):\n%s", diff)
	}
}

// filler sets every field of a node. Each column and expression gets a column of its own.
type filler struct {
	last    expr.ColumnID
	columns []*expr.Column
	// input is put in every input field.
	input *Values
}

func filled(kind Node, firstID expr.ColumnID, input *Values) (Node, []*expr.Column) {
	f := &filler{last: firstID, input: input}
	node := reflect.New(reflect.TypeOf(kind).Elem())
	f.fill(node.Elem())
	return node.Interface().(Node), f.columns
}

func (f *filler) fill(field reflect.Value) {
	switch field.Type() {
	case reflect.TypeFor[Properties](), reflect.TypeFor[ValuesColumn]():
		return
	case reflect.TypeFor[Node]():
		field.Set(reflect.ValueOf(f.input))
		return
	case reflect.TypeFor[expr.ColumnID]():
		f.last++
		field.SetInt(int64(f.last))
		return
	case reflect.TypeFor[expr.Expr](), reflect.TypeFor[*expr.Column]():
		f.last++
		column := &expr.Column{ID: f.last, Of: types.BigInt}
		f.columns = append(f.columns, column)
		field.Set(reflect.ValueOf(column))
		return
	}
	switch field.Kind() {
	case reflect.Pointer:
		if field.Type().Elem().PkgPath() == reflect.TypeFor[Scan]().PkgPath() {
			field.Set(reflect.New(field.Type().Elem()))
			f.fill(field.Elem())
		}
	case reflect.Struct:
		for i := range field.NumField() {
			f.fill(field.Field(i))
		}
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		f.fill(field.Index(0))
	case reflect.Array:
		for i := range field.Len() {
			f.fill(field.Index(i))
		}
	case reflect.Bool:
		field.SetBool(true)
	case reflect.String:
		field.SetString("text")
	case reflect.Int, reflect.Int64:
		field.SetInt(1)
	case reflect.Uint8:
		field.SetUint(1)
	case reflect.Float64:
		field.SetFloat(1)
	default:
		panic("teach the filler about " + field.Type().String())
	}
}

func TestCopyMapsEveryColumnAndKeepsEveryField(t *testing.T) {
	const shift = 1000
	shifted := func(column *expr.Column) *expr.Column { return &expr.Column{ID: column.ID + shift, Of: column.Of} }
	mapping := Mapping{Column: shifted, Expr: func(e expr.Expr) expr.Expr { return shifted(e.(*expr.Column)) }}
	for _, kind := range Kinds() {
		node, _ := filled(kind, 0, &Values{})
		before, _ := filled(kind, 0, &Values{})
		want, _ := filled(kind, shift, &Values{})
		copied := node.Copy(mapping)
		if diff := cmp.Diff(want, copied); diff != "" {
			t.Errorf("the copy of a %s (-want +got):\n%s", KindOf(kind), diff)
		}
		for _, input := range copied.Inputs() {
			*input = nil
		}
		if diff := cmp.Diff(before, node); diff != "" {
			t.Errorf("a %s changed with its copy (-before +after):\n%s", KindOf(kind), diff)
		}
	}
}

// demands is a Pruner that notes which columns are asked for.
type demands struct {
	columns expr.ColumnSet
	inputs  int
}

func (d *demands) AtLeast(input Node, needed expr.ColumnSet) Node {
	return d.Exactly(input, needed.Among(input.Columns()))
}

func (d *demands) Only(input Node, needed expr.ColumnSet) Node { return d.AtLeast(input, needed) }

func (d *demands) Exactly(input Node, columns []*expr.Column) Node {
	d.columns.Add(columns...)
	d.inputs++
	return input
}

func TestPruneKeepsEveryColumnThatANodeReads(t *testing.T) {
	for _, kind := range Kinds() {
		input := &Values{}
		node, mentioned := filled(kind, 0, input)
		// While the input has no columns, the node's columns are those that it makes or passes by name.
		given := expr.SetOf(node.Columns())
		input.Output = slices.DeleteFunc(mentioned, func(column *expr.Column) bool { return given[column.ID] })
		reads := input.Output
		input.Output = append(slices.Clone(reads), &expr.Column{ID: -1})
		asked := &demands{columns: expr.ColumnSet{}}
		node.Prune(given, asked)
		if asked.inputs != len(node.Inputs()) {
			t.Errorf("a %s prunes %d of its %d inputs", KindOf(kind), asked.inputs, len(node.Inputs()))
		}
		if len(node.Inputs()) > 0 && !asked.columns.HasAll(expr.IDs(reads)) {
			t.Errorf("a %s reads the columns %v, but asks for %v", KindOf(kind), expr.IDs(reads), asked.columns)
		}
	}
}

package codec

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

var sameTables = Env{Table: func(described *schema.Table) (*schema.Table, error) { return described, nil }}

func encoded(t *testing.T, value any) ([]byte, Secrets) {
	t.Helper()
	data, secrets, err := Encode(value, func(table *schema.Table) *schema.Table { return table })
	if err != nil {
		t.Fatal(err)
	}
	return data, secrets
}

func roundTrip[T any](t *testing.T, value T) (decoded T) {
	t.Helper()
	data, _ := encoded(t, value)
	if err := Decode(data, &decoded, sameTables); err != nil {
		t.Fatal(err)
	}
	return decoded
}

// fill gives every field a value other than zero, down to a depth of pointers and lists.
func fill(t *testing.T, v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[diag.Pos](), v.Type() == reflect.TypeFor[connector.Connector]():
	case !v.CanSet():
		t.Fatalf("a plan has an unexported field of type %s, which cannot be stored", v.Type())
	case v.CanInt():
		v.SetInt(-7)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(0.5)
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i), depth)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i), depth)
		}
	case depth == 0:
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0), depth-1)
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, key, depth-1)
		fill(t, value, depth-1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), depth-1)
	case v.Type() == reflect.TypeFor[plan.Node]():
		v.Set(reflect.ValueOf(&plan.Values{Rows: 1}))
	case v.Type() == reflect.TypeFor[expr.Expr]():
		v.Set(reflect.ValueOf(expr.Int(1)))
	default:
		t.Fatalf("a plan has a field of type %s, which cannot be stored", v.Type())
	}
}

func TestEveryFieldOfEveryKindComesBack(t *testing.T) {
	type holder struct {
		Node plan.Node
		Expr expr.Expr
	}
	for name, kind := range kinds() {
		filled := reflect.New(kind.Elem())
		fill(t, filled.Elem(), 4)
		var want holder
		want.Node, _ = filled.Interface().(plan.Node)
		want.Expr, _ = filled.Interface().(expr.Expr)
		if difference := cmp.Diff(want, roundTrip(t, want)); difference != "" {
			t.Errorf("%s (-stored +loaded):\n%s", name, difference)
		}
	}
}

func TestEveryKindOfExpressionIsListed(t *testing.T) {
	method, found := regexp.MustCompile(`(?m)^func \((?:\w+ )?\*?([A-Z]\w*)\) Type\(\) types\.Type`), 0
	files, _ := filepath.Glob("../../expr/*.go") // the pattern is well formed
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range method.FindAllSubmatch(source, -1) {
			found++
			if kinds()[string(match[1])] == nil {
				t.Errorf("add expr.%s to expressionKinds", match[1])
			}
		}
	}
	if found < len(expressionKinds) {
		t.Errorf("only %d kinds of expression were found", found)
	}
}

func TestAwkwardValuesComeBack(t *testing.T) {
	for _, value := range []types.Value{
		{Float: math.Copysign(0, -1)}, {Float: math.Inf(-1)}, {Float: 5e-324}, {Int: math.MinInt64},
		{Bytes: "\xff\x00<"}, {Fields: []types.Value{{}, {Null: true}}},
	} {
		if want := (&expr.Literal{Value: value}); !expr.Same(roundTrip(t, want), want) {
			t.Errorf("%+v has changed", value)
		}
	}
	if !math.IsNaN(roundTrip(t, types.Value{Float: math.NaN()}).Float) {
		t.Error("NaN has changed")
	}
	if roundTrip(t, &plan.Join{Output: []*expr.Column{}}).Output == nil {
		t.Error("an empty list came back as nil")
	}
	shared := &schema.Table{Name: "t"}
	if tables := roundTrip(t, []*schema.Table{shared, shared}); tables[0] != tables[1] {
		t.Error("one table came back as two")
	}
}

func TestAPasswordIsNotStored(t *testing.T) {
	want := expr.Text("https://me:hunter2@host/")
	data, secrets := encoded(t, want)
	if strings.Contains(string(data), "hunter2") {
		t.Fatalf("stored %s", data)
	}
	var got *expr.Literal
	if err := Decode(data, &got, Env{Secrets: func() (Secrets, error) { return secrets, nil }}); err != nil {
		t.Fatal(err)
	}
	if !expr.Same(got, want) {
		t.Errorf("got %+v", got)
	}
	err := Decode(data, new(*expr.Literal), Env{Secrets: func() (Secrets, error) { return Secrets{}, nil }})
	if !errors.Is(err, ErrOtherSecret) {
		t.Errorf("without the password: %v", err)
	}
}

func TestWhatIsNotKnownIsRefused(t *testing.T) {
	for object, mention := range map[string]string{
		`{"is":"Teleport"}`:               "Teleport",
		`{"is":"Limit","Percent":5}`:      "Percent",
		`{"is":"Join","Kind":"sideways"}`: "sideways",
		`{"is":"Limit","Input":0}`:        "earlier object",
		`{"is":"Literal"}`:                "not a plan.Node",
	} {
		err := Decode([]byte(`{"objects":[`+object+`],"value":0}`), new(plan.Node), sameTables)
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s gave %v", object, err)
		}
	}
}

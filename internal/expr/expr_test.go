package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/jsonpath"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// edges has awkward values of each type.
var edges = []struct {
	of     types.Type
	values []string
}{
	{types.Boolean, []string{"true", "false"}},
	{types.TinyInt, []string{"-128", "127", "0", "1"}},
	{types.Int, []string{"0", "-1", "2", "3", "256", "-2147483648", "2147483647"}},
	{types.BigInt, []string{"0", "-1", "7", "-9223372036854775808", "9223372036854775807"}},
	{types.Double, []string{"0", "-0", "1.5", "-2.5", "NaN", "Infinity", "1e308", "5e-324"}},
	{types.Decimal(5, 2), []string{"0", "999.99", "-0.05"}},
	{types.Decimal(38, 38), []string{"0", "-0." + strings.Repeat("9", 38)}},
	{types.String, []string{
		"", "a", "héé", "%_", "(", "12", "DAY", "UTC", "yyyy", "$.a[0]", `{"a":[1]}`, "2024-02-29 10:00:00",
	}},
	{types.String, []string{"", " a b ", "é", "$", `"`, "%ff", "http://h/p?a=1", "HOST"}},
	{types.Bytes, []string{"", "\xff\x00"}},
	{types.Date, []string{"0000-01-01", "2024-02-29", "9999-12-31"}},
	{types.Time(3), []string{"00:00:00", "23:59:59.999"}},
	{types.Timestamp(6), []string{"1969-12-31 23:59:59.999999", "9999-12-31 23:59:59"}},
	{types.TimestampLTZ(3), []string{"2024-10-27 00:30:00Z", "1970-01-01 00:00:00"}},
}

// edgeRows has a column for each entry of edges, with NULLs among the values.
func edgeRows(t *testing.T, r *rand.Rand, n int) ([]*Column, *vector.Batch) {
	var layout []*Column
	batch := &vector.Batch{Len: n}
	for i, edge := range edges {
		column := vector.New(edge.of, n)
		for range n {
			pick := r.IntN(len(edge.values) + 1)
			if pick == len(edge.values) {
				column.AppendNull()
			} else if !text.NewParser(edge.of, nil)(column, []byte(edge.values[pick])) {
				t.Fatalf("%q is not a %s", edge.values[pick], edge.of)
			}
		}
		layout = append(layout, &Column{ID: ColumnID(i), Name: edge.of.String(), Of: edge.of})
		batch.Columns = append(batch.Columns, column)
	}
	// Collections of integers, doubles and texts.
	for _, parts := range [][]int{{2}, {2}, {4}, {7}, {7, 2}, {2, 7}} {
		of := types.Array(layout[parts[0]].Of)
		if len(parts) == 2 {
			of = types.Map(of.Element(), layout[parts[1]].Of)
		}
		layout = append(layout, &Column{ID: ColumnID(len(layout)), Name: of.String(), Of: of})
		batch.Columns = append(batch.Columns, edgeCollections(r, of, batch.Pick(parts)))
	}
	return layout, batch
}

// edgeCollections draws collections whose entries are rows of parts.
func edgeCollections(r *rand.Rand, of types.Type, parts []*vector.Vector) *vector.Vector {
	n := parts[0].Len()
	column := vector.New(of, n)
	for range n {
		if r.IntN(5) == 0 {
			column.AppendNull()
			continue
		}
		for f, entries := 0, r.IntN(4); f < len(parts); f++ {
			for range entries {
				column.Fields[f].AppendValue(parts[f].Value(r.IntN(n)))
			}
		}
		column.EndList()
	}
	return vector.SortMaps(of, column)
}

func eval(e Expr, layout []*Column, batch *vector.Batch, env Env) (*vector.Vector, error) {
	program, err := Compile(e, layout, env)
	if err != nil {
		return nil, err
	}
	return program.Eval(batch)
}

// TestEveryFunctionOnEdgeValues calls each function with random mixes of columns and constants.
func TestEveryFunctionOnEdgeValues(t *testing.T) {
	const tries, mostCalls = 3000, 60
	r := rand.New(rand.NewPCG(1, 1))
	zone, _ := text.Zone("Europe/Berlin")
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		layout, batch := edgeRows(t, r, 8)
		for try, calls := 0, 0; try < tries && calls < mostCalls && functions[name].resolve != nil; try++ {
			args := make([]Expr, r.IntN(5))
			for k := range args {
				pick := r.IntN(len(layout))
				args[k] = []Expr{
					layout[pick], layout[pick],
					&Literal{Value: batch.Columns[pick].Value(r.IntN(batch.Len)), Of: layout[pick].Of},
					[]Expr{Null(types.Null), Text("DAY"), Text("month"), Interval(1500), Int(3)}[r.IntN(5)],
				}[r.IntN(4)]
			}
			if call, err := NewCall(name, args...); err == nil && Deterministic(call) {
				checkCall(t, call, layout, batch, Env{TimeZone: zone})
				calls++
			}
		}
	}
}

// checkCall checks that a call gives for a batch what it gives for each row's constants, that its
// values fit its type, and that it fails only if it says that it can.
func checkCall(t *testing.T, call Expr, layout []*Column, batch *vector.Batch, env Env) {
	all, failure := eval(call, layout, batch, env)
	if failure != nil {
		if !CanFail(call) {
			t.Errorf("%s cannot fail, but: %v", String(call), failure)
		}
		return
	}
	for row := range batch.Len {
		constant := Rewrite(call, func(e Expr) Expr {
			if column, ok := e.(*Column); ok {
				return &Literal{Value: batch.Columns[column.ID].Value(row), Of: column.Of}
			}
			return e
		})
		got := all.Value(row)
		// A bad constant pattern is refused even beside a NULL.
		one, err := eval(constant, nil, &vector.Batch{Len: 1}, env)
		if err != nil && !got.Null || err == nil && !sameValue(one.Value(0), got) {
			t.Errorf("%s differs between a batch (%v) and constants (%v)", String(constant), got, err)
		}
		of := call.Type()
		least, greatest := of.Range()
		if got.Int < least || got.Int > greatest || of.Kind == types.KindDecimal && !got.Decimal.Fits(of.Precision) ||
			of.Kind == types.KindString && !utf8.ValidString(got.Bytes) ||
			got.Null && all.Ints != nil && all.Ints[row] != 0 {
			t.Errorf("%s gives %v, which is not a %s", String(constant), got, of)
		}
	}
}

func mustCall(t *testing.T, name string, args ...Expr) Expr {
	t.Helper()
	call, err := NewCall(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func TestIntegerArithmeticAgreesWithBig(t *testing.T) {
	values := []int64{0, 1, -1, 2, -7, 1 << 31, -1 << 32, 3037000499, 3037000500, math.MaxInt64, math.MinInt64}
	for name, operate := range map[string]func(z, x, y *big.Int) *big.Int{
		Add: (*big.Int).Add, Subtract: (*big.Int).Sub, Multiply: (*big.Int).Mul,
		Divide: (*big.Int).Quo, Modulo: (*big.Int).Rem,
	} {
		for _, x := range values {
			for _, y := range values {
				got, ok := known(Fold(mustCall(t, name, BigInt(x), BigInt(y)), Env{}))
				want := new(big.Int).Lsh(big.NewInt(1), 64)
				if y != 0 || name != Divide && name != Modulo {
					operate(want, big.NewInt(x), big.NewInt(y))
				}
				if ok != want.IsInt64() || ok && got.Int != want.Int64() {
					t.Errorf("%d %s %d = %d, %v; want %v", x, name, y, got.Int, ok, want)
				}
			}
		}
	}
}

func TestUntakenBranchesDoNotFail(t *testing.T) {
	x := &Column{ID: 1, Name: "x", Of: types.Int}
	isZero, ratio := mustCall(t, Equal, x, Int(0)), mustCall(t, Divide, Int(6), x)
	isBig := mustCall(t, Greater, ratio, Int(2))
	for e, want := range map[Expr][]int64{
		mustCall(t, Case, isZero, Int(-1), ratio):                      {3, -1, 2},
		mustCall(t, Or, isZero, isBig):                                 {1, 1, 0},
		mustCall(t, And, mustCall(t, Not, isZero), isBig):              {1, 0, 0},
		mustCall(t, Coalesce, mustCall(t, "NULLIF", x, Int(2)), ratio): {3, 0, 3},
	} {
		batch := &vector.Batch{Len: 3, Columns: []*vector.Vector{vector.FromInts([]int64{2, 0, 3})}}
		got, err := eval(e, []*Column{x}, batch, Env{})
		if err != nil || !slices.Equal(got.Ints, want) {
			t.Errorf("%s gives %v, %v; want %v", String(e), got, err, want)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	random := func(alphabet string) (s string) {
		for letters, n := []rune(alphabet), r.IntN(6); n > 0; n-- {
			s += string(letters[r.IntN(len(letters))])
		}
		return s
	}
	for range 5000 {
		s, pattern := random("aé\n"), random("aaé%%_")
		expression := strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)
		want := regexp.MustCompile("(?s)^" + expression + "$").MatchString(s)
		if got, _ := known(Fold(mustCall(t, Like, Text(s), Text(pattern)), Env{})); got.Int != bit(want) {
			t.Fatalf("%q LIKE %q should be %v", s, pattern, want)
		}
	}
}

func TestJSONPathsAgreeWithTheDecoder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	names := []string{"a", `"}`, `\`, "é,:"}
	var random func(depth int) any
	random = func(depth int) any {
		array, object := []any{}, map[string]any{}
		for range r.IntN(4) * min(depth, 1) {
			array, object[names[r.IntN(len(names))]] = append(array, random(depth-1)), random(depth-1)
		}
		return []any{nil, true, -1.5e30, names[r.IntN(len(names))], array, array, object, object}[r.IntN(8)]
	}
	for i := range 3000 {
		want := random(3)
		document, _ := json.Marshal(want)
		if i%2 == 0 {
			document, _ = json.MarshalIndent(want, "", "\t")
		}
		spelling := "$"
		for range r.IntN(3) {
			name, index := names[r.IntN(len(names))], r.IntN(6)-3
			array, _ := want.([]any)
			object, _ := want.(map[string]any)
			switch {
			case index < 0:
				spelling, want = spelling+"['"+name+"']", object[name]
			case index >= len(array):
				spelling, want = fmt.Sprintf("%s[%d]", spelling, index), nil
			default:
				spelling, want = fmt.Sprintf("%s[%d]", spelling, index), array[index]
			}
		}
		var got any
		path, err := jsonpath.Parse(spelling)
		if err != nil {
			t.Fatal(err)
		}
		found, _ := path.Find(document)
		if err := json.Unmarshal(found, &got); (err == nil) != (want != nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v in %s finds %q, want %v", spelling, document, found, want)
		}
	}
}

package catalog

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestFieldsAreStoredByTypeName(t *testing.T) {
	fields := []types.Field{{Name: "r", Type: types.Row(types.Field{Name: "d", Type: types.Decimal(9, 2)})}}
	const want = `[{"name":"r","type":"ROW","fields":[{"name":"d","type":"DECIMAL","precision":9,"scale":2}]}]`
	if got, err := json.Marshal(fieldsOf(fields)); string(got) != want {
		t.Errorf("got %s and error %v", got, err)
	}
	for kind := types.KindNull; kind < types.KindRow; kind++ {
		fields = append(fields, types.Field{Name: "f", Type: types.Type{Kind: kind}})
	}
	encoded, _ := json.Marshal(fieldsOf(fields))
	var decoded []Field
	if err := json.Unmarshal(encoded, &decoded); err != nil || !reflect.DeepEqual(typesOf(decoded), fields) {
		t.Errorf("%s reads back as %v, error %v", encoded, typesOf(decoded), err)
	}
}

func TestDifference(t *testing.T) {
	was := Signature{"a", "b"}
	if got := was.Difference(was); got != "" {
		t.Errorf("equal signatures differ by %q", got)
	}
	const want = "\n  was: b\n  now: c\n  now: d\n  now: e\n  now: f\n  and 1 more"
	if got := was.Difference(Signature{"a", "c", "d", "e", "f", "g"}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSignaturesHoldNoSecretOfAURL(t *testing.T) {
	options := []connector.Option{{Key: "path", Value: "https://me:hunter2@host/x?user=me&token=abcd"}}
	want := Signature{"read as a bounded table", "'path' = 'https://me:***@host/x?user=me&token=***'"}
	if got := SignatureOf(&schema.Table{Options: options}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	var loaded Signature
	const format1 = `["t: read as a bounded table", "t: 'path' = 'https://me:hunter2@host/x?user=me&token=abcd'"]`
	if err := json.Unmarshal([]byte(format1), &loaded); err != nil || !reflect.DeepEqual(loaded, want.Under("t")) {
		t.Errorf("loaded %q, error %v", loaded, err)
	}
}

func TestAnalyzerCountsDistinctValues(t *testing.T) {
	const rows = 200_000
	for _, distinct := range []int64{1, 10, 1000, 100_000} {
		values := make([]int64, rows)
		for i := range values {
			values[i] = int64(i) % distinct
		}
		analyzer, all := NewAnalyzer(1), &vector.Batch{Len: rows, Columns: []*vector.Vector{vector.FromInts(values)}}
		analyzer.Add(all.Slice(0, 500))
		analyzer.Add(all.Slice(500, rows))
		if got := analyzer.Statistics(); got.Rows != rows || math.Abs(got.Distinct[0]/float64(distinct)-1) > 0.1 {
			t.Errorf("%d distinct values gave %+v", distinct, got)
		}
	}
}

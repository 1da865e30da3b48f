package filesystem

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestDistinctCountsDoNotDependOnOrder(t *testing.T) {
	const rows = 120_000
	type row struct {
		Sorted string `parquet:"sorted"`
		Cyclic string `parquet:"cyclic"`
		Mixed  string `parquet:"mixed"`
		Few    string `parquet:"few"`
	}
	want := []float64{rows / 8, 20_000, 5000, 7}
	var table []row
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 0))
	for i := range rows {
		r := row{fmt.Sprintf("%06d", i/8), fmt.Sprint(i % 20_000), fmt.Sprint(random.IntN(5000)), fmt.Sprint(i % 7)}
		table = append(table, r)
		fmt.Fprintf(&text, "%s,%s,%s,%s\n", r.Sorted, r.Cyclic, r.Mixed, r.Few)
	}
	inFolder(t, "a.csv", text.String())
	groups := pq.MaxRowsPerRowGroup(rows / 4)
	succeed(t, pq.WriteFile("plain.parquet", table, groups))
	succeed(t, pq.WriteFile("dictionary.parquet", table, groups, pq.DefaultEncoding(&pq.RLEDictionary)))
	fields := connectortest.Fields(
		"sorted", types.String, "cyclic", types.String, "mixed", types.String, "few", types.String)
	for _, path := range []string{"a.csv", "plain.parquet", "dictionary.parquet"} {
		statistics := connect(t, path).Estimate(t.Context(), connector.Layout{Fields: fields})
		for field, count := range want {
			if got := statistics.Values(field).Distinct; got < count/3 || got > count*3 {
				t.Errorf("%s: %s has %.0f values, estimated as %.0f", path, fields[field].Name, count, got)
			}
		}
	}
}

func TestParquetSkipsRowGroupsByTheirStatistics(t *testing.T) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	inFolder(t)
	succeed(t, pq.WriteFile("a.parquet", []row{{1}, {2}, {3}, {4}, {5}, {6}}, pq.MaxRowsPerRowGroup(3)))
	damaged := must(os.ReadFile("a.parquet"))
	clear(damaged[4:20]) // the first group's first page
	succeed(t, os.WriteFile("a.parquet", damaged, 0o666))
	fields := connectortest.Fields("id", types.Int)
	read := func(wanted int64) []string {
		filter := &connector.Filter{
			Fields: []int{0},
			Admits: func(bounds *vector.Vector) bool { return bounds.Ints[0] <= wanted && wanted <= bounds.Ints[1] },
			Select: func(rows *vector.Batch) (passed []int32, _ error) {
				for row, id := range rows.Columns[0].Ints {
					if id == wanted {
						passed = append(passed, int32(row))
					}
				}
				return passed, nil
			},
		}
		request := connectortest.Request(fields)
		request.Filters = func() []*connector.Filter { return []*connector.Filter{filter} }
		return readFrom(t, partitionsOf(t, connect(t, "a.parquet"), request)[0], fields, nil)
	}
	expect(t, read(5), "5")
	expect(t, read(2), "error: ...damaged")
}

package filesystem

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestParquetRoundTrip(t *testing.T) {
	fields := connectortest.Fields("z", types.Boolean, "tiny", types.TinyInt, "n", types.BigInt, "f", types.Float, "d",
		types.Double,
		"short", types.Decimal(9, 2), "medium", types.Decimal(18, 0), "long", types.Decimal(38, 3), "s", types.String,
		"raw", types.Bytes, "day", types.Date,
		"clock", types.Time(3), "at", types.Timestamp(3), "instant", types.TimestampLTZ(6),
		"r", types.Row(connectortest.Fields("y", types.Int, "x", types.String)...))
	rows := vector.NewBatch(types.Of(fields), 0)
	for i := range int64(12_000) {
		row := []types.Value{{Int: i % 2}, {Int: -i % 100}, {Int: i}, {Float: 0.5}, {Float: float64(i) / 3},
			{Decimal: decimal.FromInt64(-i)}, {Decimal: decimal.FromInt64(-i << 40)},
			{Decimal: decimal.Int128{Hi: -i, Lo: 5}}, {Bytes: strings.Repeat("é", int(i%9))}, {Bytes: "ab"},
			{Int: -i * types.Day}, {Int: i * 1000}, {Int: -i * 1000}, {Int: i}, {Fields: []types.Value{{Null: i%3 == 0},
				{Bytes: "x"}}}}
		row[i%int64(len(row))] = types.Value{Null: true}
		rows.AppendValues(vector.Insert, row)
	}
	inFolder(t)
	request := writeRequest(fields)
	request.MemoryLimit = 1 << 20 // for several row groups
	c := connect(t, "a.parquet")
	writeAll(t, c, request, rows)
	writeAll(t, connect(t, "b.parquet"), request, rows.Slice(0, 77), rows.Slice(77, rows.Len))
	if !bytes.Equal(must(os.ReadFile("a.parquet")), must(os.ReadFile("b.parquet"))) {
		t.Error("the file depends on how its rows were batched")
	}
	expect(t, []string{types.Row(must(c.Infer(t.Context(), 64<<20)).Fields...).String()}, types.Row(fields...).String())
	want := connectortest.Lines(fields, &connector.Chunk{Rows: rows})
	expect(t, readAll(t, c, fields), want...)

	p := partitionsOf(t, c, connectortest.Request(fields))[0]
	offset, _ := offsetAfter(t, p, 11_000)
	expect(t, readFrom(t, p, fields, offset), want[11_000:]...)
	writeAll(t, c, request, rows.Slice(0, 1))
	expect(t, readFrom(t, p, fields, offset), "error: ...has changed")
}

func TestParquetDeclaredTypes(t *testing.T) {
	type row struct {
		Count float64 `parquet:"count"`
		Big   uint64  `parquet:"big"`
		Name  string  `parquet:"name,dict"`
	}
	inFolder(t)
	succeed(t, pq.WriteFile("a.parquet", []row{{1, 1 << 63, "a"}, {2.5, 1, "a"}}))
	read := func(namesAndTypes ...any) []string {
		return readAll(t, connect(t, "a.parquet"), connectortest.Fields(namesAndTypes...))
	}
	expect(t, read("NAME", types.String, "count", types.Decimal(5, 1), "big", types.String),
		"a|1.0|9223372036854775808", "a|2.5|1")
	expect(t, read("count", types.Int), `error: a.parquet: row 2: column count: "2.5"...`)
	expect(t, read("big", types.BigInt), "error: a.parquet: row 1: ...out of range")
	expect(t, read("nme", types.String), `error: a.parquet: it has no column "nme"...`)
}

func TestParquetCollections(t *testing.T) {
	type item struct {
		Parts []int32 `parquet:"parts,list"`
		Note  *string `parquet:"note"`
	}
	type row struct {
		Items  []item           `parquet:"items,list"`
		Counts map[string]int32 `parquet:"counts"`
		Bare   []string         `parquet:"bare"`
	}
	inFolder(t)
	rows := []row{{[]item{{[]int32{1, 2}, new("a")}, {}}, map[string]int32{"k": 1}, []string{"x", "y"}}, {}}
	succeed(t, pq.WriteFile("a.parquet", slices.Repeat(rows, 500), pq.PageBufferSize(256)))
	c := connect(t, "a.parquet")
	want := []string{"[([1, 2], a), ([], NULL)]|{k=1}|[x, y]", "[]|{}|[]"}
	expect(t, readAll(t, c, must(c.Infer(t.Context(), 64<<20)).Fields), slices.Repeat(want, 500)...)

	read := func(columns ...any) []string { return readAll(t, c, connectortest.Fields(columns...)) }
	want = []string{`[{"parts":[1,2],"note":"a"},{"parts":[],"note":null}]|{"k":1}|["x","y"]`, "[]|{}|[]"}
	expect(t, read("items", types.String, "counts", types.String, "bare", types.String), slices.Repeat(want, 500)...)
	want = []string{`[{"parts":[1,2],"note":"a"}, {"parts":[],"note":null}]|{k=1}`, "[]|{}"}
	expect(t, read("items", types.Array(types.String), "counts", types.Multiset(types.String)),
		slices.Repeat(want, 500)...)
	expect(t, read("bare", types.Array(types.Int)), `error: a.parquet: row 1: column bare.element: "x"...`)
	expect(t, read("counts", types.Array(types.Int)), "error: a.parquet: column counts is MAP<STRING, INT> in the...")
}

func TestDamagedParquetIsAnError(t *testing.T) {
	inFolder(t)
	c := connect(t, "a.parquet")
	writeAll(t, c, writeRequest(pairs), pair(1), pair(2))
	whole := must(os.ReadFile("a.parquet"))
	for size := 0; size < len(whole); size += 7 {
		succeed(t, os.WriteFile("a.parquet", whole[:size], 0o666))
		expect(t, readAll(t, c, pairs), "error: a.parquet: this is not a whole Parquet file...")
	}
	for at := range whole {
		damaged := slices.Clone(whole)
		damaged[at] ^= 0x15
		succeed(t, os.WriteFile("a.parquet", damaged, 0o666))
		if got := fmt.Sprint(readAll(t, c, pairs)); strings.Contains(got, "internal error") {
			t.Fatalf("with byte %d changed: %s", at, got)
		}
	}
}

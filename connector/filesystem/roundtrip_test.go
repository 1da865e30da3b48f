package filesystem

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// awkwardTexts look like names of columns, NULLs, numbers or punctuation.
var awkwardTexts = []string{
	"a", "b", "c", "B", "order id", "order_id", "1", "", " ", " x ", "NULL", "NA", `\N`, "-", "1,5", "1.234", "x;y;z",
	"a;b", "a|b|c", "a\tb", `"`, `"a"`, `say "hi"`, "'", "\n", "\r", "\r\r\r\r", "x\r\n", "a,b\nb,a", "#x", `\`,
	"\ufeffx", "é", "sep=;", "{", "[1]", "null",
}

var awkwardTypes = []types.Type{
	types.String, types.String, types.String, types.Boolean, types.Int, types.BigInt, types.Float, types.Double,
	types.Decimal(9, 3), types.Decimal(38, 0), types.Bytes, types.Date, types.Time(3), types.Timestamp(6),
	types.TimestampLTZ(3), types.Row(connectortest.Fields("a", types.String, "b", types.Double)...),
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func awkwardValue(random *rand.Rand, t types.Type) types.Value {
	switch {
	case random.IntN(4) == 0:
		return types.Value{Null: true}
	case t.Kind == types.KindRow:
		first, second := awkwardValue(random, t.Fields[0].Type), awkwardValue(random, t.Fields[1].Type)
		return types.Value{Fields: []types.Value{first, second}}
	case t.Storage() == types.StoreBytes:
		return types.Value{Bytes: pick(random, awkwardTexts[:pick(random, 4, len(awkwardTexts))]...)}
	case t.Storage() == types.StoreFloat:
		return types.Value{Float: pick(random, 0, 1, 1.125, -0x1p100, 0x1p-30, math.Inf(-1), math.NaN())}
	case t.Kind == types.KindDecimal:
		return types.Value{Decimal: decimal.FromInt64(pick[int64](random, 0, 1, 1234, -999_999_999))}
	case t.Kind == types.KindBoolean:
		return types.Value{Int: random.Int64N(2)}
	case t.Kind == types.KindTime:
		return types.Value{Int: pick(random, 0, types.Day-types.Millisecond)}
	case t.IsInteger():
		least, greatest := t.Range()
		return types.Value{Int: pick(random, 0, 1, least, greatest)}
	default:
		return types.Value{Int: pick(random, 0, -types.Day, types.MinTimestamp, 2_932_896*types.Day)}
	}
}

func TestEveryFormatReadsWhatItWrites(t *testing.T) {
	inFolder(t)
	for _, setup := range [][]string{
		{"t.csv"}, {"t.tsv"}, {"t.csv.gz"}, {"t.csv", "csv.header=true"}, {"t.csv", "csv.header=false"},
		{"t.csv", "csv.field-delimiter=;"}, {"t.csv", "csv.field-delimiter=;", "csv.decimal-separator=,"},
		{"t.csv", "csv.null-literal=NULL"}, {"t.csv", "csv.ignore-parse-errors=true", "csv.quote-character='"},
		{"t.csv", `csv.escape-character=\`, "csv.allow-comments=true"},
		{"t.json"}, {"t.json", "json.encode.ignore-null-fields=true"}, {"t.parquet"},
		{"t.json", "format=debezium-json"}, {"t.json", "format=debezium-json", "debezium-json.schema-include=true"},
	} {
		for seed := range uint64(150) {
			random := rand.New(rand.NewPCG(seed, 0))
			var fields []types.Field
			for _, name := range []string{"a", "b", "order_id", "1"}[:1+random.IntN(4)] {
				choices := awkwardTypes[:pick(random, 1, len(awkwardTypes))]
				fields = append(fields, types.Field{Name: name, Type: pick(random, choices...)})
			}
			rows := vector.NewBatch(types.Of(fields), 0)
			for range 1 + random.IntN(4) {
				var row []types.Value
				for _, field := range fields {
					row = append(row, awkwardValue(random, field.Type))
				}
				rows.AppendValues(vector.Insert, row)
			}
			c, request := connect(t, setup[0], setup[1:]...), writeRequest(fields)
			request.Transient = true
			writeAll(t, c, request, rows)
			got, want := readAll(t, c, fields), connectortest.Lines(fields, &connector.Chunk{Rows: rows})
			if !slices.Equal(got, want) {
				t.Errorf("%q, seed %d, %s as %q:\ngot  %q\nwant %q",
					setup, seed, types.Row(fields...), must(os.ReadFile(setup[0])), got, want)
			}
			succeed(t, os.Remove(setup[0]))
		}
	}
}

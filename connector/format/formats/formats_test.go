package formats_test

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/formats"
	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var fields = connectortest.Fields

// trickle is a pipe whose writer pauses after each part.
type trickle struct{ parts []string }

func (t *trickle) Read(p []byte) (int, error) {
	switch {
	case len(t.parts) == 1 && t.parts[0] == "":
		return 0, io.EOF
	case t.parts[0] == "":
		t.parts = t.parts[1:]
		return 0, connector.ErrCaughtUp
	}
	n := copy(p, t.parts[0])
	t.parts[0] = t.parts[0][n:]
	return n, nil
}

func (*trickle) Wait(context.Context) error { return nil }
func (*trickle) Close() error               { return nil }

func newFormat(t testing.TB, name string, entries ...string) format.Format {
	t.Helper()
	options := connectortest.Options(entries...)
	f := formats.New(name, options, "")
	if err := options.Err(); err != nil {
		t.Fatal(err)
	}
	return f
}

func read(f format.Format, request connector.ReadRequest, parts ...string) []string {
	reader := textio.NewReader(&trickle{parts}, textio.Decoding("input", f, request))
	return connectortest.Drain(context.Background(), request.Fields, reader)
}

func infer(f format.Format, input string) ([]types.Field, error) {
	reader := textio.NewReader(&trickle{[]string{input}}, textio.Config{Name: "input", Begin: f.Survey})
	var shape format.Shape
	for {
		survey, err := reader.NextSurvey(context.Background())
		if errors.Is(err, io.EOF) {
			return shape.Fields(), nil
		} else if err != nil {
			return nil, err
		}
		part, _ := survey()
		shape.Merge(part)
	}
}

// example is an input and what it gives, wherever a pipe pauses in it.
type example struct {
	name, input string
	options     []string
	want        []string
}

func check(t *testing.T, name string, request connector.ReadRequest, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			f := newFormat(t, name, e.options...)
			for cut := range min(len(e.input), 300) + 1 {
				if got := read(f, request, e.input[:cut], e.input[cut:]); !connectortest.Matches(got, e.want) {
					t.Fatalf("with a pause after %q:\ngot  %q\nwant %q", e.input[:cut], got, e.want)
				}
			}
		})
	}
}

// checkNotices compares the warnings that inputs give. Without declared columns, they are inferred.
func checkNotices(t *testing.T, name string, declared []types.Field, notices map[string][]string) {
	for input, want := range notices {
		f, request := newFormat(t, name), connectortest.Request(declared)
		if declared == nil {
			inferred, _ := infer(f, input)
			request = connectortest.Request(inferred)
		}
		var got []string
		request.Inferred, request.Warn = declared == nil, func(_, message string) { got = append(got, message) }
		if read(f, request, input); !connectortest.Matches(got, want) {
			t.Errorf("%q:\ngot  %q\nwant %q", input, got, want)
		}
	}
}

// checkInferred compares the inferred type, and then the rows that are read with it.
func checkInferred(t *testing.T, name string, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			f := newFormat(t, name, e.options...)
			inferred, err := infer(f, e.input)
			if err != nil {
				t.Fatal(err)
			}
			request := connectortest.Request(inferred)
			request.Inferred = true
			got := append([]string{strings.ReplaceAll(types.Row(inferred...).String(), "`", "")},
				read(f, request, e.input)...)
			if !connectortest.Matches(got[:min(len(got), max(len(e.want), 9))], e.want) {
				t.Errorf("got  %.300q\nwant %q", got[:min(len(got), 9)], e.want)
			}
		})
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	columns := fields("b", types.Boolean, "n", types.BigInt, "f", types.Double, "d", types.Decimal(10, 2), "s",
		types.String,
		"raw", types.Bytes, "day", types.Date, "at", types.TimestampLTZ(6), "r",
		types.Row(fields("x", types.Int, "y", types.String)...))
	rows := vector.NewBatch(types.Of(columns), 0)
	for i, s := range []string{"", "plain", " padded ", `a "b", c`, "two\nlines\r\n", `back\slash`, "NULL",
		"#no;comment", "é\x00"} {
		rows.AppendValues(vector.Insert, []types.Value{
			{Int: int64(i % 2)}, {Int: math.MinInt64 + int64(i)}, {Float: 1 / float64(i)},
			{Decimal: decimal.FromInt64(-1234)}, {Bytes: s},
			{Bytes: "\xff" + s}, {Int: types.Day}, {Int: 1_700_000_000_123_456},
			{Fields: []types.Value{{Int: 7}, {Bytes: s}}},
		})
	}
	rows.AppendValues(vector.Insert, slices.Repeat([]types.Value{{Null: true}}, len(columns)))
	want := connectortest.Lines(columns, &connector.Chunk{Rows: rows})

	for _, setup := range [][]string{
		{"csv"}, {"csv", "csv.header=true", "csv.null-literal=NULL"},
		{"csv", "csv.field-delimiter=;", "csv.decimal-separator=,"},
		{"csv", `csv.escape-character=\`, "csv.allow-comments=true"},
		{"csv", `csv.field-delimiter=\t`, "csv.quote-character='"},
		{"json"}, {"json", "json.timestamp-format.standard=ISO-8601", "json.encode.ignore-null-fields=true"},
		{"debezium-json"},
		{"debezium-json", "debezium-json.schema-include=true"},
	} {
		f := newFormat(t, setup[0], setup[1:]...)
		encoder := f.Encoder(columns, nil)
		written := format.AppendLines(encoder.Header(), encoder, rows)
		if got := read(f, connectortest.Request(columns), string(written)); !slices.Equal(got, want) {
			t.Errorf("%q as a file:\ngot  %q\nwant %q", setup, got, want)
		}
		var messages [][]byte
		for row := range rows.Len {
			messages = append(messages, encoder.AppendRow(nil, rows, row), nil)
		}
		decoder := f.Decoder(format.Request{Layout: connector.Layout{Fields: columns},
			Wanted: format.Every(len(columns))})
		decoded := format.DecodeMessages(decoder, messages)
		got := connectortest.Lines(columns, &connector.Chunk{Rows: decoded.Rows, Unreadable: decoded.Unreadable})
		if !slices.Equal(got, want) || decoded.Of[rows.Len-1] != int32(len(messages)-2) {
			t.Errorf("%q as messages %v:\ngot  %q\nwant %q", setup, decoded.Of, got, want)
		}
	}
}

func TestRaw(t *testing.T) {
	check(t, "raw", connectortest.Request(fields("line", types.String)), []example{
		{"lines", "a, \"b\r\n\n {c} \nlast", nil, []string{`a, "b`, "", " {c} ", "last"}},
		{"not text", "caf\xe9\nok\n", nil, []string{"line 1: ...'encoding'", "ok"}},
	})
	check(t, "raw", connectortest.Request(orders),
		[]example{{"many columns", "a\n", nil, []string{"error: ...exactly one column"}}})
	checkInferred(t, "raw", []example{{"numbers", "1\n2\n", nil, []string{"ROW<line STRING>", "1", "2"}}})
}

func TestRecordLimit(t *testing.T) {
	request := connectortest.Request(fields("a", types.String))
	request.MemoryLimit = 8 << 20
	long := strings.Repeat("x", 1<<20)
	for name, wrap := range map[string][2]string{"csv": {`"`, "\"\n"}, "json": {`{"a":"`, "\"}\n"}} {
		record := func(s string) string { return wrap[0] + s + wrap[1] }
		got := read(newFormat(t, name), request, record("y")+record(long[100:])+record(long+"x"))
		if want := []string{"y", long[100:],
			"error: input, line 3: the record is longer than 1.0 MiB...--memory"}; !connectortest.Matches(got, want) {
			t.Errorf("%s: got %.100q", name, got)
		}
	}
}

func benchmarkDecoding(b *testing.B, name string) {
	columns := fields("id", types.BigInt, "user_id", types.BigInt, "cents", types.BigInt, "sku", types.String, "ts",
		types.Timestamp(3))
	rows := vector.NewBatch(types.Of(columns), 0)
	for i := range int64(50_000) {
		id := i * 0x9E3779B97F4A7 & (1<<48 - 1)
		rows.AppendValues(vector.Insert, []types.Value{{Int: id}, {Int: id % 1e6}, {Int: id % 99991},
			{Bytes: "sku-12345678"}, {Int: 17e14 + i*1000}})
	}
	f := newFormat(b, name)
	input := string(format.AppendLines(nil, f.Encoder(columns, nil), rows))
	b.SetBytes(int64(len(input)))
	for b.Loop() {
		reader := textio.NewReader(&trickle{[]string{input}},
			textio.Decoding("input", f, connectortest.Request(columns)))
		for {
			chunk, err := connectortest.Next(b.Context(), reader)
			if err != nil {
				break
			}
			chunk.Origin.Release()
		}
	}
}

func BenchmarkCSV(b *testing.B)  { benchmarkDecoding(b, "csv") }
func BenchmarkJSON(b *testing.B) { benchmarkDecoding(b, "json") }

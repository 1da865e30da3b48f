package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/types"
)

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }
func (memoryFile) Name() string { return "file" }

type record = map[string]any

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// libraryFile has the library write a file with three records in each block.
func libraryFile(t testing.TB, schema string, codec ocf.Codec, records ...record) []byte {
	var file bytes.Buffer
	options := []ocf.WriterOpt{ocf.WithBlockCount(3)}
	if codec != nil {
		options = append(options, ocf.WithCodec(codec))
	}
	writer, err := ocf.NewWriter(&file, avro.MustParse(schema), options...)
	must(t, err)
	for _, r := range records {
		must(t, writer.Encode(r))
	}
	must(t, writer.Close())
	return file.Bytes()
}

// open infers the columns if none are given.
func open(data []byte, fields []types.Field, offset []byte) (*Reader, []types.Field, error) {
	reader, err := NewFiles(connectortest.Options()).Open(memoryFile{bytes.NewReader(data)}, 64<<20)
	if err != nil {
		return nil, nil, err
	}
	if fields == nil {
		fields = reader.Fields()
	}
	return reader, fields, reader.Select(connectortest.Request(fields), offset)
}

func read(t testing.TB, data []byte, fields []types.Field, offset []byte) []string {
	reader, fields, err := open(data, fields, offset)
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	return connectortest.Drain(t.Context(), fields, reader)
}

func recordOf(fieldTypes ...string) string {
	for i, t := range fieldTypes {
		fieldTypes[i] = fmt.Sprintf(`{"name":"%c","type":%s}`, 'a'+i, t)
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(fieldTypes, ",") + "]}"
}

func TestTypesThatFlinkDoesNotWrite(t *testing.T) {
	const id = "123e4567-e89b-12d3-a456-426614174000"
	for _, c := range []struct {
		schema         string
		value          any
		inferred, want string
	}{
		{`{"type":"fixed","name":"F","size":2}`, []byte("ab"), "BYTES", "6162"},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, id, "STRING", id},
		{`{"type":"fixed","name":"F","size":20,"logicalType":"decimal","precision":9,"scale":2}`,
			big.NewRat(-5, 4), "DECIMAL(9, 2)", "-1.25"},
		{`{"type":"bytes","logicalType":"decimal","precision":60,"scale":1}`, big.NewRat(5, 2), "STRING", "2.5"},
		{`{"type":"long","logicalType":"timestamp-nanos"}`, int64(-1), "TIMESTAMP(6)", "1969-12-31 23:59:59.999999"},
		{`{"type":"long","logicalType":"time-micros"}`, int64(1), "TIME(6)", "00:00:00.000001"},
		{`["int","null","double"]`, int32(3), "DOUBLE", "3"},
		{`["int","string"]`, int32(3), "STRING", "3"},
		{`["string",{"type":"array","items":"int"}]`, []int{1, 2}, "STRING", "[1,2]"},
		{`["null","R"]`, record{"a": record{"a": nil}}, "STRING", `{"a":{"a":null}}`},
		{`{"type":"map","values":"int"}`, record{"b": 1, "a": 2, "c": 3}, "MAP<STRING, INT>", "{a=2, b=1, c=3}"},
	} {
		file := libraryFile(t, recordOf(c.schema), nil, record{"a": c.value})
		_, fields, err := open(file, nil, nil)
		must(t, err)
		got := read(t, file, nil, nil)
		if fields[0].Type.String() != c.inferred || !connectortest.Matches(got, []string{"..." + c.want}) {
			t.Errorf("%s: got %s %q, want %s %s", c.schema, fields[0].Type, got, c.inferred, c.want)
		}
	}
}

func TestOurFilesAreReadByTheLibrary(t *testing.T) {
	schema := recordOf(`"long"`,
		`{"type":"fixed","name":"F","size":20,"logicalType":"decimal","precision":9,"scale":2}`,
		`["null","double","string"]`)
	var records []record
	for i := range int64(20_000) {
		records = append(records, record{"a": i, "b": big.NewRat(-i, 4), "c": fmt.Sprint(i)})
	}
	original := libraryFile(t, schema, nil, records...)
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		reader, fields, err := open(original, nil, nil)
		must(t, err)
		var file bytes.Buffer
		files := NewFiles(connectortest.Options("avro.codec="+codec, "avro.schema="+schema))
		writer, err := files.NewWriter(&file, connectortest.Request(fields).Layout)
		for err == nil {
			chunk, fault := connectortest.Next(t.Context(), reader)
			if errors.Is(fault, io.EOF) {
				break
			}
			err = errors.Join(fault, writer.Write(chunk.Rows))
		}
		must(t, errors.Join(err, writer.Close()))
		if !slices.Equal(read(t, file.Bytes(), nil, nil), read(t, original, nil, nil)) {
			t.Errorf("%s: the rows have changed", codec)
		}
		theirs, err := ocf.NewReader(&file)
		must(t, err)
		for _, want := range records {
			var got record
			must(t, theirs.Decode(&got))
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%s: got %v, want %v", codec, got, want)
			}
		}
	}
}

func TestReadingResumesAfterAnyRow(t *testing.T) {
	var records []record
	for _, n := range []int{1, 2, 3, 300, 5, 6, 300, 300, 9, 10, 300} {
		records = append(records, record{"a": n})
	}
	fields := connectortest.Fields("a", types.TinyInt)
	file := libraryFile(t, recordOf(`"int"`), ocf.SnappyCodec(), records...)
	all := read(t, file, fields, nil)
	if !connectortest.Matches(all[2:5], []string{"3", "line 4: column a...300", "5"}) || len(all) != len(records) {
		t.Fatalf("got %q", all)
	}
	reader, _, err := open(file, fields, nil)
	must(t, err)
	chunk, err := connectortest.Next(t.Context(), reader)
	must(t, err)
	for rows, done := range []int{0, 1, 2, 3, 5, 6, 9, 11} {
		if got := read(t, file, fields, chunk.Origin.Offset(rows)); !slices.Equal(got, all[done:]) {
			t.Errorf("after %d rows: got %q, want %q", rows, got, all[done:])
		}
	}
	other := libraryFile(t, recordOf(`"int"`), nil, records...)
	if got := read(t, other, fields, chunk.Origin.Offset(1)); !connectortest.Matches(got, []string{"error...changed"}) {
		t.Errorf("another file: got %q", got)
	}
}

func TestDamageIsRefused(t *testing.T) {
	const huge = 1 << 60
	long := func(n int64) string { return string(binary.AppendVarint(nil, n)) }
	withBlock := func(schema string, codec ocf.Codec, records int64, data string) string {
		header := libraryFile(t, schema, codec)
		return string(header) + long(records) + long(int64(len(data))) + data + string(header[len(header)-markerBytes:])
	}
	doubling, last := `"null"`, "null"
	for i := range 40 {
		name := fmt.Sprint("R", i)
		doubling, last = strings.Replace(recordOf(doubling, `"`+last+`"`), "R", name, 1), name
	}
	doubled := Magic + long(1) + long(11) + schemaKey + long(int64(len(doubling))) + doubling + string(make([]byte, 17))
	bomb, err := ocf.DeflateCodec(1).Compress(make([]byte, 9<<20))
	must(t, err)
	text, whole := recordOf(`"string"`), withBlock(recordOf(`"string"`), nil, 1, "\x02a")
	for file, want := range map[string]string{
		"":                           "not an Avro container",
		Magic + long(1) + long(huge): "cut short",
		whole[:len(whole)-1]:         "cut short",
		whole + whole:                "the block at byte",
		string(libraryFile(t, text, nil)) + long(1) + long(huge):                   "cut short",
		withBlock(text, nil, 1, long(huge)):                                        "is said to have",
		withBlock(text, nil, 1, "\x02ab"):                                          "1 bytes follow",
		withBlock(recordOf(`"null"`), nil, huge, ""):                               "records in 0 bytes",
		withBlock(recordOf(`{"type":"array","items":"null"}`), nil, 1, long(huge)): "entries",
		withBlock(recordOf(`["null","R"]`), nil, 1, strings.Repeat("\x02", 5000)):  "nested more than",
		withBlock(text, ocf.DeflateCodec(1), 1, string(bomb)):                      "an eighth of --memory",
		doubled: "limit",
	} {
		got := read(t, []byte(file), nil, nil)
		if !connectortest.Matches(got, []string{"error: file: ..." + want}) {
			t.Errorf("%.60q: got %.200q, want %q", file, got, want)
		}
	}
}

func FuzzFiles(f *testing.F) {
	schema := recordOf(`["null","string","R"]`, `{"type":"map","values":{"type":"array","items":"double"}}`,
		`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, `{"type":"int","logicalType":"date"}`,
		`{"type":"enum","name":"E","symbols":["A"]}`, `"boolean"`)
	value := record{"a": "tea", "b": record{"k": []float64{1}}, "c": big.NewRat(1, 2), "d": 1, "e": "A", "f": true}
	f.Add(libraryFile(f, schema, nil, value, value, value, value))
	f.Add(libraryFile(f, schema, ocf.SnappyCodec(), value))
	f.Fuzz(func(t *testing.T, file []byte) {
		if got, again := read(t, file, nil, nil), read(t, file, nil, nil); len(got) != len(again) {
			t.Errorf("got %q, and then %q", got, again)
		}
	})
}

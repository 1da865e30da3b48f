package filesystem

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

var pairs = connectortest.Fields("id", types.BigInt, "name", types.String)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !connectortest.Matches(got, want) {
		t.Fatalf("got  %.200q\nwant %.200q", got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}

// inFolder moves to a new folder with the given files, each a path and its content.
func inFolder(t *testing.T, pathsAndContents ...string) {
	t.Chdir(t.TempDir())
	for file := range slices.Chunk(pathsAndContents, 2) {
		add(t, file[0], file[1])
	}
}

func add(t *testing.T, path, content string) {
	succeed(t, os.MkdirAll(filepath.Dir(path), 0o777))
	f := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
	must(f.WriteString(content))
	succeed(t, f.Close())
}

func connect(t *testing.T, path string, entries ...string) connector.Connector {
	t.Helper()
	options := connectortest.Options(append([]string{"path=" + path}, entries...)...)
	c := New(options)
	succeed(t, options.Err())
	return c
}

func listFiles(path string) ([]file, error) { return (&table{path: path}).list(vfs.Local{}) }

func partitionsOf(t *testing.T, c connector.Connector, request connector.ReadRequest) []connector.Partition {
	return must(must(c.OpenSource(t.Context(), request)).Partitions(t.Context()))
}

func readFrom(t *testing.T, p connector.Partition, fields []types.Field, offset []byte) []string {
	reader, err := p.Open(t.Context(), offset)
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	return connectortest.Drain(t.Context(), fields, reader)
}

func readAll(t *testing.T, c connector.Connector, fields []types.Field) (lines []string) {
	for _, p := range partitionsOf(t, c, connectortest.Request(fields)) {
		lines = append(lines, readFrom(t, p, fields, nil)...)
	}
	return lines
}

func gzipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return buffer.String()
}

func TestPzstdOutputIsRead(t *testing.T) {
	var packed []byte
	for _, part := range []string{"1,a\n2,", "b\n"} {
		frame := must(zstd.NewWriter(nil)).EncodeAll([]byte(part), nil)
		packed = append(packed, 0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, byte(len(frame)), 0, 0, 0)
		packed = append(packed, frame...)
	}
	inFolder(t, "a.csv.zst", string(packed))
	expect(t, readAll(t, connect(t, "a.csv.zst"), pairs), "1|a", "2|b")
}

func TestPaths(t *testing.T) {
	inFolder(t, "d/a.csv", "1,a\n", "d/b.csv.gz", gzipped("name,id\nb,2\n"), "d/_SUCCESS", "x", "d/.hidden.csv", "x",
		"d/empty.csv", "",
		"d/sub/c.csv.zst", string(must(zstd.NewWriter(nil)).EncodeAll([]byte("3,c\n"), nil)), "odd [1].csv", "4,d",
		"app.log", `{"id":5}`)
	expect(t, readAll(t, connect(t, "d"), pairs), "1|a", "2|b", "3|c")
	expect(t, readAll(t, connect(t, "d/*.csv"), pairs), "1|a")
	expect(t, readAll(t, connect(t, "**/*.zst"), pairs), "3|c")
	expect(t, readAll(t, connect(t, "file://"+must(filepath.Abs("odd [1].csv"))), pairs), "4|d")
	expect(t, readAll(t, connect(t, "app.log"), pairs), "5|NULL")
	for path, want := range map[string]string{"d/aa.csv": "did you mean d/a.csv?", "d/*.json": "no file matches"} {
		_, err := must(connect(t, path).OpenSource(t.Context(), connectortest.Request(pairs))).Partitions(t.Context())
		expect(t, []string{fmt.Sprint(err)}, "..."+want)
	}
}

func TestEncodingsAndDamage(t *testing.T) {
	cut := gzipped("1,a\n")
	inFolder(t, "bom.csv", "\ufeffid,name\n1,é\n", "wide.csv", "\xff\xfe1\x00,\x00\xe9\x00\n\x00", "old.csv",
		"1,\xe9\n", "cut.csv.gz", cut[:len(cut)-4])
	expect(t, readAll(t, connect(t, "bom.csv"), pairs), "1|é")
	expect(t, readAll(t, connect(t, "wide.csv"), pairs), "1|é")
	expect(t, readAll(t, connect(t, "old.csv", "encoding=latin-1"), pairs), "1|é")
	expect(t, readAll(t, connect(t, "cut.csv.gz"), pairs), "error: cut.csv.gz: ...cut short")
}

func TestInferenceSpansFiles(t *testing.T) {
	inFolder(t, "d/1.csv", "id,v\n1,2\n", "d/2.csv", "V;extra;id\n2,5;x;2\n", "d/3.csv", "id,last\n")
	c := connect(t, "d")
	request := connectortest.Request(must(c.Infer(t.Context(), 64<<20)).Fields)
	request.Inferred = true
	got := []string{types.Row(request.Fields...).String()}
	for _, p := range partitionsOf(t, c, request) {
		got = append(got, readFrom(t, p, request.Fields, nil)...)
	}
	expect(t, got, "ROW<`id` BIGINT, `v` DOUBLE, `extra` STRING, `last` STRING>", "1|2|NULL|NULL", "2|2.5|x|NULL")
}

func TestInferenceSaysWhyNoRecordIsReadable(t *testing.T) {
	inFolder(t, "python.json", "{'id': 1}\n", "partly.json", "starting\n{\"id\": 1}\n")
	_, err := connect(t, "python.json").Infer(t.Context(), 64<<20)
	expect(t, []string{fmt.Sprint(err)}, "python.json: no record can be read...not valid at")
	expect(t, []string{types.Row(must(connect(t, "partly.json").Infer(t.Context(), 64<<20)).Fields...).String()},
		"ROW<`id` BIGINT>")
}

func TestPruningAndMetadata(t *testing.T) {
	inFolder(t, "d/e.json", `{"op":"c","after":{"id":"bad","name":"a"},"source":{"table":"t","ts_ms":1000}}`)
	request := connectortest.Request(pairs)
	request.Wanted, request.Metadata = []int{1}, []string{"source.table", "file.name", "source.timestamp"}
	shown := connectortest.Fields("", types.String, "", types.String, "", types.String, "", types.TimestampLTZ(3))
	expect(t, readFrom(t, partitionsOf(t, connect(t, "d", "format=debezium-json"), request)[0], shown, nil),
		"a|t|e.json|1970-01-01 00:00:01.000")
	skipping := connect(t, "d", "format=debezium-json", "debezium-json.ignore-parse-errors=true")
	expect(t, readFrom(t, partitionsOf(t, skipping, request)[0], shown, nil), "line 1: column id...")
}

// manyRows spans several pieces, with a quoted line break in every row.
func manyRows() (content string, lines []string) {
	var text strings.Builder
	text.WriteString("\ufeffid,name\n")
	for i := range 30_000 {
		fmt.Fprintf(&text, "%d,\"name\nof %d\"\n", i, i%50)
		lines = append(lines, fmt.Sprintf("%d|name\nof %d", i, i%50))
	}
	return text.String(), lines
}

// offsetAfter returns the offset after so many rows, and the record of the last of them.
func offsetAfter(t *testing.T, p connector.Partition, rows int) ([]byte, connector.Record) {
	reader := must(p.Open(t.Context(), nil))
	defer reader.Close()
	for {
		chunk := must(connectortest.Next(t.Context(), reader))
		if rows <= chunk.Rows.Len {
			return chunk.Origin.Offset(rows), chunk.Origin.Record(rows - 1)
		}
		rows -= chunk.Rows.Len
	}
}

func TestResume(t *testing.T) {
	content, lines := manyRows()
	inFolder(t, "a.csv", content, "a.csv.gz", gzipped(content))
	for _, path := range []string{"a.csv", "a.csv.gz"} {
		open := func() connector.Partition { return partitionsOf(t, connect(t, path), connectortest.Request(pairs))[0] }
		for _, done := range []int{1, 20_000, len(lines)} {
			same := open()
			offset, record := offsetAfter(t, same, done)
			if record.Line != int64(2*done) {
				t.Errorf("row %d is said to be at line %d", done, record.Line)
			}
			expect(t, readFrom(t, same, pairs, offset), lines[done:]...)
			expect(t, readFrom(t, open(), pairs, offset), lines[done:]...)
		}
	}
}

func TestResumeRefusesChangedInput(t *testing.T) {
	content, _ := manyRows()
	inFolder(t, "a.csv", content)
	open := func() connector.Partition {
		return partitionsOf(t, connect(t, "a.csv"), connectortest.Request(pairs))[0]
	}
	offset, _ := offsetAfter(t, open(), 29_999)
	for changed, want := range map[string]string{
		strings.Replace(content, "15000,", "15001,", 1): "error: a.csv has changed...",
		content[:len(content)/2]:                        "error: a.csv is shorter...",
		strings.Replace(content, "29999,", "7,", 1):     "7|name...",
	} {
		succeed(t, os.WriteFile("a.csv", []byte(changed), 0o666))
		expect(t, readFrom(t, open(), pairs, offset), want)
	}
}

func TestEstimate(t *testing.T) {
	content, lines := manyRows()
	inFolder(t, "d/a.csv", content, "d/b.csv", content)
	got := connect(t, "d").Estimate(t.Context(), connector.Layout{Fields: pairs})
	// The files have the same ids, so there are half as many as rows.
	rows, ids, names := float64(2*len(lines)), got.Values(0).Distinct, got.Values(1).Distinct
	if got.Rows < 0.9*rows || got.Rows > 1.1*rows || ids < rows/4 || ids > rows || names != 50 {
		t.Errorf("got %.0f rows, %.0f ids and %.0f names", got.Rows, ids, names)
	}
}

package filesystem

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func writeRequest(fields []types.Field) connector.WriteRequest {
	request := connectortest.Request(fields)
	return connector.WriteRequest{Host: request.Host, Layout: request.Layout}
}

func pair(id int) *vector.Batch {
	rows := vector.NewBatch(types.Of(pairs), 1)
	rows.AppendValues(vector.Insert, []types.Value{{Int: int64(id)}, {Bytes: "x"}})
	return rows
}

func writeAll(t *testing.T, c connector.Connector, request connector.WriteRequest, batches ...*vector.Batch) {
	t.Helper()
	sink, err := c.OpenSink(t.Context(), request)
	succeed(t, err)
	for _, rows := range batches {
		succeed(t, sink.Write(t.Context(), rows))
	}
	must(sink.Prepare(t.Context(), true))
	succeed(t, sink.Commit(t.Context()))
	succeed(t, sink.Close(false))
}

func expectNothingHidden(t *testing.T) {
	t.Helper()
	succeed(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if path != "." && vfs.IsHidden(entry.Name()) && entry.Name() != "_SUCCESS" {
			return fmt.Errorf("%s was left behind", path)
		}
		return err
	}))
}

var targets = [][]string{
	{"out.csv", "csv.header=true"}, {"out.jsonl.gz"}, {"out.csv.zst"}, {"out.parquet"},
	{"out", "format=csv", "csv.header=true"}, {"out", "format=parquet"},
	{"out", "format=csv", "csv.header=true", "sink.rolling-policy.file-size=15"},
}

// runJob writes rows 1 to 3, each followed by a checkpoint, from the last one that was saved. It
// stops without cleaning up, as a crash does, after so many calls.
func runJob(t *testing.T, c connector.Connector, request *connector.WriteRequest, saved *int, calls int) {
	opened := must(c.OpenSink(t.Context(), *request))
	var position []byte
	for id := *saved + 1; id <= 3; id++ {
		for _, step := range []func(){
			func() {
				if id > 0 {
					succeed(t, opened.Write(t.Context(), pair(id)))
				}
			},
			func() { position = must(opened.Prepare(t.Context(), id == 3)) },
			func() { request.Resume, *saved = position, id },
			func() { succeed(t, opened.Commit(t.Context())) },
		} {
			if step(); calls == 0 {
				must(opened.Prepare(t.Context(), false)) // this closes its files, and is never saved
				return
			}
			calls--
		}
	}
	succeed(t, opened.Close(true))
}

func TestExactlyOnceAtEveryCrashPoint(t *testing.T) {
	for _, target := range targets {
		for _, overwrite := range []bool{false, true} {
			t.Run(fmt.Sprint(target, overwrite), func(t *testing.T) {
				for calls := 2; calls < 16; calls++ {
					inFolder(t)
					c, request, saved := connect(t, target[0], target[1:]...), writeRequest(pairs), -1
					earlier := request
					earlier.Transient = true
					writeAll(t, c, earlier, pair(9))
					request.Overwrite = overwrite
					runJob(t, c, &request, &saved, calls)
					want := []string{"9|x", "1|x", "2|x", "3|x"}
					if got := readAll(t, c, pairs); saved < 3 && (len(got) > 1+saved || overwrite && len(got) != 1) ||
						saved < 3 && got[0] != "9|x" {
						t.Fatalf("after checkpoint %d the table has %q", saved, got)
					}
					if runJob(t, c, &request, &saved, -1); overwrite {
						want = want[1:]
					}
					expect(t, readAll(t, c, pairs), want...)
					expectNothingHidden(t)
				}
			})
		}
	}
}

func TestAppendThatWasCutShortIsRedone(t *testing.T) {
	inFolder(t, "out.csv", "9,x")
	c, request := connect(t, "out.csv"), writeRequest(pairs)
	crashed := must(c.OpenSink(t.Context(), request)).(*fileSink)
	succeed(t, crashed.Write(t.Context(), pair(1234)))
	request.Resume = must(crashed.Prepare(t.Context(), false))
	add(t, ".out.csv.appending", "3 "+filepath.Base(crashed.segment(0)))
	add(t, "out.csv", "\n12")
	writeAll(t, c, request, pair(5))
	expect(t, []string{string(must(os.ReadFile("out.csv")))}, "9,x\n1234,x\n5,x\n")
	expectNothingHidden(t)
}

func TestFailedJobChangesNothing(t *testing.T) {
	for _, target := range targets {
		inFolder(t)
		c, request := connect(t, target[0], target[1:]...), writeRequest(pairs)
		request.Transient = true
		writeAll(t, c, request, pair(9))
		request.Overwrite = true
		failed := must(c.OpenSink(t.Context(), request))
		succeed(t, failed.Write(t.Context(), pair(1)))
		succeed(t, failed.Flush(t.Context()))
		succeed(t, failed.Close(false))
		expect(t, readAll(t, c, pairs), "9|x")
		writeAll(t, c, request)
		expect(t, readAll(t, c, pairs))
		expectNothingHidden(t)
	}
}

func TestFlushShowsRowsInOnePart(t *testing.T) {
	inFolder(t)
	c, request := connect(t, "out", "format=csv", "csv.header=true"), writeRequest(pairs)
	request.Transient = true
	live := must(c.OpenSink(t.Context(), request))
	for id := range 2 {
		succeed(t, live.Write(t.Context(), pair(id)))
		succeed(t, live.Flush(t.Context()))
	}
	expect(t, []string{string(must(os.ReadFile(must(vfs.Local{}.List("out"))[0].Path)))}, "id,name\n0,x\n1,x\n")
	succeed(t, live.Close(false))
}

func TestSinkRefusals(t *testing.T) {
	inFolder(t, "swapped.csv", "name,id\nx,1\n", "array.json", "[]", "d/notes.txt", "keep")
	writeAll(t, connect(t, "other.parquet"), writeRequest(pairs[:1]))
	for path, want := range map[string]string{
		"swapped.csv": "cannot be added", "array.json": "cannot be added", "other.parquet": "other columns",
		"d": "would delete d/notes.txt", "*.csv": "pattern",
	} {
		request := writeRequest(pairs)
		request.Overwrite = path == "d"
		if _, err := connect(t, path).OpenSink(t.Context(), request); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

package filesystem

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func named(from, to int, name func(id int) string) *vector.Batch {
	rows := vector.NewBatch(types.Of(pairs), to-from)
	for id := from; id < to; id++ {
		rows.AppendValues(vector.Insert, []types.Value{{Int: int64(id)}, {Bytes: name(id)}})
	}
	return rows
}

func contentsOf(folder string) (contents []string) {
	for _, f := range must(listFiles(folder)) {
		contents = append(contents, string(must(os.ReadFile(f.path))))
	}
	return contents
}

func checkpoint(t *testing.T, sink connector.Sink) []byte {
	position := must(sink.Prepare(t.Context(), false))
	succeed(t, sink.Commit(t.Context()))
	return position
}

func TestPartsRollAtTheirSize(t *testing.T) {
	inFolder(t)
	c := connect(t, "out", "format=csv", "sink.rolling-policy.file-size=1KB")
	writeAll(t, c, writeRequest(pairs), named(1000, 1300, func(int) string { return "xy" }))
	var sizes []string
	for _, content := range contentsOf("out") {
		sizes = append(sizes, strconv.Itoa(len(content)))
	}
	expect(t, sizes, "1024", "1024", "352") // a line has 8 bytes
}

func TestPartStaysOpenAcrossCheckpointsAndRuns(t *testing.T) {
	inFolder(t)
	options, request := []string{"format=csv", "csv.header=true"}, writeRequest(pairs)
	for id := range 2 {
		c := connect(t, "out", append(options, "sink.rolling-policy.rollover-interval=1 h")...)
		sink := must(c.OpenSink(t.Context(), request))
		succeed(t, sink.Write(t.Context(), pair(id)))
		request.Resume = checkpoint(t, sink)
		succeed(t, sink.Close(true))
		expect(t, contentsOf("out"))
	}
	c := connect(t, "out", append(options, "sink.rolling-policy.inactivity-interval=0 s")...)
	checkpoint(t, must(c.OpenSink(t.Context(), request)))
	expect(t, contentsOf("out"), "id,name\n0,x\n1,x\n")
	expectNothingHidden(t)
}

func TestFolderResumesFromStorageFormat1(t *testing.T) {
	inFolder(t, "out/.part-j-00000001", "1,x\n", "out/.part-j-00000002", "2,after the checkpoint\n")
	request := writeRequest(pairs)
	request.Resume = []byte(`{"job":"j","first":1,"next":2,"last":false,"size":0}`)
	writeAll(t, connect(t, "out", "format=csv"), request, pair(2))
	expect(t, contentsOf("out"), "1,x\n", "2,x\n")
}

func TestSuccessFileFollowsTheWatermark(t *testing.T) {
	inFolder(t)
	c := connect(t, "out", "format=csv", "sink.rolling-policy.file-size=1GB",
		"sink.partition-commit.policy.kind=success-file", "sink.partition-commit.trigger=partition-time",
		"sink.partition-commit.delay=1 h", "partition.time-extractor.timestamp-pattern=1970-01-01 $name:00:00")
	request := writeRequest(pairs)
	request.PartitionBy = []int{1}
	sink := must(c.OpenSink(t.Context(), request))
	succeed(t, sink.Write(t.Context(), named(0, 2, func(id int) string { return fmt.Sprintf("%02d", id) })))
	const hour = 3600 * 1000 * types.Millisecond
	for _, step := range []struct {
		watermark int64
		complete  []string
	}{{hour, nil}, {hour + 1, []string{"out/name=00/_SUCCESS"}}, {3 * hour,
		[]string{"out/name=00...", "out/name=01..."}}} {
		succeed(t, sink.(connector.TimedSink).Advance(t.Context(), step.watermark))
		request.Resume = checkpoint(t, sink)
		expect(t, must(filepath.Glob("out/*/_SUCCESS")), step.complete...)
		expect(t, contentsOf("out"), []string{"0\n", "1\n"}[:len(step.complete)]...)
		sink = must(c.OpenSink(t.Context(), request))
	}
}

func TestManyPartitionsGetOnePartEach(t *testing.T) {
	for format, partitions := range map[string]int{"csv": mostOpenText + 20, "parquet": mostOpenParquet + 3} {
		inFolder(t)
		c, request := connect(t, "out", "format="+format).(*table), writeRequest(pairs)
		request.PartitionBy, request.Transient = []int{1}, true
		sink := must(c.OpenSink(t.Context(), request)).(*folderSink)
		sink.router.budget = 0
		for round := range 3 {
			rows := named(round*partitions, (round+1)*partitions, func(id int) string {
				return fmt.Sprint(id % partitions)
			})
			succeed(t, sink.Write(t.Context(), rows))
		}
		checkpoint(t, sink)
		read := connectortest.Request(pairs)
		read.Layout = request.Layout
		files := partitionsOf(t, c, read)
		if len(files) != partitions {
			t.Fatalf("%s: %d partitions have %d files", format, partitions, len(files))
		}
		for _, f := range files {
			n := must(strconv.Atoi(strings.TrimPrefix(filepath.Base(filepath.Dir(f.Name())), "name=")))
			row := func(round int) string { return fmt.Sprintf("%d|%d", round*partitions+n, n) }
			expect(t, readFrom(t, f, pairs, nil), row(0), row(1), row(2))
		}
		expectNothingHidden(t)
	}
}

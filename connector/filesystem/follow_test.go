package filesystem

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
)

// await reads until as many rows have come as are wanted, and returns the offset after them.
func await(t *testing.T, reader connector.Reader, want ...string) (offset []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []string
	for len(got) < len(want) {
		chunk, err := connectortest.Next(ctx, reader)
		succeed(t, err)
		got, offset = append(got, connectortest.Lines(pairs, chunk)...), chunk.Origin.Offset(chunk.Rows.Len)
	}
	expect(t, got, want...)
	return offset
}

func followFrom(t *testing.T, offset []byte) connector.Reader {
	reader := must(partitionsOf(t, connect(t, "log.csv", "follow=true"),
		connectortest.Request(pairs))[0].Open(t.Context(), offset))
	t.Cleanup(func() { reader.Close() })
	return reader
}

func TestFollow(t *testing.T) {
	inFolder(t, "log.csv", "id,name\n1,a\n2,\"half")
	reader := followFrom(t, nil)
	await(t, reader, "1|a")
	add(t, "log.csv", "\nwritten\"\n")
	await(t, reader, "2|half\nwritten")

	succeed(t, os.Rename("log.csv", "log.csv.1"))
	add(t, "log.csv", "")
	add(t, "log.csv.1", "3,from a writer that has not moved on\n")
	await(t, reader, "3|from...")
	add(t, "log.csv", "name,id\nnew file,4\n")
	await(t, reader, "4|new file")

	succeed(t, os.WriteFile("log.csv", []byte("5,truncated and longer than before\n"), 0o666))
	await(t, reader, "5|truncated...")
}

func TestFollowResumesAcrossRotations(t *testing.T) {
	inFolder(t, "log.csv", "1,a\n")
	offset := await(t, followFrom(t, nil), "1|a")
	add(t, "log.csv", "2,b\n")
	offset = await(t, followFrom(t, offset), "2|b")

	succeed(t, os.Remove("log.csv"))
	add(t, "log.csv", "5,e\n")
	_, err := partitionsOf(t, connect(t, "log.csv", "follow=true"), connectortest.Request(pairs))[0].Open(t.Context(),
		offset)
	expect(t, []string{err.Error()}, "log.csv is shorter...")

	add(t, "log.csv.2.gz", gzipped("1,a\n2,b\n3,c\n"))
	add(t, "log.csv.1", "4,d\n")
	succeed(t, os.Chtimes("log.csv.2.gz", time.Time{}, time.Now().Add(-time.Hour)))
	await(t, followFrom(t, offset), "3|c", "4|d", "5|e")
}

func TestNewFilesAreFound(t *testing.T) {
	for _, option := range []string{"follow=true", "source.monitor-interval=5 ms"} {
		inFolder(t, "d/a.csv", "1,a\n")
		source := must(connect(t, "d", option).OpenSource(t.Context(), connectortest.Request(pairs)))
		must(source.Partitions(t.Context()))
		if option == "follow=true" {
			succeed(t, os.Rename("d/a.csv", "d/a.csv.1"))
		}
		add(t, "d/b.csv", "2,b\n")
		found := must(source.Partitions(t.Context()))
		if len(found) != 1 {
			t.Fatalf("with %s, %d files are new", option, len(found))
		}
		reader := must(found[0].Open(t.Context(), nil))
		await(t, reader, "2|b")
		succeed(t, reader.Close())
	}
}

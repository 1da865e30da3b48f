package filesystem

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// Text is sampled at its start, and in sampledRuns places of runBytes each.
const sampledRuns, runBytes = 32, 16 << 10

// rowSample is runs of a table's rows, and how many rows their files are likely to have.
type rowSample struct {
	runs []*vector.Batch
	rows float64
}

func (t *textFormat) estimate(
	ctx context.Context, fsys vfs.FS, files []file, share float64, layout connector.Layout,
) connector.Statistics {
	var sample rowSample
	for _, f := range files {
		runs := int(float64(sampledRuns) * float64(f.size) / float64(totalSize(files)))
		_ = t.sample(ctx, fsys, f, layout, runs, &sample) // reading the file will say what is wrong
	}
	return sample.statistics(share, layout)
}

// statistics describes a table, a share of whose bytes are in the sampled files.
func (s *rowSample) statistics(share float64, layout connector.Layout) connector.Statistics {
	rows, bytes := 0, 0
	for _, run := range s.runs {
		rows += run.Len
		for _, column := range run.Columns {
			bytes += 8*run.Len + len(column.Data)
		}
	}
	if rows == 0 {
		return connector.Statistics{}
	}
	total := s.rows / share
	values := func(field int) connector.Values {
		columns := make([]*vector.Vector, len(s.runs))
		for i, run := range s.runs {
			columns[i] = run.Columns[field]
		}
		return withinRange(describeSample(columns, total), layout.Fields[field].Type)
	}
	return connector.Statistics{Rows: total, RowBytes: float64(bytes / rows), Values: values}
}

// sample adds a file's first rows, and so many runs from further on. A file that can only be read from its start
// gives some more of its first rows instead.
func (t *textFormat) sample(
	ctx context.Context, fsys vfs.FS, f file, layout connector.Layout, runs int, into *rowSample,
) error {
	reader, err := t.openText(ctx, fsys, f.path, everything(layout), nil, textio.CheckNothing)
	if err != nil {
		return err
	}
	defer reader.Close()
	rows, bytes := 0, int64(0)
	add := func(run *vector.Batch) error {
		into.runs, rows = append(into.runs, run), rows+run.Len
		return nil
	}
	err = nextRows(ctx, reader, add)
	size := f.size
	if _, compression := endings(f.path); compression != "" {
		size *= usualCompression
	} else if stream, fault := reader.Stream(ctx); fault == nil && size > reader.Done()+2*int64(runs)*runBytes {
		bytes = sampleAcross(fsys, f, stream, scattered(reader.Done(), size-runBytes, runs, len(into.runs)), add)
	}
	for err == nil && bytes == 0 && reader.Done() <= int64(runs)*runBytes {
		err = nextRows(ctx, reader, add)
	}
	if errors.Is(err, io.EOF) {
		size, err = 0, nil
	}
	into.rows += float64(rows) * max(1, float64(size)/float64(max(reader.Done()+bytes, 1)))
	return err
}

// sampleAcross decodes the lines that follow some offsets, and returns their bytes. A line may start
// within a record, so a run with more than a few faults is dropped.
func sampleAcross(fsys vfs.FS, f file, stream *format.Stream, offsets []int64, add vector.Emit) (read int64) {
	const rowsPerFault = 10
	opened, err := fsys.Open(f.path)
	if err != nil {
		return 0
	}
	defer opened.Close()
	for _, offset := range offsets {
		buffer := make([]byte, runBytes)
		if _, err := opened.ReadAt(buffer, offset); err != nil {
			break
		}
		lines := buffer[bytes.IndexByte(buffer, stream.Newline)+1:]
		lines = lines[:stream.Cut(lines)]
		if len(lines) == 0 {
			continue
		}
		var block format.Block
		stream.Decode(lines, &block)
		if block.Rows.Len > rowsPerFault*len(block.Faults) && add(block.Rows) == nil {
			read += int64(len(lines))
		}
	}
	return read
}

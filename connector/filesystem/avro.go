package filesystem

import (
	"context"
	"errors"
	"io"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format/avro"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

type avroFormat struct{ avro.Files }

func (a avroFormat) openFile(fsys vfs.FS, path string, memoryLimit int64) (*avro.Reader, error) {
	opened, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	return a.Open(opened, memoryLimit)
}

func (a avroFormat) open(
	_ context.Context, fsys vfs.FS, f file, request connector.ReadRequest, offset []byte, _ bool,
) (fileReader, error) {
	reader, err := a.openFile(fsys, f.path, request.MemoryLimit)
	if err != nil {
		return nil, err
	}
	if err := reader.Select(request, offset); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

func (a avroFormat) infer(ctx context.Context, fsys vfs.FS, files []file, memoryLimit int64) ([]types.Field, error) {
	return mergeColumns(ctx, files, func(path string) ([]types.Field, error) {
		reader, err := a.openFile(fsys, path, memoryLimit)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return reader.Fields(), nil
	})
}

// estimate decodes the first piece of each file.
func (a avroFormat) estimate(
	ctx context.Context, fsys vfs.FS, files []file, share float64, layout connector.Layout,
) connector.Statistics {
	const sampleMemory = 64 << 20
	var sample rowSample
	request := everything(layout)
	request.MemoryLimit = sampleMemory
	for _, f := range files {
		reader, err := a.open(ctx, fsys, f, request, nil, false)
		if err != nil {
			continue // reading the file will say what is wrong
		}
		_ = nextRows(ctx, reader, func(run *vector.Batch) error {
			sample.runs = append(sample.runs, run)
			sample.rows += float64(run.Len) * float64(f.size) / float64(reader.Done())
			return nil
		})
		_ = reader.Close() // it was only read
	}
	return sample.statistics(share, layout)
}

func (a avroFormat) newWriter(w io.Writer, request connector.WriteRequest, _ segmentPlace) (rowWriter, error) {
	writer, err := a.NewWriter(w, request.Layout)
	if err != nil {
		return nil, err
	}
	return writer, nil
}

func (a avroFormat) join(
	ctx context.Context, fsys vfs.FS, w io.Writer, paths []string, request connector.WriteRequest,
) error {
	writer, err := a.NewWriter(w, request.Layout)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = a.withOwnFile(fsys, paths[i], request, writer.Copy)
		err = errors.Join(err, ctx.Err())
	}
	return err
}

func (a avroFormat) checkAppend(
	_ context.Context, fsys vfs.FS, path string, request connector.WriteRequest,
) (bool, error) {
	return false, a.withOwnFile(fsys, path, request, func(*avro.Reader) error { return nil })
}

// withOwnFile uses a file that must have the schema that the table writes.
func (a avroFormat) withOwnFile(
	fsys vfs.FS, path string, request connector.WriteRequest, use func(*avro.Reader) error,
) error {
	reader, err := a.openFile(fsys, path, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := reader.CheckSchema(request.Layout); err != nil {
		return err
	}
	return use(reader)
}

package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/transform"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/raw"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// textWriter encodes batches on all workers, and writes them in order.
type textWriter struct {
	encoder  format.Encoder
	encoding *parallel.Ordered[*[]byte]
	// layers encode and compress the text, outermost last.
	layers []io.Closer
	failed bool
}

var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (t *textFormat) newWriter(w io.Writer, request connector.WriteRequest, place segmentPlace) (rowWriter, error) {
	if err := raw.Check(t.Format, request.Fields); err != nil {
		return nil, err
	}
	writer := &textWriter{encoder: t.Encoder(request.Fields, request.TimeZone)}
	addLayer := func(layer io.WriteCloser) { w, writer.layers = layer, append(writer.layers, layer) }
	// Compressed files may be joined end to end, so each segment is compressed by itself.
	switch _, compression := endings(place.file); compression {
	case ".gz":
		addLayer(gzip.NewWriter(w))
	case ".zst":
		layer, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		if err != nil {
			return nil, err
		}
		addLayer(layer)
	}
	if t.charset != nil {
		addLayer(transform.NewWriter(w, t.charset.NewEncoder()))
	}
	writer.encoding = parallel.NewOrdered(max(request.Workers, 1), func(lines *[]byte) error {
		defer lineBuffers.Put(lines)
		_, err := w.Write(*lines)
		return err
	})
	var err error
	if place.startsFile {
		_, err = w.Write(writer.encoder.Header())
	} else if place.midLine {
		_, err = io.WriteString(w, "\n")
	}
	return writer, err
}

func (w *textWriter) Write(rows *vector.Batch) error {
	err := w.encoding.Submit(func() (*[]byte, error) {
		lines := lineBuffers.Get().(*[]byte)
		*lines = format.AppendLines((*lines)[:0], w.encoder, rows)
		return lines, nil
	})
	w.failed = w.failed || err != nil
	return err
}

func (w *textWriter) flush() error {
	err := w.encoding.Drain()
	w.failed = w.failed || err != nil
	return err
}

func (w *textWriter) Close() (err error) {
	defer w.encoding.Abandon()
	if !w.failed {
		err = w.encoding.Drain()
	}
	for _, layer := range slices.Backward(w.layers) {
		err = errors.Join(err, layer.Close())
	}
	return err
}

func (t *textFormat) join(_ context.Context, fsys vfs.FS, w io.Writer, paths []string, _ connector.WriteRequest) error {
	return copyFiles(fsys, w, paths...)
}

func (t *textFormat) checkAppend(
	ctx context.Context, fsys vfs.FS, path string, request connector.WriteRequest,
) (midLine bool, err error) {
	quietly := connector.ReadRequest{Host: connector.Host{MemoryLimit: request.MemoryLimit}, Layout: request.Layout}
	reader, err := t.newReader(fsys, textio.Decoding(path, t.Format, quietly))
	if err != nil {
		return false, err
	}
	defer reader.Close()
	stream, err := reader.Stream(ctx)
	if err != nil {
		return false, err
	}
	if _, compression := endings(path); !stream.Appendable ||
		compression == "" && t.charset == nil && !reader.IsVerbatim() {
		return false, fmt.Errorf("%s is not laid out as this table writes, so rows cannot be added to it; use "+
			"INSERT OVERWRITE, or another path", path)
	}
	return reader.EndsMidLine(ctx)
}

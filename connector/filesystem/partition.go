package filesystem

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// partition is one file.
type partition struct {
	source *source
	file
	// checked is set once the file has been opened, so that later offsets come from this reading.
	checked atomic.Bool
	ended   atomic.Bool
	// counted is the file's part of source.done, and grown what it has gained since it was listed.
	counted, grown atomic.Int64
	// followed is nil unless the table is followed.
	followed *followedFile
}

func (p *partition) Name() string { return p.path }

func (p *partition) Open(ctx context.Context, offset []byte) (connector.Reader, error) {
	reader, err := p.open(ctx, offset)
	if err != nil {
		return nil, err
	}
	return p.readerOf(reader)
}

// readerOf takes over a reader of the file that has just been opened.
func (p *partition) readerOf(opened fileReader) (connector.Reader, error) {
	values, err := p.source.by.valuesOf(p.path)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	p.checked.Store(true)
	return &partitionReader{fileReader: opened, partition: p, values: values}, nil
}

func (p *partition) open(ctx context.Context, offset []byte) (fileReader, error) {
	if p.source.pipe {
		text := p.source.format.(*textFormat)
		input := textio.Live(&pipe{path: p.path}, text.charset)
		return textio.NewReader(input, textio.Decoding(p.path, text.Format, p.formatRequest())), nil
	}
	return p.source.format.open(ctx, p.source.fs, p.file, p.formatRequest(), offset, p.checked.Load())
}

// formatRequest is the source's request without the metadata and the partition columns, which the file's
// path and folders give.
func (p *partition) formatRequest() connector.ReadRequest {
	request := p.source.request
	if whole := request; whole.Filters != nil && len(whole.PartitionBy) > 0 {
		request.Filters = func() (filters []*connector.Filter) {
			for _, filter := range whole.Filters() {
				filters = append(filters, filter.On(storedIndexes(whole.Layout, filter.Fields)))
			}
			return filters
		}
	}
	request.Layout, request.Wanted = storedLayout(request.Layout), storedIndexes(request.Layout, request.Wanted)
	request.Metadata = slices.DeleteFunc(slices.Clone(request.Metadata), func(key string) bool {
		return metadataIndex(key) >= 0
	})
	return request
}

// partitionReader counts progress and adds the file's partition columns and metadata.
type partitionReader struct {
	fileReader
	*partition
	values []types.Value
}

func (r *partitionReader) Next(ctx context.Context) (connector.Piece, error) {
	piece, err := r.fileReader.Next(ctx)
	r.ended.Store(errors.Is(err, io.EOF))
	size := r.size
	if r.source.follow {
		size, _ = vfs.SizeOf(r.source.fs, r.path) // it is only for the lag
		r.source.total.Add(size - r.size - r.grown.Swap(size-r.size))
	}
	r.source.done.Add(min(r.Done(), size) - r.counted.Swap(min(r.Done(), size)))
	if err != nil || len(r.source.request.Metadata)+len(r.values) == 0 {
		return piece, err
	}
	return func() (*connector.Chunk, error) {
		chunk, err := piece()
		if err == nil {
			chunk.Rows = r.withMetadata(r.withPartitionColumns(chunk.Rows))
		}
		return chunk, err
	}, nil
}

func (r *partitionReader) withPartitionColumns(rows *vector.Batch) *vector.Batch {
	request, columns := r.source.request, slices.Clone(rows.Columns)
	for place, field := range request.Wanted {
		if i := slices.Index(request.PartitionBy, field); i >= 0 {
			columns = slices.Insert(columns, place, vector.Constant(request.Fields[field].Type, r.values[i], rows.Len))
		}
	}
	return rows.WithColumns(columns)
}

var fileMetadata = []types.Field{
	{Name: "file.path", Type: types.String},
	{Name: "file.name", Type: types.String},
	{Name: "file.size", Type: types.BigInt},
	{Name: "file.modification-time", Type: types.TimestampLTZ(3)},
}

func metadataIndex(key string) int {
	return slices.IndexFunc(fileMetadata, func(field types.Field) bool { return field.Name == key })
}

// withMetadata puts the file's metadata among the format's, in the order requested.
func (p *partition) withMetadata(rows *vector.Batch) *vector.Batch {
	path := vfs.Absolute(p.path)
	values := []types.Value{
		{Bytes: strings.ToValidUTF8(path, "\uFFFD")}, {Bytes: strings.ToValidUTF8(filepath.Base(path), "\uFFFD")},
		{Int: p.size}, {Int: p.modified.UnixMilli() * types.Millisecond},
	}
	columns := slices.Clone(rows.Columns)
	for i, key := range p.source.request.Metadata {
		if m := metadataIndex(key); m >= 0 {
			column := vector.Constant(fileMetadata[m].Type, values[m], rows.Len)
			columns = slices.Insert(columns, len(p.source.request.Wanted)+i, column)
		}
	}
	return rows.WithColumns(columns)
}

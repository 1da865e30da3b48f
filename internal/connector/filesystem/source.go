package filesystem

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// source is one reading of a table's files.
type source struct {
	*table
	request connector.ReadRequest
	// known has the partitions returned so far, by path. It is nil before the first listing.
	known       map[string]*partition
	done, total atomic.Int64
}

func (t *table) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	return &source{table: t, request: request}, nil
}

func (s *source) Partitions(ctx context.Context) ([]connector.Partition, error) {
	if s.known != nil {
		return nil, io.EOF
	}
	s.known = map[string]*partition{}
	files, err := list(s.path)
	if err != nil && (!errors.Is(err, errNoMatch) || !s.Traits().Endless) {
		return nil, err
	}
	return s.admit(files), nil
}

// admit returns the partitions of the files that are new.
func (s *source) admit(files []file) []connector.Partition {
	var added []connector.Partition
	for _, f := range files {
		if s.known[f.path] == nil {
			p := &partition{source: s, file: f}
			s.known[f.path], added = p, append(added, p)
			s.total.Add(f.size)
		}
	}
	return added
}

// Progress implements connector.Progress.
func (s *source) Progress() (done, total int64) {
	done = s.done.Load()
	return done, max(done, s.total.Load())
}

func (s *source) Close() error { return nil }

// partition is one file.
type partition struct {
	source *source
	file
	// checked is set once the file has been opened, so that later offsets come from this reading.
	checked atomic.Bool
	// counted is the file's part of source.done.
	counted atomic.Int64
}

func (p *partition) Name() string { return p.path }

func (p *partition) Open(ctx context.Context, offset []byte) (connector.Reader, error) {
	request := p.source.request
	request.Metadata = slices.DeleteFunc(slices.Clone(request.Metadata), func(key string) bool { return metadataIndex(key) >= 0 })
	reader, err := p.source.format.open(ctx, p.file, request, offset, p.checked.Load())
	if err != nil {
		return nil, err
	}
	p.checked.Store(true)
	return &partitionReader{fileReader: reader, partition: p}, nil
}

// partitionReader counts progress and adds the file's metadata.
type partitionReader struct {
	fileReader
	*partition
}

func (r *partitionReader) Next(ctx context.Context) (connector.Piece, error) {
	piece, err := r.fileReader.Next(ctx)
	done := min(r.Done(), r.size)
	r.source.done.Add(done - r.counted.Swap(done))
	if err != nil || len(r.source.request.Metadata) == 0 {
		return piece, err
	}
	return func() (*connector.Chunk, error) {
		chunk, err := piece()
		if err == nil {
			chunk.Rows = r.withMetadata(chunk.Rows)
		}
		return chunk, err
	}, nil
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
	path, err := filepath.Abs(p.path)
	if err != nil {
		path = p.path
	}
	values := []types.Value{
		{Bytes: strings.ToValidUTF8(path, "\uFFFD")}, {Bytes: strings.ToValidUTF8(filepath.Base(path), "\uFFFD")},
		{Int: p.size}, {Int: p.modified.UnixMilli() * types.Millisecond},
	}
	columns := slices.Clone(rows.Columns)
	for i, key := range p.source.request.Metadata {
		if m := metadataIndex(key); m >= 0 {
			columns = slices.Insert(columns, len(p.source.request.Wanted)+i, vector.Constant(fileMetadata[m].Type, values[m], rows.Len))
		}
	}
	return rows.WithColumns(columns)
}

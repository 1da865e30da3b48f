package filesystem

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// listInterval is how often a followed folder is listed, for each filesPerPoll that it holds.
	listInterval = 10 * time.Millisecond
	// settleTime is how long a file that is read only once must have been left alone.
	settleTime = 50 * time.Millisecond
)

// source is one reading of a table's files.
type source struct {
	*table
	request connector.ReadRequest
	// known has the partitions returned so far, by path. It is nil before the first listing.
	known map[string]*partition
	// files counts them, for other goroutines.
	files       atomic.Int64
	done, total atomic.Int64
}

func (t *table) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	return &source{table: t, request: request}, nil
}

func (s *source) Partitions(ctx context.Context) ([]connector.Partition, error) {
	if s.known == nil {
		s.known = map[string]*partition{}
		files, err := list(s.path)
		if err != nil && (!errors.Is(err, errNoMatch) || !s.Traits().Endless) {
			return nil, err
		}
		return s.admit(files, true), nil
	}
	if s.pipe || !s.Traits().Endless || s.follow && s.known[s.path] != nil {
		return nil, io.EOF
	}
	for {
		select {
		case <-time.After(cmp.Or(s.monitor, listInterval*time.Duration(1+len(s.known)/filesPerPoll))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		files, err := list(s.path)
		if err != nil && !errors.Is(err, errNoMatch) {
			s.warn("listing "+s.path, err.Error())
		} else if added := s.admit(files, false); len(added) > 0 {
			return added, nil
		}
	}
}

// admit returns the partitions of the files that are new, and forgets those that were read and are gone.
func (s *source) admit(files []file, first bool) []connector.Partition {
	listed := make(map[string]bool, len(files))
	for _, f := range files {
		listed[f.path] = true
	}
	var added []connector.Partition
	for _, f := range files {
		switch p := s.known[f.path]; {
		case p != nil:
			if !s.follow && p.ended.Load() && f.size > p.size {
				s.warn("grown "+s.path, f.path+" has grown since it was read, and the new rows are not seen; to read files as they grow, set 'follow' = 'true'")
			}
		case s.follow && (listed[rotatedFrom(f.path)] || s.known[rotatedFrom(f.path)] != nil):
		case s.monitor > 0 && !s.follow && (f.size == 0 || time.Since(f.modified).Abs() < settleTime) && !first:
		default:
			p = &partition{source: s, file: f}
			s.known[f.path], added = p, append(added, p)
			s.total.Add(f.size)
		}
	}
	maps.DeleteFunc(s.known, func(path string, p *partition) bool { return !listed[path] && p.ended.Load() })
	s.files.Store(int64(len(s.known)))
	return added
}

func (s *source) warn(topic, message string) {
	if s.request.Warn != nil {
		s.request.Warn(topic, message)
	}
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
	ended   atomic.Bool
	// counted is the file's part of source.done, and grown what it has gained since it was listed.
	counted, grown atomic.Int64
}

func (p *partition) Name() string { return p.path }

func (p *partition) Open(ctx context.Context, offset []byte) (connector.Reader, error) {
	request := p.source.request
	request.Metadata = slices.DeleteFunc(slices.Clone(request.Metadata), func(key string) bool { return metadataIndex(key) >= 0 })
	reader, err := p.open(ctx, request, offset)
	if err != nil {
		return nil, err
	}
	p.checked.Store(true)
	return &partitionReader{fileReader: reader, partition: p}, nil
}

func (p *partition) open(ctx context.Context, request connector.ReadRequest, offset []byte) (fileReader, error) {
	switch text, _ := p.source.format.(*textFormat); {
	case p.source.pipe:
		return textio.NewReader(textio.Live(&pipe{path: p.path}, text.charset), textio.Decoding(p.path, text.Format, request)), nil
	case p.source.follow:
		return p.follow(ctx, text, request, offset)
	default:
		return p.source.format.open(ctx, p.file, request, offset, p.checked.Load())
	}
}

// partitionReader counts progress and adds the file's metadata.
type partitionReader struct {
	fileReader
	*partition
}

func (r *partitionReader) Next(ctx context.Context) (connector.Piece, error) {
	piece, err := r.fileReader.Next(ctx)
	r.ended.Store(errors.Is(err, io.EOF))
	size := r.size
	if r.source.follow {
		size = sizeOf(r.path)
		r.source.total.Add(size - r.size - r.grown.Swap(size-r.size))
	}
	r.source.done.Add(min(r.Done(), size) - r.counted.Swap(min(r.Done(), size)))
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

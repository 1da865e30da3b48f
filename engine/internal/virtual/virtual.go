// Package virtual makes a table of rows that a function computes whenever a query reads it.
package virtual

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Table returns a bounded table that can only be read. Each of its rows has a value for each field.
func Table(name string, fields []types.Field, rows func() ([][]types.Value, error)) *schema.Table {
	table := &schema.Table{Name: name, Kind: schema.External, Connector: computed(rows)}
	for _, field := range fields {
		table.Columns = append(table.Columns, schema.Column{Name: field.Name, Type: field.Type})
	}
	return table
}

type computed func() ([][]types.Value, error)

func (computed) Traits() connector.Traits { return connector.Traits{Name: "system", Readable: true} }

func (computed) Infer(context.Context, int64) (connector.Layout, error) {
	return connector.Layout{}, errors.ErrUnsupported
}

func (computed) Estimate(context.Context, connector.Layout) connector.Statistics {
	const usualRows = 100
	return connector.Statistics{Rows: usualRows}
}

func (computed) OpenSink(context.Context, connector.WriteRequest) (connector.Sink, error) {
	return nil, errors.ErrUnsupported
}

func (c computed) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	rows, err := c()
	if err != nil {
		return nil, err
	}
	all := vector.NewBatch(types.Of(request.Fields), len(rows))
	for _, row := range rows {
		all.AppendValues(vector.Insert, row)
	}
	return &source{name: request.Table, rows: all.WithColumns(all.Pick(request.Wanted))}, nil
}

// source is its own one partition.
type source struct {
	name   string
	rows   *vector.Batch
	listed bool
}

func (s *source) Partitions(context.Context) ([]connector.Partition, error) {
	if s.listed {
		return nil, io.EOF
	}
	s.listed = true
	return []connector.Partition{s}, nil
}

func (s *source) Name() string { return s.name }
func (*source) Close() error   { return nil }

func (s *source) Open(_ context.Context, offset []byte) (connector.Reader, error) {
	if offset != nil {
		return nil, errors.New("a system table cannot be read again as it was")
	}
	return &reader{rows: s.rows}, nil
}

type reader struct {
	rows *vector.Batch
	done int
}

func (r *reader) Next(context.Context) (connector.Piece, error) {
	from, to := r.done, min(r.done+vector.BatchRows, r.rows.Len)
	if from == to {
		return nil, io.EOF
	}
	r.done = to
	chunk := &connector.Chunk{Rows: r.rows.Slice(from, to), Origin: origin(from)}
	return func() (*connector.Chunk, error) { return chunk, nil }, nil
}

func (*reader) Close() error { return nil }

// origin is the number of rows before a chunk.
type origin int

func (o origin) Record(row int) connector.Record {
	return connector.Record{Line: int64(int(o) + row + 1)}
}
func (o origin) Offset(rows int) []byte { return []byte(strconv.Itoa(int(o) + rows)) }
func (origin) Release()                 {}

package server

import (
	"context"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// formats has no code if all values are text, one for all, or one for each.
type formats []int16

func (f formats) of(i int) pgvalue.Format {
	if len(f) == 0 {
		return pgvalue.Text
	}
	return pgvalue.Format(f[min(i, len(f)-1)])
}

func (f formats) check(count int, what string) error {
	if len(f) > 1 && len(f) != count {
		return diag.ProtocolViolation.Errorf(0, "there are %d format codes for %d %s", len(f), count, what)
	}
	if slices.ContainsFunc(f, func(code int16) bool { return code != 0 && code != 1 }) {
		return diag.InvalidParameter.Errorf(0, "a format code is 0 for text, or 1 for binary")
	}
	return nil
}

// fieldsOf returns the columns that a client sees, of which a changelog's kinds are the first.
func fieldsOf(header engine.Header) []types.Field {
	if !header.Changelog {
		return header.Fields
	}
	return append([]types.Field{{Name: "op", Type: types.String}}, header.Fields...)
}

// columnsOf returns the values of those columns.
func columnsOf(batch *vector.Batch, isChangelog bool) []*vector.Vector {
	if !isChangelog {
		return batch.Columns
	}
	kinds := vector.New(types.String, batch.Len)
	for row := range batch.Len {
		kinds.AppendBytes([]byte(batch.Kind(row).String()))
	}
	return append([]*vector.Vector{kinds}, batch.Columns...)
}

// result is an engine.Output that sends a statement's rows as they come. It also has what the statement's tag says.
type result struct {
	c *connection
	// described is set if the client asks for the description by itself. It is then header, or nil for no rows.
	described bool
	header    *engine.Header
	formats   formats
	// limit, unless 0, is how many rows to send before calling pause, which reports whether to go on.
	limit int64
	pause func() bool

	encoders    []pgvalue.Encoder
	isChangelog bool

	rows, changed int64
	rolledBack    bool
}

var errResultChanged = diag.NotSupported.Wrap(errors.New("cached plan must not change result type"))

func (r *result) Begin(header engine.Header) error {
	fields := fieldsOf(header)
	sentAlike := func(a, b types.Field) bool { return pgtypes.Of(a.Type) == pgtypes.Of(b.Type) }
	switch {
	case !r.described:
		r.c.describeRows(&header, nil)
	case r.header == nil || !slices.EqualFunc(fields, fieldsOf(*r.header), sentAlike):
		return errResultChanged
	}
	r.isChangelog, r.encoders = header.Changelog, make([]pgvalue.Encoder, len(fields))
	for i, field := range fields {
		r.encoders[i] = pgvalue.NewEncoder(field.Type, r.formats.of(i), header.TimeZone)
	}
	return nil
}

func (r *result) Write(batch *vector.Batch) error {
	c, columns := r.c, columnsOf(batch, r.isChangelog)
	for row := range batch.Len {
		start := c.beginMessage('D')
		c.out = pgvalue.AppendRow(c.out, r.encoders, columns, row)
		c.endMessage(start)
		if err := c.flushIfFull(); err != nil {
			return err
		}
		r.rows++
		if r.rows == r.limit && !r.pause() {
			return context.Canceled
		}
	}
	return nil
}

func (r *result) Flush() error {
	r.c.sendNotices()
	return r.c.flush()
}

func (*result) End() error { return nil }

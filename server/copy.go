package server

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server/internal/copyformat"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// copyFrom runs COPY FROM STDIN as one statement, and returns how many rows it has added.
func (c *connection) copyFrom(ctx context.Context, node *ast.CopyFrom) (rows int64, err error) {
	options, err := copyformat.ParseOptions(node.Options)
	if err != nil {
		return 0, err
	}
	err = c.session.Append(ctx, node.Table.Name, func(fields []types.Field, emit vector.Emit) error {
		places, err := copyformat.Places(node.Columns, fields)
		if err != nil {
			return err
		}
		if node.Columns == nil {
			for i := range fields {
				places = append(places, i)
			}
		}
		listed := make([]types.Field, len(places))
		for i, place := range places {
			listed[i] = fields[place]
		}
		return c.receiveRows(ctx, options, listed, func(batch *vector.Batch) error {
			rows += int64(batch.Len)
			return emit(spread(batch, places, fields))
		})
	})
	return rows, err
}

// spread puts a batch's columns in their places among fields, and NULLs in the others.
func spread(batch *vector.Batch, places []int, fields []types.Field) *vector.Batch {
	columns := make([]*vector.Vector, len(fields))
	for i, place := range places {
		columns[place] = batch.Columns[i]
	}
	for i, column := range columns {
		if column == nil {
			columns[i] = vector.Nulls(fields[i].Type, batch.Len)
		}
	}
	return batch.WithColumns(columns)
}

func (c *connection) receiveRows(
	ctx context.Context, options *copyformat.Options, columns []types.Field, emit vector.Emit,
) error {
	reader, err := options.NewReader(columns, c.session.Settings().TimeZone)
	if err != nil {
		return err
	}
	c.send(&pgproto3.CopyInResponse{
		OverallFormat:     byte(options.Values),
		ColumnFormatCodes: slices.Repeat([]uint16{uint16(options.Values)}, len(columns)),
	})
	if err := c.flush(); err != nil {
		return err
	}
	woken := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() { c.wakeReader(); close(woken) })
	defer func() {
		if !unwatch() {
			<-woken
			c.readUntil(time.Time{})
		}
	}()
	err = reader.ReadAll(&copyInput{wire: &c.wire}, int(c.server.config.MemoryLimit/8), emit)
	if isTimeout(err) {
		return context.Cause(ctx)
	}
	return err
}

// copyInput reads the data of CopyData messages, up to CopyDone.
type copyInput struct {
	*wire
	inData, done bool
}

// Read fills its buffer unless the data ends.
func (in *copyInput) Read(buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		switch {
		case in.done:
			err = io.EOF
		case in.inData && in.unread > 0:
			var n int
			n, err = in.readPart(buffer[filled:])
			filled += n
		default:
			err = in.nextMessage()
		}
	}
	return filled, err
}

func (in *copyInput) nextMessage() error {
	kind, err := in.next()
	in.inData, in.done = kind == 'd', kind == 'c'
	switch {
	case err != nil:
		return err
	case in.inData, in.done, kind == 'H', kind == 'S': // a client sends the last two before it knows of the COPY
		return nil
	case kind == 'f':
		var failure pgproto3.CopyFail
		if err := in.decode(&failure); err != nil {
			return err
		}
		return diag.QueryCanceled.Errorf(0, "COPY from stdin failed: %s", failure.Message)
	default:
		return in.end(diag.ProtocolViolation.Errorf(0, "a message of type %q cannot come during COPY", kind))
	}
}

// copyTo runs COPY TO STDOUT, and returns how many rows it has sent.
func (c *connection) copyTo(ctx context.Context, node *ast.CopyTo) (rows int64, err error) {
	options, err := copyformat.ParseOptions(node.Options)
	if err != nil {
		return 0, err
	}
	out := &copyOutput{c: c, options: options}
	if err := c.session.RunParsed(ctx, node.Query, out).Err; err != nil {
		return 0, err
	}
	out.sendData(out.writer.Tail())
	c.send(&pgproto3.CopyDone{})
	return out.rows, nil
}

// copyOutput is an engine.Output that sends each row as a CopyData message.
type copyOutput struct {
	c           *connection
	options     *copyformat.Options
	writer      *copyformat.Writer
	isChangelog bool
	// head is that of the binary format, until it has gone out. Drivers expect it in one message with what follows.
	head []byte
	rows int64
}

func (o *copyOutput) Begin(header engine.Header) (err error) {
	fields := fieldsOf(header)
	o.isChangelog = header.Changelog
	o.writer, err = o.options.NewWriter(fields, header.TimeZone)
	if err != nil {
		return err
	}
	o.c.send(&pgproto3.CopyOutResponse{
		OverallFormat:     byte(o.options.Values),
		ColumnFormatCodes: slices.Repeat([]uint16{uint16(o.options.Values)}, len(fields)),
	})
	o.head = o.writer.Head()
	if o.options.Values == pgvalue.Text {
		o.sendData(nil)
	}
	return nil
}

// sendData sends any head that is left and some data, unless both are empty.
func (o *copyOutput) sendData(data []byte) {
	if len(o.head)+len(data) > 0 {
		o.c.send(&pgproto3.CopyData{Data: append(o.head, data...)})
	}
	o.head = nil
}

func (o *copyOutput) Write(batch *vector.Batch) error {
	c, columns := o.c, columnsOf(batch, o.isChangelog)
	for row := range batch.Len {
		start := c.beginMessage('d')
		c.out = o.writer.AppendRow(append(c.out, o.head...), columns, row)
		c.endMessage(start)
		o.head = nil
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	o.rows += int64(batch.Len)
	return nil
}

func (o *copyOutput) Flush() error {
	o.c.sendNotices()
	return o.c.flush()
}

func (*copyOutput) End() error { return nil }

package avro

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Name is that of the format, in files and in messages.
const Name = "avro"

// Files is the format of container files, with a table's 'avro.' options.
type Files struct {
	common
	codec string
}

// NewFiles reads the 'avro.' options.
func NewFiles(options *connector.Options) Files {
	options.Choice("avro.encoding", "binary", "binary")
	return Files{
		common: readCommon(options, "avro."),
		codec:  options.Choice("avro.codec", "snappy", "null", "deflate", "snappy", "zstandard", "bzip2", "xz"),
	}
}

// Traits is as for a format.Format.
func (f Files) Traits() connector.Traits {
	return connector.Traits{Name: Name, SkipUnreadable: f.skipUnreadable}
}

// File is an open file.
type File interface {
	io.ReadSeekCloser
	Name() string
}

// Reader reads one container file.
type Reader struct {
	Files
	file      File
	container *container

	read   rowReader
	fields []types.Field
	kept   int
	// next is where the next piece starts.
	next position
}

// position is stored.
type position struct {
	// Block is the byte at which a block starts, and First is how many of the file's records come before it.
	Block, First int64
	// Done is how many of the file's records have been read. It is at least First.
	Done int64
	// Marker tells the file from another.
	Marker []byte
}

// Open reads a file's header. It closes the file if it fails.
func (f Files) Open(file File, memoryLimit int64) (*Reader, error) {
	r := &Reader{Files: f, file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err == nil {
		r.container, err = openContainer(file, size, memoryLimit)
	}
	if err != nil {
		return nil, errors.Join(r.named(err), file.Close())
	}
	r.next = position{Block: r.container.at, Marker: r.container.marker[:]}
	return r, nil
}

func (r *Reader) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.file.Name(), err)
}

// Fields infers the file's columns.
func (r *Reader) Fields() []types.Field {
	if r.given != nil {
		return r.columns(r.given.root)
	}
	return r.columns(r.container.schema.root)
}

// Select says what to read, and from which offset unless that is nil. It must come before Next.
func (r *Reader) Select(request connector.ReadRequest, offset []byte) (err error) {
	read := format.Request{Layout: request.Layout, Wanted: request.Wanted}.Validated(r.skipUnreadable)
	r.fields, r.kept = format.FieldsAt(request.Fields, read), len(request.Wanted)
	r.read, err = resolver{request.TimeZone}.rows(r.container.schema.root, rootOf(r.given), request.Fields, read)
	if err != nil || offset == nil {
		return r.named(err)
	}
	var saved position
	if err := json.Unmarshal(offset, &saved); err != nil {
		return fmt.Errorf("the saved position in %s is unreadable: %w", r.file.Name(), err)
	}
	if !slices.Equal(saved.Marker, r.next.Marker) || saved.Block > r.container.size {
		return fmt.Errorf("%s has changed since the job read it; restore it, or DROP JOB to start again", r.file.Name())
	}
	r.next, r.container.at = saved, saved.Block
	r.container.input.Reset(r.file)
	_, err = r.file.Seek(saved.Block, io.SeekStart)
	return err
}

// Done returns how many of the file's bytes have been read.
func (r *Reader) Done() int64 { return r.container.at }

// Close closes the file. Pieces may still be decoded.
func (r *Reader) Close() error { return r.file.Close() }

// A piece is whole blocks, until it has so many records or stored bytes.
const pieceRecords, pieceBytes = 8192, 128 << 10

// Next implements connector.Reader.
func (r *Reader) Next(ctx context.Context) (connector.Piece, error) {
	o := &origin{start: r.next}
	var blocks []block
	for r.next.First-o.start.First < pieceRecords && r.next.Block-o.start.Block < pieceBytes {
		b, err := r.container.next()
		if errors.Is(err, io.EOF) && len(blocks) == 0 {
			return nil, io.EOF
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, r.named(err)
		}
		blocks, o.blocks = append(blocks, b), append(o.blocks, r.next)
		r.next.Block, r.next.First = r.container.at, r.next.First+b.records
		r.next.Done = max(r.next.Done, r.next.First)
	}
	o.end = r.next
	return func() (*connector.Chunk, error) {
		chunk, err := r.decode(blocks, o)
		return chunk, r.named(err)
	}, ctx.Err()
}

func (r *Reader) decode(blocks []block, o *origin) (*connector.Chunk, error) {
	row := types.Row(r.fields...)
	columns := vector.New(row, int(min(max(o.end.First-o.start.First, 0), 2*pieceRecords)))
	chunk := &connector.Chunk{Origin: o}
	for i, b := range blocks {
		data, err := r.container.contents(b)
		if err != nil {
			return nil, err
		}
		c, first := newCursor(data), o.blocks[i].First
		for record := first; record < first+b.records && c.damage == nil; record++ {
			if record < o.start.Done {
				c.skip(r.container.schema.root, 0)
			} else if unreadable := r.decodeRecord(&c, columns); unreadable != nil {
				unreadable.Line = record + 1
				chunk.Unreadable = append(chunk.Unreadable, *unreadable)
				o.gaps = append(o.gaps, unreadable.Before)
			}
		}
		if c.at < len(data) {
			c.fail(fmt.Errorf("%d bytes follow its records", len(data)-c.at))
		}
		if c.damage != nil {
			return nil, b.fault(fmt.Errorf("it does not fit the file's schema: %w", c.damage))
		}
	}
	o.rows = columns.Len()
	chunk.Rows = &vector.Batch{Len: o.rows, Columns: vector.SortMaps(row, columns).Fields[:r.kept]}
	return chunk, nil
}

// decodeRecord appends a record to a ROW, or moves past it and says why it gave no row.
func (r *Reader) decodeRecord(c *cursor, columns *vector.Vector) *connector.Unreadable {
	start, entries := c.at, c.entries
	fault := r.read(c, columns.Fields)
	if c.damage != nil {
		return nil
	}
	if fault == nil {
		columns.EndRow()
		return nil
	}
	columns.Truncate(columns.Len())
	c.at, c.entries = start, entries
	root := r.container.schema.root
	c.skip(root, 0)
	if c.damage != nil {
		return nil
	}
	text, _ := root.asJSON(c.data[start:c.at]) // it is only for showing
	return &connector.Unreadable{
		Record: connector.Record{Text: string(text)}, Before: columns.Len(), Reason: fault.Error(),
	}
}

// origin leads from a piece's rows back to the numbers of their records.
type origin struct {
	start, end position
	// blocks has where each block starts.
	blocks []position
	rows   int
	// gaps has, for each unreadable record, how many rows come before it.
	gaps []int
}

// line returns the number in the file, from 1, of a row's record.
func (o *origin) line(row int) int64 {
	skipped, _ := slices.BinarySearch(o.gaps, row+1)
	return o.start.Done + int64(row+skipped) + 1
}

func (o *origin) Record(row int) connector.Record { return connector.Record{Line: o.line(row)} }

func (o *origin) Offset(rows int) []byte {
	at := o.end
	if rows < o.rows {
		at = o.start
	}
	if 0 < rows && rows < o.rows {
		done := o.line(rows - 1)
		for _, b := range o.blocks {
			if b.First <= done {
				at = b
			}
		}
		at.Done = done
	}
	encoded, _ := json.Marshal(at) // it has only numbers and bytes
	return encoded
}

func (*origin) Release() {}

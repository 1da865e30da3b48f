package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A piece has about pieceBytes of values. The first is short, since the size of a row is not yet known.
	pieceBytes     = 512 << 10
	firstPieceRows = 64
	mostPieceRows  = 16 << 10
	// summedBytes at the end of a file, where its statistics are, tell it from another.
	summedBytes = 64 << 10
)

// Reader is a connector.Reader of one file. It reads the wanted columns side by side on all workers.
type Reader struct {
	opened  File
	content *io.SectionReader
	footer  *footer
	sum     uint32

	projection
	columns []assembler
	spell   format.Encoder
	workers int

	// groups are the row groups not begun, and left is the rows of the current one.
	groups    []rowGroup
	row, left int64
	pieceRows int64
}

// guard must be deferred. It names the file in an error, and makes an error of the panic that some damaged
// files cause.
func guard(path string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet data is damaged: %v", cause)
	}
	if *err != nil && *err != io.EOF && path != "" { //nolint:errorlint // a wrapped io.EOF is a fault
		*err = fmt.Errorf("%s: %s", path, *err) //nolint:errorlint // so that it is not taken for the end
	}
}

// File is a file on a disk or in an object store. On the latter, each read is a request.
type File interface {
	io.ReaderAt
	io.Closer
	Name() string
}

// Open reads a file's footer, and takes over closing the file. Call Select before Next.
func Open(opened File, size int64) (r *Reader, err error) {
	defer func() {
		if err != nil {
			_ = opened.Close() // it was only read
		}
	}()
	defer guard(opened.Name(), &err)
	r = &Reader{opened: opened, content: io.NewSectionReader(opened, 0, size), pieceRows: firstPieceRows}
	r.footer, err = readFooter(opened, size)
	if err == nil {
		r.schema, err = openColumns(r.footer.Schema)
	}
	if err != nil {
		return nil, fmt.Errorf("this is not a whole Parquet file: %w", err)
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, io.NewSectionReader(opened, max(0, size-summedBytes), summedBytes))
	r.sum, r.groups = sum.Sum32(), r.footer.Groups
	return r, err
}

// Rows returns how many rows the file has.
func (r *Reader) Rows() int64 { return r.footer.Rows }

// Done returns the part of the file's size that stands for the rows read.
func (r *Reader) Done() int64 {
	return int64(float64(r.content.Size()) * (float64(r.row) / float64(max(r.Rows(), 1))))
}

// Fields returns the file's columns.
func (r *Reader) Fields() (fields []types.Field, err error) {
	defer guard(r.opened.Name(), &err)
	fields = r.schema.fieldsOf(part{Column: r.schema.root})
	// Some writers never mark text as such. If this one has not, bytes that start as text are text.
	marksText := strings.HasPrefix(r.footer.CreatedBy, writerName) ||
		slices.ContainsFunc(fields, func(f types.Field) bool { return f.Type.Kind == types.KindString })
	for i, column := range r.schema.root.Columns() {
		isBinary := fields[i].Type.Kind == types.KindBytes && column.Type().Kind() == pq.ByteArray
		if marksText || !isBinary || len(r.groups) == 0 {
			continue
		}
		l := r.schema.newLeaf(column)
		l.start(r.content, r.groups[0])
		if l.take(int(min(r.groups[0].Rows, vector.BatchRows))) == nil && checkText(l.taken, "") == nil {
			fields[i].Type = types.String
		}
		l.close()
	}
	return fields, nil
}

// Select says what to read, and from which offset, which may be nil.
func (r *Reader) Select(style Style, request connector.ReadRequest, offset []byte) (err error) {
	defer guard(r.opened.Name(), &err)
	r.zone, r.clock, r.lenient = request.TimeZone, style.clock, request.Inferred
	r.workers = max(request.Workers, 1)
	r.columns, err = r.fields(part{Column: r.schema.root}, request.Fields, request.Wanted)
	if err != nil {
		return err
	}
	wanted := make([]types.Field, len(request.Wanted))
	for i, f := range request.Wanted {
		wanted[i] = request.Fields[f]
	}
	r.spell = json.NewOutput(wanted, request.TimeZone, false)
	if offset == nil {
		return nil
	}
	var target position
	if _, err := binary.Decode(offset, binary.LittleEndian, &target); err != nil || target.Sum != r.sum {
		return errors.New("the file has changed since the job read from it; restore it, or DROP JOB to start again")
	}
	for len(r.groups) > 0 && r.row+r.groups[0].Rows <= target.Row {
		r.row, r.groups = r.row+r.groups[0].Rows, r.groups[1:]
	}
	for r.row < target.Row && err == nil {
		_, err = r.read(min(target.Row-r.row, r.pieceRows))
	}
	return err
}

// Next implements connector.Reader.
func (r *Reader) Next(ctx context.Context) (piece connector.Piece, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defer guard(r.opened.Name(), &err)
	start := position{Row: r.row, Sum: r.sum}
	rows, err := r.read(r.pieceRows)
	if err != nil {
		return nil, err
	}
	chunk := &connector.Chunk{Rows: rows, Origin: origin{start: start, rows: rows, spell: r.spell}}
	return func() (*connector.Chunk, error) { return chunk, nil }, nil
}

// read returns at most so many rows, all of one row group.
func (r *Reader) read(most int64) (*vector.Batch, error) {
	for ; r.left <= 0; r.groups = r.groups[1:] {
		if len(r.groups) == 0 {
			return nil, io.EOF
		}
		for _, l := range r.leaves {
			l.start(r.content, r.groups[0])
		}
		r.left = r.groups[0].Rows
	}
	rows := &vector.Batch{Len: int(min(most, r.left))}
	err := parallel.Each(r.workers, len(r.leaves), func(i int) (err error) {
		defer guard("", &err)
		return r.leaves[i].take(rows.Len)
	})
	if err == nil {
		rows.Columns, err = assemble(r.columns, rows.Len)
	}
	if bad, ok := errors.AsType[*badValue](err); ok {
		return nil, fmt.Errorf("row %d: %w", r.row+int64(bad.row)+1, err)
	}
	if err != nil {
		return nil, err
	}
	r.row, r.left = r.row+int64(rows.Len), r.left-int64(rows.Len)
	r.pieceRows = min(pieceBytes*int64(rows.Len)/(rows.Size()+1)+1, mostPieceRows)
	return rows, nil
}

// Close implements connector.Reader.
func (r *Reader) Close() error {
	for _, l := range r.leaves {
		l.close()
	}
	return r.opened.Close()
}

// position is an offset: the rows read, and a checksum of the end of the file. Its encoding is stored.
type position struct {
	Row int64
	Sum uint32
}

type origin struct {
	start position
	rows  *vector.Batch
	spell format.Encoder
}

func (o origin) Record(row int) connector.Record {
	return connector.Record{Line: o.start.Row + int64(row) + 1, Text: string(o.spell.AppendRow(nil, o.rows, row))}
}

func (o origin) Offset(rows int) []byte {
	o.start.Row += int64(rows)
	encoded, _ := binary.Append(nil, binary.LittleEndian, o.start) // fails only for types of no fixed size
	return encoded
}

func (origin) Release() {}

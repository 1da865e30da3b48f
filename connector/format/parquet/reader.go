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
	"sync"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A piece has about a pieceShare of the memory limit in values. The first is short, since the size of a row
	// is not yet known.
	pieceShare                      = 512
	leastPieceBytes, mostPieceBytes = 512 << 10, 2 << 20
	firstPieceRows, mostPieceRows   = 64, 64 << 10
	// summedBytes at the end of a file, where its statistics are, tell it from another.
	summedBytes = 64 << 10
)

// Reader is a connector.Reader of one file. Next only finds the pages of a piece, which reads and decodes them.
type Reader struct {
	opened  File
	content *io.SectionReader
	footer  *footer
	sum     uint32

	projection
	request connector.ReadRequest
	filters []*connector.Filter
	// read lists the fields that are wanted or filtered. model is a decoder of them for the reader's own use, and
	// pagers has one for each of its leaves.
	read     []int
	model    *decoder
	pagers   []*pager
	decoders freeList[*decoder]
	spell    func() format.Encoder

	// groups are the row groups not begun, and left is the rows of the current one.
	groups    []rowGroup
	row, left int64
	pieces    int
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
	r = &Reader{opened: opened, content: io.NewSectionReader(opened, 0, size)}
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

// Again returns a new reader of the same file, without reading the footer again. This one may be closed.
func (r *Reader) Again(opened File) *Reader {
	return &Reader{
		opened: opened, content: io.NewSectionReader(opened, 0, r.content.Size()), footer: r.footer, sum: r.sum,
		projection: projection{schema: r.schema}, groups: r.footer.Groups,
	}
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
		if r.startsAsText(r.schema.newLeaf(column)) {
			fields[i].Type = types.String
		}
	}
	return fields, nil
}

func (r *Reader) startsAsText(l *leaf) bool {
	pages, rows := newPager(r.content, l), int(min(r.groups[0].Rows, vector.BatchRows))
	if rows <= 0 {
		return true
	}
	pages.start(r.groups[0])
	var err error
	l.spans, err = pages.advance(rows)
	return err == nil && l.take(rows, nil) == nil && checkText(l.taken, "") == nil
}

// Select says what to read, and from which offset, which may be nil.
func (r *Reader) Select(style Style, request connector.ReadRequest, offset []byte) (err error) {
	defer guard(r.opened.Name(), &err)
	r.zone, r.clock, r.lenient = request.TimeZone, style.clock, request.Inferred
	r.request, r.read = request, slices.Clone(request.Wanted)
	if request.Filters != nil {
		r.filters = request.Filters()
	}
	for _, filter := range r.filters {
		r.read = append(r.read, filter.Fields...)
	}
	r.read = slices.Compact(slices.Sorted(slices.Values(r.read)))
	r.model, err = newDecoder(r.projection, request.Fields, r.read)
	if err != nil {
		return err
	}
	for _, l := range r.model.leaves {
		r.pagers = append(r.pagers, newPager(r.content, l))
	}
	r.spell = sync.OnceValue(func() format.Encoder {
		wanted := make([]types.Field, len(request.Wanted))
		for i, f := range request.Wanted {
			wanted[i] = request.Fields[f]
		}
		return json.NewOutput(wanted, request.TimeZone, false)
	})
	if offset == nil {
		return nil
	}
	var target position
	if _, err := binary.Decode(offset, binary.LittleEndian, &target); err != nil || target.Sum != r.sum {
		return errors.New("the file has changed since the job read from it; restore it, or DROP JOB to start again")
	}
	return r.skipTo(target.Row)
}

// Sample returns up to so many rows from one on, which must not be among those read or skipped.
func (r *Reader) Sample(from int64, rows int) (_ *vector.Batch, err error) {
	defer guard(r.opened.Name(), &err)
	if err := r.skipTo(from); err != nil {
		return nil, err
	}
	if err := r.enterGroup(); err != nil {
		return nil, err
	}
	piece, err := r.cut(min(int64(rows), r.pieceRows()))
	if err != nil {
		return nil, err
	}
	chunk, err := piece()
	if err != nil {
		return nil, err
	}
	return chunk.Rows, nil
}

func (r *Reader) skipTo(row int64) error {
	if r.row+r.left <= row {
		r.row, r.left = r.row+r.left, 0
		for len(r.groups) > 0 && r.row+r.groups[0].Rows <= row {
			r.row, r.groups = r.row+r.groups[0].Rows, r.groups[1:]
		}
	}
	for r.row < row {
		if err := r.enterGroup(); err != nil {
			return err
		}
		spans, err := r.advance(min(row-r.row, r.left, mostPieceRows))
		if err != nil {
			return err
		}
		for _, own := range spans {
			releaseAll(own)
		}
	}
	return nil
}

// Next implements connector.Reader.
func (r *Reader) Next(ctx context.Context) (_ connector.Piece, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	defer guard(r.opened.Name(), &err)
	if err := r.enterGroup(); err != nil {
		return nil, err
	}
	if r.pieces == 0 {
		return r.cut(min(firstPieceRows, r.pieceRows()))
	}
	return r.cut(r.pieceRows())
}

// enterGroup moves to a row group that has rows left, which may pass the filters, or returns io.EOF.
func (r *Reader) enterGroup() error {
	for ; r.left <= 0; r.groups = r.groups[1:] {
		if len(r.groups) == 0 {
			return io.EOF
		}
		group := r.groups[0]
		if group.Rows <= 0 || !r.mayPass(group) {
			r.row += max(group.Rows, 0)
			continue
		}
		for _, pages := range r.pagers {
			pages.start(group)
		}
		r.left = group.Rows
	}
	return nil
}

// pieceRows parts the rest of the row group evenly.
func (r *Reader) pieceRows() int64 {
	width := int64(1)
	for _, pages := range r.pagers {
		width += pages.width()
	}
	bytes := min(max(r.request.MemoryLimit/pieceShare, leastPieceBytes), mostPieceBytes)
	pieces := (r.left-1)/min(bytes/width+1, mostPieceRows) + 1
	return (r.left-1)/pieces + 1
}

// advance returns, for each leaf, the entries of the next rows of the row group.
func (r *Reader) advance(rows int64) (spans [][]span, err error) {
	spans = make([][]span, len(r.pagers))
	for i, pages := range r.pagers {
		spans[i], err = pages.advance(int(rows))
		if err != nil {
			return nil, err
		}
	}
	r.row, r.left = r.row+rows, r.left-rows
	return spans, nil
}

// cut returns the piece of the next rows of the row group.
func (r *Reader) cut(rows int64) (connector.Piece, error) {
	from, turn := origin{start: position{Row: r.row, Sum: r.sum}, length: rows, spell: r.spell}, r.pieces
	r.pieces++
	spans, err := r.advance(rows)
	return func() (chunk *connector.Chunk, err error) {
		defer guard(r.opened.Name(), &err)
		chunk, err = r.decode(spans, from, turn)
		if bad, ok := errors.AsType[*badValue](err); ok {
			return nil, fmt.Errorf("row %d: %w", from.start.Row+int64(bad.row)+1, err)
		}
		return chunk, err
	}, err
}

func (r *Reader) decode(spans [][]span, from origin, turn int) (_ *connector.Chunk, err error) {
	d, ok := r.decoders.get()
	if !ok {
		d, err = newDecoder(r.projection, r.request.Fields, r.read)
		if err != nil {
			return nil, err
		}
	}
	defer r.decoders.put(d)
	from.rows, err = d.decode(spans, int(from.length), r.filters, r.request.Wanted, turn)
	if err != nil {
		return nil, err
	}
	from.chosen = slices.Clone(d.chosen)
	return &connector.Chunk{Rows: from.rows, Origin: from}, nil
}

// Close implements connector.Reader.
func (r *Reader) Close() error { return r.opened.Close() }

// position is an offset: the rows read, and a checksum of the end of the file. Its encoding is stored.
type position struct {
	Row int64
	Sum uint32
}

// origin is a piece of so many rows, of which the chosen ones, or all if that is nil, have become rows.
type origin struct {
	start  position
	length int64
	chosen []int32
	rows   *vector.Batch
	spell  func() format.Encoder
}

// line returns the number in the file, from 1, of a row.
func (o origin) line(row int) int64 {
	if o.chosen != nil {
		row = int(o.chosen[row])
	}
	return o.start.Row + int64(row) + 1
}

func (o origin) Record(row int) connector.Record {
	return connector.Record{Line: o.line(row), Text: string(o.spell().AppendRow(nil, o.rows, row))}
}

func (o origin) Offset(rows int) []byte {
	if rows == o.rows.Len {
		o.start.Row += o.length
	} else if rows > 0 {
		o.start.Row = o.line(rows - 1)
	}
	encoded, _ := binary.Append(nil, binary.LittleEndian, o.start) // fails only for types of no fixed size
	return encoded
}

func (origin) Release() {}

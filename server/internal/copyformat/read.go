package copyformat

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// Reader reads the rows of one COPY FROM.
type Reader struct {
	*splitter
	columns  []types.Field
	decoders []pgvalue.Decoder
	// line counts the records that have been split off.
	line int64
	// inHead is set until the header line, or the head of the binary format, has been read.
	inHead bool
}

// NewReader returns the reader of rows with some columns.
func (o *Options) NewReader(columns []types.Field, zone *time.Location) (*Reader, error) {
	r := &Reader{
		splitter: newSplitter(o, len(columns)), columns: columns, inHead: o.header || o.Values == pgvalue.Binary,
	}
	for _, column := range columns {
		r.decoders = append(r.decoders, pgvalue.NewDecoder(column.Type, o.Values, zone))
	}
	var errNull, errNotNull error
	r.nullIfQuoted, errNull = listedBy(o.forceNull, columns)
	r.neverNull, errNotNull = listedBy(o.forceNotNull, columns)
	return r, cmp.Or(errNull, errNotNull)
}

// ReadAll emits the rows of all the input. A record is split anew after each read that does not complete it, so
// each read should fill its buffer.
func (r *Reader) ReadAll(input io.Reader, longestRecord int, emit vector.Emit) error {
	const bufferBytes = 64 << 10
	records := bufio.NewScanner(input)
	records.Buffer(make([]byte, bufferBytes), longestRecord)
	records.Split(r.split)
	batch := vector.NewBatch(types.Of(r.columns), 0)
	// A record that comes with an error is one that the error has cut short.
	for records.Scan() && records.Err() == nil && !r.ended {
		if err := r.take(batch, records.Bytes()); err != nil {
			return err
		}
		if batch.Len%fullnessCheckRows > 0 && len(records.Bytes()) < longRecordBytes || !batch.Full() {
			continue
		}
		next := batch.Successor()
		if err := emit(r.finish(batch)); err != nil {
			return err
		}
		batch = next
	}
	switch err := records.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return diag.LimitExceeded.Errorf(0,
			"COPY, line %d: the record is longer than %s, an eighth of the memory limit",
			r.line+1, humanize.IBytes(uint64(longestRecord))).WithHint("a quote may have been left open")
	case err != nil:
		return err
	}
	if _, err := io.Copy(io.Discard, input); err != nil || batch.Len == 0 {
		return err
	}
	return emit(r.finish(batch))
}

// Whether a batch is full is asked after so many rows, and after any long one.
const fullnessCheckRows, longRecordBytes = 64, 1 << 10

func (r *Reader) finish(batch *vector.Batch) *vector.Batch {
	for i, column := range r.columns {
		batch.Columns[i] = vector.SortMaps(column.Type, batch.Columns[i])
	}
	return batch
}

// split is a bufio.SplitFunc.
func (r *Reader) split(data []byte, atEnd bool) (length int, record []byte, err error) {
	const byteOrderMark = "\uFEFF"
	switch {
	case len(data) == 0:
		return 0, nil, nil
	case r.Values == pgvalue.Binary && r.inHead:
		length, err = splitBinaryHead(data)
	case r.Values == pgvalue.Binary:
		length = r.splitBinary(data)
	case r.line == 0 && bytes.HasPrefix(data, []byte(byteOrderMark)):
		length, err = r.splitLine(data[len(byteOrderMark):], atEnd)
		if length > 0 || atEnd {
			length += len(byteOrderMark)
		}
	default:
		length, err = r.splitLine(data, atEnd)
	}
	if length == 0 && err == nil && atEnd {
		err = errors.New("the data ends within a row")
	}
	switch {
	case err != nil:
		return 0, nil, diag.BadCopyFormat.Wrap(fmt.Errorf("COPY, line %d: %w", r.line+1, err))
	case length == 0:
		return 0, nil, nil
	}
	r.line++
	return length, data[:length], nil
}

// take adds the record that has just been split to a batch.
func (r *Reader) take(batch *vector.Batch, record []byte) error {
	switch {
	case r.inHead:
		r.inHead = false
		return r.checkHead()
	case len(r.fields) == len(r.columns):
	case len(r.fields) > len(r.columns):
		return diag.BadCopyFormat.Errorf(0, "COPY, line %d: there is more data after the last column, %s",
			r.line, r.columns[len(r.columns)-1].Name)
	case len(bytes.TrimSpace(record)) == 0 && len(r.fields) == 1:
		return nil // a blank line cannot be a row of several columns
	default:
		return diag.BadCopyFormat.Errorf(0, "COPY, line %d: there is no data for column %s",
			r.line, r.columns[len(r.fields)].Name)
	}
	for i, field := range r.fields {
		if err := r.decoders[i].Append(batch.Columns[i], field); err != nil {
			return fmt.Errorf("COPY, line %d, column %s: %w", r.line, r.columns[i].Name, err)
		}
	}
	batch.EndRow(vector.Insert)
	return nil
}

func (r *Reader) checkHead() error {
	if r.Values == pgvalue.Binary {
		r.line = 0
	}
	if !r.matchHeader {
		return nil
	}
	if len(r.fields) != len(r.columns) {
		return diag.BadCopyFormat.Errorf(0, "COPY: the header does not have %d names", len(r.columns))
	}
	for i := range r.fields {
		if !strings.EqualFold(string(r.fields[i]), r.columns[i].Name) {
			return diag.BadCopyFormat.Errorf(0, "COPY: the header has %s in the place of %s",
				text.Excerpt(r.fields[i]), r.columns[i].Name)
		}
	}
	return nil
}

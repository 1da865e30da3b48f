// Package format defines how records of text become batches and back, for files, pipes and
// messages alike. Its subpackages hold the formats, and formats picks one by name.
package format

import (
	"bytes"
	"errors"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Format is a text format with its options checked. It is safe for concurrent use.
type Format interface {
	// Traits gives the format's Name, Gives, Takes, SkipUnreadable and Metadata.
	Traits() connector.Traits
	// Begin finds from the head of a file or pipe how its records are laid out. Unless whole is
	// set more may follow, and it may return ErrShortHead.
	Begin(head []byte, whole bool, request Request) (*Stream, error)
	// Survey is Begin for finding the columns: the stream has a Survey and no Decode.
	Survey(head []byte, whole bool) (*Stream, error)
	// Decoder returns a decoder of separate records, such as messages.
	Decoder(request Request) Decoder
	// Encoder returns an encoder of rows with the given columns.
	Encoder(fields []types.Field, zone *time.Location) Encoder
}

// HeadBytes is how much of a file's head Begin is given at first. A live input may have less.
const HeadBytes = 64 << 10

// ErrShortHead asks for more of a file's head.
var ErrShortHead = errors.New("more input is needed")

// Request says what to decode. A block's columns are the wanted Fields, then the Metadata.
type Request struct {
	connector.Layout
	Wanted   []int
	Metadata []string // keys of the format's Traits.Metadata
	TimeZone *time.Location
}

// Every returns the indexes of so many fields.
func Every(n int) []int {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// TrimLineEnd returns a record without its line end.
func TrimLineEnd(record []byte) []byte { return bytes.TrimRight(record, "\r\n") }

// Stream says how to read the records of one file or pipe. Its functions are safe for concurrent
// use, and each takes data that starts where a record does.
type Stream struct {
	// Skip is how many bytes of the head come before the first record.
	Skip int
	// Notices tell of what may not be read as it was meant, such as skipped lines.
	Notices []string
	// Newline is the byte by which lines are counted.
	Newline byte
	// Cut returns the length of the whole records at the start of data.
	Cut func(data []byte) int
	// End, if set, checks what Cut left over at the end of the input. Otherwise that is a record.
	End func(rest []byte) error
	// Decode fills an empty block from whole records.
	Decode func(data []byte, block *Block)
	// Survey returns a ROW shape that describes whole records.
	Survey func(data []byte) *Shape
	// FirstHint is added to the fault of the first record, which may have been meant as a header.
	FirstHint string
	// Appendable is set if what the format's Encoder writes may follow these records.
	Appendable bool
	// Table is set for CSV, by Begin.
	Table *Tabulation
}

// Tabulation is what the head of a CSV file has shown.
type Tabulation struct {
	Delimiter byte
	// Header has the name over each field, which may be blank. It is nil if there is no header.
	Header []string
	// Places has, for each of the table's fields, its place in a record, or -1.
	Places []int
	// Titled is set if there is text above the header, and Padded if it has spaces around names.
	Titled, Padded bool
}

// Decoder decodes records whose bounds are known. It is safe for concurrent use.
type Decoder interface {
	DecodeRecords(data []byte, records []Span, block *Block)
}

// Encoder writes rows as text. It is safe for concurrent use.
type Encoder interface {
	// Header returns the line that starts a file, or nothing.
	Header() []byte
	// AppendRow appends one row's record, with no line end.
	AppendRow(dst []byte, rows *vector.Batch, row int) []byte
}

// LineEncoder is an Encoder that writes some rows differently in a file than in a message, because
// the reader of a file could take them for something other than rows.
type LineEncoder interface {
	// AppendLine is AppendRow for a file.
	AppendLine(dst []byte, rows *vector.Batch, row int) []byte
}

// AppendLines appends every row as a line of a file.
func AppendLines(dst []byte, encoder Encoder, rows *vector.Batch) []byte {
	appendLine := encoder.AppendRow
	if lines, ok := encoder.(LineEncoder); ok {
		appendLine = lines.AppendLine
	}
	for row := range rows.Len {
		dst = append(appendLine(dst, rows, row), '\n')
	}
	return dst
}

// Messages is the result of DecodeMessages.
type Messages struct {
	Rows *vector.Batch
	// Of has, for each row, the index of its message.
	Of []int32
	// Unreadable has each message's index as its Offset.
	Unreadable []connector.Unreadable
}

// EmptyDecoder is a Decoder to which an empty message is a record.
type EmptyDecoder interface {
	Decoder
	DecodesEmpty()
}

// DecodeMessages decodes one record from each message. A nil message gives nothing. Nor does an empty
// one, except with an EmptyDecoder.
func DecodeMessages(decoder Decoder, messages [][]byte) Messages {
	_, decodesEmpty := decoder.(EmptyDecoder)
	size := len(messages)
	for _, message := range messages {
		size += len(message)
	}
	data, records := make([]byte, 0, size), make([]Span, 0, len(messages))
	var indexes []int32
	for i, message := range messages {
		if len(message) > 0 || message != nil && decodesEmpty {
			start := len(data)
			data = append(append(data, message...), '\n')
			records = append(records, Span{int32(start), int32(len(data))})
			indexes = append(indexes, int32(i))
		}
	}
	var block Block
	decoder.DecodeRecords(data, records, &block)

	next := 0
	indexOf := func(span Span) int32 {
		for records[next].End <= span.Start {
			next++
		}
		return indexes[next]
	}
	result := Messages{Rows: block.Rows, Of: make([]int32, len(block.Spans))}
	for row, span := range block.Spans {
		result.Of[row] = indexOf(span)
	}
	next = 0
	for _, fault := range block.Faults {
		index := indexOf(fault.Span)
		record := connector.Record{Offset: int64(index), Text: string(messages[index])}
		result.Unreadable = append(result.Unreadable,
			connector.Unreadable{Record: record, Before: fault.Before, Reason: fault.Reason})
	}
	return result
}

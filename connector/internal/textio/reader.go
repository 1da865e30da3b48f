// Package textio reads a text format from a file or a pipe, cutting it into pieces that workers decode.
package textio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// pieceBytes keeps a piece's text, its field bounds and its rows within a core's cache.
	pieceBytes = 256 << 10
	// longestRecord keeps places within a piece to 32 bits.
	longestRecord = 1 << 30
)

// Input is a run of UTF-8 text. A live one returns connector.ErrCaughtUp in place of waiting.
type Input interface {
	io.ReadCloser
	// Wait returns when a live input has more to say, or ctx ends.
	Wait(ctx context.Context) error
}

// Config says what to make of an input.
type Config struct {
	connector.Host
	// Name is the input's, for messages.
	Name string
	// Begin is a format's Begin or Survey.
	Begin func(head []byte, whole bool) (*format.Stream, error)
}

// Decoding returns the Config that decodes what is requested.
func Decoding(name string, f format.Format, request connector.ReadRequest) Config {
	wanted := format.Request{Layout: request.Layout, Wanted: request.Wanted, Metadata: request.Metadata,
		TimeZone: request.TimeZone}
	begin := func(head []byte, whole bool) (*format.Stream, error) { return f.Begin(head, whole, wanted) }
	return Config{Host: request.Host, Name: name, Begin: begin}
}

// Reader is a connector.Reader of text.
type Reader struct {
	Config
	input  Input
	stream *format.Stream
	// pending has been read and not yet cut. It starts at position, and is the start of its buffer.
	pending  []byte
	position position
	// first is where the first record starts.
	first            int64
	afterHead, ended bool
	// waiting is set once a live input has been reported as caught up.
	waiting bool
	notice  sync.Once
}

// NewReader returns a reader of input from its start. Closing it closes input.
func NewReader(input Input, config Config) *Reader { return &Reader{Config: config, input: input} }

// Close implements connector.Reader.
func (r *Reader) Close() error {
	freeBuffer(r.pending)
	r.pending = nil
	return r.input.Close()
}

// Done returns how many bytes have been cut.
func (r *Reader) Done() int64 { return r.position.Bytes }

// End makes the reader treat its input as ended: it gives the text that it holds, and then io.EOF.
func (r *Reader) End() { r.ended, r.waiting = true, false }

// Next implements connector.Reader.
func (r *Reader) Next(ctx context.Context) (connector.Piece, error) {
	text, err := r.cut(ctx)
	if err != nil {
		return nil, err
	}
	return text.decode, nil
}

// NextSurvey is Next for a reader that was begun with a format's Survey.
func (r *Reader) NextSurvey(ctx context.Context) (func() (*format.Shape, error), error) {
	text, err := r.cut(ctx)
	if err != nil {
		return nil, err
	}
	return func() (*format.Shape, error) {
		defer text.Release()
		return r.stream.Survey(text.data), nil
	}, nil
}

// Stream returns the input's layout, reading its head if need be.
func (r *Reader) Stream(ctx context.Context) (*format.Stream, error) {
	for size := format.HeadBytes; r.stream == nil; size = max(size, 2*len(r.pending)) {
		if err := r.fill(ctx, size); err != nil {
			return nil, err
		}
		stream, err := r.begin()
		switch {
		case errors.Is(err, format.ErrShortHead):
			if err := r.checkUnfinished(); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, fmt.Errorf("%s: %w", r.Name, err)
		default:
			r.stream = stream
			r.drop(stream.Skip)
			r.first, r.afterHead = r.position.Bytes, true
		}
	}
	return r.stream, nil
}

func (r *Reader) begin() (*format.Stream, error) {
	if err := checkIsText(r.pending); err != nil {
		return nil, err
	}
	stream, err := r.Begin(r.pending, r.ended)
	if err != nil {
		return nil, err
	}
	for _, notice := range stream.Notices {
		r.warn(notice)
	}
	return stream, nil
}

func (r *Reader) warn(notice string) {
	if r.Warn != nil {
		r.Warn(notice, r.Name+": "+notice)
	}
}

// cut returns the next whole records.
func (r *Reader) cut(ctx context.Context) (*piece, error) {
	stream, err := r.Stream(ctx)
	if err != nil {
		return nil, err
	}
	for size := pieceBytes; ; size = max(size, 2*len(r.pending)) {
		// The records that came with the head go out before more is read, or waited for.
		if !r.afterHead {
			if err := r.fill(ctx, size); err != nil {
				return nil, err
			}
		}
		r.afterHead = false
		n := stream.Cut(r.pending)
		if n == 0 && r.ended {
			n, err = r.rest()
			if err != nil {
				return nil, err
			}
		}
		if n > 0 {
			return r.take(n), nil
		}
		if err := r.checkUnfinished(); err != nil {
			return nil, err
		}
	}
}

// rest returns the length of the last record, which has no line end, or io.EOF.
func (r *Reader) rest() (int, error) {
	if r.stream.End != nil {
		if err := r.stream.End(r.pending); err != nil {
			blank := len(r.pending) - len(bytes.TrimLeft(r.pending, ", \t\r\n"))
			return 0, fmt.Errorf("%s: %w", r.place(blank), err)
		}
	} else if len(r.pending) > 0 {
		return len(r.pending), nil
	}
	r.freeEmptyBuffer()
	return 0, io.EOF
}

func (r *Reader) place(skipped int) string {
	line := r.position.Lines + int64(bytes.Count(r.pending[:skipped], []byte("\n"))) + 1
	return connector.Record{Line: line}.Place(r.Name)
}

func (r *Reader) recordLimit() int { return int(min(max(r.MemoryLimit/8, pieceBytes), longestRecord)) }

// checkUnfinished is for when pending is less than one record.
func (r *Reader) checkUnfinished() error {
	if len(r.pending) > r.recordLimit() {
		return fmt.Errorf("%s: the record is longer than %s, an eighth of the memory limit; look for a quote that "+
			"is not closed, or raise --memory",
			r.place(0), humanize.IBytes(uint64(r.recordLimit())))
	}
	return nil
}

// fill reads until pending has size bytes or the input ends. If a live input has nothing more, fill
// returns what it has got; or connector.ErrCaughtUp if that is nothing, and waits the next time.
func (r *Reader) fill(ctx context.Context, size int) error {
	if r.waiting {
		r.freeEmptyBuffer()
		if err := r.input.Wait(ctx); err != nil {
			return err
		}
	}
	r.waiting = false
	size = min(size, r.recordLimit()+1)
	if cap(r.pending) < size && !r.ended {
		grown := append(newBuffer(size), r.pending...)
		freeBuffer(r.pending)
		r.pending = grown
	}
	for had := len(r.pending); len(r.pending) < size && !r.ended; {
		n, err := r.input.Read(r.pending[len(r.pending):size])
		r.pending = r.pending[:len(r.pending)+n]
		switch {
		case errors.Is(err, connector.ErrCaughtUp):
			r.waiting = len(r.pending) == had
			if r.waiting {
				return err
			}
			return nil
		case errors.Is(err, io.EOF):
			r.ended = true
		case err != nil:
			return fmt.Errorf("%s: %w", r.Name, err)
		}
	}
	return ctx.Err()
}

// take hands the buffer over with its first n bytes, and goes on in another.
func (r *Reader) take(n int) *piece {
	p := &piece{reader: r, data: r.pending[:n], start: r.position}
	p.end = r.position.after(p.data, r.stream.Newline)
	r.position = p.end
	rest := r.pending[n:]
	if n < pieceBytes/8 {
		// A live input's lone lines should not each hold a whole buffer.
		p.data, r.pending = bytes.Clone(p.data), append(r.pending[:0], rest...)
	} else {
		r.pending = append(newBuffer(len(rest)), rest...)
	}
	return p
}

// drop passes over the first n pending bytes.
func (r *Reader) drop(n int) {
	r.position = r.position.after(r.pending[:n], r.stream.Newline)
	r.pending = append(r.pending[:0], r.pending[n:]...)
}

// freeEmptyBuffer is for when the input has nothing for now, as thousands of files may at once.
func (r *Reader) freeEmptyBuffer() {
	if len(r.pending) == 0 {
		freeBuffer(r.pending)
		r.pending = nil
	}
}

var buffers = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

func newBuffer(size int) []byte {
	if size > pieceBytes {
		return make([]byte, 0, size)
	}
	return buffers.Get().(*[pieceBytes]byte)[:0]
}

func freeBuffer(buffer []byte) {
	if cap(buffer) == pieceBytes {
		buffers.Put((*[pieceBytes]byte)(buffer[:pieceBytes]))
	}
}

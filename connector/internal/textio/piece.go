package textio

import (
	"bytes"
	"sync"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
)

// piece is a run of whole records, and the connector.Origin of their rows.
type piece struct {
	reader     *Reader
	data       []byte
	start, end position
	block      *format.Block
	// lines is the number of line ends in data[:counted].
	counted int32
	lines   int64
}

var blocks = sync.Pool{New: func() any { return new(format.Block) }}

func (p *piece) decode() (*connector.Chunk, error) {
	r := p.reader
	p.block = blocks.Get().(*format.Block)
	r.stream.Decode(p.data, p.block)
	if p.block.Notice != "" {
		r.notice.Do(func() { r.warn(p.block.Notice) })
	}
	chunk := &connector.Chunk{Rows: p.block.Rows, Origin: p}
	for _, fault := range p.block.Faults {
		if p.start.Bytes+int64(fault.Start) == r.first && r.stream.FirstHint != "" && fault.Reason != format.NotUTF8 {
			fault.Reason += "; " + r.stream.FirstHint
		}
		chunk.Unreadable = append(chunk.Unreadable,
			connector.Unreadable{Record: p.record(fault.Span), Before: fault.Before, Reason: fault.Reason})
	}
	return chunk, nil
}

func (p *piece) Record(row int) connector.Record { return p.record(p.block.Spans[row]) }

func (p *piece) record(span format.Span) connector.Record {
	if span.Start < p.counted {
		p.counted, p.lines = 0, 0
	}
	// The row that has a piece's greatest time is asked for each time, and is usually near the end.
	newline := []byte{p.reader.stream.Newline}
	if before, after := p.data[p.counted:span.Start], p.data[span.Start:]; len(after) < len(before) {
		p.lines = p.end.Lines - p.start.Lines - int64(bytes.Count(after, newline))
	} else {
		p.lines += int64(bytes.Count(before, newline))
	}
	p.counted = span.Start
	return connector.Record{Line: p.start.Lines + p.lines + 1, Text: string(format.TrimLineEnd(span.Of(p.data)))}
}

func (p *piece) Offset(rows int) []byte {
	if rows >= len(p.block.Spans) {
		return p.end.encode()
	}
	var done []byte
	if rows > 0 {
		done = p.data[:p.block.Spans[rows-1].End]
	}
	return p.start.after(done, p.reader.stream.Newline).encode()
}

func (p *piece) Release() {
	freeBuffer(p.data)
	if p.block != nil {
		p.block.Reset()
		blocks.Put(p.block)
	}
	p.data, p.block = nil, nil
}

package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/csv"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// outputFormat is the value of --format.
type outputFormat string

const (
	tableFormat     outputFormat = "table"
	csvFormat       outputFormat = "csv"
	jsonLinesFormat outputFormat = "jsonl"
	verticalFormat  outputFormat = "vertical"
)

var outputFormats = []string{string(tableFormat), string(csvFormat), string(jsonLinesFormat), string(verticalFormat)}

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "FORMAT" }

func (f *outputFormat) Set(name string) error {
	if !slices.Contains(outputFormats, name) {
		return fmt.Errorf("the formats are %s", strings.Join(outputFormats, ", "))
	}
	*f = outputFormat(name)
	return nil
}

func (r *runner) newOutput() engine.Output {
	return r.format.newOutput(r.screen, func() int { return r.session.Settings().Workers })
}

func (f *outputFormat) newOutput(screen *screen, workers func() int) engine.Output {
	out := bufio.NewWriterSize(screen, 64<<10)
	switch *f {
	case csvFormat:
		return &encodedOutput{out: out, lines: screen.forData(out), workers: workers, newEncoder: csv.NewOutput}
	case jsonLinesFormat:
		return &encodedOutput{out: out, lines: screen.forData(out), workers: workers, newEncoder: json.NewOutput}
	default:
		return &tableOutput{out: out, screen: screen, vertical: *f == verticalFormat}
	}
}

// encodedOutput writes results as lines of CSV or JSON, which it encodes on all workers.
type encodedOutput struct {
	out        *bufio.Writer
	lines      io.Writer // leads to out
	workers    func() int
	newEncoder func(fields []types.Field, zone *time.Location, withOp bool) format.Encoder

	encoder format.Encoder
	queue   *parallel.Ordered[*[]byte]
	err     error // the queue's first, after which it cannot be used
}

var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (o *encodedOutput) Begin(header engine.Header) error {
	o.encoder, o.err = o.newEncoder(header.Fields, header.TimeZone, header.Changelog), nil
	o.queue = parallel.NewOrdered(o.workers(), func(lines *[]byte) error {
		defer lineBuffers.Put(lines)
		_, err := o.lines.Write(*lines)
		return err
	})
	_, err := o.lines.Write(o.encoder.Header())
	return err
}

func (o *encodedOutput) Write(rows *vector.Batch) error {
	o.err = rows.Split(func(rows *vector.Batch) error {
		return o.queue.Submit(func() (*[]byte, error) {
			lines := lineBuffers.Get().(*[]byte)
			*lines = format.AppendLines((*lines)[:0], o.encoder, rows)
			return lines, nil
		})
	})
	return o.err
}

func (o *encodedOutput) Flush() error {
	if o.err == nil {
		o.err = o.queue.Drain()
	}
	if o.err != nil {
		return o.err
	}
	return o.out.Flush()
}

func (o *encodedOutput) End() error {
	defer o.queue.Abandon()
	return o.Flush()
}

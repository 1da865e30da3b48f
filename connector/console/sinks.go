// Package console holds the connectors of the process's own streams, stdin and print, and blackhole.
package console

import (
	"context"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

// NewBlackhole returns a connector that takes any change and keeps none.
func NewBlackhole(*connector.Options) connector.Connector { return blackhole{} }

type blackhole struct{ connector.Unsupported }

func (blackhole) Traits() connector.Traits {
	return connector.Traits{Name: "blackhole", Writable: true, Takes: connector.Retractions}
}

func (blackhole) OpenSink(context.Context, connector.WriteRequest) (connector.Sink, error) {
	return discard{}, nil
}

// discard is a sink with nothing to flush or commit.
type discard struct{}

func (discard) Write(context.Context, *vector.Batch) error    { return nil }
func (discard) Flush(context.Context) error                   { return nil }
func (discard) Prepare(context.Context, bool) ([]byte, error) { return []byte{}, nil }
func (discard) Commit(context.Context) error                  { return nil }
func (discard) Close(bool) error                              { return nil }

// NewPrint returns a connector that shows changes on standard output as Flink does: +I[1, a].
func NewPrint(options *connector.Options) connector.Connector {
	options.Accept("standard-error")
	prefix := options.String("print-identifier", "")
	if prefix != "" {
		prefix += "> "
	}
	return printer{prefix: prefix}
}

type printer struct {
	connector.Unsupported
	prefix string
}

func (printer) Traits() connector.Traits {
	return connector.Traits{Name: "print", Writable: true, Takes: connector.Retractions}
}

func (p printer) OpenSink(_ context.Context, request connector.WriteRequest) (connector.Sink, error) {
	return &printSink{prefix: p.prefix, request: request}, nil
}

type printSink struct {
	discard
	prefix  string
	request connector.WriteRequest
	lines   []byte
}

func (s *printSink) Write(_ context.Context, rows *vector.Batch) error {
	lines := s.lines[:0]
	for row := range rows.Len {
		lines = append(append(append(lines, s.prefix...), rows.Kind(row).String()...), '[')
		for i, field := range s.request.Fields {
			if i > 0 {
				lines = append(lines, ", "...)
			}
			if rows.Columns[i].IsNull(row) {
				lines = append(lines, "null"...)
			} else {
				lines = text.Append(lines, field.Type, rows.Columns[i], row, s.request.TimeZone)
			}
		}
		lines = append(lines, "]\n"...)
	}
	s.lines = lines
	_, err := s.request.Stdout.Write(lines)
	return err
}

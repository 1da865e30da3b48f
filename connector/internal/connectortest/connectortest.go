// Package connectortest holds what the tests of connectors and formats share.
package connectortest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Options reads entries such as "csv.header=true".
func Options(entries ...string) *connector.Options {
	given := make([]connector.Option, len(entries))
	for i, entry := range entries {
		given[i].Key, given[i].Value, _ = strings.Cut(entry, "=")
	}
	return connector.NewOptions(given)
}

// Fields takes a name and a types.Type for each field.
func Fields(namesAndTypes ...any) []types.Field {
	fields := make([]types.Field, len(namesAndTypes)/2)
	for i := range fields {
		fields[i] = types.Field{Name: namesAndTypes[2*i].(string), Type: namesAndTypes[2*i+1].(types.Type)}
	}
	return fields
}

// Request asks for all the fields, with the least memory that a process may have.
func Request(fields []types.Field) connector.ReadRequest {
	return connector.ReadRequest{
		Host:   connector.Host{Workers: 2, MemoryLimit: 64 << 20},
		Layout: connector.Layout{Fields: fields},
		Wanted: format.Every(len(fields)),
	}
}

// Row spells a row as its values between bars, after its kind unless it is an insert.
func Row(fields []types.Field, rows *vector.Batch, row int) string {
	values := make([]string, len(fields))
	for i, field := range fields {
		values[i] = string(text.Append(nil, field.Type, rows.Columns[i], row, nil))
	}
	return strings.TrimPrefix(rows.Kind(row).String()+strings.Join(values, "|"), "+I")
}

// Lines spells a chunk's rows and, in their places, its unreadable records.
func Lines(fields []types.Field, chunk *connector.Chunk) (lines []string) {
	unreadable := chunk.Unreadable
	for row := 0; row <= chunk.Rows.Len; row++ {
		for ; len(unreadable) > 0 && unreadable[0].Before == row; unreadable = unreadable[1:] {
			lines = append(lines, fmt.Sprintf("line %d: %s", unreadable[0].Line, unreadable[0].Reason))
		}
		if row < chunk.Rows.Len {
			lines = append(lines, Row(fields, chunk.Rows, row))
		}
	}
	return lines
}

// Next decodes a reader's next piece, waiting for it if need be.
func Next(ctx context.Context, reader connector.Reader) (*connector.Chunk, error) {
	for {
		switch piece, err := reader.Next(ctx); {
		case err == nil:
			return piece()
		case !errors.Is(err, connector.ErrCaughtUp):
			return nil, err
		}
	}
}

// Drain returns the Lines of all a reader's chunks, and then its fault if it has one, and closes it.
func Drain(ctx context.Context, fields []types.Field, reader connector.Reader) (lines []string) {
	defer reader.Close()
	for {
		chunk, err := Next(ctx, reader)
		if errors.Is(err, io.EOF) {
			return lines
		} else if err != nil {
			return append(lines, "error: "+err.Error())
		}
		lines = append(lines, Lines(fields, chunk)...)
		chunk.Origin.Release()
	}
}

// Matches compares lines. A wanted line with "..." in it need only start as it does and hold the rest.
func Matches(got, want []string) bool {
	return slices.EqualFunc(got, want, func(got, want string) bool {
		start, rest, loose := strings.Cut(want, "...")
		return got == want || loose && strings.HasPrefix(got, start) && strings.Contains(got, rest)
	})
}

// Package datagen has the connectors that make rows up, datagen and faker, under Flink's option names.
package datagen

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	fieldPrefix          = "fields."
	defaultRowsPerSecond = 10_000
	pieceRows            = 1024
	// tick is the least wait between pieces.
	tick = time.Millisecond
)

type generator struct {
	connector.Unsupported
	name       string
	readColumn func(options *connector.Options, request connector.ReadRequest, name string, of types.Type) column
	// rows is math.MaxInt64 if no number is given, and rowsPerSecond 0 for no limit.
	rows, rowsPerSecond int64
	endless             bool
	// fieldOptions are checked when the table is read, as only then are its columns known.
	fieldOptions []connector.Option
}

// New returns the datagen connector. A table that ends is not slowed down unless it asks to be.
func New(options *connector.Options) connector.Connector {
	g := &generator{name: "datagen", readColumn: readColumn, rows: options.Int("number-of-rows", math.MaxInt64, 0)}
	g.fieldOptions = options.WithPrefix(fieldPrefix)
	g.endless = g.rows == math.MaxInt64 && !slices.ContainsFunc(g.fieldOptions, func(o connector.Option) bool {
		return strings.HasSuffix(o.Key, ".kind") && strings.EqualFold(o.Value, sequence)
	})
	g.readRate(options)
	return g
}

func (g *generator) readRate(options *connector.Options) {
	if g.endless {
		g.rowsPerSecond = defaultRowsPerSecond
	}
	g.rowsPerSecond = options.Int("rows-per-second", g.rowsPerSecond, 1)
}

func (g *generator) Traits() connector.Traits {
	return connector.Traits{
		Name: g.name, Readable: true, Endless: g.endless, RateLimited: g.rowsPerSecond > 0, ClockTimes: true,
	}
}

func (g *generator) Estimate(context.Context, connector.Layout) connector.Statistics {
	if g.rows == math.MaxInt64 {
		return connector.Statistics{}
	}
	return connector.Statistics{Rows: float64(g.rows)}
}

func (g *generator) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	r, err := g.newReader(request)
	return connector.FixedSource(r), err
}

func (g *generator) newReader(request connector.ReadRequest) (reader, error) {
	options := connector.NewOptions(g.fieldOptions)
	r := reader{generator: *g}
	for i, field := range request.Fields {
		column := g.readColumn(options, request, field.Name, field.Type)
		r.rows = min(r.rows, column.rows)
		if slices.Contains(request.Wanted, i) {
			r.columns = append(r.columns, column)
		}
	}
	return r, options.Err()
}

// reader is the table's one partition. Apart from clock times, a row depends only on its number.
type reader struct {
	generator
	columns     []column
	next, first int64
	started     time.Time
	// saidCaughtUp is set from an ErrCaughtUp until the next piece, and hasBegun from the first ErrCaughtUp.
	saidCaughtUp, hasBegun bool
}

func (reader) Name() string { return "generated rows" }

func (r reader) Open(_ context.Context, offset []byte) (connector.Reader, error) {
	if offset != nil {
		r.next = vector.IntKey(offset)
	}
	r.first, r.started = r.next, time.Now()
	return &r, nil
}

// due returns the number of the first row whose time has not come.
func (r *reader) due() int64 {
	if r.rowsPerSecond == 0 {
		return r.rows
	}
	return r.first + 1 + int64(min(time.Since(r.started).Seconds()*float64(r.rowsPerSecond), 1<<60))
}

func (r *reader) Next(ctx context.Context) (connector.Piece, error) {
	if r.next >= r.rows {
		return nil, io.EOF
	}
	if r.rowsPerSecond > 0 && !r.hasBegun {
		r.hasBegun = true // no row is older than the reading, however high the rate
		return nil, connector.ErrCaughtUp
	}
	for r.due() <= r.next {
		if !r.saidCaughtUp {
			r.saidCaughtUp = true
			return nil, connector.ErrCaughtUp
		}
		select {
		case <-time.After(max(tick, time.Second/time.Duration(8*r.rowsPerSecond))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	from, at := r.next, &piece{now: time.Now()}
	to := min(r.due(), r.rows, from+pieceRows)
	r.next, r.saidCaughtUp = to, false
	return func() (*connector.Chunk, error) {
		rows := &vector.Batch{Len: int(to - from)}
		for _, column := range r.columns {
			rows.Columns = append(rows.Columns, column.generate(from, to, at))
		}
		return &connector.Chunk{Rows: rows, Origin: origin(from)}, at.fault
	}, nil
}

func (*reader) Close() error { return nil }

// origin is the number of a chunk's first row.
type origin int64

func (o origin) Record(row int) connector.Record {
	number := int64(o) + int64(row) + 1
	return connector.Record{Line: number, Text: fmt.Sprint("generated row ", number)}
}

func (o origin) Offset(rows int) []byte { return vector.AppendIntKey(nil, int64(o)+int64(rows)) }

func (origin) Release() {}

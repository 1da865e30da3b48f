package streamsql

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/vector"
)

// Op is what a change does to its result.
type Op string

// The kinds of change. Every row of a bounded result is an Insert.
const (
	Insert       Op = "+I"
	UpdateBefore Op = "-U"
	UpdateAfter  Op = "+U"
	Delete       Op = "-D"
)

// Change is one row of a result.
type Change struct {
	Op Op
	// Values has one value for each column, and is the caller's to keep:
	//
	//	NULL                              nil
	//	BOOLEAN                           bool
	//	integers, INTERVAL YEAR TO MONTH  int64
	//	FLOAT, DOUBLE                     float64
	//	STRING, DECIMAL                   string
	//	BYTES                             []byte
	//	DATE, TIMESTAMP                   time.Time in UTC
	//	TIMESTAMP_LTZ                     time.Time in the session's zone
	//	TIME, INTERVAL DAY TO SECOND      time.Duration
	//	ROW                               []any
	Values []any
}

// Column describes one column of a result.
type Column struct {
	Name string
	Type string // as SQL spells it, such as DECIMAL(10, 2)
}

// Rows is a running query, for one goroutine to read. The query goes no faster than it is read.
// Close it, unless Next has returned false.
type Rows struct {
	header  engine.Header
	batches <-chan *vector.Batch
	cancel  context.CancelCauseFunc
	err     error // set before batches is closed
	ended   bool

	batch *vector.Batch
	row   int
}

// errAbandoned stops a query whose reader has closed it.
var errAbandoned = errors.New("the rows were closed")

func (db *DB) startRows(
	ctx context.Context, sql string, args []any, run func(context.Context, engine.Script) error,
) (*Rows, error) {
	arguments, err := argumentsOf(args)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	output := &handOver{ctx: ctx, header: make(chan engine.Header, 1), batches: make(chan *vector.Batch)}
	rows := &Rows{batches: output.batches, cancel: cancel}
	started := db.goUntilClosed(cancel, func() {
		rows.err = run(ctx, engine.Script{Text: sql, Args: arguments, Output: output})
		if rows.err != nil && ctx.Err() != nil {
			rows.err = context.Cause(ctx)
		}
		close(output.batches)
		close(output.header)
	})
	if !started {
		return nil, ErrClosed
	}
	var hasResult bool
	rows.header, hasResult = <-output.header
	if !hasResult && rows.err != nil {
		return nil, rows.err
	}
	return rows, nil
}

// goUntilClosed runs work on a goroutine that Close cancels and waits for, unless Close came first.
func (db *DB) goUntilClosed(cancel context.CancelCauseFunc, work func()) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closing.Err() != nil {
		cancel(ErrClosed)
		return false
	}
	db.readers.Go(func() {
		defer cancel(nil)
		defer context.AfterFunc(db.closing, func() { cancel(ErrClosed) })()
		work()
	})
	return true
}

// Columns describes the result.
func (r *Rows) Columns() []Column {
	columns := make([]Column, len(r.header.Fields))
	for i, field := range r.header.Fields {
		columns[i] = Column{Name: field.Name, Type: field.Type.String()}
	}
	return columns
}

// Next waits for the next change. When it returns false, see Err.
func (r *Rows) Next() bool {
	for r.row++; !r.ended && (r.batch == nil || r.row >= r.batch.Len); r.row = 0 {
		var open bool
		r.batch, open = <-r.batches
		r.ended = !open
	}
	return !r.ended
}

// Change returns the change that Next moved to, or the zero Change if there is none.
func (r *Rows) Change() Change {
	if r.batch == nil {
		return Change{}
	}
	return Change{
		Op:     Op(r.batch.Kind(r.row).String()),
		Values: goValues(r.header.Fields, r.batch.Row(r.row), r.header.TimeZone),
	}
}

// Err returns the error that ended the result, if any.
func (r *Rows) Err() error {
	if !r.ended || errors.Is(r.err, errAbandoned) {
		return nil
	}
	return r.err
}

// Close stops the query and waits until it has let go of everything. It returns what Err does.
func (r *Rows) Close() error {
	r.cancel(errAbandoned)
	for range r.batches {
	}
	r.batch, r.ended = nil, true
	return r.Err()
}

// handOver passes one result from the goroutine that runs a query to its reader.
type handOver struct {
	ctx     context.Context
	header  chan engine.Header
	batches chan *vector.Batch
	begun   bool
}

func (h *handOver) Begin(header engine.Header) error {
	if h.begun {
		return errors.New("the text has more than one statement with a result; run each by itself")
	}
	h.begun = true
	h.header <- header
	return nil
}

func (h *handOver) Write(batch *vector.Batch) error {
	select {
	case h.batches <- batch:
		return nil
	case <-h.ctx.Done():
		return h.ctx.Err()
	}
}

func (*handOver) Flush() error { return nil }
func (*handOver) End() error   { return nil }

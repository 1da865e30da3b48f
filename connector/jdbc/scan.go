package jdbc

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// OpenSource returns a scan. It is one statement, and so one snapshot of the table. Its rows come in no fixed
// order, so it is one transaction too, within which no checkpoint falls.
func (t *table) OpenSource(_ context.Context, request connector.ReadRequest) (connector.Source, error) {
	return connector.FixedSource(scan{t, request}), nil
}

type scan struct {
	table   *table
	request connector.ReadRequest
}

func (s scan) Name() string { return strings.Join(s.table.name, ".") }

func (s scan) Open(ctx context.Context, offset []byte) (connector.Reader, error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &scanReader{batches: make(chan *vector.Batch), cancel: cancel}
	r.running = parallel.Start(func() (struct{}, error) {
		if offset != nil {
			return struct{}{}, nil
		}
		return struct{}{}, s.run(ctx, func(rows *vector.Batch) error {
			select {
			case r.batches <- rows:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return r, nil
}

func (s scan) run(ctx context.Context, emit vector.Emit) error {
	c := &client{server: s.table.server, warn: s.request.Warn}
	defer c.close()
	// Once rows have been given, the scan cannot start again. Its fault is then kept from the retries.
	var given bool
	var lateFault error
	err := c.retry(ctx, func(open session) error {
		err := s.read(ctx, open, func(rows *vector.Batch) error {
			given = true
			return emit(rows)
		})
		if given {
			lateFault = err
			return nil
		}
		return err
	})
	return errors.Join(err, c.explain(lateFault))
}

func (s scan) read(ctx context.Context, open session, emit vector.Emit) error {
	selected, err := s.table.newSelection(ctx, open, s.request)
	if err != nil {
		return err
	}
	query := selected.statement()
	if where := selected.where(s.request.Condition); where != nil {
		query.add(" WHERE ")
		where(query)
	}
	if len(query.args) > maxArguments {
		query = selected.statement()
	}
	rows := selected.newBatch()
	err = open.query(ctx, query, func(row [][]byte) error {
		if err := selected.appendRow(rows, row); err != nil || !rows.Full() {
			return err
		}
		full := rows
		rows = full.Successor()
		return emit(full)
	})
	if err != nil || rows.Len == 0 {
		return err
	}
	return emit(rows)
}

type scanReader struct {
	batches chan *vector.Batch
	running *parallel.Task[struct{}]
	cancel  context.CancelFunc
	rows    int
}

func (r *scanReader) Next(context.Context) (connector.Piece, error) {
	select {
	case rows := <-r.batches:
		chunk := &connector.Chunk{Rows: rows, Origin: rowsBefore(r.rows)}
		r.rows += rows.Len
		return func() (*connector.Chunk, error) { return chunk, nil }, nil
	case <-r.running.Done():
	}
	if _, err := r.running.Wait(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (r *scanReader) Close() error {
	r.cancel()
	<-r.running.Done()
	return nil
}

// rowsBefore is the origin of the rows that follow so many others.
type rowsBefore int

func (n rowsBefore) Record(row int) connector.Record {
	return connector.Record{Line: int64(n) + int64(row) + 1}
}

// Offset says only that the scan has been read, since no checkpoint falls within it.
func (rowsBefore) Offset(int) []byte { return []byte("read") }

func (rowsBefore) Release() {}

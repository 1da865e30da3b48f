package jdbc

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// OpenSink returns a sink that commits only between the source's transactions, which is where the engine
// flushes and prepares.
func (t *table) OpenSink(ctx context.Context, request connector.WriteRequest) (connector.Sink, error) {
	if request.Overwrite {
		return nil, errors.New("a jdbc table takes no INSERT OVERWRITE; use INSERT INTO")
	}
	b := buffer{client: &client{server: t.server, warn: request.Warn}, columns: types.Of(request.Fields)}
	err := b.client.retry(ctx, func(s session) (err error) {
		b.writer, err = t.newWriter(ctx, s, request.Layout)
		return err
	})
	if err != nil {
		return nil, err
	}
	if t.exactlyOnce && !request.Transient {
		return openStagingSink(ctx, b, request)
	}
	const memoryShare = 16
	return &directSink{buffer: b, maxKeptBytes: request.MemoryLimit / memoryShare, commitsOnce: t.exactlyOnce}, nil
}

// buffer gathers changes, so that many go into one statement.
type buffer struct {
	client  *client
	writer  *writer
	columns []types.Type
	pending *vector.Batch
}

// add gives send each batch that has become full.
func (b *buffer) add(changes *vector.Batch, send vector.Emit) error {
	return changes.Split(func(piece *vector.Batch) error {
		if b.pending == nil {
			b.pending = vector.NewBatch(b.columns, piece.Len)
		}
		b.pending.AppendRange(&vector.Batch{Len: piece.Len, Columns: piece.Columns, Kinds: piece.Kinds}, 0, piece.Len)
		if !b.pending.Full() {
			return nil
		}
		return b.drain(send)
	})
}

func (b *buffer) drain(send vector.Emit) error {
	pending := b.pending
	if pending == nil {
		return nil
	}
	b.pending = nil
	return send(pending)
}

func (b *buffer) run(ctx context.Context, s session, sql string) error {
	return s.exec(ctx, newStatement(b.writer.dialect, sql))
}

// directSink writes to the table in one transaction from each flush to the next. After a crash, the changes
// since the last checkpoint are written again.
type directSink struct {
	buffer
	// open is the session in which the transaction has begun, or nil.
	open session
	// kept has the transaction's changes, for writing them again if its session is lost. Once they have outgrown
	// maxKeptBytes, such a loss is the job's to recover from.
	kept                    []*vector.Batch
	keptBytes, maxKeptBytes int64
	// commitsOnce is set if a commit whose answer is lost must not be repeated.
	commitsOnce bool
}

// inTransaction does some work in the transaction, which it begins if need be.
func (d *directSink) inTransaction(ctx context.Context, mayRepeat bool, work func(session) error) error {
	attempt := func(s session) error {
		if d.open != s {
			if err := d.begin(ctx, s); err != nil {
				return err
			}
		}
		return work(s)
	}
	if !mayRepeat || d.keptBytes > d.maxKeptBytes {
		return d.client.explain(d.client.once(ctx, attempt))
	}
	return d.client.retry(ctx, attempt)
}

func (d *directSink) begin(ctx context.Context, s session) error {
	err := d.run(ctx, s, "BEGIN")
	for i := 0; i < len(d.kept) && err == nil; i++ {
		err = d.writer.apply(ctx, s, d.kept[i])
	}
	d.open = s
	return err
}

func (d *directSink) sender(ctx context.Context) vector.Emit {
	return func(changes *vector.Batch) error {
		err := d.inTransaction(ctx, true, func(s session) error { return d.writer.apply(ctx, s, changes) })
		d.kept, d.keptBytes = append(d.kept, changes), d.keptBytes+changes.Size()
		if d.keptBytes > d.maxKeptBytes {
			d.kept = nil
		}
		return err
	}
}

func (d *directSink) Write(ctx context.Context, changes *vector.Batch) error {
	return d.add(changes, d.sender(ctx))
}

func (d *directSink) Flush(ctx context.Context) error {
	if err := d.drain(d.sender(ctx)); err != nil || d.open == nil {
		return err
	}
	err := d.inTransaction(ctx, !d.commitsOnce, func(s session) error { return d.run(ctx, s, "COMMIT") })
	d.open, d.kept, d.keptBytes = nil, nil, 0
	return err
}

func (d *directSink) Prepare(ctx context.Context, _ bool) ([]byte, error) {
	return []byte{}, d.Flush(ctx)
}

func (*directSink) Commit(context.Context) error { return nil }

func (d *directSink) Close(bool) error {
	d.client.close()
	return nil
}

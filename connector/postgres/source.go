package postgres

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/connector"
)

// Open returns the sources of one capture, which starts when the first of them is read.
func (*table) Open(ctx context.Context, tables []connector.LogTable) ([]connector.Source, error) {
	c := &capture{host: tables[0].Request.Host, holds: tables[0].Request.Holds}
	c.ctx, c.stop = context.WithCancel(ctx)
	sources := make([]connector.Source, len(tables))
	for i, t := range tables {
		own, ok := t.Log.(*table)
		if !ok {
			return nil, errors.New("internal error: tables of different connectors share a log")
		}
		m := &member{table: own, capture: c, index: i, request: t.Request, events: make(chan event, queuedPieces)}
		c.members, sources[i] = append(c.members, m), m
	}
	// Of the slots that the tables name, the choice must not depend on the order of the query.
	c.lead = slices.MinFunc(c.members, func(a, b *member) int { return strings.Compare(a.slot, b.slot) }).table
	c.segment = segment{members: c.members, turn: c.members[0]}
	sources[0] = firstMember{c.members[0]}
	return sources, nil
}

// queuedPieces is how far the capture reads ahead of a table's reader.
const queuedPieces = 2

// member is one table of a capture. It is its own source, partition and reader.
type member struct {
	*table
	capture *capture
	index   int
	request connector.ReadRequest
	events  chan event
	listed  bool
	// rowsRead and rowsExpected are the progress of the snapshot, and count the changes after it too.
	rowsRead, rowsExpected atomic.Int64

	// The rest belongs to the capture's goroutine.
	description *description
	columns     []column
	// piece has the changes that have yet to be handed on, or is nil.
	piece *logPiece
}

// event is what a reader returns.
type event struct {
	piece connector.Piece
	err   error
}

func (m *member) send(ctx context.Context, e event) error {
	select {
	case m.events <- e:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *member) Partitions(context.Context) ([]connector.Partition, error) {
	if m.listed {
		return nil, io.EOF
	}
	m.listed = true
	return []connector.Partition{partition{m}}, nil
}

func (m *member) Close() error { return nil }

func (m *member) Progress() (done, total int64) {
	done = m.rowsRead.Load()
	return done, max(done, m.rowsExpected.Load())
}

func (m *member) RetainedBytes() int64 { return m.capture.retained.Load() }

// firstMember also stands for the capture as a whole.
type firstMember struct{ *member }

func (m firstMember) Acknowledge(_ context.Context, offsets map[string][]byte) {
	if offset := offsets[m.String()]; offset != nil {
		m.capture.checkpointed.Store(uint64(positionOf(offset)))
	}
}

func (m firstMember) Close() error {
	m.capture.stop()
	m.capture.running.Wait()
	return nil
}

type partition struct{ member *member }

func (p partition) Name() string { return p.member.String() }

func (p partition) Open(_ context.Context, offset []byte) (connector.Reader, error) {
	if p.member.index > 0 {
		return p, nil
	}
	return p, p.member.capture.start(offset)
}

func (p partition) Next(ctx context.Context) (connector.Piece, error) {
	select {
	case e := <-p.member.events:
		return e.piece, e.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (partition) Close() error { return nil }
